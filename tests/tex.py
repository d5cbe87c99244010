"""Compile LaTeX in a test."""

import os
import re
import shutil
import subprocess

import pytest

from bayeskit.render.files import pdflatex

needs_tex = pytest.mark.skipif(
    not shutil.which("pdflatex") and not os.environ.get("CI"), reason="no pdflatex"
)


def skip_without_beamer():
    if not subprocess.run(["kpsewhich", "pgfcore.sty"], capture_output=True).stdout:
        pytest.skip("Beamer needs pgf, which Debian has in texlive-pictures")


def overfull(document):
    """TeX's complaints of lines that pass the margin. A document that does not compile raises."""
    return re.findall(r"Overfull \\[hv]box.*", pdflatex(document)[1])


def in_article(fragment):
    """A fragment in the narrowest standard class, with only the packages that the manual asks for."""
    preamble = r"\documentclass[11pt]{article}\usepackage{amsmath,amssymb}"
    return f"{preamble}\n\\begin{{document}}\n{fragment}\n\\end{{document}}\n"
