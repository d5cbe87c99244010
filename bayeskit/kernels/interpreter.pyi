import numpy as np
from numpy.typing import NDArray

from bayeskit.program import Program

_Floats = NDArray[np.float64]

def run(
    program: Program,
    uniform: _Floats,
    varying: list[_Floats],
    series: list[_Floats],
    out: _Floats,
    strained: bytearray | None = None,
) -> None: ...
