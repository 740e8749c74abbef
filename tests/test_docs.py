"""The examples in the docs run, their links lead somewhere, and their tables match the code."""

import re
import runpy
import warnings
from pathlib import Path

import pytest

from tfbridge._losses.loss_functions import LOSS_ALIASES
from tfbridge._losses.metrics import METRICS
from tfbridge._optimizers.update_rules import RULES

from support import ALL_MODES, mode_context

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def examples(page):
    return re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.DOTALL)


@pytest.mark.parametrize("page", filter(examples, PAGES), ids=lambda page: page.name)
def test_examples_run(page, tmp_path, monkeypatch):
    """A page's examples are one script, whose own assertions are the check."""
    script = tmp_path / "example.py"
    script.write_text("\n".join(examples(page)), "utf-8")
    monkeypatch.chdir(tmp_path)
    with mode_context(ALL_MODES[0]), warnings.catch_warnings():
        runpy.run_path(str(script), run_name="__main__")


def test_links_lead_somewhere():
    links = [
        page.parent / target
        for page in PAGES
        for target in re.findall(
            r"\]\(([^)#]+)", re.sub(r"(?s)```.*?```", "", page.read_text("utf-8"))
        )
    ]
    assert [link for link in links if not link.exists()] == []
    assert set(PAGES[1:]) <= {link.resolve() for link in links}


def test_generated_pages_are_current():
    for path, text in runpy.run_path(str(ROOT / "scripts/generate_docs.py"))["pages"]().items():
        assert path.read_text("utf-8") == text, "Run scripts/generate_docs.py."


def test_every_name_is_documented():
    page = (ROOT / "docs/reference/names.md").read_text("utf-8")
    assert [name for name in (*RULES, *METRICS, *LOSS_ALIASES) if f"`{name}`" not in page] == []
