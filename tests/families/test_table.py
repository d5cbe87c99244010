"""The manual's table of families."""

import runpy
from pathlib import Path


def test_the_table_of_families_is_up_to_date():
    script = runpy.run_path(str(Path(__file__).parents[2] / "docs" / "family_table.py"))
    assert script["PAGE"].read_text(encoding="utf-8") == script["page"](), "run docs/family_table.py"
