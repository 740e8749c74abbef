"""Runs pytest twice, because importing tfbridge.v1 puts a whole process in graph mode."""

import subprocess
import sys
from pathlib import Path

NOTHING_SELECTED = 5
V1 = "tests/v1"


def main(arguments):
    paths = [a for a in arguments if a.startswith("tests") and Path(a.split("::")[0]).exists()]
    if "--ignore" in arguments:
        paths = []
    options = [argument for argument in arguments if argument not in paths]
    v1_paths = [path for path in paths if path.startswith(V1)] if paths else [V1]
    main_paths = [path for path in paths if path not in v1_paths] if paths else ["tests"]
    statuses = [
        subprocess.call([sys.executable, "-m", "pytest", *selected, *own, *options])
        for selected, own in ((main_paths, []), (v1_paths, ["--confcutdir", V1]))
        if selected
    ]
    ran = [status for status in statuses if status != NOTHING_SELECTED]
    return int(not ran or any(ran))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
