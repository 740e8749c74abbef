"""Writes the new functions into the source, and takes the statements that they hold out of it."""

from __future__ import annotations

import functools
import re
from typing import Any, Callable, Sequence

import libcst as cst

from tfbridge._port.graph.blocks import Block, Item, Layout, units_of
from tfbridge._port.graph.builders import draws_a_batch
from tfbridge._port.graph.entries import BUILDING, PLAIN, TRAINING, Entry
from tfbridge._port.graph.units import Role, Unit, Value
from tfbridge._port.porting import STEP, Porting
from tfbridge._port.rewrites.calls import bound, is_none
from tfbridge._port.source import MARK, Source
from tfbridge._port.text import DEFINITION_GAP, GAP, indented
from tfbridge._port.watching import facts
from tfbridge._source.tree import argument, receiver, text_of

_ABOUT_PLACEHOLDERS = r"(?im)^#.*(place ?holder|graph input|feed_dict).*\n"


class Writer:
    def __init__(self, porting: Porting, layout: Layout) -> None:
        self._porting, self._program, self._layout = porting, porting.program, layout
        # The comments of a statement that is written several times stand at the first.
        self._first_user: dict[Unit, Entry] = {}
        for entry in sorted(
            layout.entries, key=lambda each: (each.kind == BUILDING, each.kind != TRAINING)
        ):
            inputs = (value.unit for value in (*entry.parameters(), *entry.flags))
            for unit in (*units_of(layout.bodies[entry]), *inputs):
                self._first_user.setdefault(unit, entry)
        builders = (entry for entry in layout.entries if entry.kind == BUILDING)
        self._with_specs = {value.unit for entry in builders for value in entry.parameters()}

    def write(self) -> None:
        layout = self._layout
        for unit in self._porting.flow.units:
            if unit.role is Role.INPUT:
                self._take_out_input(unit)
            elif unit in layout.unneeded and unit in self._first_user:
                unit.source.out.edits_of(unit.node).is_removed = True
            elif unit in layout.unneeded:
                unit.source.remove(unit.node, ".")
            elif unit.role is Role.GRAPH:
                self._move(unit)
        for block in layout.functions:
            is_early = any(entry.kind == BUILDING for entry in block.entries)
            self._put(
                block.home, block.units, None, is_early, functools.partial(self._block, block)
            )
        for entry in sorted(
            layout.entries, key=lambda each: (each.kind != BUILDING, each.kind != TRAINING)
        ):
            needed = [*entry.units, *(value.unit for value in entry.parameters())]
            text = functools.partial(self._entry, entry)
            anchor = self._put(
                entry.home, needed, entry.anchor, entry.kind in (BUILDING, PLAIN), text
            )
            if entry.kind == BUILDING:
                last = [unit for unit in self._porting.makers if unit in entry.units][-1]
                if not isinstance(entry.home, cst.ClassDef):
                    last = next(unit for unit in needed if unit.node is anchor)
                self._pass_specs(entry, last)
                last.source.out.edits_of(last.node).after.append(
                    functools.partial(self._building, entry, last)
                )
            elif entry.kind != PLAIN:
                self._program.of(entry.home).loop_users.append(anchor)
        self._export()

    def _export(self) -> None:
        exports = self._porting.flow.exports
        for entry, body in self._layout.bodies.items():
            names = [(item.home, item.name) for item in body if isinstance(item, Block)]
            if entry.kind == BUILDING:
                names += [(value.unit.home, value.key[1]) for value in entry.parameters()]
            names = [(home, name) for home, name in names if home is not entry.home]
            if entry.anchor and self._porting.flow.is_exported_to(entry.home, entry.anchor):
                names.append((entry.home, entry.name))
            for home, name in (pair for pair in names if pair[0] in exports):
                exports[home].add(name)
        for export in exports.values():
            export.write(self._porting.flow.units)

    def _move(self, unit: Unit) -> None:
        out, layout = unit.source.out, self._layout
        out.edits_of(unit.node).is_removed = True
        is_call = isinstance(unit.assigned, cst.Call) and not out.is_replaced(unit.small)
        is_call = is_call and unit.code is unit.node
        if is_call and not any(map(layout.is_passed, unit.values)):
            out.replace(unit.small, functools.partial(out.text, unit.assigned))
        for value in layout.optional.intersection(unit.values):
            unit.wrap(functools.partial(_unless_given, value))

    def _take_out_input(self, unit: Unit) -> None:
        source = unit.source
        if unit in self._with_specs and not draws_a_batch(self._program, unit.assigned):
            for call in unit.calls():
                if self._program.is_call_of(call, "placeholder"):
                    source.out.replace(call, functools.partial(self._spec, unit, call))
            source.out.edits_of(unit.node).comments = functools.partial(
                re.sub, _ABOUT_PLACEHOLDERS, ""
            )
            if isinstance(unit.home, cst.ClassDef):
                for value in (each for each in unit.values if not each.is_attribute):
                    source.out.replace(value.targets[0], f"self.{value.key[1]}")
        else:
            source.out.edits_of(unit.node).is_removed = True
            source.dropped.add(unit.node)

    def _spec(self, unit: Unit, call: cst.Call) -> str:
        given, text = bound(unit.source, call, ["dtype", "shape", "name"]), unit.source.out.text
        shape = "None" if is_none(given.get("shape")) else text(given["shape"])
        dtype = (
            f"tf.{unit.source.seen(call).dtype}"
            if text_of(given["dtype"])
            else text(given["dtype"])
        )
        return f"tf.TensorSpec({shape}, {dtype})"

    def _building(self, entry: Entry, after: Unit) -> str:
        out, own = after.source.out, "self." * isinstance(entry.home, cst.ClassDef)
        specs = []
        for value in entry.parameters():
            unit = value.unit
            if draws_a_batch(self._program, unit.assigned):
                part = f"[{unit.values.index(value)}]" * (len(unit.values) > 1)
                specs.append(f"{out.original(receiver(unit.assigned))}.element_spec{part}")
            elif self._parameter_for(value, after):
                specs.append(self._parameter_for(value, after).name.value)
            else:
                specs.append("self." * isinstance(unit.home, cst.ClassDef) + value.key[1])
        start, room = (
            f"{after.source.spelled('helpers.make_variables')}(",
            len(out.indent_of(after.node)),
        )
        return f"{GAP}{out.bracketed(start, [own + entry.name, *specs], ')', '', room)}\n{GAP}"

    def _parameter_for(self, value: Value, unit: Unit) -> Any:
        """That of the unit's function, through which it was given this placeholder; or None."""
        own = (p for p in self._porting.flow.definitions.parameters if p.unit.scope is unit.scope)
        return next((p.targets[0] for p in own if p.given and p.given.value is value), None)

    def _pass_specs(self, entry: Entry, after: Unit) -> None:
        for parameter in filter(None, (self._parameter_for(v, after) for v in entry.parameters())):
            (call,) = self._program.callers(after.scope)
            self._program.needless_parameters.discard(parameter)
            self._program.of(call).dropped.discard(self._program.argument(call, parameter))

    def _put(
        self, home: Any, units: Sequence[Unit], anchor: Any, is_early: bool, text: Callable[[], str]
    ) -> Any:
        """After the last statement that it needs, or else before its run. It gives that place."""
        source = self._program.of(home)
        own = [unit for unit in units if unit.home is home]
        last = max(own, key=lambda unit: unit.position, default=None)
        if isinstance(home, cst.ClassDef):
            makers = (
                u for u in self._porting.flow.units if u.home is home and u.role is not Role.HOST
            )
            place, side = max(makers, key=lambda unit: unit.position).scope, "after"
        elif last is not None:
            place, side = (last if is_early else self._end_of_section(last)).node, "after"
        else:
            around = (anchor, *source.tree.around(anchor))
            place = [n for n in around if isinstance(n, cst.BaseStatement)][-1]
            side = "before"
        getattr(source.out.edits_of(place), side).append(
            lambda: f"{DEFINITION_GAP}{text()}{DEFINITION_GAP}"
        )
        return place

    def _end_of_section(self, unit: Unit) -> Unit:
        """The last statement of the graph before the next run, so that all set-up comes first."""

        def branch(each: Unit) -> list[Any]:
            around = each.source.tree.around(each.node)
            return [
                n
                for n in around
                if isinstance(n, cst.BaseCompoundStatement) and n not in each.source.out.unwrapped
            ]

        units, last = self._porting.flow.units, unit
        for other in units[units.index(unit) + 1 :]:
            is_gone = other.node in other.source.dropped and other.role is Role.HOST
            if (
                other.scope is not unit.scope
                or (other.is_fixed and not is_gone)
                or branch(other) != branch(unit)
            ):
                break
            last = other if other.role is Role.GRAPH else last
        return last

    def _ambient(self, source: Source, names: Sequence[str]) -> list[str]:
        return list(map(source.shared_name, names))

    def _needs(self, block: Block) -> list[str]:
        found = {name for unit in block.units for name in self._porting.needs_of(unit.code)}
        return sorted(found, key=lambda name: (name != STEP, name))

    def _definition(self, home: Any, name: str, parameters: list[str], lines: Sequence[str]) -> str:
        out = self._program.of(home).out
        room = 0 if isinstance(home, cst.Module) else len(out.indent_of(home) + out.indent)
        parameters = ["self"] * isinstance(home, cst.ClassDef) + parameters
        head = out.bracketed(f"def {name}(", parameters, "):", "", room)
        body = re.sub(r"\n{3,}", "\n\n", "".join(lines).lstrip("\n")) or "pass\n"
        return f"{head}\n{indented(body, out.indent)}"

    def _room(self, home: Any) -> int:
        out = self._program.of(home).out
        return len(out.indent) + (
            0 if isinstance(home, cst.Module) else len(out.indent_of(home) + out.indent)
        )

    def _lines(self, unit: Unit, entry: Entry | None = None) -> str:
        if self._layout.is_grouping(unit):
            return ""
        lines = unit.lines()
        is_repeat = entry is not None and self._first_user[unit] is not entry
        return re.sub(rf"\A((?!{re.escape(MARK)})#.*\n|\n)+", "", lines) if is_repeat else lines

    def _block(self, block: Block) -> str:
        source = self._program.of(block.home)
        parameters = [
            *self._ambient(source, self._needs(block)),
            *(v.name for v in block.parameters),
        ]
        lines = list(map(self._lines, block.units))
        if block.results:
            lines.append(f"return {', '.join(value.name for value in block.results)}\n")
        return self._definition(block.home, block.name, parameters, lines)

    def _item(self, item: Item, entry: Entry) -> str:
        if isinstance(item, Unit):
            return self._lines(item, entry)
        source, name = self._program.of(entry.home), item.name
        if isinstance(item.home, cst.ClassDef):
            owner = None if item.home is entry.home else entry.owner_of(item.home)
            name = f"{self._program.of(owner).out.original(owner) if owner else 'self'}.{name}"
        arguments = [*self._ambient(source, self._needs(item)), *(v.name for v in item.parameters)]
        names = ", ".join(value.name for value in item.results)
        is_last = entry.kind == BUILDING and item is self._layout.bodies[entry][-1]
        names = "" if is_last else names
        start = f"{names} = " * bool(names) + f"{name}("
        return source.out.bracketed(start, arguments, ")", "", self._room(entry.home)) + "\n"

    def _entry(self, entry: Entry) -> str:
        source = self._program.of(entry.home)
        parameters = [source.step()] * entry.is_step()
        parameters += [v.name + "=None" * (v in entry.optional) for v in entry.parameters()]
        lines = [self._item(item, entry) for item in self._layout.bodies[entry]]
        lines += [f"{self._text(output.node)}\n" for output in entry.effects]
        body = "".join([*lines, self._return(entry)])
        if entry.is_stateless:
            header = "with keras.StatelessScope():  # BatchNorm's averages stay as they are.\n"
            body = header + indented(body.lstrip("\n"), source.out.indent)
        lines = [*self._first_lines(entry), body]
        definition = self._definition(entry.home, entry.name, parameters, lines)
        if entry.kind in (PLAIN, BUILDING):
            return definition
        return f"@{source.loop()}.{'step' if entry.is_step() else 'function'}\n{definition}"

    def _first_lines(self, entry: Entry) -> list[str]:
        source, lines = self._program.of(entry.home), []
        for value in (*entry.parameters(), *entry.flags):
            code = ""
            if value in entry.flags:
                is_usual = entry.is_step() and entry.flags[value] == (entry.kind == TRAINING)
                flag = f"{source.step()}.training" if is_usual else entry.flags[value]
                code = f"{value.name} = {flag}"
            elif value in entry.feeds and _is_cast(value) and entry.kind != BUILDING:
                code = f"{value.name} = tf.cast({value.name}, {_dtype_of(value)})"
                if _dtype_of(value) in ("tf.float64", "tf.double"):
                    code = f"{value.name} = {source.spelled('helpers.to_float64')}({value.name})"
                code = (
                    f"{code} if {value.name} is not None else None"
                    if value in entry.optional
                    else code
                )
            lines.append(self._with_comments(value, entry, code))
        computed = (value for value in self._layout.optional if value.unit in entry.units)
        lines += [f"{value.name} = None\n" for value in computed if value not in entry.feeds]
        return lines + [
            f"{source.shared_name(name)} = []\n" for name in entry.needs() if name != STEP
        ]

    def _with_comments(self, value: Value, entry: Entry, code: str) -> str:
        """A placeholder's comments go to the first function that takes it."""
        unit = value.unit
        is_gone = unit.role is Role.INPUT or unit in self._layout.unneeded
        is_first = self._first_user.get(unit) is entry and value is unit.values[0]
        if not (is_gone and is_first) or unit in self._with_specs:
            return code and f"{code}\n"
        trailing = unit.node.trailing_whitespace.comment
        above = unit.source.out.comments(unit.node)
        above = above[: above.rindex(trailing.value.rstrip())] if trailing else above
        above = re.sub(_ABOUT_PLACEHOLDERS, "", above)
        if trailing and not code:
            return f"{above}# {value.name}: {trailing.value.lstrip('# ')}\n"
        return above + (code and f"{code}{f'  {trailing.value}' if trailing else ''}\n")

    def _text(self, node: Any) -> str:
        out = self._program.of(node).out
        return out.dedented(out.text(node), node)

    def _return(self, entry: Entry) -> str:
        source = self._program.of(entry.home)
        values = [
            output.value.name if output.value else self._text(output.node)
            for output in entry.outputs
        ]
        if not entry.is_step():
            return f"return {', '.join(values)}\n" * bool(values)
        pairs = dict(zip(entry.keys, values))
        if entry.loss and "loss" not in pairs:
            pairs = {"loss": entry.loss.name, **pairs}
        if list(pairs) in ([], ["loss"]):
            return "".join(f"return {value}\n" for value in pairs.values())
        items = [f"{source.literal(key)}: {value}" for key, value in pairs.items()]
        return source.out.bracketed("return {", items, "}", "", self._room(entry.home)) + "\n"


def _unless_given(value: Value, code: str) -> str:
    return f"if {value.name} is None:\n{indented(code, value.unit.source.out.indent)}"


def _is_cast(value: Value) -> bool:
    """A placeholder gave its own dtype to whatever was fed."""
    return _dtype_of(value) not in ("", "tf.bool", "tf.string")


def _dtype_of(value: Value) -> str:
    """For a placeholder that the run did not reach, its own argument has to say."""
    source, call = value.unit.source, value.unit.assigned
    if value.seen.kind or value.unit.role is not Role.INPUT or not isinstance(call, cst.Call):
        return f"tf.{value.seen.dtype}" if value.seen.kind == facts.TENSOR else ""
    node = argument(call, "dtype", 0)
    name = text_of(node) or source.tree.tf_name(node) if node else ""
    return f"tf.{'float32' if name == 'float' else name}" if name else ""
