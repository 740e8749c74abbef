"""Names the new functions, and keeps the values within each from hiding one another."""

from __future__ import annotations

import functools
import re
from typing import Iterator, Sequence

import libcst as cst

from tfbridge._port.graph.blocks import Block, Item, Layout, units_of
from tfbridge._port.graph.entries import BUILDING, PLAIN, TRAINING, Entry
from tfbridge._port.graph.units import Unit, Value
from tfbridge._port.porting import Porting
from tfbridge._source.tree import dotted, method


def name_functions(porting: Porting, layout: Layout) -> None:
    program = porting.program
    for block in layout.functions:
        values = block.results or block.units[-1].values
        is_update = not block.results and bool(block.entries)
        stem = _joined([value.key[1] for value in values[-2:]]) or "the_rest"
        block.name = program.of(block.home).fresh(f"{'run' if is_update else 'compute'}_{stem}", within=block.home)
    training = [entry for entry in layout.entries if entry.kind == TRAINING]
    trained = {frozenset(read.value for read in entry.roots if read.value.is_op) for entry in training}
    for entry in layout.entries:
        fresh = functools.partial(program.of(entry.home).fresh, within=entry.home)
        entry.keys = _keys(entry)
        fetched = [read.value.key[1] for read in entry.roots if read.value.is_graph]
        if entry.kind == BUILDING:
            entry.name = fresh("call_each_layer")
        elif entry.kind == PLAIN:
            entry.name = fresh(f"make_{fetched[0]}")
        elif entry.kind == TRAINING:
            ops = [r.value.key[1] for r in entry.roots if r.value.is_op and len(trained) > 1]
            stem = re.sub(r"(?i)_?(train(er|ing)?|optimi[sz]er?|optim|solver|opt|op|step)(?![a-z])", "", _joined(ops))
            wanted = f"train_{stem.strip('_')}" if stem.strip("_") else "train_step"
            is_free = fetched[:1] and wanted in fetched and _is_only_fetched(porting, entry, wanted)
            entry.name = wanted if is_free and all(e.name != wanted for e in layout.entries) else fresh(wanted, f"with_{entry.keys[-1]}" if entry.keys and any(e.name == wanted for e in layout.entries) else "fn")
        elif entry.outputs:
            names = [key if not key.startswith("value") else "" for key in entry.keys]
            entry.name = fresh(f"eval_{_joined(names)}" if len(names) < 3 and all(names) else "evaluate")
        else:
            entry.name = fresh(f"run_{_joined(fetched[:2])}")


def _is_only_fetched(porting: Porting, entry: Entry, name: str) -> bool:
    """Whether the name of a train op is free for the step that takes its place."""
    value = next(read.value for read in entry.roots if read.value.key[1] == name)
    reads = porting.flow.reads_of(value)
    is_single = len(value.unit.source.tree.values(value.targets[0])) == 1
    return value.is_op and is_single and all(read.node in porting.flow.fetched_names for read in reads)


def _joined(names: Sequence[str]) -> str:
    return "_and_".join(name.strip("_") for name in dict.fromkeys(names))


def _keys(entry: Entry) -> list[str]:
    keys: list[str] = []
    for output in entry.outputs:
        own = output.value.key[1] if output.value else dotted(output.node).rpartition(".")[2]
        key = "loss" if output.value and output.value is entry.loss else own or method(output.node) or "value"
        is_taken = key in keys or (key == "loss" and entry.loss and output.value is not entry.loss)
        keys.append(f"{key}_{len(keys) + 1}" if is_taken else key)
    return keys


def name_values(porting: Porting, layout: Layout) -> None:
    program = porting.program
    for block in layout.functions:
        _keep_apart(porting, layout, block.parameters, block.units, block.results, [])
    for entry, body in layout.bodies.items():
        inline = [output.node for output in (*entry.outputs, *entry.effects) if output.value is None]
        given = [*entry.parameters(), *entry.flags]
        _keep_apart(porting, layout, given, body, layout.results_of(entry), inline)
    reads = [read for unit in layout.order for read in unit.reads]
    for read in (*reads, *(read for entry in layout.entries for read in entry.roots)):
        if not read.value.is_graph:
            if read in reads and (read.node or not isinstance(read.value.unit.home, cst.ClassDef)):
                porting.flow.keep_in_reach(read.value)
        elif read.node is not None:
            program.of(read.node).out.replace(read.node, functools.partial(getattr, read.value, "name"))
    for unit in layout.order:
        for value in unit.values:
            for node in _occurrences(unit, value):
                unit.source.out.replace(node, functools.partial(getattr, value, "name"))


def _occurrences(unit: Unit, value: Value) -> Iterator[cst.CSTNode]:
    """Where a unit means the value that it sets itself."""
    yield from value.targets
    if value.targets and unit.small is None:
        tree, like = unit.source.tree, value.targets[0]
        yield from (n for n in tree.within(unit.node, type(like)) if dotted(n) == dotted(like) and tree.scope[n] is unit.scope)


def _keep_apart(
    porting: Porting, layout: Layout, given: Sequence[Value], body: Sequence[Item], results: Sequence[Value], inline: Sequence[cst.CSTNode]
) -> None:
    """Rename values until each read in a function finds the one that it means."""
    nodes = [*(unit.code for unit in units_of(body)), *inline]
    of_graph = {read.node for unit in layout.order for read in unit.graph_reads()}
    of_graph.update(read.node for entry in layout.entries for read in entry.roots if read.value.is_graph)
    of_graph.update(node for unit in units_of(body) for value in unit.values for node in _occurrences(unit, value))
    outer = {name.value for node in nodes for name in porting.program.of(node).free_names(node) if name not in of_graph}
    outer -= {unit.values[0].name for unit in units_of(body) if isinstance(unit.node, cst.FunctionDef)}
    steps = [([], list(given))]
    for item in body:
        is_block = isinstance(item, Block)
        steps.append((item.parameters, item.results) if is_block else (layout.inputs(item), [v for v in item.values if layout.is_passed(v)]))  # type: ignore[union-attr,arg-type]
    steps.append((list(results), []))
    for _ in range(sum(len(made) for _, made in steps)):
        clash = _first_clash(steps, outer)
        if clash is None:
            return
        family, name = [clash], clash.unit.source.fresh(clash.key[1])
        for value in family:
            relatives = (v for u in porting.flow.units for v in u.values if v.earlier is value or value.earlier is v)
            family += [each for each in relatives if each not in family]
            value.name = name


def _first_clash(steps: Sequence[tuple[Sequence[Value], Sequence[Value]]], outer: set[str]) -> Value | None:
    meanings: dict[str, Value] = {}
    for reads, made in steps:
        for value in reads:
            if meanings.get(value.name, value) is not value and meanings[value.name].earlier is not value:
                return meanings[value.name]
        for number, value in enumerate(made):
            if value.name in outer or any(value.name == other.name for other in made[:number]):
                return value
            meanings[value.name] = value
    return None
