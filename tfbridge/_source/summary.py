"""The end of `check`'s report. It goes by all findings, whichever are selected."""

from __future__ import annotations

from typing import Any, Iterator, Sequence

from tfbridge._base.installation import pip_install
from tfbridge._source.findings import CODES, Finding, counted
from tfbridge._source.survey import Script, Survey

_MOST_LISTED = 10
# A script with one of these fails under plain `python`, or may.
_NOT_FOR_PLAIN_PYTHON = ("TB101", "TB102", "TB103", "TB104", "TB106", "TB107")


def summarize(survey: Survey) -> dict[str, Any]:
    blockers = [finding for finding in survey.findings if finding.blocks]
    blockers += [error for error in survey.errors if error.blocks and survey.has_entries]
    scripts = [s for s in survey.scripts if survey.has_entries or _is_of_interest(s)]
    needs = sorted({package for script in survey.scripts for package in script.needs})
    return {
        "files": len(survey.for_1x),
        "files_for_1x": survey.for_1x.count(True),
        "files_for_tf2": survey.for_1x.count(False),
        "runs": False if blockers else None if survey.errors else True,
        "blocked": sorted({finding.location.path for finding in blockers}),
        "scripts": [
            {
                "path": script.path,
                "runs": script.runs,
                "blocked_by": sorted({finding.location.path for finding in script.blockers}),
            }
            for script in scripts
        ],
        "needs": needs,
        "advice": [
            *_unchecked(survey),
            *_verdict(survey, scripts, needs),
            *_next_steps(survey, scripts),
        ],
    }


def _is_of_interest(script: Script) -> bool:
    return script.for_1x is not None or not script.runs or bool(script.reached)


def _listed(names: Sequence[str]) -> str:
    rest = len(names) - _MOST_LISTED
    return ", ".join(names[:_MOST_LISTED]) + (f" and {rest} more" if rest > 0 else "")


def _lines(lines: Sequence[str]) -> Iterator[str]:
    yield from (f"  {line}" for line in lines[:_MOST_LISTED])
    if len(lines) > _MOST_LISTED:
        yield f"  ... and {len(lines) - _MOST_LISTED} more, which --brief shows."


def _unchecked(survey: Survey) -> Iterator[str]:
    if survey.errors:
        files = counted(len(survey.errors), "file")
        yield f"{files} could not be read (TB001), and went unchecked."
    excused = {location for script in survey.scripts for location in script.excused}
    if excused:
        yield (
            f"`# noqa` turns off {counted(len(excused), 'blocker')}, at which `tfbridge run` "
            f"may still stop: {_listed(sorted(map(str, excused)))}."
        )
    if survey.left_out:
        yield f"Not imported, and so not checked: {counted(survey.left_out, 'file')}."
    computing = sorted({path for script in survey.scripts for path in script.computes_imports})
    if computing:
        yield (
            f"A module's name is computed in {_listed(computing)}. Give each module that it may "
            "be as an --entry too."
        )


def _verdict(survey: Survey, scripts: Sequence[Script], needs: Sequence[str]) -> Iterator[str]:
    blocked = [script for script in scripts if script.blockers]
    free = [script.path for script in scripts if script.runs]
    if blocked:
        yield f"`tfbridge run` will stop in {len(blocked)} of {counted(len(scripts), 'script')}:"
        yield from _lines([f"{script.path}, at {_first(script.blockers)}" for script in blocked])
        if free:
            yield f"Not blocked: {_listed(free)}."
    elif any(script.for_1x for script in scripts):
        has_more = survey.errors or any(script.excused for script in scripts)
        yield f"Nothing {'else ' if has_more else ''}was found that stops `tfbridge run`."
    if needs:
        yield f"For some names it needs these, if they are not installed: {pip_install(*needs)}"
    dead = {f for script in scripts for f in script.reached if f.code == "TB105"}
    if dead:
        yield (
            f"It would stop at {counted(len(dead), 'name')} that 1.15 lacks too (TB105). Code "
            "that works on 1.15 never comes to those."
        )
    if survey.unreached:
        names = counted(survey.unreached, "missing name")
        yield f"Not counted, as no script refers to the code around them: {names}."


def _first(blockers: Sequence[Finding]) -> str:
    more = f" and {len(blockers) - 1} more" if blockers[1:] else ""
    return f"{blockers[0].location} ({blockers[0].code}){more}"


def _next_steps(survey: Survey, scripts: Sequence[Script]) -> Iterator[str]:
    codes = {finding.code for finding in survey.findings}
    plain = [
        script.path
        for script in scripts
        if script.for_1x is False and script.runs
        if not any(finding.code in _NOT_FOR_PLAIN_PYTHON for finding in script.reached)
    ]
    if plain:
        yield f"Written for TF2 or LoopSession: {_listed(plain)}. Run those with plain `python`."
    faults = [finding for finding in survey.findings if finding.code.startswith("TB2")]
    if faults:
        yield "`tfbridge run` keeps the loop faults (TB2) as they are. Mend them by hand:"
        yield from _lines([f"{f.location}: {f.code} {CODES[f.code]}" for f in faults])
    if "TB301" in codes and True in survey.for_1x:
        yield "The differences (TB3) matter once you leave `tfbridge run` and `tfbridge.v1`."
    if any(script.for_1x and not script.blockers for script in scripts):
        last = ", and `tfbridge migrate`" if codes & {"TB101", "TB103", "TB104"} else ""
        yield f"Next: `tfbridge run --loss SCRIPT`, then `tfbridge record` on 1.15{last}."
