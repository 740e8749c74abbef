"""`tfbridge check`: the findings, and what they mean for `tfbridge run`."""

from __future__ import annotations

import json
import sys
from typing import Any, Iterator, Sequence

from tfbridge._source.analysis import Analysis
from tfbridge._source.files.discovery import discover
from tfbridge._source.findings import CODES, Finding, UnreadableError, counted
from tfbridge._source.project import Project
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


def check(paths: Sequence[str], as_json: bool, select: Sequence[str], ignore: Sequence[str]) -> int:
    selected, ignored = _prefixes(select) or ("TB",), _prefixes(ignore)
    files = files_under(paths)
    project = Project(files)
    findings: list[Finding] = []
    errors: list[Finding] = []
    written_for = {True: 0, False: 0}
    for path in files:
        try:
            analysis = Analysis(path, project)
        except UnreadableError as error:
            errors.append(error.finding(path))
            continue
        removed = [found.diagnostic for found in analysis.removed]
        diagnostics = [*analysis.names, *removed, *analysis.faults, *analysis.differences]
        findings += analysis.located(diagnostics)
        written_for[analysis.for_1x] += analysis.uses_tensorflow
    shown = [f for f in findings if f.code.startswith(selected) and not f.code.startswith(ignored)]
    blocked = sorted({finding.location.path for finding in findings if finding.code == "TB102"})
    summary: dict[str, Any] = {
        "files": len(files),
        "files_for_1x": written_for[True],
        "files_for_tf2": written_for[False],
        "runs": False if blocked else None if errors else True,
        "blocked": blocked,
    }
    summary["advice"] = list(_advice(summary, {finding.code for finding in findings}, len(errors)))
    if as_json:
        lists = {"findings": [f.as_json() for f in shown], "errors": [e.as_json() for e in errors]}
        print(json.dumps({"version": FORMAT_VERSION, **lists, "summary": summary}, indent=2))
    else:
        for finding in (*shown, *errors):
            print(finding)
        print("\n" if shown or errors else "", end="")
        print(f"{counted(len(shown), 'finding')} in {counted(len(files) - len(errors), 'file')}.")
        print("\n".join(summary["advice"]))
    return 2 if errors else 1 if shown else 0


def _prefixes(given: Sequence[str]) -> tuple[str, ...]:
    prefixes = tuple(word for text in given for word in text.upper().replace(",", " ").split())
    for prefix in prefixes:
        if not any(code.startswith(prefix) for code in CODES):
            raise ConfigurationError(f"No code starts with {prefix}. They are {', '.join(CODES)}.")
    return prefixes


def _advice(summary: dict[str, Any], codes: set[str], unread: int) -> Iterator[str]:
    """It goes by all findings, whichever are selected."""
    if unread:
        yield f"{counted(unread, 'file')} could not be read (TB001), and went unchecked."
    if summary["blocked"]:
        yield (
            f"`tfbridge run` will stop at a name that is not supplied, in "
            f"{counted(len(summary['blocked']), 'file')}. Replace those first: --select TB102."
        )
    elif summary["files_for_1x"]:
        yield f"Nothing {'else ' if unread else ''}was found that stops `tfbridge run`."
    if summary["files_for_tf2"]:
        files = counted(summary["files_for_tf2"], "file")
        yield f"Written for TF2 or LoopSession: {files}. Run those with plain `python`."
    if any(code.startswith("TB2") for code in codes):
        yield "`tfbridge run` keeps the loop faults (TB2) as they are. Mend them by hand."
    if "TB301" in codes and summary["files_for_1x"]:
        yield "The differences (TB3) matter once you leave `tfbridge run` and `tfbridge.v1`."
    if summary["files_for_1x"] and not summary["blocked"]:
        last = ", and `tfbridge migrate`" if codes & {"TB101", "TB103", "TB104"} else ""
        yield f"Next: `tfbridge run --loss SCRIPT`, then `tfbridge record` on 1.15{last}."
