"""Tells weights from optimizer state where a file has only their names to go by."""

from __future__ import annotations

import collections
import re
from typing import Container, Sequence

from tfbridge._checkpoints.contents import Stored, StoredOptimizer
from tfbridge._checkpoints.legacy.found import (
    RULE_NAMES,
    Found,
    Weight,
    is_optimizer_scalar,
    is_scalar,
    optimizer_of,
    rule_in,
)

# `tf.train` names the slots after the optimizer, and numbers them in this order.
_NUMBERED = {
    "Adam": ("m", "v"),
    "Momentum": ("momentum",),
    "RMSProp": ("rms", "momentum"),
    "Adagrad": ("accumulator",),
    "Adadelta": ("accum_grad", "accum_var"),
    "Ftrl": ("accumulator", "linear"),
}
_CENTERED = ("rms", "mg", "momentum")
_TRAIN_SLOT = re.compile(rf"(.+)/({'|'.join(_NUMBERED)})(?:_(\d+))?")
_KERAS_SLOT = re.compile(
    rf"(.+?)(?:/(?:{RULE_NAMES}))?"
    r"/(m|v|vhat|momentum|rms|mg|accumulator|accum_grad|accum_var|linear)"
)
_POWER = re.compile(r"(?:.*/)?(beta[12]_power)(?:_\d+)?")


def is_slot_name(label: str) -> bool:
    return bool(_TRAIN_SLOT.fullmatch(label))


def sort_out(weights: Sequence[Weight], paired: Sequence[Weight] = ()) -> Found:
    """`paired` are weights that have their places already, and whose slots may be here."""
    by_label = {weight.label: weight.stored.name for weight in (*weights, *paired)}
    rest: list[Weight] = []
    state: dict[str, list[tuple[str, str, Stored]]] = collections.defaultdict(list)
    for weight in weights:
        part = _part_of_optimizer(weight, by_label)
        if part is None:
            rest.append(weight)
        else:
            rule, owner, name = part
            state[rule].append((by_label.get(owner, ""), name, weight.stored))
    optimizers = {}
    strays: list[str] = []
    for rule, parts in state.items():
        optimizer = _joined(rule, parts)
        if optimizer is None:
            strays.extend(str(stored) for _, _, stored in parts)
        else:
            optimizers[rule] = optimizer
    return Found(rest, optimizers, strays)


def _joined(rule: str, parts: Sequence[tuple[str, str, Stored]]) -> StoredOptimizer | None:
    """None if these are the parts of several optimizers, or not all of one."""
    scalars = {name: stored for owner, name, stored in parts if not owner}
    slots: dict[str, dict[str, Stored]] = {}
    for owner, name, stored in parts:
        if owner:
            slots.setdefault(owner, {})[name] = stored
    is_one = len({part[:2] for part in parts}) == len(parts) and all(part[1] for part in parts)
    return optimizer_of(rule, scalars, slots) if is_one and (slots or rule == "sgd") else None


def _part_of_optimizer(weight: Weight, labels: Container[str]) -> tuple[str, str, str] | None:
    """The rule, the variable (empty for a counter), and what this is to them."""
    label = weight.label
    match = _TRAIN_SLOT.fullmatch(label)
    if match and _owner(match[1], labels):
        is_centered = f"{match[1]}/RMSProp_2" in labels
        names = dict(enumerate(_CENTERED if is_centered else _NUMBERED[match[2]]))
        return match[2].lower(), _owner(match[1], labels), names.get(int(match[3] or 0), "")
    rule = rule_in([label])
    match = _KERAS_SLOT.fullmatch(label)
    if rule and match and _owner(match[1], labels):
        return rule, _owner(match[1], labels), match[2]
    if is_scalar(weight.stored):
        match = _POWER.fullmatch(label)
        if match:
            return "adam", "", match[1]
        if rule and is_optimizer_scalar(label.rpartition("/")[2]):
            return rule, "", label.rpartition("/")[2]
    return None


def _owner(name: str, labels: Container[str]) -> str:
    """A slot's name has its variable's, after whatever scope the optimizer was used in."""
    while name and name not in labels:
        name = name.partition("/")[2]
    return name
