"""Keeps a Keras optimizer's state in the order in which Keras stores and loads it.

A saved model holds that state as a bare list. Loading builds a new optimizer for the model's
trainable variables and fills it by position, so any other order puts slots on the wrong variables.
"""

from __future__ import annotations

import contextlib
from typing import Any, Iterable, Sequence

from tfbridge._tf.environment import keras_3, keras_generation, tf
from tfbridge._tf.keras.layers import keras_class_names
from tfbridge._tf.variables import is_variable, unique, unwrap


def model_trained_by(optimizer: Any, variables: Sequence[Any], objects: Iterable[Any]) -> Any:
    """The model compiled with this optimizer, else the largest with these variables, else None."""
    models = [value for value in objects if "Model" in keras_class_names(value) and value.built]
    compiled = [model for model in models if is_compiled_with(model, optimizer)]
    wanted = {id(unwrap(variable)) for variable in variables}
    holders = [m for m in compiled or models if wanted & {id(unwrap(w)) for w in m.weights}]
    return max(holders, key=lambda model: len(model.weights), default=None)


def is_compiled_with(model: Any, optimizer: Any) -> bool:
    return getattr(model, "optimizer", None) is optimizer


def in_order_of(model: Any, variables: Sequence[Any]) -> list[Any]:
    """The variables as the model lists them. Those that it does not hold come last."""
    if model is None:
        return list(variables)
    weights = _rearranged(model.weights, model.trainable_weights)
    places = {id(unwrap(weight)): place for place, weight in enumerate(weights)}
    return sorted(variables, key=lambda variable: places.get(id(unwrap(variable)), len(places)))


def _rearranged(items: Sequence[Any], order: Sequence[Any]) -> list[Any]:
    """`items`, in which those that are also in `order` trade places so as to follow it."""
    items, present = unique(items), {id(unwrap(item)) for item in items}
    order = [item for item in unique(order) if id(unwrap(item)) in present]
    moved, following = {id(unwrap(item)) for item in order}, iter(order)
    return [next(following) if id(unwrap(item)) in moved else item for item in items]


def sort_slots(optimizer: Any, model: Any) -> None:
    """For an optimizer that makes its slots one by one, as Keras's did up to TensorFlow 2.10."""

    def has_slots(variable: Any) -> bool:
        with contextlib.suppress(KeyError):
            return bool([optimizer.get_slot(variable, n) for n in optimizer.get_slot_names()])
        return False

    if model is None:
        return
    variables = list(filter(has_slots, map(unwrap, in_order_of(model, model.weights))))
    add_slot, asked = optimizer.add_slot, []

    def note(*args: Any, **kwargs: Any) -> Any:
        asked.append(add_slot(*args, **kwargs))
        return asked[-1]

    # The slots exist, so this only shows the order in which the optimizer asks for them.
    vars(optimizer)["add_slot"] = note
    try:
        if variables:
            with tf.init_scope():
                optimizer._create_slots(variables)
    finally:
        del vars(optimizer)["add_slot"]
    optimizer._weights[:] = _rearranged(optimizer._weights, asked)


def index_of(optimizer: Any) -> dict[Any, int]:
    """Each variable's position by its key, in an optimizer of Keras 2.11 or later."""
    state = vars(optimizer)
    return dict(state.get("_trainable_variables_indices") or state.get("_index_dict") or {})


def rebuild(optimizer: Any, variables: Sequence[Any]) -> None:
    """Build an optimizer of Keras 2.11 or later again, and give it back the state that it had."""
    state, index = vars(optimizer), index_of(optimizer)
    is_keras_3 = keras_generation(optimizer) == 3
    built = "built" if is_keras_3 else "_built"
    old_places = [index.get(optimizer._var_key(variable)) for variable in variables]
    before = {name: _snapshot(value) for name, value in state.items()}
    state[built] = False
    try:
        with tf.init_scope():
            optimizer.build(list(variables))
    finally:
        state[built] = True
    originals: dict[int, tuple[Any, Any]] = {}

    def keep(old: Any, fresh: Any) -> Any:
        for original, double in zip(tf.nest.flatten(old), tf.nest.flatten(fresh)):
            if is_variable(double) and double is not original:
                originals[id(double)] = double, original
        return old

    for name, old in before.items():
        fresh = state[name]
        if name in _KERAS_OWN or name.startswith("_self_"):
            continue
        if isinstance(old, list) and len(old) == len(index) and len(fresh) >= len(variables):
            # A list that `build` only appends to has the new entries at its end.
            entries = zip(old_places, list(fresh)[-len(variables) :])
            _store(optimizer, name, [e if at is None else keep(old[at], e) for at, e in entries])
        elif isinstance(old, dict) and any(map(is_variable, tf.nest.flatten(list(old.values())))):
            kept = {key: keep(entry, fresh.get(key)) for key, entry in old.items()}
            _store(optimizer, name, {**fresh, **kept})
        elif fresh is not old and (is_variable(old) or type(old) is int):
            setattr(optimizer, name, keep(old, fresh))
    added = list(state["_variables"])[len(before["_variables"]) :]
    added = [originals.get(id(variable), (None, variable))[1] for variable in added]
    again = set(map(id, added))
    _store(optimizer, "_variables", [v for v in before["_variables"] if id(v) not in again] + added)
    if is_keras_3:
        optimizer._tracker.stored_ids["variables"].difference_update(originals)
    _drop_from_graph([double for double, _ in originals.values()])


_KERAS_OWN = ("_variables", "_trainable_variables", "_tracked")


def _snapshot(value: Any) -> Any:
    return (
        list(value)
        if isinstance(value, list)
        else dict(value)
        if isinstance(value, dict)
        else value
    )


def _store(optimizer: Any, name: str, contents: Any) -> None:
    """Replace a container, for `tf.train.Checkpoint` refuses one that was changed in place."""
    if keras_generation(optimizer) != 3:
        setattr(optimizer, name, contents)
        return
    with keras_3().src.utils.tracking.DotNotTrackScope():  # Or it would list the items again.
        setattr(optimizer, name, contents)
    tracked = optimizer._tracker.config
    tracked["variables"] = tracked["variables"][0], optimizer._variables


def _drop_from_graph(variables: Sequence[Any]) -> None:
    graph = getattr(unwrap(variables[0]).initializer, "graph", None) if variables else None
    if graph is not None:
        dropped = {id(unwrap(variable)) for variable in variables}
        listed = graph.get_collection_ref(tf.compat.v1.GraphKeys.GLOBAL_VARIABLES)
        listed[:] = [variable for variable in listed if id(variable) not in dropped]


def known_variables(optimizer: Any, candidates: Iterable[Any]) -> list[Any]:
    """The variables that an optimizer of Keras 2.11 or later was built for, in its order."""
    state, index = vars(optimizer), index_of(optimizer)
    if keras_generation(optimizer) == 3:
        return list(state["_trainable_variables"])
    # Keras 2 keeps only their keys. One that is out of sight needs a stand-in with its key.
    found = {optimizer._var_key(variable): variable for variable in map(unwrap, candidates)}
    for key in index.keys() - found.keys():
        with tf.init_scope():
            found[key] = tf.compat.v1.Variable([0.0], collections=[], use_resource=True)
        found[key]._unique_id = key
    return [found[key] for key in sorted(index, key=index.__getitem__)]
