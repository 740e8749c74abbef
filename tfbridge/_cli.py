"""The `tfbridge` command. Each tool is imported only when it is asked for, so help is quick."""

from __future__ import annotations

import argparse
import os
import sys
from typing import TYPE_CHECKING, Sequence

from tfbridge.errors import TfBridgeError

if TYPE_CHECKING:
    from tfbridge._tools.running.launch import Launch


def main(argv: Sequence[str] | None = None) -> int:
    options = _parser().parse_args(argv)
    try:
        return int(options.tool(options))
    except TfBridgeError as error:
        print(f"tfbridge {options.command}: {error}", file=sys.stderr)
        return 2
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

    run = command(_run, "run", "run a 1.x script unchanged")
    run.add_argument("--loss", action="store_true", help="print each training step's loss")
    run.add_argument("--log", metavar="F.csv", help="write each training step's loss as CSV")
    run.add_argument("--steps", type=_count, metavar="N", help="stop after N training steps")
    _add_script(run)

    command(_env, "env", "show versions, the Keras flavour, the modes and known bad pairings")
    return parser


def _count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number of at least 1")
    return int(text)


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
    from tfbridge._tools.running.launch import Launch

    words = options.words[skip + (options.words[:1] == ["--"]) :]
    if not words:
        options.refuse("the script to run is missing")
    settings = options.namespace, options.legacy, options.native, options.tensorflow_logs
    return Launch(words[0], words[1:], *settings)


def _own_version() -> str:
    return str(sys.modules["tfbridge"].__version__)


def _run(options: argparse.Namespace) -> int:
    from tfbridge._tools.run import run

    return run(_launch(options), options.loss, options.log, options.steps)


def _env(options: argparse.Namespace) -> int:
    from tfbridge._tools.env import report_environment

    return report_environment(_own_version())
