"""The `tfbridge` command. Each tool is imported only when it is asked for, so help is quick."""

from __future__ import annotations

import argparse
import os
import sys
from typing import TYPE_CHECKING, Sequence

from tfbridge.errors import TfBridgeError

if TYPE_CHECKING:
    from tfbridge._run.launch import Launch


def main(argv: Sequence[str] | None = None) -> int:
    options = _parser().parse_args(argv)
    try:
        return int(options.tool(options))
    except TfBridgeError as error:
        print(f"tfbridge {options.command}: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:  # The reader, such as `head`, has seen enough.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="tfbridge", description="One training loop for TensorFlow 1.15 and TensorFlow 2."
    )
    parser.add_argument("--version", action="version", version=_own_version())
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(tool: object, name: str, summary: str) -> argparse.ArgumentParser:
        # An abbreviation that works today would break when a flag is added.
        added = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        added.set_defaults(tool=tool, refuse=added.error)
        return added

    check = command(_check, "check", "list blockers, loop faults and version differences")
    check.add_argument("--format", choices=["text", "json"], default="text")
    for flag, summary in (("--select", "report only these"), ("--ignore", "leave these out")):
        about = f"{summary}: codes or their starts, such as TB102,TB2"
        check.add_argument(flag, action="append", default=[], metavar="CODES", help=about)
    _add_paths(check)

    run = command(_run, "run", "run a 1.x script unchanged")
    run.add_argument("--loss", action="store_true", help="print each training step's loss")
    run.add_argument("--log", metavar="F.csv", help="write each training step's loss as CSV")
    run.add_argument("--steps", type=_count, metavar="N", help="stop after N training steps")
    _add_script(run)

    record = command(_record, "record", "record how a script trains")
    record.add_argument("-o", "--output", required=True, metavar="TRACE", help="the file to write")
    _add_recording(record)
    _add_script(record)

    verify = command(_verify, "verify", "compare how a script trains with a recording")
    verify.add_argument("--against", metavar="PYTHON", help="record with this interpreter first")
    verify.add_argument("--original", metavar="SCRIPT", help="with --against: the script to record")
    _add_recording(verify)
    verify.add_argument("--rtol", type=float, default=1e-4, help="the largest gap (default: 1e-4)")
    verify.add_argument(
        "--map",
        action="append",
        default=[],
        type=_pair,
        metavar="RECORDED=NAME",
        help="pair these two variables",
    )
    verify.add_argument("--json", action="store_true", help="print the verdict as JSON")
    verify.add_argument("--plot", metavar="FILE", help="draw both curves and their gap")
    _add_script(verify, "[TRACE] SCRIPT [ARGS]")

    migrate = command(_migrate, "migrate", "rewrite 1.x code to run under python on any version")
    migrate.add_argument("--write", action="store_true", help="change the files; print no diff")
    _add_paths(migrate)

    command(_env, "env", "show versions, the Keras flavour, the modes and known bad pairings")
    return parser


def _count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number of at least 1")
    return int(text)


def _pair(text: str) -> tuple[str, str]:
    recorded, _, name = text.partition("=")
    if not (recorded and name):
        raise argparse.ArgumentTypeError(f"{text!r} is not of the form RECORDED=NAME")
    return recorded, name


def _add_paths(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("paths", nargs="+", metavar="PATH", help="a script, notebook or folder")


def _add_recording(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--steps", type=_count, metavar="N", help="steps to record (default: 50)")
    parser.add_argument(
        "--seed", type=int, metavar="N", help="for all that the script does not seed"
    )


def _add_script(parser: argparse.ArgumentParser, words: str = "SCRIPT [ARGS]") -> None:
    parser.add_argument(
        "--namespace",
        choices=["auto", "v1", "native"],
        default="auto",
        help="what `import tensorflow` means; auto is v1 unless the script is on LoopSession",
    )
    for flag, summary in (
        ("--legacy", "an installed package that is written for 1.x too"),
        ("--native", "a package of your own that is written for TensorFlow 2"),
    ):
        parser.add_argument(flag, action="append", default=[], metavar="PACKAGE", help=summary)
    parser.add_argument(
        "--tensorflow-logs", action="store_true", help="keep device and deprecation messages"
    )
    parser.add_argument(
        "words", nargs=argparse.REMAINDER, metavar=words, help="what follows SCRIPT is the script's"
    )


def _launch(options: argparse.Namespace, skip: int = 0) -> Launch:
    from tfbridge._run.launch import Launch

    if options.words[:1] == ["--"]:
        del options.words[0]
    words = options.words[skip:]
    if not words:
        options.refuse("the script to run is missing")
    if skip and words[0].startswith("-"):
        options.refuse(f"options such as {words[0]} come before the trace")
    settings = options.namespace, options.legacy, options.native, options.tensorflow_logs
    return Launch(words[0], words[1:], *settings)


def _own_version() -> str:
    return str(sys.modules["tfbridge"].__version__)


def _check(options: argparse.Namespace) -> int:
    from tfbridge._source.check import check

    return check(options.paths, options.format == "json", options.select, options.ignore)


def _migrate(options: argparse.Namespace) -> int:
    from tfbridge._source.migrate import migrate

    return migrate(options.paths, options.write)


def _run(options: argparse.Namespace) -> int:
    from tfbridge._run.command import run

    return run(_launch(options), options.loss, options.log, options.steps)


def _record(options: argparse.Namespace) -> int:
    from tfbridge._verify import api
    from tfbridge._verify.trace import load_trace

    steps, seed = options.steps or api.STEPS, options.seed or 0
    api.record_launch(options.output, _launch(options), steps, seed, quiet=False)
    trace = load_trace(options.output)
    counts = f"{len(trace.steps)} steps and {len(trace.variables)} variables"
    print(f"Recorded {counts} in {options.output}.")
    return 0


def _verify(options: argparse.Namespace) -> int:
    import json
    import tempfile

    from tfbridge._verify import api

    if not options.against and (options.steps or options.original or options.seed is not None):
        options.refuse("--steps, --seed and --original go with --against; a trace has its own")
    launch = _launch(options, skip=0 if options.against else 1)
    try:
        with tempfile.TemporaryDirectory() as folder:
            trace = os.path.join(folder, "trace") if options.against else options.words[0]
            if options.against:
                original = launch._replace(script=options.original or launch.script)
                steps, seed = options.steps or api.STEPS, options.seed or 0
                api.record_elsewhere(options.against, trace, original, steps, seed)
            verdict = api.verify_launch(
                trace, launch, options.rtol, dict(options.map), options.plot
            )
    except TfBridgeError as error:
        if options.json:
            print(json.dumps({"version": 1, "same": False, "error": str(error)}, indent=2))
        raise
    print(json.dumps(verdict.as_json(), indent=2) if options.json else verdict)
    return 0 if verdict.same else 1


def _env(options: argparse.Namespace) -> int:
    from tfbridge._cli.env import report_environment

    return report_environment(_own_version())
