"""Run scripts/install beside several TensorFlows, and see that it changes nothing of theirs."""

from __future__ import annotations

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import _provision
from check_package import ONE_STEP, check, copy_of_source, run

# The Python, what is installed first, and the release of tf-keras that fits. Without pip among the
# packages, the script has to use uv.
CASES = [
    ("3.10", ["tensorflow-cpu==2.10.1", "numpy==1.23.5", "pip"], None),
    ("3.11", ["tensorflow==2.15.1"], None),
    ("3.11", ["tensorflow-cpu==2.16.2", "keras==3.3.3"], "2.16"),
]
OLD_LAYER = "import tfbridge.v1 as tf; print(tf.layers.dense(tf.ones((2, 3)), 5).shape.as_list())"
UV = shutil.which("uv") or sys.exit("uv is not on PATH; run `scripts/test install`.")


def new_environment(folder: Path, version: str) -> Path:
    run(UV, "venv", "--clear", "-p", _provision.python(version), folder)
    return _provision.program_in(folder, "python")


def versions(python: Path) -> dict[str, str]:
    listing = json.loads(run(UV, "pip", "list", "-p", python, "--format=json"))
    return {entry["name"]: entry["version"] for entry in listing}


def check_beside(python: Path, source: Path, packages: list[str], tf_keras: str | None) -> None:
    run(UV, "pip", "install", "-p", python, *packages)
    before = versions(python)
    run(python, source / "scripts" / "install")
    after = versions(python)
    build, version = packages[0].split("==")
    place = f"beside {build} {version}"

    changed = dict(before.items() - after.items())
    check(f"{place}, every package keeps its version", not changed, changed)
    added = {name: after[name] for name in after.keys() - before.keys()}
    frameworks = {
        name: found.rpartition(".")[0]
        for name, found in added.items()
        if "tensor" in name or "keras" in name
    }
    expected = {"tf-keras": tf_keras, "tensorflow-estimator": "2.15"} if tf_keras else {}
    claim = f"{place}, it adds no TensorFlow, and only a Keras and an Estimator that fit"
    check(claim, frameworks == expected, added)
    program = f"{ONE_STEP}\nimport libcst, pathspec, PIL, scipy.optimize, tqdm"
    output = run(python, "-c", program)
    check(
        f"{place}, a training step gives the right loss", output.split() == [version, "4.0"], output
    )
    if tf_keras:
        output = run(python, "-c", OLD_LAYER)
        check(f"{place}, tf.layers works", output.strip() == "[2, 5]", output)


def check_empty(python: Path, source: Path) -> None:
    done = subprocess.run([python, source / "scripts" / "install"], capture_output=True, text=True)
    is_refused = done.returncode == 1 and "has no TensorFlow" in done.stderr
    check("without TensorFlow it installs nothing", is_refused and not versions(python), done)
    command = [UV, "pip", "install", "--dry-run", "-p", python, source]
    plan = subprocess.run(command, capture_output=True, text=True).stderr
    check("a plain install into an empty environment brings one", "+ tensorflow==2." in plan, plan)


def main(work: Path) -> None:
    source = copy_of_source(work / "the source")
    check_empty(new_environment(work / "venv", "3.11"), source)
    for version, packages, tf_keras in CASES:
        check_beside(new_environment(work / "venv", version), source, packages, tf_keras)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        # Outside the checkout, `import tfbridge` can only find the installed copy.
        os.chdir(folder)
        try:
            main(Path(folder))
        except _provision.ProvisionError as error:
            sys.exit(str(error))
        finally:
            os.chdir(_provision.ROOT)  # Windows cannot delete the current folder.
