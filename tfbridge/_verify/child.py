"""The process in which a script is recorded. Its one argument is a `Job`, as JSON."""

from __future__ import annotations

import json
import os
import sys
from typing import Any, Mapping, NamedTuple

from tfbridge._run.launch import Launch, run_observed
from tfbridge._verify.recorder import Recorder
from tfbridge._verify.seeds import seed_host
from tfbridge._verify.trace import Recording, load_trace
from tfbridge.errors import TfBridgeError


class Job(NamedTuple):
    launch: Any
    output: str
    # Written last: the problem, if any, and whether it is the script's own. Without this file,
    # the script took the process down.
    report: str
    steps: int
    seed: int
    followed: str | None
    names: Mapping[str, str]
    is_nudged: bool = False


def main(job: Job) -> int:
    launch = Launch(*job.launch)
    followed = load_trace(job.followed) if job.followed else None
    if followed and job.is_nudged:
        followed.nudge()
    seed = followed.seed if followed else job.seed
    trace = Recording([os.path.basename(launch.script), *launch.arguments], seed)
    recorder = Recorder(trace, job.steps, followed, job.names)

    def conclude(status: int) -> int:
        problem = str(recorder.failure or "")
        if not problem and status and not recorder.is_done:
            problem = f"{launch.script} failed with status {status} after {len(trace.steps)} steps."
        elif not problem and not trace.steps:
            problem = (
                f"{launch.script} ended, and no training step was seen. Train with a Session, "
                "1.x Keras, an eager optimizer or a LoopSession; steps inside a tf.function of "
                "your own are not observed."
            )
        elif not problem and not trace.variables:
            problem = (
                f"{launch.script} had no variables before its first step. Build the model first."
            )
        is_the_scripts = bool(problem) and recorder.failure is None
        try:
            if not problem:
                trace.save(job.output)
        except TfBridgeError as error:
            problem = str(error)
        with open(job.report, "w", encoding="utf-8") as file:
            json.dump([problem, is_the_scripts], file)
        return 0

    seed_host(seed)
    return run_observed(launch, recorder, conclude)


if __name__ == "__main__":
    sys.exit(main(Job(*json.loads(sys.argv[1]))))
