"""`create_train_op`, and the gradient transforms that `contrib.training` and slim share."""

from __future__ import annotations

from typing import Any, Callable, Iterable, List, Tuple

from tfbridge._v1.overlay import module_at
from tfbridge.errors import ConfigurationError

tf = module_at("")

Pairs = List[Tuple[Any, Any]]  # (gradient, variable)

# Stands for the graph's global step, since None means that nothing is counted.
DEFAULT_GLOBAL_STEP = 0


def dense_part(gradient: Any) -> Any:
    return gradient.values if isinstance(gradient, tf.IndexedSlices) else gradient


def map_gradient(function: Callable[[Any], Any], gradient: Any) -> Any:
    """Transform a gradient's numbers. A sparse one stays sparse, and None stays None."""
    if isinstance(gradient, tf.IndexedSlices):
        return tf.IndexedSlices(function(gradient.values), gradient.indices, gradient.dense_shape)
    return None if gradient is None else function(gradient)


def scale_gradient(gradient: Any, factor: Any) -> Any:
    def scale(values: Any) -> Any:
        return values * tf.cast(tf.convert_to_tensor(factor, dtype_hint=values.dtype), values.dtype)

    return map_gradient(scale, gradient)


def after(ops: Iterable[Any], tensor: Any) -> Any:
    """`tensor`, available only once `ops` have run."""
    with tf.name_scope("control_dependency") as name, tf.control_dependencies(list(ops)):
        return tf.identity(tensor, name=name)


def clip_gradient_norms(gradients_to_variables: Pairs, max_norm: Any) -> Pairs:
    """Clip each gradient by its own norm."""
    return [
        (map_gradient(lambda values: tf.clip_by_norm(values, max_norm), gradient), variable)
        for gradient, variable in gradients_to_variables
    ]


def clip_gradient_norms_fn(max_norm: Any) -> Callable[[Pairs], Pairs]:
    return lambda gradients_to_variables: clip_gradient_norms(gradients_to_variables, max_norm)


def multiply_gradients(grads_and_vars: Pairs, gradient_multipliers: Any) -> Pairs:
    """Scale the gradients whose variable, or its op's name, is a key of `gradient_multipliers`."""
    if not (gradient_multipliers and isinstance(gradient_multipliers, dict)):
        raise ConfigurationError(
            "gradient_multipliers must be a dict from variables or their names to factors, with "
            f"at least one entry; got {gradient_multipliers!r}."
        )
    pairs = []
    for gradient, variable in grads_and_vars:
        factor = gradient_multipliers.get(variable, gradient_multipliers.get(variable.op.name))
        if factor is not None and gradient is None:
            raise ConfigurationError(
                f"gradient_multipliers names {variable.op.name}, on which the loss does not "
                "depend. Remove that entry."
            )
        pairs.append((gradient if factor is None else scale_gradient(gradient, factor), variable))
    return pairs


def summarize(pairs: Pairs, separator: str) -> list[Any]:
    summaries = []
    for gradient, variable in pairs:
        if gradient is not None:
            tag, values = f"{variable.op.name}{separator}gradient", dense_part(gradient)
            summaries.append(tf.summary.histogram(tag, values))
            summaries.append(tf.summary.scalar(f"{tag}_norm", tf.global_norm([values])))
    return summaries


def add_gradients_summaries(grads_and_vars: Pairs) -> list[Any]:
    return summarize(grads_and_vars, "_")


def _checked_variables(chosen: Any) -> list[Any]:
    trainable = tf.trainable_variables()
    variables = trainable if chosen is None else list(chosen)
    frozen = [v.op.name for v in variables if not v.trainable and v not in trainable]
    if frozen or not variables:
        found = f"these are not trainable: {', '.join(frozen)}" if frozen else "there are none"
        raise ConfigurationError(
            f"create_train_op needs trainable variables, but {found}. Build the model first, and "
            "check variables_to_train."
        )
    return variables


def create_train_op(
    total_loss: Any,
    optimizer: Any,
    global_step: Any = DEFAULT_GLOBAL_STEP,
    update_ops: Any = None,
    variables_to_train: Any = None,
    transform_grads_fn: Callable[[Pairs], Pairs] | None = None,
    summarize_gradients: bool = False,
    gate_gradients: int = tf.train.Optimizer.GATE_OP,
    aggregation_method: Any = None,
    colocate_gradients_with_ops: bool = False,
    check_numerics: bool = True,
) -> Any:
    """A tensor that runs the update ops and one optimizer step, and whose value is the loss."""
    if global_step is DEFAULT_GLOBAL_STEP:
        global_step = tf.train.get_or_create_global_step()
    collected = tf.get_collection(tf.GraphKeys.UPDATE_OPS)
    updates = collected if update_ops is None else list(update_ops)
    if set(collected) - set(updates):
        tf.logging.warning("create_train_op: update_ops leaves out some of GraphKeys.UPDATE_OPS.")
    loss = after(updates, total_loss) if updates else total_loss

    pairs = optimizer.compute_gradients(
        loss,
        _checked_variables(variables_to_train),
        gate_gradients=gate_gradients,
        aggregation_method=aggregation_method,
        colocate_gradients_with_ops=colocate_gradients_with_ops,
    )
    pairs = transform_grads_fn(pairs) if transform_grads_fn else pairs
    if summarize_gradients:
        with tf.name_scope("summarize_grads"):
            add_gradients_summaries(pairs)
    step = optimizer.apply_gradients(pairs, global_step=global_step)

    with tf.name_scope("train_op"):
        checked = tf.check_numerics(loss, "The loss is inf or nan") if check_numerics else loss
        train_op = after([step], checked)
    tf.add_to_collection(tf.GraphKeys.TRAIN_OP, train_op)
    return train_op
