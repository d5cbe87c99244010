"""A time limit on open-ended SymPy calls.

Signals reach only the main thread and a thread cannot be stopped, so the call runs in another process.
That process is a plain ``python -c``, which does not import the user's script as ``multiprocessing`` would.
It keeps its own time and ends when its input closes, so it cannot outlive the program that started it.
"""

import atexit
import faulthandler
import os
import pickle
import queue
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

from bayeskit.options import current

Result = TypeVar("Result")

_LONGEST = 86_400.0  # seconds: the watchdog cannot count to infinity
# The imports come first, so that they do not count against a call's time.
_SCRIPT = f"import bayeskit.families, bayeskit.derive.joint; from {__name__} import serve; serve()"
_idle: list["_Worker"] = []


def attempt(function: Callable[..., Result], /, *args: Any, seconds: float | None = None) -> Result | None:
    """``function(*args)``, or None if it raises or runs out of time.

    SymPy gives up by raising errors of every type, so all of them count as having no answer.

    Parameters
    ----------
    function, args
        A function that can be imported by name, and picklable arguments.
    seconds
        The limit. By default the option ``time_limit``; with 0 no call is made.

    Examples
    --------
    >>> from sympy import Symbol, integrate
    >>> attempt(integrate, Symbol("x"))
    x**2/2
    """
    seconds = current().time_limit if seconds is None else seconds
    if seconds <= 0:
        return None
    request = pickle.dumps((function, args))
    worker = _take()
    try:
        reply = worker.call(request, min(seconds, _LONGEST))
    except BaseException as error:
        worker.stop()
        if isinstance(error, EOFError | BrokenPipeError | pickle.UnpicklingError):
            return None
        raise
    _idle.append(worker)
    return pickle.loads(reply)


class _Worker:
    """One process, used by one thread at a time."""

    def __init__(self) -> None:
        self.process: Any = subprocess.Popen(
            [sys.executable, "-P", "-c", _SCRIPT],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            # A fixed hash seed makes SymPy take the same path, and so give the same form, in every run.
            env=os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path)), "PYTHONHASHSEED": "0"},
        )

    def call(self, request: bytes, seconds: float) -> bytes:
        pickle.dump((request, seconds), self.process.stdin)
        self.process.stdin.flush()
        return pickle.load(self.process.stdout)

    def stop(self) -> None:
        self.process.kill()
        self.process.wait()
        self.close()

    def close(self) -> None:
        for pipe in (self.process.stdin, self.process.stdout):
            with suppress(BrokenPipeError):
                pipe.close()


def _take() -> _Worker:
    """An idle worker that is still alive, or a new one."""
    with suppress(IndexError):
        while (worker := _idle.pop()).process.poll() is not None:
            worker.close()
        return worker
    return _Worker()


@atexit.register
def _stop_idle() -> None:
    while _idle:
        _idle.pop().stop()


def _disown_idle() -> None:
    """After a fork the workers belong to the parent: the child must neither use them nor hold them open."""
    while _idle:
        worker = _idle.pop()
        worker.close()
        worker.process.returncode = 0


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_disown_idle)


def serve() -> None:
    """Answer requests until the input closes or one of them takes too long."""
    replies, sys.stdout = sys.stdout.buffer, sys.stderr
    requests: queue.SimpleQueue[tuple[bytes, float]] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(requests,), daemon=True).start()
    while True:
        request, seconds = requests.get()
        # This watchdog is a C thread, so it fires even inside one huge multiplication that holds the GIL.
        faulthandler.dump_traceback_later(seconds, exit=True)
        try:
            function, args = pickle.loads(request)
            reply = pickle.dumps(function(*args))
        except Exception:
            reply = pickle.dumps(None)
        faulthandler.cancel_dump_traceback_later()
        pickle.dump(reply, replies)
        replies.flush()


def _listen(requests: "queue.SimpleQueue[tuple[bytes, float]]") -> None:
    try:
        while True:
            requests.put(pickle.load(sys.stdin.buffer))
    finally:
        os._exit(0)
