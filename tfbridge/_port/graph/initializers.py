"""A variable gets its first value when it is made, so only an initializer that resets is missed."""

from __future__ import annotations

from typing import Iterable, Sequence

import libcst as cst

from tfbridge._port.graph.definitions import are_alternatives
from tfbridge._port.graph.sites import Site
from tfbridge._port.program import Program
from tfbridge._port.rewrites.calls import Unported
from tfbridge._port.watching import facts

_MAKERS = "placeholder Variable get_variable"


def check_first_initializer(program: Program, site: Site, sites: Sequence[Site]) -> None:
    tree, earlier = site.source.tree, sites[: sites.index(site)]
    changes = [each.call for each in earlier if _changes_state_before(each, site)]
    start, end = tree.order[changes[-1]] if changes else 0, tree.order[site.call]
    since = (call for call in tree.calls if start < tree.order[call] < end)
    is_reset = bool(changes) and not _build(program, since)
    if is_reset or _is_repeated(program, site.call) or _comes_after_training(program, site, sites):
        raise Unported(
            "This sets variables back to their first values", "`variable.assign(...)` for each"
        )


def _changes_state_before(other: Site, site: Site) -> bool:
    tree = site.source.tree
    if other.source is not site.source or tree.scope[other.call] is not tree.scope[site.call]:
        return False
    seen = [other.seen(leaf) for leaf in other.leaves if not other.is_needless(leaf)]
    writes = any(each.has(facts.TRAINS | facts.WRITES) or not each.kind for each in seen)
    return writes and not are_alternatives(tree, other.call, site.call)


def _comes_after_training(program: Program, site: Site, sites: Sequence[Site]) -> bool:
    """In a function that the run did not call, it may."""
    scope = site.source.tree.scope[site.call]
    if not site.source.is_reached(scope):
        tree = site.source.tree
        restores = (call for _, call in program.method_calls(facts.SAVER, "restore"))
        is_restored = any(call in tree.within(scope) for call in restores)
        return not (is_restored or _build(program, tree.within(scope)))
    training = (each for each in sites if any(each.seen(n).has(facts.TRAINS) for n in each.leaves))
    trained = [e.time for each in training for e in each.source.executions(each.call)]
    made = [e.time for source, call in program.calls(_MAKERS) for e in source.executions(call)]
    for execution in site.source.executions(site.call):
        built = max((time for time in made if time < execution.time), default=0)
        if any(built < time < execution.time for time in trained):
            return True
    return False


def _build(program: Program, calls: Iterable[cst.Call]) -> bool:
    """Whether they make placeholders or variables, themselves or through the user's functions."""
    for call in calls:
        inner = (c for f in program.functions_below(call) for c in program.of(f).tree.within(f))
        if any(program.is_call_of(each, _MAKERS) for each in (call, *inner)):
            return True
    return False


def _is_repeated(program: Program, call: cst.Call) -> bool:
    """Whether it may run again on the same graph: in a loop, or in a function called twice."""
    tree = program.of(call).tree
    scope, loops = tree.scope[call], tree.loops_around(call)
    if _build(program, tree.within(loops[0] if loops else scope)):
        return False
    callers = program.callers(scope)
    return bool(loops) or len(callers) > 1 or any(_is_repeated(program, each) for each in callers)
