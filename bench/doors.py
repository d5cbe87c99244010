"""What surrounds the kernels: a new model's first number, threads, start-up, and growth with the batch."""

from timing import Row, race  # isort: skip

import gc
import os
import re
import subprocess
import sys
import tempfile
import time
import tracemalloc
from functools import partial
from typing import NamedTuple

import numpy as np

import bayeskit as bk

POLL = "p ~ Beta(a, b); y ~ Binomial(N, p)"
LOGIT = "t ~ Normal(0, sd=1.5); y ~ Binomial(n, logistic(t))"
SMALL, LARGE = 1_000_000, 10_000_000
SPARE_BYTES = 100e6


class Memory(NamedTuple):
    """A line of the table that is in bytes, and is measured against a limit."""

    work: str
    ours: float
    theirs: float = SPARE_BYTES
    peer: str = "the limit"
    target: float = 1

    def __str__(self):
        sizes = f"{self.ours / 1e6:.3g} MB | {self.theirs / 1e6:.3g} MB | {self.theirs / self.ours:.3g}"
        return f"| {self.work} | {self.peer} | {sizes} | 1{', missed' * (self.ours > self.theirs)} |"


def first_numbers(rng):
    """Each model is met once, with both libraries loaded and already used on another model."""
    from posteriors import by_numba, problems

    def ours(problem):
        return bk.Model(problem.model).posterior(**problem.data).mean()

    for k, problem in enumerate(problems(rng)):
        # Under new names, nothing that an earlier benchmark derived or compiled can be used again.
        unknown = problem.model[0]
        problem = problem._replace(
            model=re.sub(rf"\b{unknown}\b", "fresh", problem.model),
            data={name: value[:1] for name, value in problem.data.items()},
        )
        found = {}
        jobs = {"ours": partial(ours, problem), "Numba": lambda problem=problem: by_numba(problem)()}
        gc.collect()  # Each is timed once, and a full collection takes longer than either.
        times = race({name: partial(_keep, found, name, job) for name, job in jobs.items()}, rounds=1)
        np.testing.assert_allclose(found["ours"], found["Numba"], 1e-9, 1e-9)
        if k:
            yield Row(f"First number: {problem.name}", "Numba's first call", times["ours"], times["Numba"], 5)


def _keep(found, name, job):
    found[name] = job()


def threads(rng):
    y = rng.integers(0, 501, SMALL)
    logit, poll = bk.Model(LOGIT), bk.Model(POLL)
    for name, job in (
        ("means by quadrature", lambda: logit.posterior(n=500, y=y).mean()),
        ("beta medians", lambda: poll.posterior(a=3, b=2, N=500, y=y).median()),
    ):
        jobs = {count: partial(_with_threads, count, job) for count in (1, 2)}
        np.testing.assert_array_equal(jobs[2](), jobs[1]())
        times = race(jobs, clock=time.perf_counter)
        yield Row(f"Two threads: {name}", "one thread", times[2] / SMALL, times[1] / SMALL, 1.7)


def _with_threads(count, job):
    with bk.options(threads=count):
        return job()


def start_up(_):
    """Whole processes by the wall clock, with bytecode cached as it is in an installed package."""
    commands = {
        "`import sympy`": ("-c", "import sympy"),
        "`import bayeskit`": ("-c", "import bayeskit"),
        "`from bayeskit import Model`": ("-c", "from bayeskit import Model"),
        "`bayeskit derive` on the poll": ("-m", "bayeskit", "derive", POLL),
    }
    with tempfile.TemporaryDirectory() as cache:
        environment = os.environ | {"PYTHONPYCACHEPREFIX": cache, "PYTHONDONTWRITEBYTECODE": ""}
        run = partial(subprocess.run, env=environment, check=True, stdout=subprocess.DEVNULL)
        jobs = {name: partial(run, [sys.executable, *words]) for name, words in commands.items()}
        times = race(jobs, rounds=5, clock=time.perf_counter)
    peer, *ours = commands
    for name, allowed in zip(ours, (1.5, 1.5, 2.5), strict=True):
        yield Row(name, peer, times[name], times[peer], 1 / allowed)


def growth(rng):
    """Time counts as linear if a problem takes at most a quarter longer in a batch ten times as large."""
    y = rng.integers(0, 501, LARGE)
    inputs = (y, y.astype(np.float32), np.repeat(y * 1.0, 2)[::2])
    logit, poll = bk.Model(LOGIT), bk.Model(POLL)
    for name, job in (
        ("means by quadrature", lambda y: logit.posterior(n=500, y=y).mean()),
        ("beta medians", lambda y: poll.posterior(a=3, b=2, N=500, y=y).median()),
    ):
        times = race({size: partial(job, y[:size]) for size in (SMALL, LARGE)}, rounds=2)
        yield Row(f"1e7 {name}, each", "1e6 of them", times[LARGE] / LARGE, times[SMALL] / SMALL, 0.8)
        spare = max(_spare_bytes(job, each) for each in inputs)
        yield Memory(f"Spare memory for 1e7 {name}, from integer, float32 or strided input", spare)


def _spare_bytes(job, y):
    """The peak of what Python and NumPy allocate, beyond the input and the output."""
    tracemalloc.start()
    try:
        result = job(y)
        return tracemalloc.get_traced_memory()[1] - result.nbytes
    finally:
        tracemalloc.stop()


def rows():
    rng = np.random.default_rng(0)
    for work in (first_numbers, threads, start_up, growth):
        yield from work(rng)
