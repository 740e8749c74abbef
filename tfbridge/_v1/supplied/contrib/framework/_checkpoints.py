"""Setting variables from a checkpoint or from arrays."""

from __future__ import annotations

from typing import Any, Callable

import numpy as np

from tfbridge._v1.overlay import module_at
from tfbridge._v1.supplied.contrib.framework._variables import get_variable_full_name, get_variables
from tfbridge.errors import ConfigurationError

tf = module_at("")


def _assignment(values: list[tuple[Any, Any]]) -> tuple[Any, dict[Any, Any]]:
    """An op and its feed, so that the values do not become constants of the graph."""
    assignments, feed = [], {}
    for variable, value in values:
        name = f"placeholder/{variable.op.name}"
        placeholder = tf.placeholder(variable.dtype.base_dtype, variable.shape, name)
        assignments.append(variable.assign(placeholder))
        feed[placeholder] = value
    return tf.group(*assignments), feed


def _named(name: str) -> Any:
    found = get_variables(name)
    exact = [each for each in found if each.op.name == name] or found
    if len(exact) != 1:
        raise ConfigurationError(
            f"{name!r} must name one variable, but it fits {[each.op.name for each in found]}."
        )
    return exact[0]


def assign_from_values(var_names_to_values: Any) -> tuple[Any, dict[Any, Any]]:
    pairs = [(_named(name), value) for name, value in var_names_to_values.items()]
    return _assignment([(each, np.reshape(value, each.shape.as_list())) for each, value in pairs])


def assign_from_values_fn(var_names_to_values: Any) -> Callable[[Any], Any]:
    op, feed = assign_from_values(var_names_to_values)
    return lambda session: session.run(op, feed)


def _by_stored_name(var_list: Any) -> dict[str, Any]:
    if isinstance(var_list, dict):
        return var_list
    groups: dict[str, Any] = {}
    for variable in var_list:
        groups.setdefault(get_variable_full_name(variable), []).append(variable)
    return {
        name: group if group[0]._save_slice_info else group[0] for name, group in groups.items()
    }


def _stored_only(reader: Any, variables: dict[str, Any], path: str) -> dict[str, Any]:
    missing = [name for name in variables if not reader.has_tensor(name)]
    if missing:
        tf.logging.warning("Not restored, since %s lacks them: %s", path, ", ".join(missing))
    return {name: each for name, each in variables.items() if name not in missing}


def _share_of(variable: Any, stored: Any, name: str) -> Any:
    part = variable._save_slice_info
    shape = list(part.full_shape) if part else variable.shape.as_list()
    if shape != list(np.shape(stored)):
        raise ConfigurationError(
            f"{name} has shape {list(np.shape(stored))} in the checkpoint, but {variable.op.name} "
            f"needs {shape}. Leave it out of var_list."
        )
    if not part:
        return stored
    return stored[tuple(slice(at, at + size) for at, size in zip(part.var_offset, part.var_shape))]


def assign_from_checkpoint(
    model_path: str, var_list: Any, ignore_missing_vars: bool = False
) -> tuple[Any, dict[Any, Any]]:
    reader = tf.train.NewCheckpointReader(model_path)
    variables = _by_stored_name(var_list)
    if ignore_missing_vars:
        variables = _stored_only(reader, variables, model_path)
    values = []
    for name, group in variables.items():
        if not reader.has_tensor(name):
            raise ConfigurationError(
                f"{model_path} holds no {name}. Leave it out of var_list, or pass "
                "ignore_missing_vars=True."
            )
        stored = reader.get_tensor(name)
        values += [(each, _share_of(each, stored, name)) for each in tf.nest.flatten(group)]
    return _assignment(values)


def assign_from_checkpoint_fn(
    model_path: str,
    var_list: Any,
    ignore_missing_vars: bool = False,
    reshape_variables: bool = False,
) -> Callable[[Any], None] | None:
    """A function that restores into a session; None if the checkpoint has none of `var_list`."""
    if not var_list:
        raise ConfigurationError(f"var_list is empty: name what to restore from {model_path}.")
    if ignore_missing_vars:
        reader = tf.train.NewCheckpointReader(model_path)
        var_list = _stored_only(reader, _by_stored_name(var_list), model_path)
        if not var_list:
            return None
    saver = tf.train.Saver(var_list, reshape=reshape_variables)
    return lambda session: saver.restore(session, model_path)
