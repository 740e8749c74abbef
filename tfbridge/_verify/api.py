"""`record` and `verify`. Each runs the script in a process of its own."""

from __future__ import annotations

import json
import math
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any, Mapping, Sequence

from tfbridge._base.pairing import listing
from tfbridge._run.launch import Launch
from tfbridge._run.script import read_script
from tfbridge._verify import plot as plotting
from tfbridge._verify.trace import Trace, load_trace
from tfbridge._verify.verdict import Verdict, judge
from tfbridge.errors import ComparisonError, ConfigurationError, FileError, ScriptError

STEPS, RTOL = 50, 1e-4
_LINES_SHOWN = 15
_DEFAULT_VARIABLES = {
    "PYTHONHASHSEED": "0",  # The order of a set of strings would change from run to run.
    "TF_ENABLE_ONEDNN_OPTS": "0",  # 1.15 lacks these kernels, which part a right port from it.
    "MPLBACKEND": "Agg",
    "PYTHONUNBUFFERED": "1",
}


def record(
    trace: Any,
    script: Any,
    args: Sequence[Any] = (),
    *,
    steps: int = STEPS,
    seed: int = 0,
    **how: Any,
) -> None:
    """Record how `script` trains. `how` is `namespace`, `legacy` and `native`, as for `run`."""
    record_launch(os.fspath(trace), _launch(script, args, how), steps, seed, quiet=True)


def verify(
    trace: Any,
    script: Any,
    args: Sequence[Any] = (),
    *,
    rtol: float = RTOL,
    names: Mapping[str, str] | None = None,
    plot: Any = None,
    **how: Any,
) -> Verdict:
    """Compare how `script` trains with a recording. It raises if the two cannot be compared."""
    picture = None if plot is None else os.fspath(plot)
    return verify_launch(os.fspath(trace), _launch(script, args, how), rtol, names or {}, picture)


def _launch(script: Any, args: Sequence[Any], how: Mapping[str, Any]) -> Launch:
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
    read_script(launch.script)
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
    read_script(launch.script)
    figure = plot and plotting.new_figure(plot)
    _check_names(names, recorded, "recording")

    def follow(is_nudged: bool) -> Trace:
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


def _check_names(names: Any, trace: Trace, side: str) -> None:
    known = [variable.name for variable in trace.variables]
    for unknown in set(names).difference(known):
        raise ComparisonError(f"--map names {unknown!r}, but the {side} has {listing(known, 40)}.")


def record_elsewhere(python: str, output: str, launch: Launch, steps: int, seed: int) -> None:
    """Record with the tfbridge of another interpreter."""
    read_script(launch.script)
    words = ["record", "-o", output, f"--steps={steps}", f"--seed={seed}", *launch.flags()]
    try:
        done = _process([python, "-m", "tfbridge", *words], quiet=True)
    except OSError as error:
        raise ScriptError(
            f"Cannot start {python}: {error.strerror}. Give the path of a Python interpreter."
        ) from None
    if "No module named tfbridge" in done.stdout:
        raise ScriptError(f"{python} has no tfbridge. In a clone, run: {python} scripts/install")
    if done.returncode or not os.path.exists(output):
        raise ScriptError(f"Recording with {python} failed.{_tail(done.stdout)}")


def _run_child(launch: Launch, output: str, quiet: bool, *settings: Any) -> None:
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder, "report")
        job = json.dumps([launch, os.path.abspath(output), str(report), *settings])
        done = _process([sys.executable, "-m", "tfbridge._verify.child", job], quiet)
        died = f"{launch.script} ended its process (status {done.returncode}), so nothing was kept."
        problem = report.read_text("utf-8") if report.exists() else died
    if problem:
        has_crashed = problem.startswith(launch.script)
        raise (
            ScriptError(problem + _tail(done.stdout)) if has_crashed else ComparisonError(problem)
        )


def _process(command: Sequence[str], quiet: bool) -> Any:
    variables = {**_DEFAULT_VARIABLES, **os.environ}
    # Importing TF2 sets this, and a 1.15 that inherits it turns eager execution on.
    if command[0] != sys.executable:
        variables.pop("TF2_BEHAVIOR", None)
    capture: Any = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT} if quiet else {}
    return subprocess.run(command, env=variables, errors="replace", **capture)


def _tail(output: str | None) -> str:
    lines = (output or "").strip().splitlines()[-_LINES_SHOWN:]
    return "".join([" Its last output:", *(f"\n    {line}" for line in lines)]) if lines else ""
