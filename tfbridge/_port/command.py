"""`tfbridge port`: run the original, write the port, verify it, and say what is left."""

from __future__ import annotations

import os
import re
import sys
import tempfile
import traceback
import warnings
from pathlib import Path
from typing import Iterator, Mapping, Sequence

import libcst as cst

from tfbridge._port.converting import convert
from tfbridge._port.program import Program
from tfbridge._port.scratch import top_of, working_in_a_copy
from tfbridge._port.source import MARK, Remark, Source
from tfbridge._port.watching import instrumenting, watcher
from tfbridge._port.watching.facts import Facts
from tfbridge._run.launch import Launch
from tfbridge._source.findings import counted
from tfbridge._tf.capabilities import has_keras_3
from tfbridge._tf.quiet_logs import quiet_logs
from tfbridge._verify import api
from tfbridge._verify.processes import check_interpreter, run_child
from tfbridge.errors import ComparisonError, FileError, PairingError, ScriptError, UnsupportedError

STEPS = 20
_SAME = ", and the same"
_NAME_THEM = "Give each of them a `name` of its own in the original, and port again."


def port(folder: str, launch: Launch, python: str | None, steps: int) -> int:
    """The exit status: 0 if the port is whole and the same, and otherwise 1."""
    output = Path(folder).resolve()
    if output.exists() and (not output.is_dir() or any(output.iterdir())):
        raise FileError(
            f"{folder} is not an empty folder. Give a new one, so that nothing is overwritten."
        )
    if launch.script.lower().endswith(".ipynb"):
        raise ScriptError(
            f"{launch.script} is a notebook. Make it a script with `jupyter nbconvert --to script`."
        )
    launch.program()
    quiet_logs()
    if not has_keras_3():
        raise UnsupportedError(
            "A port is for Keras 3, so run `tfbridge port` on TensorFlow 2.16 or later, without "
            "TF_USE_LEGACY_KERAS. Give --against PYTHON to run the original on 1.15."
        )
    program = Program(launch.script)
    with tempfile.TemporaryDirectory() as scratch:
        trace = os.path.join(scratch, "trace")
        root = _watch(program, launch, python, trace, steps)
        files, helpers = _converted(program)
        _write(output, {**files, **helpers})
        print(f"Wrote {counted(len(files) + len(helpers), 'file')} to {folder}.")
        left = sorted(remark for source in program.sources for remark in source.left)
        _list(f"Left to you, and marked with `{MARK}`", left)
        _list(
            "Changed on the way",
            sorted(note for source in program.sources for note in source.notes),
        )
        is_runnable = not any(
            s.is_reached(node) for s in program.sources for node in s.left.values()
        )
        outcome = _verify(program, launch, helpers, trace, root) if is_runnable else ""
    if not is_runnable:
        print(
            "Not verified, because the run reaches what is left. Finish it; then `tfbridge verify`."
        )
    else:
        _list("Not verified, because the run did not reach it", list(_not_reached(program)))
    state = "partial" if left else "whole" if outcome == _SAME else "written"
    print(f"The port is {state}{outcome}.")
    return int(bool(left) or outcome != _SAME)


def _in_the_copy(program: Program, launch: Launch, root: Path, namespace: str) -> Launch:
    script = os.path.relpath(root / program.sources[0].path)
    return launch._replace(script=script, namespace=namespace)


def _watch(program: Program, launch: Launch, python: str | None, trace: str, steps: int) -> Path:
    """Record the original, and tell the program what was seen. It gives the root of that run."""
    sources = program.sources
    files = {source.path: instrumenting.watched_original(source, sources) for source in sources}
    job = {"path": trace, "steps": steps, "most_bytes": api.MEGABYTES << 20}
    python = check_interpreter(python) if python else sys.executable
    try:
        with working_in_a_copy(program.root, files) as root:
            task = f"{watcher.__name__}.{watcher.watch.__name__}"
            own = {**job, "copy": str(top_of(root, program.root))}
            found = run_child(task, _in_the_copy(program, launch, root, "v1"), own, python=python)
    except ScriptError as error:
        # The script's own error is clearer from its own lines.
        with working_in_a_copy(program.root, {}) as root:
            plain = {**job, "name": trace, "seed": 0}
            run_child("record", _in_the_copy(program, launch, root, "v1"), plain, python=python)
        raise ScriptError(
            f"The original runs, but not to its end while it is watched. {error}"
        ) from None
    if isinstance(found, str):
        raise FileError(
            f"{launch.script} saves to {found}, and a trial run would overwrite the checkpoint "
            "there. Move that aside, or have the script save below the current folder."
        )
    program.learn(Facts.from_json(found), root)
    return root


def _converted(program: Program) -> tuple[dict[Path, bytes], dict[Path, bytes]]:
    """The user's files, and the file of helpers."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", SyntaxWarning)  # They are about the user's strings.
            helpers = convert(program)
            files = {source.path: source.out.rendered() for source in program.sources}
            for path, data in files.items():
                compile(data, str(path), "exec", dont_inherit=True)
    except Exception as error:
        place = traceback.extract_tb(error.__traceback__)[-1]
        raise UnsupportedError(
            f"This script has code on which port fails ({type(error).__name__}: {error}, at "
            f"{os.path.basename(place.filename)}:{place.lineno}). Please report it. "
            "`tfbridge migrate` moves a script to TensorFlow 2 and keeps its graph."
        ) from error
    for path in set(files).intersection(helpers):
        raise FileError(f"The port needs the name of your {path}. Rename that module.")
    return files, helpers


def _write(output: Path, files: Mapping[Path, bytes]) -> None:
    try:
        for path, data in files.items():
            (output / path).parent.mkdir(parents=True, exist_ok=True)
            with open(output / path, "xb") as file:
                file.write(data)
    except OSError as error:
        raise FileError(
            f"Cannot write {error.filename}: {error.strerror}. Give another folder."
        ) from None


def _verify(
    program: Program, launch: Launch, helpers: Mapping[Path, bytes], trace: str, old_root: Path
) -> str:
    """Print the verdict, and give the end of the report's last sentence."""
    for source in program.sources:
        instrumenting.shorten_port(source, program.facts, str(old_root))
    files = {source.path: source.out.rendered() for source in program.sources}
    try:
        with working_in_a_copy(program.root, {**files, **helpers}) as root:
            verdict = api.verify_launch(
                trace, _in_the_copy(program, launch, root, "native"), api.RTOL, {}, None
            )
    except (ScriptError, ComparisonError, PairingError) as error:
        print(re.sub(r"Name the pairs with --map .*", _NAME_THEM, str(error)))
        return f", but it {'fails' if isinstance(error, ScriptError) else 'cannot be compared'}"
    print(verdict)
    return _SAME if verdict.same else ", but it differs"


def _list(title: str, remarks: Sequence[Remark]) -> None:
    if remarks:
        print(f"{title}:", *remarks, sep="\n")


def _not_reached(program: Program) -> Iterator[Remark]:
    for source in program.sources:
        if program.facts.failure and program.facts.failure[0].endswith(str(source.path)):
            _, line, error = program.facts.failure
            text = f"From here on. With its loops cut short, the original fails with {error}"
            yield source.remark_at(line, text)
        if source.out.rendered() != source.tree.document.data:
            yield from _unreached_in(source, source.tree.module.body)


def _unreached_in(source: Source, body: Sequence[cst.CSTNode]) -> Iterator[Remark]:
    """The first line of each stretch that did not run."""
    tree, was_reached = source.tree, True
    for statement in body:
        is_text = isinstance(statement, cst.SimpleStatementLine) and instrumenting.must_come_first(
            statement
        )
        blocks = [
            b
            for b in tree.within(statement, cst.IndentedBlock)
            + tree.within(statement, cst.SimpleStatementSuite)
            if tree.statement(tree.parent[b]) is statement
        ]
        if is_text:
            continue
        if not blocks:
            if was_reached and not source.is_reached(statement):
                yield source.remark(statement, _first_line(source, statement))
            was_reached = source.is_reached(statement)
        for block in sorted(blocks, key=tree.order.__getitem__) if was_reached else ():
            if isinstance(block, cst.IndentedBlock) and source.is_reached(block):
                yield from _unreached_in(source, block.body)
            elif not source.is_reached(block):
                yield source.remark(tree.parent[block], _first_line(source, tree.parent[block]))


def _first_line(source: Source, node: cst.CSTNode) -> str:
    line = source.tree.document.lines[source.tree.span(node)[0][0] - 1].strip()
    return line if len(line) <= 60 else f"{line[:57]}..."
