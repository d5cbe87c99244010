"""One pass finds an array's range, in any layout and type."""

import numpy as np
import pytest

from bayeskit.evaluate.extents import extent_of

LAYOUTS = {
    "whole": lambda x: x,
    "turned": lambda x: x.T,
    "strided": lambda x: x[::-2, 1::3],
    "column": lambda x: x[:, 5],
    "few": lambda x: x[0, :3],
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("dtype", ["f8", ">f8", "f4", "f2", "i8", "i4", "i1"])
def test_the_extent_is_that_of_numpy(layout, dtype):
    x = LAYOUTS[layout](np.random.default_rng(0).normal(0, 20, (301, 7)).astype(dtype))
    assert extent_of(x) == (x.min(), x.max(), x.dtype.kind == "i")


@pytest.mark.parametrize("place", [0, 100, 255, 256, 599])
def test_one_odd_value_is_found_wherever_it_lies(place):
    x = np.full(600, 2.0**60)
    assert extent_of(x).whole
    x[place] = -1e-300
    assert extent_of(x) == (-1e-300, 2.0**60, False)
    for odd in (np.nan, np.inf, -np.inf):
        x[place] = odd
        assert not extent_of(x).is_finite


@pytest.mark.parametrize("large", [2**51 - 1, 2**51, -(2**51), -(2**51) - 1, 2**63 - 1, -(2**63)])
def test_long_integers_of_any_size_are_read(large):
    x = np.zeros(600, np.int64)
    x[300] = large
    assert extent_of(x) == (min(0.0, float(large)), max(0.0, float(large)), True)
