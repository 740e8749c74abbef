"""A loop that runs until its iterator is exhausted becomes a `for`."""

from __future__ import annotations

import functools
from typing import Any, Sequence

import libcst as cst

from tfbridge._port.graph.calling import Call
from tfbridge._port.source import Source
from tfbridge._port.text import indented
from tfbridge._source.tree import dotted, receiver


def loop_over_iterators(calls: Sequence[Call]) -> None:
    """The `try` that catches the end of the data may be within the `while True`, or around it."""
    batches = {call: call.entry.batch for call in calls if call.entry.batch}
    for call, batch in batches.items():
        source, tree = call.site.source, call.site.source.tree
        loop: Any = next(iter(tree.loops_around(call.site.call)), None)
        if not isinstance(loop, cst.While) or dotted(loop.test) != "True" or loop.orelse:
            continue
        first: Any = loop.body.body[0]
        is_within = len(loop.body.body) == 1 and isinstance(first, cst.Try)
        attempt = first if is_within else tree.parent[tree.parent[loop]]
        block = first.body if is_within else loop.body
        others = (each.site for each in batches if each is not call and each.site.source is source)
        is_alone = not any(tree.holds(loop, other.call) for other in others)
        is_each_time = tree.parent[tree.statement(call.site.call)] is block
        if is_alone and is_each_time and _ends_the_data(source, attempt, loop):
            call.batch_name = source.shared_name("batch")
            source.out.replace(loop.test, source.out.original(receiver(batch.assigned)))
            source.new_loops[loop] = loop.test
            text = functools.partial(_as_for, source, call.batch_name, loop, block, attempt)
            source.out.replace(loop if is_within else attempt, text)


def _ends_the_data(source: Source, attempt: Any, loop: cst.While) -> bool:
    if not isinstance(attempt, cst.Try) or attempt.orelse or attempt.finalbody:
        return False
    handler: Any = attempt.handlers[0]
    is_end = handler.type and source.tree.tf_name(handler.type).endswith("OutOfRangeError")
    is_plain = len(attempt.handlers) == 1 and isinstance(handler.body, cst.IndentedBlock)
    if not (is_end and is_plain) or handler.name:
        return False
    breaks = source.tree.within(loop.body, cst.Break)
    if source.tree.holds(loop, attempt):
        return len(breaks) == 1 and source.tree.statement(breaks[0]) is handler.body.body[-1]
    return not breaks and len(attempt.body.body) == 1


def _as_for(source: Source, name: str, loop: cst.While, block: Any, attempt: Any) -> str:
    out = source.out
    ending = [
        out.lines(statement)
        for statement in attempt.handlers[0].body.body
        if source.tree.source(statement) not in ("break", "pass")
        if not source.tree.within(statement, cst.Break)
    ]
    body = indented(out.body(block), out.indent)
    return f"for {name} in {out.text(loop.test)}:\n{body}{''.join(ending)}"
