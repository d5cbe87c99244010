import math
import multiprocessing
import operator
import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from sympy import Symbol, exp, integrate, oo

import bayeskit as bk
from bayeskit.symbolic.worker import attempt


def is_running(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True).stdout
    return state.strip()[:1] not in ("", "Z")


def ends(pid):
    for _ in range(600):
        if not is_running(pid):
            return True
        time.sleep(0.05)
    return False


def test_a_call_returns_its_result():
    x = Symbol("x", positive=True)
    assert attempt(integrate, x * exp(-x), (x, 0, oo)) == 1


def test_an_error_is_no_answer_and_keeps_the_worker():
    worker = attempt(os.getpid)
    assert attempt(math.sqrt, -1) is None
    assert attempt(os.getpid) == worker != os.getpid()


def test_printing_does_not_disturb_the_reply():
    assert attempt(print, "noise") is None
    assert attempt(operator.add, 1, 2) == 3


def test_a_call_that_holds_the_gil_is_stopped_with_its_process():
    worker = attempt(os.getpid)
    assert attempt(operator.pow, 7, 10**9, seconds=0.2) is None
    assert not is_running(worker)
    assert attempt(operator.add, 1, 2) == 3


def test_a_limit_of_zero_makes_no_call():
    with bk.options(time_limit=0):
        assert attempt(operator.add, 1, 2) is None


def test_threads_get_their_own_answers():
    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(lambda n: attempt(operator.neg, n), range(20))) == [-n for n in range(20)]


@pytest.mark.filterwarnings("ignore:.*fork.*")
def test_a_forked_child_has_its_own_worker():
    worker = attempt(os.getpid)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        childs = pool.apply(attempt, (os.getpid,))
    assert childs not in (None, worker)
    assert attempt(os.getpid) == worker
    assert ends(childs)


def test_a_script_without_a_main_guard_runs_once_and_leaves_nothing_when_it_dies_mid_call(tmp_path):
    script = tmp_path / "script.py"
    script.write_text(
        "import os, threading, time\n"
        "from bayeskit.symbolic.worker import attempt\n"
        "print(attempt(os.getpid), flush=True)\n"
        "threading.Timer(0.2, os._exit, [0]).start()\n"
        "attempt(time.sleep, 600, seconds=600)\n"
    )
    environment = os.environ | {"PYTHONPATH": str(Path(bk.__file__).parents[1])}
    printed = subprocess.run([sys.executable, script], capture_output=True, text=True, env=environment).stdout
    (worker,) = printed.split()
    assert ends(int(worker))
