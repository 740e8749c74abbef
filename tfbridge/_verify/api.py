"""`record` and `verify`. Each runs the script in a process of its own."""

from __future__ import annotations

import math
import os
from typing import Any, Mapping, Sequence

from tfbridge._base.archive import replacing
from tfbridge._base.types import PathLike
from tfbridge._run.launch import Launch
from tfbridge._verify import plot as plotting
from tfbridge._verify.findings import counted
from tfbridge._verify.partners import check_names
from tfbridge._verify.passes import compare
from tfbridge._verify.processes import check_interpreter, last_output, run_child, run_process
from tfbridge._verify.trace import EVALUATION, FIRST_ENTRY, STEP, Trace, TraceFile
from tfbridge._verify.verdict import Verdict
from tfbridge._verify.version_1.passes import compare_by_drift
from tfbridge._verify.version_1.trace import load_trace
from tfbridge.errors import ConfigurationError, FileError, ScriptError

STEPS, RTOL, MEGABYTES = 50, 1e-4, 2048


def record(
    trace: PathLike,
    script: PathLike,
    args: Sequence[object] = (),
    *,
    steps: int = STEPS,
    seed: int = 0,
    max_megabytes: int = MEGABYTES,
    **how: Any,
) -> None:
    """Record how a script trains and evaluates: each step's batch, loss, gradients and weights.

    The script runs in a process of its own, on this interpreter's TensorFlow.

    Args:
        trace: The file to write. An earlier trace is replaced, and any other file is refused.
        script: The path of the training script or notebook.
        args: The script's command-line arguments, as a list of words.
        steps: How many training steps to record. The script is stopped after them.
        seed: The seed for all the randomness that the script does not seed itself.
        max_megabytes: The recording ends before the step that would make the trace larger. The
            first step is always recorded.
        **how: The options of `tfbridge run`. `namespace` is "auto", "v1" or "native". `legacy`
            lists installed packages that are written for 1.x, and `native` your own that are
            written for TF2. `tensorflow_logs=True` keeps TensorFlow's messages.
            `module=True` runs the module of that name, as `-m` does.

    Raises:
        ScriptError: The script failed, or neither trained nor evaluated.

    Example:
        from tfbridge.testing import record

        record("train.trace", "train.py", ["--batch-size", "32"], steps=20)
    """
    launch = _launch(script, args, how)
    record_launch(os.fspath(trace), launch, steps, seed, max_megabytes, quiet=True)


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
    """Compare a script with a recording: each link of each step, from the same inputs.

    Args:
        trace: A file that `record` or `tfbridge record` wrote, on any supported version.
        script: The script or notebook to run: the recorded one, or its port.
        args: The script's command-line arguments, as a list of words.
        rtol: The largest relative gap, in a loss, an update or a result, that counts as the same.
        names: The script's name for each recorded variable that cannot be paired by its name,
            order or shape.
        plot: A .png, .svg or .pdf file for both loss curves and their gap. It needs matplotlib,
            and runs the script once more, left to itself after the start.
        **how: The options of `tfbridge run`. `namespace` is "auto", "v1" or "native". `legacy`
            lists installed packages that are written for 1.x, and `native` your own that are
            written for TF2. `tensorflow_logs=True` keeps TensorFlow's messages.
            `module=True` runs the module of that name, as `-m` does.

    Returns:
        A `Verdict`, which is true if the two runs trained the same.

    Raises:
        ScriptError: The script failed, or neither trained nor evaluated.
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


def record_launch(
    output: str, launch: Launch, steps: int, seed: int, megabytes: int, quiet: bool
) -> None:
    if not (isinstance(steps, int) and steps >= 1 and 0 <= seed < 2**31):
        raise ConfigurationError(
            f"steps must be at least 1 and seed from 0 to 2**31 - 1; got {steps} and {seed}."
        )
    if not megabytes > 0:
        raise ConfigurationError(f"max_megabytes must be above 0; got {megabytes}.")
    launch.program()
    folder = os.path.dirname(os.path.abspath(output))
    if os.path.isdir(output) or not os.access(folder, os.W_OK):
        raise FileError(f"Cannot write the trace {output}. Give a file in a folder that exists.")
    if os.path.isfile(output) and os.path.getsize(output) and not _starts_as_a_trace(output):
        raise FileError(f"{output} is not a trace, and would be overwritten. Give another file.")
    with replacing(output) as file:
        job = {"path": file.name, "name": output, "steps": steps, "seed": seed}
        run_child("record", launch, {**job, "most_bytes": megabytes << 20}, quiet)


def _starts_as_a_trace(path: str) -> bool:
    with open(path, "rb") as file:
        start = file.read(64)
    return FIRST_ENTRY.encode() in start or b"manifest.json" in start


def describe(path: str) -> str:
    """What `record` says of the trace that it has written."""
    with TraceFile(path) as file:
        trace = file.trace()
    steps = len(trace.events_of(STEP))
    evaluations = sum(bool(event.outputs) for event in trace.events_of(EVALUATION))
    counts = [counted(steps, "step")] if steps else []
    counts += [counted(evaluations, "evaluation")] if evaluations else []
    size = f"{os.path.getsize(path) / (1 << 20):.2f} MB"
    text = (
        f"Recorded {', '.join(counts)} and {counted(len(trace.variables), 'variable')} in {path} "
        f"({size})."
    )
    if trace.stopped_by == "size":
        text += " Another step would pass the size limit. For more, raise --max-megabytes."
    return text


def verify_launch(
    path: str, launch: Launch, rtol: float, names: Mapping[str, str], plot: str | None
) -> Verdict:
    if not (math.isfinite(rtol) and 0 <= rtol < 1):
        raise ConfigurationError(f"rtol must be from 0 to below 1; got {rtol}.")
    with TraceFile(path) as file:
        recorded = file.trace() if file.version > 1 else load_trace(path)
        if isinstance(recorded, Trace):
            file.check_whole(recorded.array_names())
    launch.program()
    figure = plot and plotting.new_figure(plot)
    check_names(names, [variable.name for variable in recorded.variables], "recording")
    path, names = os.path.abspath(path), dict(names)
    if isinstance(recorded, Trace):
        verdict, losses = compare(recorded, path, launch, rtol, names, bool(plot))
    else:
        verdict, losses = compare_by_drift(recorded, path, launch, rtol, names)
    if plot:
        plotting.draw(figure, plot, verdict, losses)
    return verdict


def record_elsewhere(
    python: str, output: str, launch: Launch, steps: int, seed: int, megabytes: int | None
) -> None:
    """Record with the tfbridge of another interpreter."""
    if not launch.module:  # A module may be installed for the other interpreter alone.
        launch.program()
    words = ["record", "-o", output, f"--steps={steps}", f"--seed={seed}"]
    words += [*([f"--max-megabytes={megabytes}"] if megabytes else []), *launch.flags()]
    done = run_process([check_interpreter(python), "-m", "tfbridge", *words], quiet=True)
    if done.returncode or not os.path.exists(output):
        raise ScriptError(f"Recording with {python} failed.{last_output(done.stdout)}")
