"""Build the Cython kernels. Everything else is in pyproject.toml."""

import os
import platform
import sys
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup


def has_vector_math() -> bool:
    """Whether to link glibc's libmvec."""
    has_it = platform.libc_ver()[0] == "glibc" and platform.machine() == "x86_64"
    return has_it and not os.environ.get("BAYESKIT_PLAIN_LIBM")


# No contraction: a fused multiply-add would make results depend on the processor.
FLAGS = ["-O3", "-funroll-loops", "-g0", "-fno-math-errno", "-fno-trapping-math", "-ffp-contract=off"]
VECTOR = has_vector_math()

kernels = [
    Extension(
        f"bayeskit.kernels.{source.stem}",
        [source.as_posix()],
        include_dirs=["bayeskit/kernels"],
        depends=["bayeskit/kernels/vector.h"],
        define_macros=[("BAYESKIT_LIBMVEC", "1")] if VECTOR else [],
        libraries=["mvec", "m"] if VECTOR else [],
        extra_compile_args=[] if sys.platform == "win32" else FLAGS,
    )
    for source in sorted(Path("bayeskit/kernels").glob("*.pyx"))
]

DIRECTIVES = {
    "language_level": 3,
    "boundscheck": False,
    "wraparound": False,
    "cdivision": True,
    "initializedcheck": False,
    "auto_pickle": False,
}

setup(ext_modules=cythonize(kernels, compiler_directives=DIRECTIVES))
