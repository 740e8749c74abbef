"""The `tfbridge` command. Each tool is imported only when it is asked for, so help is quick."""

from __future__ import annotations

import argparse
import os
import sys
from typing import TYPE_CHECKING, Sequence

from tfbridge._cli.parser import build_parser
from tfbridge.errors import TfBridgeError

if TYPE_CHECKING:
    from tfbridge._run.launch import Launch


def main(argv: Sequence[str] | None = None) -> int:
    options = _parser().parse_args(argv)
    try:
        return _TOOLS[options.command](options)
    except TfBridgeError as error:
        print(f"tfbridge {options.command}: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:  # The reader, such as `head`, has seen enough.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1


def _parser() -> argparse.ArgumentParser:
    return build_parser(_own_version())


def _launch(options: argparse.Namespace, skip: int = 0) -> Launch:
    from tfbridge._run.launch import Launch

    if options.words[:1] == ["--"]:
        del options.words[0]
    words = options.words[skip:]
    is_module = options.module or words[:1] == ["-m"]  # It may come after the trace.
    if words[:1] == ["-m"]:
        del words[0]
    if not words:
        options.refuse("the script to run is missing")
    if skip and words[0].startswith("-"):
        options.refuse(f"options such as {words[0]} come before the trace")
    settings = options.namespace, options.legacy, options.native, options.tensorflow_logs
    return Launch(words[0], words[1:], *settings, is_module)


def _own_version() -> str:
    return str(sys.modules["tfbridge"].__version__)


def _check(options: argparse.Namespace) -> int:
    from tfbridge._source.check import check

    if not options.paths and not options.entry:
        options.refuse("give a PATH, or --entry SCRIPT")
    shown = options.select, options.ignore, options.entry, options.brief
    return check(options.paths, options.format == "json", *shown)


def _migrate(options: argparse.Namespace) -> int:
    from tfbridge._source.migrate import migrate

    return migrate(options.paths, options.write)


def _run(options: argparse.Namespace) -> int:
    from tfbridge._run.command import run

    return run(_launch(options), options.loss, options.log, options.steps)


def _record(options: argparse.Namespace) -> int:
    from tfbridge._verify import api

    steps, seed = options.steps or api.STEPS, options.seed or 0
    megabytes = options.max_megabytes or api.MEGABYTES
    api.record_launch(options.output, _launch(options), steps, seed, megabytes, quiet=False)
    print(api.describe(options.output))
    return 0


def _verify(options: argparse.Namespace) -> int:
    import json
    import tempfile

    from tfbridge._verify import api

    records = options.steps or options.original or options.max_megabytes or options.seed is not None
    if records and not options.against:
        options.refuse(
            "--steps, --seed, --max-megabytes and --original go with --against; a trace has its own"
        )
    launch = _launch(options, skip=0 if options.against else 1)
    try:
        with tempfile.TemporaryDirectory() as folder:
            trace = os.path.join(folder, "trace") if options.against else options.words[0]
            if options.against:
                original = launch
                if options.original:  # Beside -m, it is a module too, unless it is a file.
                    is_module = launch.module and not os.path.isfile(options.original)
                    original = launch._replace(script=options.original, module=is_module)
                steps, seed = options.steps or api.STEPS, options.seed or 0
                limits = steps, seed, options.max_megabytes
                api.record_elsewhere(options.against, trace, original, *limits)
            verdict = api.verify_launch(
                trace, launch, options.rtol, dict(options.map), options.plot
            )
    except TfBridgeError as error:
        if options.json:
            print(json.dumps({"version": 1, "same": False, "error": str(error)}, indent=2))
        raise
    print(json.dumps(verdict.as_json(), indent=2) if options.json else verdict)
    return 0 if verdict.same else 1


def _port(options: argparse.Namespace) -> int:
    from tfbridge._port.command import STEPS, port
    from tfbridge._run.launch import Launch

    words = options.words[options.words[:1] == ["--"] :]
    if not words:
        options.refuse("the script to port is missing")
    launch = Launch(words[0], words[1:], legacy=options.legacy)
    return port(options.output, launch, options.against, options.steps or STEPS)


def _env(options: argparse.Namespace) -> int:
    from tfbridge._cli.env import report_environment

    return report_environment(_own_version())


_TOOLS = {
    "check": _check,
    "run": _run,
    "record": _record,
    "verify": _verify,
    "migrate": _migrate,
    "port": _port,
    "env": _env,
}
