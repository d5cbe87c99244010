from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from bayeskit.program import Program

_Floats = NDArray[np.float64]

def integrate(
    task: int,
    programs: Sequence[Program],
    table: _Floats,
    series: list[_Floats],
    kind: int,
    centred: bool,
    rtol: float,
    report: _Floats,
    asked: _Floats,
    answers: _Floats,
) -> None: ...
