"""Compiled loops over programs. Nothing here knows SymPy."""

from importlib.util import find_spec

if find_spec(f"{__name__}.interpreter") is None:
    raise ImportError(
        "the kernels are not built for this Python. In your clone of bayeskit, run: pip install -e ."
    )
