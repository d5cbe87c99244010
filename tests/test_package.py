"""What the package loads, and what it says when a part is missing."""

import shutil
import subprocess
import sys
from importlib.machinery import EXTENSION_SUFFIXES
from pathlib import Path

import pytest

import bayeskit as bk


def python(*arguments, **settings):
    return subprocess.run([sys.executable, *arguments], capture_output=True, text=True, **settings)


def test_every_public_name_is_there():
    assert {*bk.families.__all__, *bk.losses.__all__, "Model", "DataError", "options"} <= set(dir(bk))
    assert all(callable(getattr(bk, name)) for name in bk.__all__)
    assert not hasattr(bk, "Modle")


def test_a_closed_form_is_derived_without_scipy_or_the_kernels():
    script = (
        "import sys, bayeskit as bk; bk.Model('p ~ Beta(a, b); y ~ Binomial(N, p)').derive().mean();"
        "print([name for name in ('scipy', 'matplotlib', 'bayeskit.kernels') if name in sys.modules])"
    )
    assert python("-c", script).stdout == "[]\n"


@pytest.mark.parametrize(("extra", "library"), [("plot", "matplotlib"), ("sklearn", "sklearn")])
def test_a_missing_extra_names_the_command_that_installs_it(extra, library):
    result = python("-c", f"import sys; sys.modules['{library}'] = None; import bayeskit.{extra}")
    assert result.stderr.endswith(f'pip install ".[{extra}]"\n')


def test_unbuilt_kernels_name_the_command_that_builds_them(tmp_path):
    compiled = shutil.ignore_patterns("*.c", *(f"*{suffix}" for suffix in EXTENSION_SUFFIXES))
    shutil.copytree(Path(bk.__file__).parent, tmp_path / "bayeskit", ignore=compiled)
    result = python("-m", "bayeskit", "estimate", "p ~ Beta(2, 3)", cwd=tmp_path)
    assert result.stderr.startswith("Error: the kernels are not built")
    assert result.stderr.endswith("pip install -e .\n")
