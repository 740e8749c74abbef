"""The commands and flags of `tfbridge`."""

from __future__ import annotations

import argparse


def build_parser(version: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="tfbridge", description="One training loop for TensorFlow 1.15 and TensorFlow 2."
    )
    parser.add_argument("--version", action="version", version=version)
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, summary: str) -> argparse.ArgumentParser:
        # An abbreviation that works today would break when a flag is added.
        added = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        added.set_defaults(refuse=added.error)
        return added

    check = command("check", "list blockers, loop faults and version differences")
    check.add_argument("--format", choices=["text", "json"], default="text")
    for flag, summary in (("--select", "report only these"), ("--ignore", "leave these out")):
        about = f"{summary}: codes or their starts, such as TB102,TB2"
        check.add_argument(flag, action="append", default=[], metavar="CODES", help=about)
    check.add_argument(
        "--entry",
        action="append",
        default=[],
        metavar="SCRIPT",
        help="judge by what this script, notebook or module can import",
    )
    check.add_argument("--brief", action="store_true", help="report only blockers and loop faults")
    check.add_argument("paths", nargs="*", metavar="PATH", help="a script, notebook or folder")

    run = command("run", "run a 1.x script, module or notebook unchanged")
    run.add_argument("--loss", action="store_true", help="print each training step's loss")
    run.add_argument("--log", metavar="F.csv", help="write each training step's loss as CSV")
    run.add_argument("--steps", type=_count, metavar="N", help="stop after N training steps")
    _add_script(run)

    record = command("record", "record how a script trains")
    record.add_argument("-o", "--output", required=True, metavar="TRACE", help="the file to write")
    _add_recording(record)
    _add_script(record)

    verify = command("verify", "compare how a script trains with a recording")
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

    migrate = command("migrate", "rewrite 1.x code to run under python on any version")
    migrate.add_argument("--write", action="store_true", help="change the files; print no diff")
    _add_paths(migrate)

    port = command("port", "write a placeholder script as native TensorFlow 2, and verify it")
    port.add_argument("-o", "--output", required=True, metavar="FOLDER", help="new or empty")
    port.add_argument("--against", metavar="PYTHON", help="run the original with this interpreter")
    port.add_argument("--steps", type=_count, metavar="N", help="steps to run (default: 20)")
    about = "an installed package that is written for 1.x too"
    port.add_argument("--legacy", action="append", default=[], metavar="PACKAGE", help=about)
    about = "it really runs, in a copy of the current folder; what follows it is its own"
    port.add_argument("words", nargs=argparse.REMAINDER, metavar="SCRIPT [ARGS]", help=about)

    command("env", "show versions, the Keras flavour, the modes and known bad pairings")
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
    parser.add_argument(
        "--max-megabytes", type=_count, metavar="N", help="the trace's size limit (default: 2048)"
    )


def _add_script(parser: argparse.ArgumentParser, words: str = "SCRIPT [ARGS]") -> None:
    parser.add_argument(
        "--namespace",
        choices=["auto", "v1", "native"],
        default="auto",
        help="what `import tensorflow` means; auto is v1 unless the script is written for TF2",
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
        "-m", dest="module", action="store_true", help="SCRIPT is a module, to run as `python -m`"
    )
    parser.add_argument(
        "words",
        nargs=argparse.REMAINDER,
        metavar=words,
        help="a Python file or a notebook; what follows it is its own",
    )
