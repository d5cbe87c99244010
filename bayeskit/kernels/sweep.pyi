from typing import Any

import numpy as np
from numpy.typing import NDArray

from bayeskit.program import Program

_Floats = NDArray[np.float64]

def run(
    program: Program,
    uniform: _Floats,
    varying: list[NDArray[Any]],
    series: list[_Floats],
    out: _Floats,
    marks: bytearray | None = None,
    least: float | None = None,
) -> int: ...
