"""The manual's links lead somewhere, its tables match the code, and every call is explained."""

import configparser
import re

import pytest
from doc_support import MANUAL, PAGES, ROOT, name_of, script

API = script("generate_api")
CALLS = [entry for entry in API.entries() if entry.parameters is not None]


def prose(page):
    return re.sub(r"(?s)```.*?```", "", page.read_text("utf-8"))


def links(page):
    """Each link within the repository, as a file and an anchor."""
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page)):
        yield (page.parent / file).resolve() if file else page, anchor


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", prose(page))
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_links_lead_somewhere():
    broken = [
        (name_of(page), target.name, anchor)
        for page in [*PAGES, ROOT / "legacy_examples/README.md"]
        for target, anchor in links(page)
        if not target.exists() or (anchor and anchor not in anchors(target))
    ]
    assert broken == []


def test_the_readme_lists_every_page():
    listed = {target for target, _ in links(ROOT / "README.md")}
    assert [name_of(page) for page in MANUAL if page not in listed] == []


def test_generated_pages_are_current():
    for path, text in script("generate_docs").pages().items():
        assert path.read_text("utf-8") == text, "Run scripts/generate_docs.py."


def test_the_api_page_is_current():
    assert API.PAGE.read_text("utf-8") == API.page(), "Run scripts/generate_api.py."


def test_every_public_name_has_a_docstring():
    assert [entry.name for entry in API.entries() if not entry.docstring] == []


@pytest.mark.parametrize("call", CALLS, ids=lambda call: call.name)
def test_a_public_call_explains_each_argument_and_has_an_example(call):
    sections = dict(API.sections(call.docstring))
    explained = " ".join(re.findall(r"(?m)^(\S[^:\n]*):", sections.get("Args", "")))
    assert sorted(re.findall(r"\w+", explained)) == sorted(call.argument_names())
    example = sections.get("Example", sections.get("Examples", ""))
    # doctest runs the examples, except those of tfbridge.testing, which start processes.
    assert example if call.name.startswith("tfbridge.testing.") else ">>> " in example


def test_every_name_is_documented():
    from tfbridge._losses.loss_functions import LOSS_ALIASES
    from tfbridge._losses.metrics import METRICS
    from tfbridge._optimizers.update_rules import RULES

    page = (ROOT / "docs/reference/names.md").read_text("utf-8")
    assert [name for name in (*RULES, *METRICS, *LOSS_ALIASES) if f"`{name}`" not in page] == []


def test_every_environment_is_documented_and_in_the_workflow():
    tox = configparser.ConfigParser(interpolation=None)
    tox.read(ROOT / "tox.ini")
    names = tox["tox"]["env_list"].replace(",", " ").split()
    page = (ROOT / "docs/internals/testing.md").read_text("utf-8")
    assert [name for name in names if f"| `{name}` |" not in page] == []
    workflow = (ROOT / ".github/workflows/test.yml").read_text("utf-8")
    groups = re.search(r"environments:\n((?: +- .*\n)+)", workflow)[1]
    assert sorted(re.findall(r"\w[\w-]*", groups)) == sorted(names)
