"""Runs pytest on some tiers of tests. The v1 tier gets a process of its own.

Importing tfbridge.v1 puts a whole process in graph mode. Paths, if any are given, take the place
of the tiers, and all other arguments go to pytest.
"""

import argparse
import subprocess
import sys
from pathlib import Path

NOTHING_SELECTED = 5
V1 = "tests/v1"
OPTIONS_WITH_A_PATH = ("--ignore", "--deselect")


def selections(tiers, also, paths):
    """The arguments that choose the tests of each pytest run."""
    if paths:
        v1_paths = [path for path in paths if path.startswith(V1)]
        return [[path for path in paths if path not in v1_paths], v1_paths]
    others = ",".join(tier for tier in tiers if tier != "v1")
    return [
        [f"--tiers={others}", *(f"--also={test}" for test in also)] if others else [],
        ["--tiers=v1"] if "v1" in tiers else [],
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--tiers", default="quick,library,programs,v1")
    parser.add_argument("--also", action="append", default=[])
    chosen, arguments = parser.parse_known_args()
    paths, options = [], []
    for before, argument in zip(["", *arguments], arguments):
        is_test = argument.startswith("tests/") and Path(argument.partition("::")[0]).exists()
        (paths if is_test and before not in OPTIONS_WITH_A_PATH else options).append(argument)
    statuses = [
        subprocess.call([sys.executable, "-m", "pytest", *selection, *options])
        for selection in selections(chosen.tiers.split(","), chosen.also, paths)
        if selection
    ]
    ran = [status for status in statuses if status != NOTHING_SELECTED]
    return int(not ran or any(ran))


if __name__ == "__main__":
    sys.exit(main())
