"""Build a wheel and use it as a TensorFlow 1.15 user would. tox runs this on Python 3.7."""

import os
import shutil
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

from _provision import ROOT, program_in

# A weight of 1, an input of 1 and a target of 3: the squared error is 4.
ONE_STEP = """
import numpy as np, tensorflow as tf, tfbridge
layer = tf.keras.layers.Dense(1, use_bias=False, kernel_initializer="ones", input_shape=(1,))
with tfbridge.LoopSession(tf.keras.Sequential([layer]), loss="mse", optimizer="sgd") as loop:
    print(tf.__version__, loop.train_step(np.array([[1.0]]), np.array([[3.0]])).loss)
"""
LOOP_ON_A_TENSOR = """
import tfbridge
def total(count):
    return sum(range(count))
try:
    tfbridge.LoopSession().function(total)(5)
except tfbridge.TfBridgeError as error:
    print(error)
"""


def run(*command: object) -> str:
    words = [str(word) for word in command]
    done = subprocess.run(words, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{' '.join(words)} failed:\n{done.stdout}{done.stderr}")
    return done.stdout


def check(claim: str, holds: bool, seen: object) -> None:
    if not holds:
        sys.exit(f"Not true: {claim}. Found: {seen}")
    print(f"ok: {claim}", flush=True)


def copy_of_source(folder: Path) -> Path:
    """A build must not write in the checkout while other environments install from it."""
    ignored = shutil.ignore_patterns(".*", "venv", "build", "dist", "*.egg-info")
    return shutil.copytree(ROOT, folder, ignore=ignored)


def main(work: Path) -> None:
    uv = shutil.which("uv") or sys.exit("uv is not on PATH; run `scripts/test package`.")
    python = program_in(work / "venv", "python")
    pip = [python, "-m", "pip"]

    # venv brings Python 3.7's own old pip, which is the one these users have.
    run(sys.executable, "-m", "venv", work / "venv")
    run(uv, "pip", "install", "-p", python, "tensorflow==1.15.5", "protobuf<3.21")
    before = set(run(*pip, "freeze").splitlines())

    # Going through the sdist shows that it is complete.
    run(uv, "build", "--sdist", "-p", python, "-o", work, copy_of_source(work / "source"))
    run(*pip, "wheel", "--no-deps", "--no-cache-dir", "-w", work, *work.glob("*.tar.gz"))
    (wheel,) = work.glob("*.whl")

    with zipfile.ZipFile(wheel) as archive:
        shipped = {name for name in archive.namelist() if ".dist-info/" not in name}
    sources = {path.relative_to(ROOT).as_posix() for path in ROOT.glob("tfbridge/**/*.py")}
    mismatch = shipped ^ (sources | {"tfbridge/py.typed", "tfbridge/_v1/inventory.json.gz"})
    check("the wheel holds the library, its data and nothing else", not mismatch, mismatch)

    run(*pip, "install", f"{wheel}[legacy]")
    others = before - set(run(*pip, "freeze").splitlines())
    check("it and its legacy extra leave TensorFlow and its dependencies alone", not others, others)

    report = run(program_in(work / "venv", "tfbridge"), "env")
    check("`tfbridge env` reports 1.15.5", "1.15.5" in report, report)
    output = run(python, "-c", ONE_STEP)
    check("a training step gives the right loss", output.split() == ["1.15.5", "4.0"], output)

    run(uv, "pip", "install", "-p", python, "gast==0.3.3")
    (work / "loop_on_a_tensor.py").write_text(LOOP_ON_A_TENSOR, "utf-8")
    output = run(python, work / "loop_on_a_tensor.py")
    check("the wrong gast is named, with its fix", "pip install gast==0.2.2" in output, output)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        # Outside the checkout, `import tfbridge` can only find the installed copy.
        os.chdir(folder)
        try:
            main(Path(folder))
        finally:
            os.chdir(ROOT)  # Windows cannot delete the current folder.
