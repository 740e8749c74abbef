"""A loop that runs until its iterator is exhausted becomes a `for`."""

from __future__ import annotations

import functools
from typing import Any, Sequence

import libcst as cst

from tfbridge._port.graph.runs import Run
from tfbridge._port.porting import Porting
from tfbridge._port.source import Source
from tfbridge._port.text import indented
from tfbridge._source.tree import dotted, receiver


def loop_over_iterators(porting: Porting, runs: Sequence[Run]) -> None:
    drawing = [run for run in runs if run.entry and run.entry.batch]
    for run in drawing:
        source, call = run.site.source, run.site.call
        loops = source.tree.loops_around(call)
        loop: Any = loops[0] if loops else None
        if not isinstance(loop, cst.While) or dotted(loop.test) != "True" or loop.orelse:
            continue
        inner, outer = loop.body.body[0], source.tree.parent[source.tree.parent[loop]]
        attempt = inner if len(loop.body.body) == 1 and isinstance(inner, cst.Try) else outer
        is_alone = sum(source.tree.holds(loop, other.site.call) for other in drawing) == 1
        block = attempt.body if attempt is inner else loop.body
        if is_alone and _ends_the_data(source, attempt, loop) and source.tree.parent[source.tree.statement(call)] is block:
            unit: Any = run.entry.batch  # type: ignore[union-attr]
            name, iterator = source.shared_name("batch"), receiver(unit.assigned)
            run.drawn = "*" * (len(unit.values) > 1) + name
            source.out.replace(loop.test, source.out.original(iterator))
            source.new_loops[loop] = loop.test
            whole = loop if attempt is inner else attempt
            source.out.edits_of(whole)
            source.out.replace(whole, functools.partial(_as_for, source, name, loop, block, attempt))


def _ends_the_data(source: Source, attempt: Any, loop: cst.While) -> bool:
    if not isinstance(attempt, cst.Try) or attempt.orelse or attempt.finalbody or len(attempt.handlers) > 1:
        return False
    handler: Any = attempt.handlers[0]
    is_end = handler.type and source.tree.tf_name(handler.type).endswith("OutOfRangeError")
    breaks = source.tree.within(loop.body, cst.Break)
    if not is_end or handler.name or not isinstance(handler.body, cst.IndentedBlock):
        return False
    if source.tree.holds(loop, attempt):
        return len(breaks) == 1 and source.tree.statement(breaks[0]) is handler.body.body[-1]
    return not breaks and len(attempt.body.body) == 1


def _as_for(source: Source, name: str, loop: cst.While, block: Any, attempt: Any) -> str:
    out, ending = source.out, attempt.handlers[0].body.body
    after = [each for each in ending if not isinstance(getattr(each, "body", [None])[0], (cst.Break, cst.Pass))]
    body = indented(out.body(block), out.indent)
    return f"for {name} in {out.text(loop.test)}:\n{body}{''.join(map(out.lines, after))}"
