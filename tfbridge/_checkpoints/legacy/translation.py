"""Puts what was found in a TensorFlow or Keras file under a loop's own keys."""

from __future__ import annotations

from typing import Mapping

from tfbridge._base.types import Variable
from tfbridge._checkpoints.contents import Contents, Stored, StoredOptimizer
from tfbridge._checkpoints.inventory import Inventory
from tfbridge._checkpoints.legacy import by_name, matching, partitions
from tfbridge._checkpoints.legacy.found import Found, Weight, is_scalar
from tfbridge._checkpoints.optimizer_values import all_counters
from tfbridge._checkpoints.renaming import Names
from tfbridge._optimizers.adapters import OptimizerAdapter, is_number
from tfbridge._tf.variables import unwrap

_STEP_NAMES = ("global_step", "step", "optimizer_step")


def translate(found: Found, inventory: Inventory, names: Names, partial: bool) -> Contents:
    steps = _global_step(found.weights)
    # A graph's variables go by their names alone, slots too.
    skipped = set(inventory.by_name.values())
    pairs, whole = partitions.split(found.weights, inventory.variables, names)
    rest = []
    for weight in whole:
        wanted = names.given_for(weight.label) or weight.label
        key = inventory.by_name.get(wanted, wanted)
        if key in skipped and key not in pairs:
            pairs[key] = weight
        else:
            rest.append(weight)
    found = found._replace(weights=rest)
    if not found.optimizers and not found.strays:
        found = by_name.sort_out(rest, list(pairs.values()) if inventory.optimizers else ())
    skipped.update(pairs)
    pairs.update(matching.match(found.weights, inventory.structure, skipped, names, partial))
    keys = {weight.stored.name: key for key, weight in pairs.items()}
    strays = [str(w.stored) for w in found.weights if w.stored.name not in keys and not _is_step(w)]
    optimizers = {}
    for name, stored in found.optimizers.items():
        key = names.given_for(name) or _optimizer_key(name, found.optimizers, inventory.optimizers)
        slots = {
            keys[owner]: {n: _shaped(s, inventory.variables[keys[owner]]) for n, s in own.items()}
            for owner, own in stored.slots.items()
            if owner in keys
        }
        optimizers[key] = _for(inventory.optimizers.get(key), stored._replace(slots=slots))
    if steps is None:
        steps = max(map(_updates, optimizers.values()), default=0)
    variables = {key: _shaped(w.stored, inventory.variables[key]) for key, w in pairs.items()}
    return Contents(steps, None, variables, {}, optimizers, found.strays + strays, bool(optimizers))


def _is_step(weight: Weight) -> bool:
    names = {weight.label.rpartition("/")[2], weight.stored.name}
    return bool(names & set(_STEP_NAMES)) and is_scalar(weight.stored)


def _global_step(weights: list[Weight]) -> int | None:
    return next((max(int(w.stored.read()), 0) for w in weights if _is_step(w)), None)


def _updates(optimizer: StoredOptimizer) -> int:
    count = all_counters(optimizer, {"beta_2": 0.999}, 0)["iterations"]
    return max(int(count.read()), 0) if is_scalar(count, "iu") else 0


def _optimizer_key(
    name: str, stored: Mapping[str, StoredOptimizer], live: Mapping[str, OptimizerAdapter]
) -> str:
    if name in live:
        return name
    if len(stored) == len(live) == 1:
        return next(iter(live))
    rule = stored[name].rule
    alike = [key for key, adapter in live.items() if adapter.rule == rule and key not in stored]
    is_clear = len(alike) == [other.rule for other in stored.values()].count(rule) == 1
    return alike[0] if is_clear else name


def _for(adapter: OptimizerAdapter | None, stored: StoredOptimizer) -> StoredOptimizer:
    if adapter is None:
        return stored
    # `tf.train`'s RMSProp keeps a momentum even when it has none.
    momentum = adapter.settings().get("momentum")
    if stored.rule == "rmsprop" and not stored.counters and is_number(momentum) and not momentum:
        for own in stored.slots.values():
            own.pop("momentum", None)
    return stored._replace(rule=stored.rule or adapter.rule)


def _shaped(stored: Stored, variable: Variable) -> Stored:
    """A bias of shape [1, n] is one of shape [n]."""
    shape = unwrap(variable).shape
    if not shape.is_fully_defined():
        return stored
    wanted = tuple(shape.as_list())
    if [size for size in wanted if size != 1] != [size for size in stored.shape if size != 1]:
        return stored
    return stored._replace(shape=wanted, read=lambda: stored.read().reshape(wanted))
