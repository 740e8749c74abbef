"""The calls that run the graph: `session.run`, `tensor.eval` and `op.run`."""

from __future__ import annotations

from typing import Any, Iterator

import libcst as cst

from tfbridge._port.program import Program
from tfbridge._port.rewrites.calls import Unported, is_none
from tfbridge._port.rewrites.sessions import is_initializer, is_update_ops
from tfbridge._port.watching import facts
from tfbridge._source.tree import argument, dotted, method, receiver

_UNKNOWN_FEED = "This feed_dict is made where port cannot follow it", "it as a dict in the call"


def untraced(text: str) -> Unported:
    return Unported(
        f"`{text}` cannot be followed back to the statement that makes it",
        "a `@loop.step` or `@loop.function` that computes it from its inputs",
    )


class Site:
    def __init__(self, program: Program, call: cst.Call) -> None:
        self.program, self.call, self.source = program, call, program.of(call)
        is_session = program.receiver_of(call).kind == facts.SESSION
        self.fetches: Any = argument(call, "fetches", 0) if is_session else receiver(call)
        feed = argument(call, "feed_dict", int(is_session))
        self.feed: Any = None if is_none(feed) else feed
        self.is_list = is_session and isinstance(self.fetches, (cst.List, cst.Tuple))
        self.is_list &= all(type(e) is cst.Element for e in getattr(self.fetches, "elements", ()))
        elements = getattr(self.fetches, "elements", ())
        self.leaves: list[Any] = [e.value for e in elements] if self.is_list else [self.fetches]
        # The keys of each dict that the feed may be, and those that are set afterwards.
        self.dicts: list[list[Any]] = []
        self.added_keys: list[Any] = []
        self.problem: Unported | None = None
        try:
            self._follow(self.feed)
        except Unported as problem:
            self.problem = problem
        kept = {self.fetches, self.feed}
        self.source.dropped.update(arg for arg in call.args if arg.value not in kept)
        self.source.dropped.update([receiver(call)] * is_session)
        self.source.dropped.update(filter(self.is_needless, self.leaves))

    def feed_keys(self) -> list[Any]:
        return [*(key for keys in self.dicts for key in keys), *self.added_keys]

    def is_needless(self, leaf: Any) -> bool:
        return is_initializer(self.program, leaf) or is_update_ops(self.program, leaf)

    def seen(self, leaf: Any) -> facts.Seen:
        """What the run fetched there."""
        executions = self.source.executions(self.call)
        if not executions:
            return facts.UNKNOWN
        first = executions[0]
        if first.receiver.kind != facts.SESSION:
            return first.receiver
        whole = first.arguments.get("0") or first.arguments["fetches"]
        if self.is_list:
            return whole.items[self.leaves.index(leaf)] if whole.items else facts.UNKNOWN
        return whole

    def _follow(self, node: Any) -> None:
        if node is None:
            return
        if isinstance(node, cst.Dict) and all(type(e) is cst.DictElement for e in node.elements):
            self.dicts.append([element.key for element in node.elements])  # type: ignore[attr-defined]
        elif isinstance(node, cst.Call) and dotted(node.func) == "dict" and not node.args:
            self.dicts.append([])
        elif isinstance(node, cst.Call) and self.program.callee(node):
            function = self.program.callee(node)
            for statement in self.program.of(function).tree.within(function, cst.Return):
                self._follow(statement.value)
        elif isinstance(node, cst.Name):
            self._follow_name(node)
        else:
            raise Unported(*_UNKNOWN_FEED)

    def _follow_name(self, name: cst.Name) -> None:
        tree = self.program.of(name).tree
        values = sorted(self.program.values_of(name), key=tree.order.__getitem__)
        earlier = [v for v in values if tree.order[v] < tree.order[name]] or values
        # Nothing before the last one that is sure to have run counts.
        sure = [
            n for n, v in enumerate(earlier) if tree.holds(tree.parent[tree.statement(v)], name)
        ]
        reaching = earlier[sure[-1] if sure else 0 :]
        if not reaching:
            raise Unported(*_UNKNOWN_FEED)
        for value in reaching:
            self._follow(value)
        for use in (*tree.uses(name.value), *tree.all(cst.Name)):
            is_between = tree.order[reaching[0]] < tree.order[use] < tree.order[name]
            if use.value == name.value and is_between and tree.scope[use] is tree.scope[name]:
                self.added_keys += [
                    k for k in _keys_set_through(tree, use) if k not in self.added_keys
                ]


def _keys_set_through(tree: Any, use: cst.Name) -> Iterator[Any]:
    parent = tree.parent[use]
    if isinstance(parent, cst.Subscript) and parent.value is use:
        yield parent.slice[0].slice.value  # type: ignore[attr-defined]
    elif isinstance(parent, cst.Attribute) and parent.attr.value == "update":
        for arg in tree.parent[parent].args:
            kinds = {type(element) for element in getattr(arg.value, "elements", ())}
            if not isinstance(arg.value, cst.Dict) or cst.StarredDictElement in kinds:
                raise Unported(*_UNKNOWN_FEED)
            yield from (element.key for element in arg.value.elements)  # type: ignore[attr-defined]


def find_sites(program: Program) -> list[Site]:
    calls = (call for _, call in program.calls() if method(call) in ("run", "eval"))
    return [Site(program, call) for call in calls if _runs_the_graph(program, call)]


def _runs_the_graph(program: Program, call: cst.Call) -> bool:
    source, kind = program.of(call), program.receiver_of(call).kind
    if kind == facts.SESSION:
        return method(call) == "run" and argument(call, "fetches", 0) is not None
    if kind in (facts.TENSOR, facts.OP, facts.VARIABLE):
        return True
    if source.executions(call) or source.tree.full_name(call.func) or program.callee(call):
        return False
    is_fed = any(dotted(arg.keyword) in ("feed_dict", "session") for arg in call.args)
    is_plain = all(isinstance(arg.value, cst.Dict) for arg in call.args)
    return (
        is_fed or (is_plain and method(call) == "eval") or is_initializer(program, receiver(call))
    )
