"""Sphinx settings, and a directive that prints a worked solution made by the page's own examples."""

import sys
from pathlib import Path

from docutils import nodes
from sphinx.application import Sphinx
from sphinx.util.docutils import SphinxDirective

sys.path.insert(0, str(Path(__file__).parent))

import pages

project = "bayeskit"
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
myst_enable_extensions = ["dollarmath"]
myst_heading_anchors = 3
exclude_patterns = ["_build"]
autodoc_member_order = "bysource"
autodoc_typehints = "none"
napoleon_use_ivar = True
html_theme = "furo"
html_static_path = ["_static"]
html_css_files = ["wide.css"]
html_title = "bayeskit"
html_show_copyright = False


class WorkedSolution(SphinxDirective):
    """``{solution} NAME`` shows the solution of the object NAME, folded unless ``:open:`` is given."""

    required_arguments = 1
    option_spec = {"open": lambda _: True}  # noqa: RUF012 (docutils' interface)

    def run(self) -> list[nodes.Node]:
        worked = pages.run(Path(self.env.doc2path(self.env.docname))).names[self.arguments[0]]
        text = worked.markdown(title="", width=38)
        text = "\n".join(f"**{line[4:]}**" if line.startswith("### ") else line for line in text.splitlines())
        start = f"<details{' open' * ('open' in self.options)}><summary>The worked solution</summary>"
        body = nodes.block_quote("", *self.parse_text_to_nodes(text))
        return [nodes.raw("", start, format="html"), body, nodes.raw("", "</details>", format="html")]


def setup(app: Sphinx) -> None:
    app.add_directive("solution", WorkedSolution)
