"""Measures how often `tfbridge verify` names a planted fault's link, and passes a right port.

python benchmarks/planted_faults.py --against PYTHON_WITH_1_15 [--traces DIR] [CASE...]

The status is 1 if a harmless rewrite is not the same, or if under 95% of the faults are caught
with the right link. It is 2 if an original cannot be recorded.
"""

from __future__ import annotations

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from planted.cases import CASES, MODELS, STEPS, Case

TARGET_PERCENT = 95


class RecordingError(Exception):
    """An original could not be recorded."""


class Outcome(NamedTuple):
    case: Case
    found: str  # "same", "error", or the link of the first finding.
    detail: str

    @property
    def expected(self) -> tuple[str, ...]:
        return self.case.links or ("same",)

    @property
    def is_right(self) -> bool:
        return self.found in self.expected

    def __str__(self) -> str:
        line = f"{self.case.name:38} {' or '.join(self.expected):25} {self.found}"
        return line if self.is_right else f"{line}  WRONG: {self.detail}"


def tfbridge(python: str, *arguments: object) -> subprocess.CompletedProcess[str]:
    command = [python, "-m", "tfbridge", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True)


def recording(case: Case, python: str, folder: Path) -> Path:
    """The trace of the case's original. It is recorded unless the folder has it already."""
    trace = folder / f"{case.model}.trace"
    if not trace.exists():
        done = tfbridge(python, "record", "--steps", STEPS, "-o", trace, case.original)
        if done.returncode:
            raise RecordingError(f"{python} could not record {case.original}:\n{done.stderr}")
    return trace


def outcome(case: Case, trace: Path) -> Outcome:
    """Verifies the case on this interpreter's TensorFlow."""
    done = tfbridge(sys.executable, "verify", "--json", trace, case.script, case.variant)
    if done.returncode not in (0, 1) or not done.stdout.strip():
        last_lines = done.stderr.strip().splitlines()[-3:]
        return Outcome(case, "error", f"Status {done.returncode}. {' '.join(last_lines)}")
    verdict = json.loads(done.stdout)
    if verdict["same"]:
        left_out = " ".join(verdict["not_compared"]) or "nothing."
        return Outcome(case, "same", f"Not compared: {left_out}")
    first = verdict["findings"][0]
    return Outcome(case, first["link"], first["detail"])


def report(outcomes: list[Outcome]) -> bool:
    """Prints the totals, and says whether they meet the targets."""
    harmless = [each for each in outcomes if not each.case.links]
    faults = [each for each in outcomes if each.case.links]
    same = sum(each.is_right for each in harmless)
    caught = sum(each.is_right for each in faults)
    missed = sum(each.found == "same" for each in faults)
    errors = sum(each.found == "error" for each in faults)
    print(f"\nHarmless rewrites: {same} of {len(harmless)} are the same.")
    print(
        f"Faults: {caught} of {len(faults)} caught with the right link, "
        f"{len(faults) - caught - missed - errors} with another, {missed} called the same, "
        f"{errors} ended in an error."
    )
    return same == len(harmless) and 100 * caught >= TARGET_PERCENT * len(faults)


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument(
        "--against", required=True, metavar="PYTHON", help="has tfbridge and TensorFlow 1.15"
    )
    parser.add_argument(
        "--traces", type=Path, metavar="DIR", help="keeps the recordings, and reuses those it has"
    )
    parser.add_argument(
        "cases", nargs="*", metavar="CASE", help="a case, such as mlp/no_clipping, or a model"
    )
    options = parser.parse_args()
    wanted = set(options.cases or MODELS)
    unknown = sorted(wanted - set(MODELS) - {case.name for case in CASES})
    if unknown:
        parser.error(f"{unknown[0]} is no case or model. benchmarks/planted/cases.py lists them.")

    outcomes = []
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.traces or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        print(f"{'Case':38} {'Expected':25} Found")
        for case in CASES:
            if wanted & {case.name, case.model}:
                try:
                    trace = recording(case, options.against, folder)
                except (RecordingError, OSError) as error:
                    parser.exit(2, f"{error}\n")
                outcomes.append(outcome(case, trace))
                print(outcomes[-1], flush=True)
    return 0 if report(outcomes) else 1


if __name__ == "__main__":
    sys.exit(main())
