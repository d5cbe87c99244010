"""The manual, the README and examples/ say what the package does."""

import json
import re
import runpy
from pathlib import Path
from types import SimpleNamespace

import pytest
from tex import needs_tex, overfull, skip_without_beamer

import bayeskit as bk
from bayeskit.render import Solution
from bayeskit.render.page import Section

ROOT = Path(__file__).parent.parent
pages = SimpleNamespace(**runpy.run_path(str(ROOT / "docs" / "pages.py")))
GALLERY = ROOT / "docs" / "gallery.md"


@pytest.fixture(scope="module")
def gallery():
    names = re.findall(r"\{solution\} (\w+)", GALLERY.read_text(encoding="utf-8"))
    return Solution(
        "Gallery", tuple(Section(name, tuple(pages.run(GALLERY).names[name].steps)) for name in names)
    )


@pytest.mark.parametrize("page", pages.PAGES, ids=lambda page: page.name)
def test_examples_print_what_the_page_shows(page):
    assert not pages.run(page).failures, "\n".join(pages.run(page).failures)


def test_a_wrong_example_is_caught(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("```pycon\n>>> 1 + 1\n3\n```\n\n```console\n$ bayeskit --help\nsomething else\n```\n")
    assert len(pages.run(page).failures) == 2


def test_links_and_figures_lead_somewhere():
    for page in pages.PAGES:
        for target in re.findall(r"\]\(([\w./-]+\.\w+)[)#]", page.read_text(encoding="utf-8")):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"


def test_the_index_lists_every_page():
    listed = (ROOT / "docs" / "index.md").read_text(encoding="utf-8").split()
    assert [page.stem for page in pages.PAGES if page.stem not in [*listed, "README", "index"]] == []


@needs_tex
@pytest.mark.parametrize("form", ["article", "beamer"])
def test_every_gallery_solution_compiles_within_the_margins(form, gallery):
    if form == "beamer":
        skip_without_beamer()
    assert overfull(gallery.latex(form)) == []


def test_every_gallery_result_is_proved_or_agreed(gallery):
    verdicts = Solution("", (Section("", tuple(step for step in gallery.steps if step.key == "verdict")),))
    lines = verdicts.text(title="", width=1000).split("\n\n")
    assert len(lines) > len(gallery.sections)
    assert [line for line in lines if not re.search("proved|agreed", line) or "failed" in line] == []


@pytest.mark.parametrize("path", sorted((ROOT / "examples").glob("*.bayes")), ids=lambda path: path.name)
def test_each_example_file_is_a_model(path):
    assert bk.Model(path.read_text(encoding="utf-8")).unknowns


def test_the_notebook_runs():
    cells = json.loads((ROOT / "examples" / "tour.ipynb").read_text(encoding="utf-8"))["cells"]
    names = {}
    for cell in cells:
        if cell["cell_type"] == "code":
            exec("".join(cell["source"]), names)
    assert names["post"].mode() == pytest.approx(289 / 503)


def test_the_demo_runs(capsys):
    runpy.run_path(str(ROOT / "examples" / "demo.py"), run_name="__main__")
    assert "0.574553" in capsys.readouterr().out
