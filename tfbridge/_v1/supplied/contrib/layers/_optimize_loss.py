"""`optimize_loss`: an optimizer, gradient transforms and summaries in one call."""

from __future__ import annotations

import functools
from typing import Any

from tfbridge._v1.overlay import module_at
from tfbridge._v1.supplied.contrib._train_op import Pairs, after, dense_part, scale_gradient
from tfbridge.errors import ConfigurationError

tf = module_at("")

OPTIMIZER_CLS_NAMES = {
    "Adagrad": tf.train.AdagradOptimizer,
    "Adam": tf.train.AdamOptimizer,
    "Ftrl": tf.train.FtrlOptimizer,
    "Momentum": functools.partial(tf.train.MomentumOptimizer, momentum=0.9),
    "RMSProp": tf.train.RMSPropOptimizer,
    "SGD": tf.train.GradientDescentOptimizer,
}
OPTIMIZER_SUMMARIES = [
    "learning_rate",
    "loss",
    "gradients",
    "gradient_norm",
    "global_gradient_norm",
]


def _rate(given: Any) -> Any:
    if given is None or (tf.is_tensor(given) and given.shape.ndims == 0):
        return given
    if not isinstance(given, float) or given < 0:
        raise ConfigurationError(
            f"learning_rate must be a scalar tensor or a float of 0.0 or more, not {given!r}."
        )
    initializer = tf.constant_initializer(given)
    return tf.get_variable("learning_rate", [], initializer=initializer, trainable=False)


def _optimizer(given: Any, rate: Any) -> Any:
    made = given
    if isinstance(given, (str, type)):
        make = OPTIMIZER_CLS_NAMES.get(given) if isinstance(given, str) else given
        made = make(learning_rate=rate) if make and rate is not None else None
    elif callable(given):
        made = given() if rate is None else given(rate)
    if not isinstance(made, tf.train.Optimizer):
        raise ConfigurationError(
            "optimizer must be a tf.train.Optimizer, a function that makes one, or, with a "
            f"learning_rate, its class or one of {list(OPTIMIZER_CLS_NAMES)}; got {given!r}."
        )
    return made


def _noisy(gradient: Any, scale: Any) -> Any:
    if gradient is None:
        return None
    dense = tf.convert_to_tensor(gradient)
    shape = dense.shape if dense.shape.is_fully_defined() else tf.shape(dense)
    return dense + scale * tf.truncated_normal(shape)


def _clipped(pairs: Pairs, limit: Any) -> Pairs:
    if callable(limit):
        return list(limit(pairs))
    if not isinstance(limit, float):
        raise ConfigurationError(f"clip_gradients must be a float or a function, not {limit!r}.")
    gradients, _ = tf.clip_by_global_norm([gradient for gradient, _ in pairs], limit)
    return [(gradient, variable) for gradient, (_, variable) in zip(gradients, pairs)]


def _summarize_each(pairs: Pairs, wanted: set[str]) -> None:
    for gradient, variable in pairs:
        values, tag = dense_part(gradient), variable.name.replace(":", "_")
        if values is not None and "gradients" in wanted:
            tf.summary.histogram(f"gradients/{tag}", values)
        if values is not None and "gradient_norm" in wanted:
            tf.summary.scalar(f"gradient_norm/{tag}", tf.global_norm([values]))


def optimize_loss(
    loss: Any,
    global_step: Any,
    learning_rate: Any,
    optimizer: Any,
    gradient_noise_scale: Any = None,
    gradient_multipliers: Any = None,
    clip_gradients: Any = None,
    learning_rate_decay_fn: Any = None,
    update_ops: Any = None,
    variables: Any = None,
    name: Any = None,
    summaries: Any = None,
    colocate_gradients_with_ops: bool = False,
    increment_global_step: bool = True,
) -> Any:
    """A tensor that runs the update ops and one optimizer step, and whose value is the loss."""
    loss = tf.convert_to_tensor(loss)
    if loss.shape.ndims:
        raise ConfigurationError(f"The loss has shape {loss.shape}. Reduce it to a scalar.")
    wanted = (
        {"loss", "learning_rate", "global_gradient_norm"} if summaries is None else set(summaries)
    )
    if not wanted <= set(OPTIMIZER_SUMMARIES):
        raise ConfigurationError(f"summaries may hold {OPTIMIZER_SUMMARIES}, but is {summaries}.")
    global_step = tf.train.get_global_step() if global_step is None else global_step

    def summarize_norm(tag: str, pairs: Pairs) -> None:
        if wanted & {"global_gradient_norm", "gradient_norm"}:
            tf.summary.scalar(f"global_norm/{tag}", tf.global_norm([each for each, _ in pairs]))

    with tf.variable_scope(name, "OptimizeLoss", [loss, global_step]):
        updates = tf.get_collection(tf.GraphKeys.UPDATE_OPS) if update_ops is None else update_ops
        loss = after(updates, loss) if updates else loss
        rate = _rate(learning_rate)
        if rate is not None and learning_rate_decay_fn is not None:
            if global_step is None:
                raise ConfigurationError(
                    "learning_rate_decay_fn needs a global_step. See tf.train.create_global_step."
                )
            rate = learning_rate_decay_fn(rate, global_step)
            if "learning_rate" in wanted:
                tf.summary.scalar("learning_rate", rate)
        optimizer = _optimizer(optimizer, rate)

        pairs = optimizer.compute_gradients(
            loss,
            tf.trainable_variables() if variables is None else variables,
            colocate_gradients_with_ops=colocate_gradients_with_ops,
        )
        factors = gradient_multipliers or {}
        for index, (gradient, variable) in enumerate(pairs):
            if gradient_noise_scale is not None:
                gradient = _noisy(gradient, gradient_noise_scale)
            factor = factors.get(variable, factors.get(variable.name))
            pairs[index] = (
                gradient if factor is None else scale_gradient(gradient, factor),
                variable,
            )
        summarize_norm("gradient_norm", pairs)
        if clip_gradients is not None:
            pairs = _clipped(pairs, clip_gradients)
            summarize_norm("clipped_gradient_norm", pairs)
        if "loss" in wanted:
            tf.summary.scalar("loss", loss)
        _summarize_each(pairs, wanted)

        counter = global_step if increment_global_step else None
        return after([optimizer.apply_gradients(pairs, counter, name="train")], loss)
