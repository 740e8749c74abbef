"""Losses, and one model with its loss for each bucket of lengths."""

from __future__ import annotations

from typing import Any, Callable

from tfbridge._base.types import Tensor
from tfbridge._v1.overlay import module_at
from tfbridge.errors import ConfigurationError

tf = module_at("")


def sequence_loss_by_example(
    logits: Any,
    targets: Any,
    weights: Any,
    average_across_timesteps: bool = True,
    softmax_loss_function: Any = None,
    name: str | None = None,
) -> Any:
    """The weighted cross-entropy of each sequence in the batch."""
    if not len(logits) == len(targets) == len(weights):
        raise ConfigurationError(
            f"There are {len(logits)} logits, {len(targets)} targets and {len(weights)} weights. "
            "Give lists with one tensor for each time step."
        )
    cross_entropy = softmax_loss_function or _sparse_cross_entropy
    with tf.name_scope(name, "sequence_loss_by_example", [*logits, *targets, *weights]):
        total = tf.add_n(
            [
                cross_entropy(labels=labels, logits=scores) * weight
                for scores, labels, weight in zip(logits, targets, weights)
            ]
        )
        # The small term gives a sequence without any weight the loss 0.
        return total / (tf.add_n(weights) + 1e-12) if average_across_timesteps else total


def _sparse_cross_entropy(labels: Any, logits: Any) -> Any:
    labels = tf.reshape(labels, [-1])
    return tf.nn.sparse_softmax_cross_entropy_with_logits(labels=labels, logits=logits)


def sequence_loss(
    logits: Any,
    targets: Any,
    weights: Any,
    average_across_timesteps: bool = True,
    average_across_batch: bool = True,
    softmax_loss_function: Any = None,
    name: str | None = None,
) -> Any:
    """The sum or the mean of `sequence_loss_by_example`."""
    with tf.name_scope(name, "sequence_loss", [*logits, *targets, *weights]):
        losses = sequence_loss_by_example(
            logits, targets, weights, average_across_timesteps, softmax_loss_function
        )
        total = tf.reduce_sum(losses)
        count = tf.shape(targets[0])[0] if average_across_batch else 1
        return total / tf.cast(count, total.dtype)


def model_with_buckets(
    encoder_inputs: list[Tensor],
    decoder_inputs: list[Tensor],
    targets: list[Tensor],
    weights: list[Tensor],
    buckets: list[tuple[int, int]],
    seq2seq: Callable[[list[Tensor], list[Tensor]], Any],
    softmax_loss_function: Any = None,
    per_example_loss: bool = False,
    name: str | None = None,
) -> tuple[list[Any], list[Tensor]]:
    """The outputs and the loss for each pair of lengths. All buckets share their variables."""
    for label, steps, needed in (
        ("encoder_inputs", encoder_inputs, buckets[-1][0]),
        ("targets", targets, buckets[-1][1]),
        ("weights", weights, buckets[-1][1]),
    ):
        if len(steps) < needed:
            raise ConfigurationError(
                f"{label} has {len(steps)} steps, and the last bucket needs {needed}. Give more."
            )
    loss = sequence_loss_by_example if per_example_loss else sequence_loss
    outputs: list[Any] = []
    losses = []
    with tf.name_scope(name, "model_with_buckets"):
        for source, target in (bucket[:2] for bucket in buckets):
            with tf.variable_scope(tf.get_variable_scope(), reuse=bool(outputs) or None):
                outputs.append(seq2seq(encoder_inputs[:source], decoder_inputs[:target])[0])
                scored = outputs[-1], targets[:target], weights[:target]
                losses.append(loss(*scored, softmax_loss_function=softmax_loss_function))
    return outputs, losses
