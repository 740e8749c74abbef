"""The examples in the manual and in the public docstrings run."""

import doctest
import linecache
import re
import runpy
import warnings
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from doc_support import PAGES, ROOT, name_of, script

import tfbridge

from support import ALL_MODES, mode_context, run_python

# Those of tfbridge.testing start processes, and need a script and a recording.
WITH_EXAMPLES = [
    entry
    for entry in script("generate_api").entries()
    if ">>> " in entry.docstring and not entry.name.startswith("tfbridge.testing.")
]


@pytest.fixture(autouse=True)
def _in_a_folder_and_graph_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with mode_context(ALL_MODES[0]), warnings.catch_warnings():
        yield


def examples(page):
    return re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.DOTALL)


@pytest.mark.parametrize("page", list(filter(examples, PAGES)), ids=name_of)
def test_a_pages_examples_run(page, tmp_path):
    """They are one script, whose own assertions are the check."""
    path = tmp_path / "example.py"
    path.write_text("\n".join(examples(page)), "utf-8")
    runpy.run_path(str(path), run_name="__main__")


@pytest.mark.parametrize("entry", WITH_EXAMPLES, ids=lambda entry: entry.name)
def test_a_docstrings_example_prints_what_it_shows(entry, monkeypatch):
    scope = {"np": np, "tf": tf, "tfbridge": tfbridge, "LoopSession": tfbridge.LoopSession}
    scope["__name__"] = "__main__"
    test = doctest.DocTestParser().get_doctest(entry.docstring, scope, entry.name, None, 0)
    # AutoGraph needs the source of a step, and finds it here, as it does for a notebook's cell.
    for number, example in enumerate(test.examples):
        name, source = f"<doctest {entry.name}[{number}]>", example.source
        monkeypatch.setitem(
            linecache.cache, name, (len(source), None, source.splitlines(True), name)
        )
    report = []
    runner = doctest.DocTestRunner(
        verbose=False, optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    )
    assert runner.run(test, out=report.append).failed == 0, "".join(report)


@pytest.mark.parametrize("guide", ["running-1x-code.md", "verifying.md"])
def test_a_guides_commands_print_what_it_shows(guide):
    """This TensorFlow is both the old one and the new. tests/crossing has two."""
    page = (ROOT / "docs/guide" / guide).read_text("utf-8")
    for name, code in re.findall(r"(?s)```py\n# (\S+)\n(.*?)```", page):
        Path(name).write_text(code, "utf-8")
    commands = re.findall(r"(?s)```console\n\$ \S*tfbridge ([^\n]*)\n(.*?)```", page)
    assert commands
    for arguments, shown in commands:
        done = run_python("-m", "tfbridge", *arguments.split())
        printed = done.stdout + done.stderr
        for line in shown.splitlines():
            pattern = ".*".join(map(re.escape, line.split("...")))
            assert re.search(f"(?m)^{pattern}$", printed), printed
