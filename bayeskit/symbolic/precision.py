"""The package's own mpmath context.

mpmath keeps one precision for the whole process, which the user's code and SymPy's ``evalf`` change at will.
Ours is apart from that, and one thread at a time may raise it.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from threading import RLock

import mpmath

mp = mpmath.mp.clone()
mpf = mp.mpf

_lock = RLock()
if hasattr(os, "register_at_fork"):  # A child must not inherit the lock from a thread that it lacks.
    os.register_at_fork(before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release)


@contextmanager
def working(bits: int) -> Iterator[None]:
    """Let :data:`mp` work to this precision, while other threads that need it wait."""
    with _lock, mp.workprec(bits):
        yield
