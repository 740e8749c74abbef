"""Making variables, and finding them by name."""

from __future__ import annotations

import functools
import re
from typing import Any

from tfbridge._v1.overlay import module_at
from tfbridge._v1.supplied.contrib.framework._arg_scope import add_arg_scope
from tfbridge.errors import ConfigurationError

tf = module_at("")
Keys = tf.GraphKeys


@add_arg_scope
def variable(
    name: str,
    shape: Any = None,
    dtype: Any = None,
    initializer: Any = None,
    regularizer: Any = None,
    trainable: bool = True,
    collections: Any = None,
    caching_device: Any = None,
    device: Any = None,
    partitioner: Any = None,
    custom_getter: Any = None,
    use_resource: Any = None,
    synchronization: Any = tf.VariableSynchronization.AUTO,
    aggregation: Any = tf.VariableAggregation.NONE,
) -> Any:
    """`tf.get_variable`, on a device. A `custom_getter` is called in its place."""
    get = tf.get_variable
    if custom_getter:
        get = functools.partial(custom_getter, reuse=tf.get_variable_scope().reuse)
    keys = [Keys.GLOBAL_VARIABLES] if collections is None else list(dict.fromkeys(collections))
    with tf.device(device or ""):
        return get(
            name,
            shape=shape,
            dtype=dtype,
            initializer=initializer,
            regularizer=regularizer,
            trainable=trainable,
            collections=keys,
            caching_device=caching_device,
            partitioner=partitioner,
            use_resource=use_resource,
            synchronization=synchronization,
            aggregation=aggregation,
        )


@add_arg_scope
def model_variable(
    name: str,
    shape: Any = None,
    dtype: Any = tf.float32,
    initializer: Any = None,
    regularizer: Any = None,
    trainable: bool = True,
    collections: Any = None,
    caching_device: Any = None,
    device: Any = None,
    partitioner: Any = None,
    custom_getter: Any = None,
    use_resource: Any = None,
    synchronization: Any = tf.VariableSynchronization.AUTO,
    aggregation: Any = tf.VariableAggregation.NONE,
) -> Any:
    """A `variable` that is also listed among the model's variables."""
    arguments = dict(locals())
    arguments["collections"] = [*(collections or ()), Keys.GLOBAL_VARIABLES, Keys.MODEL_VARIABLES]
    return variable(**arguments)


def local_variable(
    initial_value: Any, validate_shape: bool = True, name: Any = None, use_resource: Any = None
) -> Any:
    return tf.Variable(
        initial_value,
        trainable=False,
        collections=[Keys.LOCAL_VARIABLES],
        validate_shape=validate_shape,
        name=name,
        use_resource=use_resource,
    )


def global_variable(
    initial_value: Any, validate_shape: bool = True, name: Any = None, use_resource: Any = None
) -> Any:
    return tf.Variable(
        initial_value,
        trainable=False,
        collections=[Keys.GLOBAL_VARIABLES],
        validate_shape=validate_shape,
        name=name,
        use_resource=use_resource,
    )


def add_once(collection: str, item: Any) -> None:
    if not any(item is present for present in tf.get_collection(collection)):
        tf.add_to_collection(collection, item)


def add_model_variable(var: Any) -> None:
    add_once(Keys.MODEL_VARIABLES, var)


def get_variables(
    scope: Any = None, suffix: str | None = None, collection: str = Keys.GLOBAL_VARIABLES
) -> list[Any]:
    """The variables whose names start with `scope` and end with `suffix`, both patterns."""
    pattern = scope.name if isinstance(scope, tf.VariableScope) else scope
    if suffix is not None:
        pattern = f"{pattern or ''}.*{suffix}{'' if ':' in suffix else ':'}"
    return tf.get_collection(collection, pattern)


def get_model_variables(scope: Any = None, suffix: str | None = None) -> list[Any]:
    return get_variables(scope, suffix, Keys.MODEL_VARIABLES)


def get_local_variables(scope: Any = None, suffix: str | None = None) -> list[Any]:
    return get_variables(scope, suffix, Keys.LOCAL_VARIABLES)


def get_trainable_variables(scope: Any = None, suffix: str | None = None) -> list[Any]:
    return get_variables(scope, suffix, Keys.TRAINABLE_VARIABLES)


def get_variables_by_suffix(suffix: str, scope: Any = None) -> list[Any]:
    return get_variables(scope, suffix)


def get_variables_by_name(given_name: str, scope: Any = None) -> list[Any]:
    """The variables of that name within `scope`, and as on 1.15 the one outside any scope."""
    found = {*get_variables(scope, f"/{given_name}:"), *get_variables(f"{given_name}:")}
    return [each for each in get_variables() if each in found]


def get_unique_variable(var_op_name: str) -> Any:
    similar = {each.op.name: each for each in get_variables(var_op_name)}
    if var_op_name not in similar:
        raise ConfigurationError(
            f"No variable is named {var_op_name!r}. Give a whole name, without ':0'; "
            f"these start alike: {list(similar)}."
        )
    return similar[var_op_name]


def _in_scopes(scopes: Any, argument: str) -> list[Any]:
    if not isinstance(scopes, (list, tuple)):
        raise ConfigurationError(f"{argument} must be a list of scopes, such as [{scopes!r}].")
    return [each for scope in scopes for each in get_variables(scope)]


def get_variables_to_restore(include: Any = None, exclude: Any = None) -> list[Any]:
    wanted = get_variables() if include is None else _in_scopes(include, "include")
    unwanted = set(() if exclude is None else _in_scopes(exclude, "exclude"))
    return [each for each in wanted if each not in unwanted]


def filter_variables(
    var_list: Any,
    include_patterns: Any = None,
    exclude_patterns: Any = None,
    reg_search: bool = True,
) -> list[Any]:
    find = re.search if reg_search else re.match

    def matches(each: Any, patterns: Any) -> bool:
        return any(find(pattern, each.name) for pattern in patterns)

    return [
        each
        for each in var_list
        if (include_patterns is None or matches(each, include_patterns))
        and not matches(each, exclude_patterns or ())
    ]


def get_variable_full_name(var: Any) -> str:
    """Its name in a checkpoint, which the parts of a partitioned variable share."""
    part = var._save_slice_info
    return part.full_name if part else var.op.name
