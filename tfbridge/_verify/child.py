"""The process in which a script is recorded or followed. Its one argument is the job, as JSON."""

from __future__ import annotations

import dataclasses
import importlib
import json
import os
import sys
from typing import Any, Callable, Mapping

from tfbridge._run.launch import Launch, run_observed
from tfbridge._verify import environment
from tfbridge._verify.follower import Follower, Settings
from tfbridge._verify.judging.judge import judge
from tfbridge._verify.probes.probe import HIDDEN_TRAINING, Probe
from tfbridge._verify.recorder import Recorder
from tfbridge._verify.seeds import keep_op_seeds_apart, seed_host
from tfbridge._verify.trace import EVALUATION, STEP, Trace, TraceFile, TraceWriter
from tfbridge._verify.version_1 import recorder as version_1
from tfbridge._verify.version_1.trace import Recording, load_trace
from tfbridge.errors import ScriptError, TfBridgeError

_NO_STEP = (
    "{} ended, and no training step was seen. Train with a Session, 1.x Keras, an eager optimizer "
    "or a LoopSession; steps inside a tf.function of your own are not observed. If it resumes from "
    "a checkpoint, remove that first."
)
# Each task gives its observer, and a function from the script's exit status to the result.
_Task = Callable[[int], Any]


def _command(launch: Launch) -> list[str]:
    return [os.path.basename(launch.script), *launch.arguments]


def _check_ending(launch: Launch, status: int, steps: int, observer: Any) -> None:
    if observer.failure is not None:
        raise observer.failure
    if status and not observer.is_done:
        raise ScriptError(f"{launch.script} failed with status {status} after {steps} steps.")


def _finish(launch: Launch, status: int, probe: Probe) -> None:
    _check_ending(launch, status, probe.steps, probe)
    probe.finish()
    _check_ending(launch, status, probe.steps, probe)
    if probe.trace.environment:
        probe.trace.environment["device"] = environment.device()


def record(
    launch: Launch, path: str, name: str, steps: int, seed: int, most_bytes: int
) -> tuple[Any, _Task]:
    trace = Trace(_command(launch), seed)
    recorder = Recorder(trace, TraceWriter(path, name), steps, most_bytes)
    recorder.host.install()

    def conclude(status: int) -> None:
        _finish(launch, status, recorder)
        evaluates = any(event.outputs for event in trace.events_of(EVALUATION))
        if not recorder.steps and (HIDDEN_TRAINING in trace.not_recorded or not evaluates):
            raise ScriptError(_NO_STEP.format(launch.script))
        recorder.save()

    return recorder, conclude


def follow(launch: Launch, path: str, **settings: Any) -> tuple[Any, _Task]:
    follower = Follower(Trace(_command(launch), 0), TraceFile(path), Settings(**settings))
    follower.host.install()

    def conclude(status: int) -> dict[str, Any]:
        _finish(launch, status, follower)
        if not follower.steps and follower.recorded.events_of(STEP):
            raise ScriptError(_NO_STEP.format(launch.script))
        return dataclasses.asdict(judge(follower))

    return follower, conclude


def drift(
    launch: Launch, path: str, output: str, names: Mapping[str, str], is_nudged: bool
) -> tuple[Any, _Task]:
    followed = load_trace(path)
    if is_nudged:
        followed.nudge()
    trace = Recording(_command(launch), followed.seed)
    recorder = version_1.Recorder(trace, followed, names)
    seed_host(trace.seed)
    keep_op_seeds_apart(trace.seed)

    def conclude(status: int) -> None:
        _check_ending(launch, status, len(trace.steps), recorder)
        if not trace.steps:
            raise ScriptError(_NO_STEP.format(launch.script))
        if not trace.variables:
            raise ScriptError(
                f"{launch.script} had no variables before its first step. Build the model first."
            )
        trace.save(output)

    return recorder, conclude


def main(task: str, how: list[Any], report: str, settings: Mapping[str, Any]) -> int:
    """The report is written last. Without it, the script took the process down."""

    def write_report(result: Callable[[], Any]) -> int:
        try:
            outcome = "", result()
        except TfBridgeError as error:
            outcome = type(error).__name__, str(error)
        with open(report, "w", encoding="utf-8") as file:
            json.dump(outcome, file)
        return 0

    launch = Launch(*how)
    home, _, name = task.rpartition(".")
    start = getattr(importlib.import_module(home), name) if home else globals()[name]
    observer, conclude = start(launch, **settings)
    return run_observed(launch, observer, lambda status: write_report(lambda: conclude(status)))


if __name__ == "__main__":
    sys.exit(main(*json.loads(sys.argv[1])))
