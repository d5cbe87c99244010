"""Write a file whole or not at all, and make a PDF with pdflatex."""

import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterable
from pathlib import Path

from bayeskit.errors import BayeskitError

_SECONDS_FOR_TEX = 120


def write(path: str | os.PathLike[str], pieces: Iterable[bytes]) -> None:
    """Replace a file in one move, so that a failure leaves the old one as it was."""
    if os.path.exists(path) and not os.path.isfile(path):  # a pipe or a device cannot be replaced
        with open(path, "wb") as stream:
            stream.writelines(pieces)
        return
    target = Path(path).resolve()
    if not target.parent.is_dir():
        raise BayeskitError(f"cannot write {path}: there is no folder {target.parent}.")
    with tempfile.TemporaryDirectory(dir=target.parent, prefix=".bayeskit-") as folder:
        draft = Path(folder, target.name)
        with draft.open("wb") as stream:
            stream.writelines(pieces)
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)


def pdflatex(source: str) -> tuple[bytes, str]:
    """The PDF of a whole LaTeX document, and TeX's log."""
    program = shutil.which("pdflatex")
    if program is None:
        raise BayeskitError(
            "a PDF needs pdflatex, which is not installed. Install TeX Live, or write a .tex file."
        )
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "solution.tex").write_text(source, encoding="utf-8")
        command = [program, "-no-shell-escape", "-interaction=nonstopmode", "-halt-on-error", "solution.tex"]
        try:
            run = subprocess.run(
                command, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, timeout=_SECONDS_FOR_TEX
            )
        except subprocess.TimeoutExpired:
            raise BayeskitError(f"pdflatex did not finish in {_SECONDS_FOR_TEX} seconds.") from None
        log = run.stdout.decode(errors="replace")
        if run.returncode:
            reason = log[log.find("\n!") + 1 :].splitlines()[:3]
            raise BayeskitError("pdflatex failed. Write a .tex file to see the source.\n" + "\n".join(reason))
        return Path(folder, "solution.pdf").read_bytes(), log
