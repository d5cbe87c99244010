from typing import Any

import numpy as np
from numpy.typing import NDArray

READABLE: tuple[np.dtype[Any], ...]

def extent(array: NDArray[Any]) -> tuple[float, float, bool]: ...
