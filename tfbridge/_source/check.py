"""`tfbridge check`: the findings, and what they mean for `tfbridge run`."""

from __future__ import annotations

import json
import os
import sys
from typing import Sequence

from tfbridge._source.files.discovery import discover
from tfbridge._source.findings import CODES, counted
from tfbridge._source.summary import summarize
from tfbridge._source.survey import Survey
from tfbridge.errors import ConfigurationError, FileError

FORMAT_VERSION = 1


def files_under(paths: Sequence[str]) -> list[str]:
    files = discover(paths)
    if not files:
        raise FileError(
            f"There is no .py or .ipynb file in {', '.join(paths)}, or all are ignored."
        )
    for stream in (sys.stdout, sys.stderr):  # A path or a name may not fit the terminal.
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="backslashreplace")
    return files


def check(
    paths: Sequence[str],
    as_json: bool,
    select: Sequence[str],
    ignore: Sequence[str],
    entries: Sequence[str] = (),
    brief: bool = False,
) -> int:
    selected, ignored = _prefixes(select) or ("TB",), _prefixes(ignore)
    scripts = list(map(_script, entries))
    survey = Survey(files_under([*paths, *scripts]), scripts)
    errors, summary = survey.errors, summarize(survey)
    shown = [
        finding
        for finding in survey.findings
        if finding.code.startswith(selected) and not finding.code.startswith(ignored)
        if not brief or finding.blocks or finding.code.startswith("TB2")
    ]
    if as_json:
        lists = {"findings": [f.as_json() for f in shown], "errors": [e.as_json() for e in errors]}
        print(json.dumps({"version": FORMAT_VERSION, **lists, "summary": summary}, indent=2))
    else:
        for finding in (*shown, *errors):
            print(finding)
        print("\n" if shown or errors else "", end="")
        read = counted(summary["files"] - len(errors), "file")
        print("\n".join([f"{counted(len(shown), 'finding')} in {read}.", *summary["advice"]]))
    return 2 if errors else 1 if shown else 0


def _script(entry: str) -> str:
    """The file of a script, or of a module as `run -m` takes it."""
    module = os.path.join(*entry.split(".")) if all(map(str.isidentifier, entry.split("."))) else ""
    files = [entry, f"{module}.py", os.path.join(module, "__main__.py")] if module else [entry]
    found = next(filter(os.path.isfile, files), None)
    if found is None:
        raise FileError(
            f"--entry {entry} is no file, and no module in the working folder. Give the script "
            "that you run, by its path from here."
        )
    return os.path.normpath(found)


def _prefixes(given: Sequence[str]) -> tuple[str, ...]:
    prefixes = tuple(word for text in given for word in text.upper().replace(",", " ").split())
    for prefix in prefixes:
        if not any(code.startswith(prefix) for code in CODES):
            raise ConfigurationError(f"No code starts with {prefix}. They are {', '.join(CODES)}.")
    return prefixes
