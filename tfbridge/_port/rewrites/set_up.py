"""Seeds, flags, what other libraries have removed, the loop itself, and the imports."""

from __future__ import annotations

import ast
import functools
import re
from typing import Any

import libcst as cst

from tfbridge._port.porting import Porting
from tfbridge._port.program import Program
from tfbridge._port.source import Source
from tfbridge._port.text import GAP
from tfbridge._port.watching.instrumenting import makes_an_array, must_come_first
from tfbridge._source.rewrites.renames import renames
from tfbridge._source.rules.removed import removed_names
from tfbridge._source.tree import argument, dotted

HELPERS = "port_helpers"
_ABBREVIATED = {"np": "numpy as np", "tf": "tensorflow as tf"}


def port_set_up(porting: Porting) -> None:
    program = porting.program
    uses_keras = bool(porting.layers) or any(
        c.row.new.startswith(("keras", "helpers.LSTM", "helpers.GRU", "helpers.Basic"))
        for c in porting.conversions.values()
    )
    uses_keras |= any(program.calls("get_variable"))
    for source, call in program.calls("set_random_seed"):
        _port_seed(program, source, call, uses_keras)
    for source, call in program.calls("app.run"):
        source.out.replace(call, functools.partial(_run_main, source, call))
    for source in program.sources:
        _parse_flags(source)
        _rename_for_libraries(porting, source)
        _make_loops(porting, source)


def _port_seed(program: Program, source: Source, call: cst.Call, uses_keras: bool) -> None:
    """Keras's layers draw their seeds from Python's generator, which the script may use itself."""
    imports = (name for each in program.sources for _, _, name in each.tree.imports)
    uses_random = any(name.partition(".")[0] == "random" for name in imports)
    function = "helpers.set_seed" if uses_keras and not uses_random else "tf.random.set_seed"
    name = source.spelled(function)
    source.out.replace(call, lambda: f"{name}({source.out.text(call.args[0].value)})")
    if uses_keras and uses_random:
        text = "Keras's layers draw their first weights by `random.seed`, and not by this seed."
        source.notes.append(source.remark(call, text))


def _run_main(source: Source, call: cst.Call) -> str:
    main, given = argument(call, "main", 0), argument(call, "argv", 1)
    items = [source.out.text(main) if main else "main"]
    items += [f"argv={source.out.text(given)}"] if given else []
    if not given and any(name.startswith("argparse") for _, _, name in source.tree.imports):
        items.append("flags_parser=lambda argv: absl.flags.FLAGS(argv, known_only=True)")
    return f"absl.app.run({', '.join(items)})"


def _parse_flags(source: Source) -> None:
    """1.x parsed them when the first was read, and absl has to be told."""
    tree = source.tree
    defining = [
        call for call in tree.calls if re.match(r"(app\.)?flags\.DEFINE", tree.tf_name(call))
    ]
    reads = [node for node, _ in tree.references() if ".FLAGS." in f".{tree.tf_name(node)}"]
    has_main = any(tree.tf_name(call) == "app.run" for call in tree.calls)
    if defining and not (has_main and all(tree.scope[node] is not tree.module for node in reads)):
        last = source.out.edits_of(tree.statement(defining[-1]))
        last.after.append("absl.flags.FLAGS(sys.argv, known_only=True)\n")


def _rename_for_libraries(porting: Porting, source: Source) -> None:
    tree, out = source.tree, source.out
    for diagnostic, edit in renames(
        tree, porting.program.surroundings, list(removed_names(tree, True)), True
    ):
        node: Any = diagnostic.node
        if edit is None or node not in tree.order:
            place = node if node in tree.order else tree.parent[node]
            reason = diagnostic.message.partition(". ")[0]
            form = re.search(r"otherwise write (.*?)\.?$", diagnostic.message)
            source.leave(place, reason, form[1] if form else "its successor")
        elif tree.span(node) == edit[:2]:
            out.replace(node, edit.text)
        else:
            start, old = tree.span(node)[0], out.original(node)
            if start[0] == edit.start[0] == edit.end[0]:
                first, last = edit.start[1] - start[1], edit.end[1] - start[1]
                out.replace(node, old[:first] + edit.text + old[last:])
    for call in tree.calls:
        dtypes = {seen.dtype for seen in source.facts.values.get(source.number(call), ())}
        if dtypes == {"object"} and makes_an_array(tree, call):
            out.wrap(call.args[0].value, "{}, dtype=object".format)
        for arg in call.args[1:2] if tree.full_name(call.func) == "numpy.reshape" else ():
            if dotted(arg.keyword) == "newshape":
                out.replace(arg, functools.partial(out.text, arg.value))


def _has_one_loop(source: Source) -> bool:
    """Whether its methods are steps, which need a loop in their module."""
    scopes = (source.tree.scope[node] for node in source.loop_users)
    return any(isinstance(scope, cst.ClassDef) for scope in scopes)


def _make_loops(porting: Porting, source: Source) -> None:
    """One for the file, or its model's; or one for each function with a model and a Saver."""
    tree, line = source.tree, f"{source.loop()} = tfbridge.LoopSession()\n"
    scopes = {tree.scope[node] for node in source.loop_users}
    for _, statement, name in tree.imports if scopes else ():
        module = dotted(getattr(statement, "module", None)) or name
        others = (each for each in porting.program.sources if each.path.stem == module)
        has_one = any(_has_one_loop(each) and each.loop() == source.loop() for each in others)
        if has_one and tree.parent[tree.statement(statement)] is tree.module:
            after = source.out.edits_of(tree.statement(statement)).after
            after.append(f"from {module} import {source.loop()}\n")
            return
    savers = {
        tree.scope[call] for each, call in porting.program.calls("train.Saver") if each is source
    }
    is_local = (
        len(savers) > 1
        and savers == scopes
        and all(tree.scope[s] is tree.module for s in scopes if s is not tree.module)
        and tree.module not in scopes
    )
    for scope in (scopes if is_local else [tree.module]) if scopes else ():
        first = min(
            (n for n in source.loop_users if tree.holds(scope, n)), key=tree.order.__getitem__
        )
        body = getattr(scope.body, "body", scope.body)
        statement = next(each for each in body if tree.holds(each, first))
        edits = source.out.edits_of(statement)
        gap = "\1\n" * isinstance(statement, (cst.FunctionDef, cst.ClassDef))
        edits.before.append(f"{GAP}{line}{gap}")


def port_imports(source: Source) -> set[str]:
    """Import what the new text uses. It gives the names of the helpers among that."""
    tree, out = source.tree, source.out
    own = [(alias, s) for alias, s, name in tree.imports if name.partition(".")[0] == "tensorflow"]
    for statement in dict.fromkeys(statement for _, statement in own):
        aliases = [alias for alias, each in own if each is statement]
        if isinstance(statement, cst.ImportFrom) or len(aliases) == len(statement.names):
            source.remove_part(statement)
        else:
            kept = ", ".join(
                tree.source(a).rstrip(", ") for a in statement.names if a not in aliases
            )
            out.replace(statement, f"import {kept}")
    nodes = list(ast.walk(ast.parse(out.rendered())))
    used = {node.id for node in nodes if isinstance(node, ast.Name)}
    used.update(
        f"absl.{n.attr}"
        for n in nodes
        if isinstance(n, ast.Attribute) and getattr(n.value, "id", "") == "absl"
    )
    present = {
        name
        for _, s, name in tree.imports
        if isinstance(s, cst.Import)
        and tree.scope[s] is tree.module
        and tree.bindings(name.partition(".")[0], tree.module)
    }
    modules = [
        "functools",
        "sys",
        *sorted(n for n in used if n.startswith("absl.")),
        "keras",
        *["np"] * (bool(source.arrays) and not tree.bindings("np", tree.module)),
        "tf",
        "tfbridge",
    ]
    lines = [
        f"import {_ABBREVIATED.get(name, name)}\n"
        for name in modules
        if name in used and name not in present
    ]
    helpers = {name: alias for name, alias in sorted(source.helpers.items()) if alias in used}
    items = [name if name == alias else f"{name} as {alias}" for name, alias in helpers.items()]
    if items:
        whole = f"from {HELPERS} import {', '.join(items)}\n"
        lines.append(
            whole
            if len(whole) <= out.width
            else out.bracketed(f"from {HELPERS} import (", items, ")", "", out.width) + "\n"
        )
    body = tree.module.body
    top = [
        tree.statement(statement)
        for _, statement in own
        if tree.parent[tree.statement(statement)] is tree.module
    ]
    later = (s for s in body if not (isinstance(s, cst.SimpleStatementLine) and must_come_first(s)))
    if lines:
        out.edits_of(top[0] if top else next(later)).before.append("".join(lines))
    return set(helpers)
