"""Builds the state of Keras's optimizers, in the order in which Keras stores and loads it.

A saved model holds its optimizer's state as a bare list. Loading builds a new optimizer for the
model's trainable variables and fills it by position, so the slots must be kept in that order.
"""

from __future__ import annotations

import contextlib
from typing import Any, Hashable, Iterable, Sequence

from tfbridge._base.types import AnyOptimizer, Model, Operation, Variable
from tfbridge._tf.environment import tf
from tfbridge._tf.keras.generations import keras_of
from tfbridge._tf.keras.layers import keras_class_names
from tfbridge._tf.patches import Patch
from tfbridge._tf.variables import is_variable, unique, unwrap

_ADD_SLOT = Patch(
    "`add_slot` of one Keras optimizer of TensorFlow 2.10 or earlier, or of `optimizers.legacy`",
    "For one call, after the optimizer has made new slots",
    "To put the slots in the order in which Keras loads them",
)


def is_made_by_rate_setter(op: Operation, optimizer: AnyOptimizer) -> bool:
    """Whether setting `optimizer.learning_rate` made this op. Only its stack records that."""
    setters = (getattr(vars(k).get("learning_rate"), "fset", None) for k in type(optimizer).__mro__)
    sources = {(s.__code__.co_filename, s.__code__.co_name) for s in setters if s is not None}
    return any((frame[0], frame[2]) in sources for frame in op.traceback)


def key_of(optimizer: AnyOptimizer, variable: Variable) -> Hashable:
    """The variable's key in `index_of`."""
    has_own_variables = keras_of(optimizer).has_own_variables
    key: Hashable = optimizer._var_key(variable if has_own_variables else unwrap(variable))
    return key


def model_trained_by(
    optimizer: AnyOptimizer, variables: Sequence[Variable], objects: Iterable[Any]
) -> Model:
    """The model compiled with this optimizer, else the largest with these variables, else None."""
    models = [value for value in objects if "Model" in keras_class_names(value) and value.built]
    compiled = [model for model in models if _is_compiled_with(model, optimizer)]
    wanted = {id(unwrap(variable)) for variable in variables}
    holders = [m for m in compiled or models if wanted & {id(unwrap(w)) for w in m.weights}]
    return max(holders, key=lambda model: len(model.weights), default=None)


def _is_compiled_with(model: Model, optimizer: AnyOptimizer) -> bool:
    return getattr(model, "optimizer", None) is optimizer


def _in_order_of(model: Model, variables: Sequence[Variable]) -> list[Variable]:
    """The variables as the model lists them. Those that it does not hold come last."""
    if model is None:
        return list(variables)
    weights = _rearranged(model.weights, model.trainable_weights)
    places = {id(unwrap(weight)): place for place, weight in enumerate(weights)}
    return sorted(variables, key=lambda variable: places.get(id(unwrap(variable)), len(places)))


def _rearranged(items: Sequence[Variable], order: Sequence[Variable]) -> list[Variable]:
    """`items`, in which those that are also in `order` trade places so as to follow it."""
    items, present = unique(items), {id(unwrap(item)) for item in items}
    order = [item for item in unique(order) if id(unwrap(item)) in present]
    moved, following = {id(unwrap(item)) for item in order}, iter(order)
    return [next(following) if id(unwrap(item)) in moved else item for item in items]


def sort_slots(optimizer: AnyOptimizer, model: Model) -> None:
    """For an optimizer that makes its slots one by one, as Keras's did up to TensorFlow 2.10."""

    def has_slots(variable: Variable) -> bool:
        with contextlib.suppress(KeyError):
            return bool([optimizer.get_slot(variable, n) for n in optimizer.get_slot_names()])
        return False

    if model is None:
        return
    variables = list(filter(has_slots, map(unwrap, _in_order_of(model, model.weights))))
    add_slot, asked = optimizer.add_slot, []

    def note(*args: object, **kwargs: object) -> Variable:
        asked.append(add_slot(*args, **kwargs))
        return asked[-1]

    # The slots exist, so this only shows the order in which the optimizer asks for them.
    if variables:
        _ADD_SLOT.mark(optimizer, "add_slot", note)  # Keras's `__setattr__` would track it.
        with _ADD_SLOT.until_exit(lambda: optimizer.__dict__.pop("add_slot")), tf.init_scope():
            optimizer._create_slots(variables)
    optimizer._weights[:] = _rearranged(optimizer._weights, asked)


def index_of(optimizer: AnyOptimizer) -> dict[Hashable, int]:
    """Each variable's position by its key, in an optimizer of Keras 2.11 or later."""
    state = vars(optimizer)
    return dict(state.get("_trainable_variables_indices") or state.get("_index_dict") or {})


def build_for(
    outer: AnyOptimizer,
    optimizer: AnyOptimizer,
    variables: Sequence[Variable],
    objects: Sequence[object],
) -> None:
    """Give the optimizer state for these variables, in the order of their model in `objects`.

    As in `fit`, a model that was compiled with it gets state for all that it can train.
    `outer` is the loss-scaling optimizer around `optimizer`, or else `optimizer` itself.
    """
    has_own_variables = keras_of(optimizer).has_own_variables
    model = model_trained_by(outer, variables, objects)
    is_compiled = _is_compiled_with(model, outer)
    wanted = [*model.trainable_weights, *variables] if is_compiled else variables
    by_key = {key_of(optimizer, v): v for v in reversed(wanted)}
    index = index_of(optimizer)
    if by_key.keys() <= index.keys():
        listed = model.trainable_weights if is_compiled else []
        places = [index[optimizer._var_key(variable)] for variable in listed]
        if places == sorted(places):
            return
    in_sight = [*wanted, *filter(is_variable, objects), *getattr(model, "weights", ())]
    known = _known_variables(optimizer, in_sight)
    new = [variable for key, variable in reversed(list(by_key.items())) if key not in index]
    ordered = _in_order_of(model, known + new)
    if not has_own_variables:
        ordered = list(map(unwrap, ordered))
    if index:
        _rebuild(optimizer, ordered)
        if has_own_variables and optimizer is not outer:
            outer.__dict__["_trainable_variables"] = ordered
            outer._trainable_variables_indices.update(index_of(optimizer))
    elif has_own_variables:
        with keras_of(optimizer).name_scope(outer.name):
            outer.build(ordered)
    else:
        with tf.init_scope():
            optimizer.build(ordered)


def _rebuild(optimizer: AnyOptimizer, variables: Sequence[Variable]) -> None:
    """Build an optimizer of Keras 2.11 or later again, and give it back the state that it had."""
    state, index = optimizer.__dict__, index_of(optimizer)
    has_own_variables, built = keras_of(optimizer).has_own_variables, keras_of(optimizer).built_flag
    old_places = [index.get(optimizer._var_key(variable)) for variable in variables]
    before = {name: _snapshot(value) for name, value in state.items()}
    state[built] = False
    try:
        with tf.init_scope():
            optimizer.build(list(variables))
    finally:
        state[built] = True
    originals: dict[int, tuple[Variable, Variable]] = {}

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
    if has_own_variables:
        optimizer._tracker.stored_ids["variables"].difference_update(originals)
    _drop_from_graph([double for double, _ in originals.values()])


_KERAS_OWN = ("_variables", "_trainable_variables", "_tracked")


def _snapshot(value: Any) -> Any:
    if isinstance(value, list):
        return list(value)
    return dict(value) if isinstance(value, dict) else value


def _store(optimizer: AnyOptimizer, name: str, contents: object) -> None:
    """Replace a container, for `tf.train.Checkpoint` refuses one that was changed in place."""
    if not keras_of(optimizer).has_own_variables:
        setattr(optimizer, name, contents)
        return
    with keras_of(optimizer).untracked():  # Or it would list the items again.
        setattr(optimizer, name, contents)
    tracked = optimizer._tracker.config
    tracked["variables"] = tracked["variables"][0], optimizer._variables


def _drop_from_graph(variables: Sequence[Variable]) -> None:
    graph = getattr(unwrap(variables[0]).initializer, "graph", None) if variables else None
    if graph is not None:
        dropped = {id(unwrap(variable)) for variable in variables}
        listed = graph.get_collection_ref(tf.compat.v1.GraphKeys.GLOBAL_VARIABLES)
        listed[:] = [variable for variable in listed if id(variable) not in dropped]


def _known_variables(optimizer: AnyOptimizer, candidates: Iterable[Variable]) -> list[Variable]:
    """The variables that an optimizer of Keras 2.11 or later was built for, in its order."""
    state, index = vars(optimizer), index_of(optimizer)
    if keras_of(optimizer).has_own_variables:
        return list(state["_trainable_variables"])
    # Keras 2 keeps only their keys. One that is out of sight needs a stand-in with its key.
    found = {optimizer._var_key(variable): variable for variable in map(unwrap, candidates)}
    for key in index.keys() - found.keys():
        with tf.init_scope():
            found[key] = tf.compat.v1.Variable([0.0], collections=[], use_resource=True)
        found[key]._unique_id = key
    return [found[key] for key in sorted(index, key=index.__getitem__)]
