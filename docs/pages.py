"""Run the examples on a page of the manual. As a script, redraw the figures in docs/images."""

import doctest
import os
import re
import shlex
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import chdir
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from click.testing import CliRunner

from bayeskit.cli import main

ROOT = Path(__file__).resolve().parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
_LENIENCE = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE

os.environ.setdefault("MPLBACKEND", "agg")


class Run(NamedTuple):
    """What a page's examples got wrong, the names that they defined, and the figures that they saved."""

    failures: list[str]
    names: dict[str, Any]
    figures: dict[str, bytes]


def _blocks(page: Path, language: str) -> Iterator[tuple[int, str]]:
    text = page.read_text(encoding="utf-8")
    for block in re.finditer(rf"^```{language}\n(.*?)^```$", text, re.MULTILINE | re.DOTALL):
        yield text.count("\n", 0, block.start(1)), block[1]


def _python_failures(page: Path, names: dict[str, Any]) -> list[str]:
    failures: list[str] = []
    for line, block in _blocks(page, "pycon"):
        test = doctest.DocTestParser().get_doctest(block, {}, page.name, str(page), line)
        test.globs = names
        runner = doctest.DocTestRunner(verbose=False, optionflags=_LENIENCE)
        runner.run(test, out=failures.append, clear_globs=False)
    return failures


def _command_failures(page: Path) -> Iterator[str]:
    """A command must print what the page shows under it. If nothing is shown, it must only succeed."""
    for _, block in _blocks(page, "console"):
        for command, shown in re.findall(
            r"^\$ bayeskit ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", block, re.MULTILINE
        ):
            result = CliRunner().invoke(main, shlex.split(command.replace("\\\n", ""), comments=True))
            matches = doctest.OutputChecker().check_output(shown, result.output, _LENIENCE)
            if not (matches if shown else result.exit_code == 0):
                yield f"{page.name}: bayeskit {command}\nprinted\n{result.output}"


@cache
def run(page: Path) -> Run:
    """Run a page's ``pycon`` and ``console`` blocks in an empty folder that holds a copy of examples/."""
    names: dict[str, Any] = {"__name__": "__main__"}
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        shutil.copytree(ROOT / "examples", "examples")
        failures = [*_python_failures(page, names), *_command_failures(page)]
        return Run(failures, names, {path.name: path.read_bytes() for path in Path().glob("*.png")})


if __name__ == "__main__":
    for page in PAGES:
        shown = re.findall(r"\(images/(\S+\.png)\)", page.read_text(encoding="utf-8"))
        for name in shown:
            if name in run(page).figures:
                (ROOT / "docs" / "images" / name).write_bytes(run(page).figures[name])
