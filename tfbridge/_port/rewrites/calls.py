"""Applies a row of the tables to one call."""

from __future__ import annotations

import re
import string
from typing import Any, Iterator, Mapping, NamedTuple

import libcst as cst

from tfbridge._port import tables
from tfbridge._port.program import Program
from tfbridge._port.source import Source
from tfbridge._port.tables.layers import HARMLESS
from tfbridge._port.tables.row import Row
from tfbridge._port.watching.facts import UNKNOWN, Seen
from tfbridge._source.tree import dotted, text_of

ARG_SCOPE = "contrib.framework.arg_scope"
_ATOMS = (
    cst.Name,
    cst.Attribute,
    cst.Call,
    cst.Subscript,
    cst.BaseNumber,
    cst.BaseString,
    cst.List,
)


class Unported(Exception):
    """Its two arguments are the reason, and the form to write."""


class _Parameter(NamedTuple):
    mark: str
    old: str
    new: str
    is_positional: bool


def _parameters(row: Row) -> Iterator[_Parameter]:
    is_positional = True
    for word in row.parameters.split():
        is_positional &= word[0] not in "/-!"
        mark = word[0] * (word[0] in "-!@")
        old, _, new = word[len(mark) :].partition(">")
        if word != "/":
            yield _Parameter(mark, old, new or old, is_positional)


def operand(source: Source, node: Any) -> str:
    """Its text, in parentheses if an operator beside it could split it."""
    text = source.out.text(node)
    return text if isinstance(node, _ATOMS) or node.lpar else f"({text})"


def is_none(node: object) -> bool:
    return node is None or dotted(node) == "None"


def _set_just_before(source: Source, name: Any) -> Any:
    """The value that the statement before this one gives to a name; else None."""
    tree = source.tree
    statement = tree.statement(name)
    block = list(tree.parent[statement].body) if tree.values(name) else []
    earlier = block[: block.index(statement)][-1:] if statement in block else []
    values = (value for value in tree.values(name) if isinstance(value, (cst.Dict, cst.Call)))
    return next((value for value in values if tree.statement(value) in earlier), None)


def entries_of(source: Source, node: Any) -> dict[str, Any]:
    """The expressions in a dict that is written out, here or where this name gets its value."""
    value = _set_just_before(source, node) or source.tree.value(node)
    if isinstance(value, cst.Dict) and all(
        text_of(getattr(e, "key", None)) for e in value.elements
    ):
        return {text_of(element.key): element.value for element in value.elements}  # type: ignore[attr-defined]
    is_call = isinstance(value, cst.Call) and dotted(value.func) == "dict"
    if is_call and all(arg.keyword for arg in value.args):
        return {dotted(arg.keyword): arg.value for arg in value.args}
    raise Unported("These arguments are only known when it runs", "each of them out in the call")


def bound(source: Source, call: cst.Call, names: list[str]) -> dict[str, Any]:
    """The expression that a call gives for each of these parameters."""
    given: dict[str, Any] = {}
    for position, arg in enumerate(call.args):
        if arg.star == "**":
            given.update(entries_of(source, arg.value))
        elif arg.star or (not arg.keyword and position >= len(names)):
            raise Unported(
                "These arguments are only known when it runs", "each of them out in the call"
            )
        else:
            given[arg.keyword.value if arg.keyword else names[position]] = arg.value
    return given


class Conversion:
    """A call's arguments by their old names, and their new text."""

    def __init__(
        self, program: Program, call: cst.Call, name: str, given: Mapping[str, Any] | None = None
    ) -> None:
        """`given` is for a function that the call applies on the way, such as its normalizer."""
        self.call, self.source, self.name = call, program.of(call), name
        rows = tables.rows_for(name)
        names = rows[-1].old_parameters()
        own = bound(self.source, call, names) if given is None else given
        self.given = {**own, **_from_arg_scopes(program, call, name), **own}
        self.seen: dict[str, Seen] = {}
        for key, node in self.given.items():
            arg = program.parent(node)
            is_own = isinstance(arg, cst.Arg) and program.parent(arg) is call
            self.seen[key] = program.seen_argument(call, arg) if is_own else program.seen(node)
        is_seen = bool(self.source.executions(call))
        self.row = next(r for r in rows if r.when is None or (is_seen and r.when(self.seen)))
        self._parameters = {each.old: each for each in _parameters(self.row)}
        # Text for old parameters in the place of the given, where None leaves one out; and more.
        self.overrides: dict[str, str | None] = {}
        self.additions: dict[str, str] = {}
        self._check()

    def note_uses(self) -> None:
        """Tell the source which of its expressions the new call has."""
        source, tree = self.source, self.source.tree
        source.dropped.update(arg for arg in self.call.args if arg.star)
        for key, node in self.given.items():
            is_kept = self._parameters[key].mark not in ("-", "!") or key == "activation_fn"
            if not tree.holds(self.call, node) or source.is_dropped(node, self.call):
                source.borrowed.setdefault(self.call, []).extend([node] * is_kept)
            elif not is_kept:
                source.dropped.add(node)

    def is_setting(self, key: str) -> bool:
        """Whether the new object is made from it."""
        return not self._parameters[key].mark and self.overrides.get(key, "") is not None

    def rank_and_dtype(self) -> Seen:
        return self.seen.get("inputs", UNKNOWN)

    def new_name(self) -> str:
        return self.source.spelled(self.row.new or f"tf.{self.name}")

    def arguments(self, applied: bool = False) -> list[str]:
        """For the new function or class; or with `applied`, for the call of its object."""
        spelled = self.source.spelled
        items = [spelled(self.row.leading)] if self.row.leading and not applied else []
        names: set[str] = set()
        own = [each for each in self._parameters.values() if (each.mark == "@") == applied]
        for key, node in self.given.items():
            parameter = self._parameters[key]
            value = self._value(key) if parameter in own and parameter.mark in ("", "@") else None
            if value is None:
                continue
            arg = self.source.tree.parent[node]
            is_next = parameter.is_positional and own[: len(names) + 1][-1] is parameter
            is_next = is_next and all("=" not in item.split("(")[0] for item in items)
            by_position = is_next and not getattr(arg, "keyword", True)
            if not (applied and parameter is own[0]):
                items.append(value if by_position else f"{parameter.new}={value}")
            else:
                items.insert(0, value)
            names.add(parameter.new)
        for key, value in {**self.row.defaults, **self.additions}.items():
            if key.startswith("@") == applied and key.lstrip("@") not in names and value:
                items.append(f"{key.lstrip('@')}={spelled(value)}")
        return items

    def formatted(self, function: str, arguments: list[str]) -> str:
        """A call that is to stand in the place of this one."""
        if "\n" in function:
            return f"{function}({', '.join(arguments)})"
        out, column = self.source.out, self.source.tree.span(self.call)[0][1]
        return out.bracketed(f"{function}(", arguments, ")", out.indent_of(self.call), column)

    def text(self, function: str = "") -> str:
        """The new call. `function` is the user's own name for it."""
        if "{" in self.row.new:
            return self._filled(self.row.new)
        out, arguments = self.source.out, self.arguments()
        function = function or self.new_name()
        if len(arguments) != len(self.call.args) or self.row.leading:
            return self.formatted(function, arguments)
        # Each argument takes the place of its old form, so that the layout stays.
        text, start = (
            out.original(self.call),
            len(out.original(self.call.func)) + len(self.call.lpar),
        )
        parts = [function]
        for arg, new in zip(self.call.args, arguments):
            position = out.offset(arg) - out.offset(self.call)
            spacing = re.match(r"\w+(\s*=\s*)", out.original(arg)) if arg.keyword else None
            parts += [
                text[start:position],
                new.replace("=", spacing[1], 1) if spacing and re.match(r"\w+=", new) else new,
            ]
            start = position + len(out.original(arg))
        return "".join([*parts, text[start : len(text) - len(self.call.rpar)]])

    def _value(self, key: str) -> str | None:
        if key in self.overrides:
            return self.overrides[key]
        node, form = self.given[key], self.row.values.get(key)
        if form is None or is_none(node):
            return self.source.out.text(node)
        is_argument = "({})" in form
        return form.format(
            self.source.out.text(node) if is_argument else operand(self.source, node)
        )

    def _filled(self, form: str) -> str:
        values = {}
        for _, key, _, _ in string.Formatter().parse(form):
            if key:
                is_owner = f"{{{key}}}." in form
                node = self.given[key]
                values[key] = operand(self.source, node) if is_owner else self.source.out.text(node)
        return form.format(**values)

    def _check(self) -> None:
        for key, node in self.given.items():
            parameter = self._parameters.get(key)
            is_default = is_none(node) or (dotted(node) or text_of(node)) in HARMLESS.get(key, ())
            if parameter is None or (parameter.mark == "!" and not is_default):
                new = self.row.new.partition("(")[0].replace("helpers.", "") or f"tf.{self.name}"
                raise Unported(
                    f"`{key}` of tf.{self.name} has no counterpart",
                    f"`{new}`, and by hand what `{key}` did",
                )


def _from_arg_scopes(program: Program, call: cst.Call, name: str) -> dict[str, Any]:
    source = program.of(call)
    for execution in source.executions(call):
        if any(_lexical_defaults(program, program.nodes[n], name) for n in execution.stack):
            raise Unported(
                "This call takes arguments from an arg_scope in another function",
                "those arguments out here",
            )
    return _lexical_defaults(program, call, name)


def _lexical_defaults(program: Program, call: cst.CSTNode, name: str) -> dict[str, Any]:
    source, found = program.of(call), {}
    blocks = [node for node in source.tree.around(call) if isinstance(node, cst.With)]
    for block in reversed(blocks):
        items: list[Any] = [item.item for item in block.items]
        for scope in (item for item in items if program.is_call_of(item, ARG_SCOPE)):
            listed = source.tree.value(scope.args[0].value)
            names = (source.tree.tf_name(each.value) for each in getattr(listed, "elements", ()))
            if source.tree.holds(block.body, call) and any(
                tables.is_one_of(name, n) for n in names
            ):
                found.update(bound(source, scope, ["list_ops_or_scope"]))
                del found["list_ops_or_scope"]
    return found
