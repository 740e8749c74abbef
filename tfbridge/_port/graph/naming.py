"""Names the new functions and their results."""

from __future__ import annotations

import functools
import re
from typing import Any, Sequence

import libcst as cst

from tfbridge._port.graph.blocks import Layout
from tfbridge._port.graph.entries import BUILDING, PLAIN, TRAINING, Entry
from tfbridge._port.porting import Porting
from tfbridge._source.tree import dotted, method

_ABOUT_TRAINING = r"(?i)_?(train(er|ing)?|optimi[sz]er?|optim|solver|opt|op|step)(?![a-z])"


def subject_of(name: str) -> str:
    """What the name of a train op says it trains: `D` for `D_solver`."""
    return re.sub(_ABOUT_TRAINING, "", name).strip("_")


def name_functions(porting: Porting, layout: Layout) -> None:
    for block in layout.functions:
        names = [value.key[1] for value in (block.results or block.units[-1].values)[-2:]]
        verb = "run" if block.entries and not block.results else "compute"
        wanted = f"{verb}_{_joined(names) or 'the_rest'}"
        block.name = _fresh(porting, block.home, wanted)
    for entry in layout.entries:
        fresh = functools.partial(_fresh, porting, entry.home)
        entry.keys = _keys(entry)
        fetched = [read.value.key[1] for read in entry.roots if read.value.is_graph]
        is_named = len(entry.keys) < 3 and not any(key.startswith("value") for key in entry.keys)
        if entry.kind == BUILDING:
            entry.name = "_" * isinstance(entry.home, cst.ClassDef) + fresh("call_each_layer")
        elif entry.kind == PLAIN:
            entry.name = fresh(f"make_{fetched[0]}")
        elif entry.kind == TRAINING:
            entry.name = _name_of_step(porting, layout, entry)
        elif entry.outputs:
            entry.name = fresh(f"eval_{_joined(entry.keys)}" if is_named else "evaluate")
        else:
            entry.name = fresh(f"run_{_joined(fetched[:2])}")


def _name_of_step(porting: Porting, layout: Layout, entry: Entry) -> str:
    steps = [each for each in layout.entries if each.kind == TRAINING]
    ops = [read.value for read in entry.roots if read.value.is_op]
    kinds = {frozenset(read.value for read in each.roots if read.value.is_op) for each in steps}
    subjects = [subject_of(value.key[1]) for value in ops] if len(kinds) > 1 else []
    wanted = f"train_{_joined(list(filter(None, subjects))) or 'step'}"
    is_second = any(each.name == wanted for each in steps)
    if not is_second and any(v.key[1] == wanted and porting.flow.is_only_fetched(v) for v in ops):
        return wanted
    suffix = f"with_{entry.keys[-1]}" if is_second and entry.keys else "fn"
    return _fresh(porting, entry.home, wanted, suffix)


def _fresh(porting: Porting, home: Any, wanted: str, suffix: str = "") -> str:
    """A function that is returned has the same name where it is called."""
    within = None if home in porting.flow.exports else home
    return porting.program.of(home).fresh(wanted, suffix, within)


def _joined(names: Sequence[str]) -> str:
    return "_and_".join(name.strip("_") for name in dict.fromkeys(names))


def _keys(entry: Entry) -> list[str]:
    keys: list[str] = []
    for node, value in entry.outputs:
        is_loss = value is not None and value is entry.loss
        name = value.key[1] if value else dotted(node).rpartition(".")[2] or method(node)
        key = "loss" if is_loss else name or "value"
        is_taken = key in keys or (key == "loss" and entry.loss and not is_loss)
        keys.append(f"{key}_{len(keys) + 1}" if is_taken else key)
    return keys
