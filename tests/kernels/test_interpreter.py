"""The kernels refuse programs and arrays that would take them outside their memory."""

from array import array
from dataclasses import replace

import numpy as np
import pytest

from bayeskit.compile.emit import emit, expanded
from bayeskit.compile.graph import apply, leaf
from bayeskit.kernels import grid, panels
from bayeskit.kernels.report import Field, Task
from bayeskit.kernels.sweep import run

A, X = leaf("a"), leaf("x", series=True)
PROGRAM = emit(expanded([apply("total", apply("exp", X * A), 3) + 1]), (), [A], ["x"])


def result_of(program=PROGRAM, varying=None, series=None):
    out = np.empty((1, 2))
    run(program, np.empty(0), varying or [np.array([0.0, 1.0])], series or [np.ones((2, 3))], out)
    return out[0]


def test_a_sound_program_runs():
    assert result_of() == pytest.approx([4, 1 + 3 * np.e])


@pytest.mark.parametrize(
    "change",
    [{"registers": 1}, {"outputs": (99,)}, {"outputs": ()}, {"varying": 2}, {"uniform": -1}, {"series": 0}],
)
def test_a_program_with_wrong_counts_is_refused(change):
    with pytest.raises(ValueError):
        result_of(replace(PROGRAM, **change))


@pytest.mark.parametrize(
    "arrays", [{"varying": [np.ones(1)]}, {"series": [np.ones((1, 3))]}, {"series": [np.ones(3)]}]
)
def test_arrays_of_the_wrong_shape_are_refused(arrays):
    with pytest.raises(ValueError):
        result_of(**arrays)


def test_corrupt_code_is_refused_or_runs_within_bounds():
    rng, refused = np.random.default_rng(0), 0
    for _ in range(3000):
        code = array("i", PROGRAM.code)
        code[rng.integers(len(code))] = rng.choice([-1, 2**30, *range(12), 100, 119, 500])
        try:
            result_of(replace(PROGRAM, code=code.tobytes()), series=[np.ones((2, rng.choice([3, 40, 300])))])
        except ValueError:
            refused += 1
    assert 500 < refused < 2900


def test_the_quadratures_refuse_programs_that_are_not_theirs():
    given = ([PROGRAM] * 3, np.ones((1, 2)), [np.ones((2, 3))])
    results = (np.zeros((Field.FIELDS, 2)), np.zeros((2, 0)), np.zeros((2, 2, 0)))
    with pytest.raises(ValueError, match="inputs"):
        grid.integrate(Task.TOTAL, *given, 0, False, 1e-10, *results)
    with pytest.raises(ValueError, match="inputs"):
        panels.integrate(
            Task.TOTAL, *given, np.zeros((2, 2)), np.zeros((2, 0)), False, False, 1e-10, *results
        )
