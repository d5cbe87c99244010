"""Times jobs side by side on one thread. Import this first: thread counts are read as libraries load."""

import math
import os
import time
from typing import NamedTuple

for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "NUMEXPR_NUM_THREADS", "NUMBA_NUM_THREADS"):
    os.environ[variable] = "1"
os.environ["XLA_FLAGS"] = "--xla_cpu_multi_thread_eigen=false intra_op_parallelism_threads=1"
os.environ["JAX_ENABLE_X64"] = "1"


class Row(NamedTuple):
    """One line of the table. Times are in seconds, and the ratio is the peer's time over ours."""

    work: str
    peer: str
    ours: float
    theirs: float
    target: float

    def __str__(self):
        ratio = self.theirs / self.ours
        cells = (
            self.work,
            self.peer,
            _shown(self.ours),
            _shown(self.theirs),
            f"{ratio:.3g}",
            f"{self.target:.3g}",
        )
        return f"| {' | '.join(cells)}{'' if ratio >= self.target else ', missed'} |"


HEADER = "| Work | Peer | bayeskit | Peer's time | Ratio | Target |\n|---|---|--:|--:|--:|---|"


def _shown(seconds):
    unit, size = next(
        ((u, s) for u, s in (("s", 1), ("ms", 1e-3), ("µs", 1e-6)) if seconds >= s), ("ns", 1e-9)
    )
    return f"{seconds / size:.3g} {unit}"


def race(jobs, rounds=7, clock=time.process_time):
    """The least time of each job, over interleaved rounds."""
    best = dict.fromkeys(jobs, math.inf)
    for _ in range(rounds):
        for name, job in jobs.items():
            start = clock()
            job()
            best[name] = min(best[name], clock() - start)
    return best


def compare(work, ours, peers, target, *, within=1e-9, count=1, peer_count=None, rounds=7):
    """A row against the fastest peer, after a check that each agrees with us, unless `within` is None.

    A slow peer may do only the first `peer_count` of the `count` problems. Times are for one problem.
    """
    import numpy as np

    answer = np.asarray(ours())
    for name, peer in peers.items():
        theirs = np.asarray(peer())
        if within is not None:
            shared = answer[..., :peer_count] if peer_count else answer
            np.testing.assert_allclose(shared, theirs, rtol=within, atol=within, err_msg=f"{work}: {name}")
    times = race({"": ours, **peers}, rounds)
    fastest = min(peers, key=times.get)
    return Row(work, fastest, times[""] / count, times[fastest] / (peer_count or count), target)
