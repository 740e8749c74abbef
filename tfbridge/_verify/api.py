"""`record` and `verify`. Each runs the script in a process of its own."""

from __future__ import annotations

import json
import math
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any, Iterable, Mapping, Sequence

from tfbridge._base.pairing import listing
from tfbridge._base.types import PathLike
from tfbridge._run.launch import Launch
from tfbridge._verify import plot as plotting
from tfbridge._verify.trace import Recording, load_trace
from tfbridge._verify.verdict import Verdict, judge
from tfbridge.errors import ComparisonError, ConfigurationError, FileError, ScriptError

STEPS, RTOL = 50, 1e-4
_LINES_SHOWN = 15
# A program that ends with the status `_ABSENT` in an interpreter that has no tfbridge.
_ABSENT = 3
_PROBE = f"""
try:
    import tfbridge
except ImportError as error:
    raise SystemExit({_ABSENT} if getattr(error, "name", "tfbridge") == "tfbridge" else 1)
"""
_DEFAULT_VARIABLES = {
    "PYTHONHASHSEED": "0",  # The order of a set of strings would change from run to run.
    "TF_ENABLE_ONEDNN_OPTS": "0",  # 1.15 lacks these kernels, which part a right port from it.
    "MPLBACKEND": "Agg",
    "PYTHONUNBUFFERED": "1",
}


def record(
    trace: PathLike,
    script: PathLike,
    args: Sequence[object] = (),
    *,
    steps: int = STEPS,
    seed: int = 0,
    **how: Any,
) -> None:
    """Record how a script trains: its initial weights, and each step's loss, batch and weights.

    The script runs in a process of its own, on this interpreter's TensorFlow.

    Args:
        trace: The file to write. An earlier trace is replaced, and any other file is refused.
        script: The path of the training script or notebook.
        args: The script's command-line arguments, as a list of words.
        steps: How many training steps to record. The script is stopped after them.
        seed: The seed for all the randomness that the script does not seed itself.
        **how: The options of `tfbridge run`. `namespace` is "auto", "v1" or "native". `legacy`
            lists installed packages that are written for 1.x, and `native` your own that are
            written for TF2. `tensorflow_logs=True` keeps TensorFlow's messages.
            `module=True` runs the module of that name, as `-m` does.

    Raises:
        ScriptError: The script failed, or made no training step.

    Example:
        from tfbridge.testing import record

        record("train.trace", "train.py", ["--batch-size", "32"], steps=20)
    """
    record_launch(os.fspath(trace), _launch(script, args, how), steps, seed, quiet=True)


def verify(
    trace: PathLike,
    script: PathLike,
    args: Sequence[object] = (),
    *,
    rtol: float = RTOL,
    names: Mapping[str, str] | None = None,
    plot: PathLike | None = None,
    **how: Any,
) -> Verdict:
    """Compare how a script trains with a recording, from the recorded weights and seeds.

    Args:
        trace: A file that `record` or `tfbridge record` wrote, on any supported version.
        script: The script or notebook to run: the recorded one, or its port.
        args: The script's command-line arguments, as a list of words.
        rtol: The largest relative gap, in a loss or a variable, that counts as the same.
        names: The script's name for each recorded variable that cannot be paired by its name,
            order or shape.
        plot: A .png, .svg or .pdf file for both loss curves and their gap. It needs matplotlib.
        **how: The options of `tfbridge run`. `namespace` is "auto", "v1" or "native". `legacy`
            lists installed packages that are written for 1.x, and `native` your own that are
            written for TF2. `tensorflow_logs=True` keeps TensorFlow's messages.
            `module=True` runs the module of that name, as `-m` does.

    Returns:
        A `Verdict`, which is true if the two runs trained the same.

    Raises:
        ScriptError: The script failed, or made no training step.
        ComparisonError: The runs cannot be compared, as when their variables do not pair.

    Example:
        from tfbridge.testing import verify

        def test_the_port_trains_as_the_original():
            assert verify("train.trace", "port.py", ["--batch-size", "32"])
    """
    picture = None if plot is None else os.fspath(plot)
    return verify_launch(os.fspath(trace), _launch(script, args, how), rtol, names or {}, picture)


def _launch(script: PathLike, args: Sequence[object], how: Mapping[str, Any]) -> Launch:
    if isinstance(args, str):
        raise ConfigurationError(f"args must be a list of words; got the string {args!r}.")
    if how.get("namespace", "auto") not in ("auto", "v1", "native"):
        raise ConfigurationError(f"namespace must be auto, v1 or native; got {how['namespace']!r}.")
    return Launch(os.fspath(script), list(map(str, args)), **how)


def record_launch(output: str, launch: Launch, steps: int, seed: int, quiet: bool) -> None:
    if not (isinstance(steps, int) and steps >= 1 and 0 <= seed < 2**31):
        raise ConfigurationError(
            f"steps must be at least 1 and seed from 0 to 2**31 - 1; got {steps} and {seed}."
        )
    launch.program()
    folder = os.path.dirname(os.path.abspath(output))
    if os.path.isdir(output) or not os.access(folder, os.W_OK):
        raise FileError(f"Cannot write the trace {output}. Give a file in a folder that exists.")
    if os.path.isfile(output) and os.path.getsize(output) and not _starts_as_a_trace(output):
        raise FileError(f"{output} is not a trace, and would be overwritten. Give another file.")
    _run_child(launch, output, quiet, steps, seed, None, {})


def _starts_as_a_trace(path: str) -> bool:
    with open(path, "rb") as file:
        return b"manifest.json" in file.read(64)


def verify_launch(
    path: str, launch: Launch, rtol: float, names: Mapping[str, str], plot: str | None
) -> Verdict:
    if not (math.isfinite(rtol) and 0 <= rtol < 1):
        raise ConfigurationError(f"rtol must be from 0 to below 1; got {rtol}.")
    recorded = load_trace(path)
    launch.program()
    figure = plot and plotting.new_figure(plot)
    _check_names(names, recorded, "recording")

    def follow(is_nudged: bool) -> Recording:
        with tempfile.TemporaryDirectory() as folder:
            output = os.path.join(folder, "trace")
            _run_child(launch, output, True, 0, 0, os.path.abspath(path), names, is_nudged)
            return load_trace(output)

    found = follow(is_nudged=False)
    _check_names(names.values(), found, "script")
    verdict, points = judge(recorded, found, rtol)
    # Weights that part while the losses go on agreeing may be ones that only rounding moves.
    first = verdict.first_step or 0
    if verdict.variable and all(max(p.loss_gaps) <= rtol for p in points if p.step <= first + 1):
        verdict, points = judge(recorded, found, rtol, twin=follow(is_nudged=True))
    if plot:
        plotting.draw(figure, plot, verdict, points)
    return verdict


def _check_names(names: Iterable[str], trace: Recording, side: str) -> None:
    known = [variable.name for variable in trace.variables]
    for unknown in set(names).difference(known):
        raise ComparisonError(f"--map names {unknown!r}, but the {side} has {listing(known, 40)}.")


def record_elsewhere(python: str, output: str, launch: Launch, steps: int, seed: int) -> None:
    """Record with the tfbridge of another interpreter."""
    if not launch.module:  # A module may be installed for the other interpreter alone.
        launch.program()
    words = ["record", "-o", output, f"--steps={steps}", f"--seed={seed}", *launch.flags()]
    try:
        done = _process([python, "-m", "tfbridge", *words], quiet=True)
    except OSError as error:
        raise ScriptError(
            f"Cannot start {python}: {error.strerror}. Give the path of a Python interpreter."
        ) from None
    if done.returncode and _process([python, "-c", _PROBE], quiet=True).returncode == _ABSENT:
        raise ScriptError(f"{python} has no tfbridge. In a clone, run: {python} scripts/install")
    if done.returncode or not os.path.exists(output):
        raise ScriptError(f"Recording with {python} failed.{_tail(done.stdout)}")


def _run_child(launch: Launch, output: str, quiet: bool, *settings: object) -> None:
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder, "report")
        job = json.dumps([launch, os.path.abspath(output), str(report), *settings])
        done = _process([sys.executable, "-m", "tfbridge._verify.child", job], quiet)
        died = f"{launch.script} ended its process (status {done.returncode}), so nothing was kept."
        outcome = json.loads(report.read_text("utf-8")) if report.exists() else (died, True)
    problem, is_the_scripts = outcome
    if is_the_scripts:
        raise ScriptError(problem + _tail(done.stdout))
    if problem:
        raise ComparisonError(problem)


def _process(command: Sequence[str], quiet: bool) -> subprocess.CompletedProcess[str]:
    variables = {**_DEFAULT_VARIABLES, **os.environ}
    # Importing TF2 sets this, and a 1.15 that inherits it turns eager execution on.
    if command[0] != sys.executable:
        variables.pop("TF2_BEHAVIOR", None)
    capture: Any = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT} if quiet else {}
    return subprocess.run(command, env=variables, errors="replace", **capture)


def _tail(output: str | None) -> str:
    lines = (output or "").strip().splitlines()[-_LINES_SHOWN:]
    return "".join([" Its last output:", *(f"\n    {line}" for line in lines)]) if lines else ""
