"""Drawing examples more or less often than the input has them."""

from __future__ import annotations

from typing import Any, Callable, Sequence

from tfbridge._base.types import Tensor
from tfbridge._v1.overlay import module_at
from tfbridge._v1.supplied.contrib._train_op import after
from tfbridge._v1.upstream import upstream

tf = module_at("")

# Each class starts with this count, so that the first estimates of their shares are not wild.
_PRIOR_COUNT = 10


def resample_at_rate(
    inputs: Sequence[Tensor],
    rates: Tensor,
    scope: str | None = None,
    seed: int | None = None,
    back_prop: bool = False,  # Without effect in 1.15 too, since row numbers have no gradient.
) -> list[Tensor]:
    """Repeat each row a number of times that is drawn from a Poisson distribution."""
    with tf.name_scope(scope, "resample_at_rate"):
        rates = tf.convert_to_tensor(rates)
        copies = tf.cast(tf.random_poisson(rates, [], rates.dtype, seed), tf.int32)
        rows = tf.repeat(tf.range(tf.size(copies)), copies)
        return [tf.gather(tensor, rows) for tensor in inputs]


def weighted_resample(
    inputs: Sequence[Tensor],
    weights: Tensor,
    overall_rate: Any,
    scope: str | None = None,
    mean_decay: float = 0.999,
    seed: int | None = None,
) -> tuple[list[Tensor], Tensor]:
    """Rows repeated in proportion to their weights, and the rate at which each was drawn."""
    with tf.variable_scope(scope, "estimate_mean"):
        start = tf.zeros([], weights.dtype)
        usual = tf.get_local_variable("estimated_mean", dtype=weights.dtype, initializer=start)
        averages = upstream("python.training.moving_averages")
        usual = averages.assign_moving_average(usual, tf.reduce_mean(weights), mean_decay)
    rates = overall_rate * weights / usual
    *rows, drawn_at = resample_at_rate([*inputs, rates], rates, scope or "weighted_resample", seed)
    return rows, drawn_at


def rejection_sample(
    tensors: Sequence[Tensor],
    accept_prob_fn: Callable[[list[Tensor]], Tensor],
    batch_size: int,
    queue_threads: int = 1,
    enqueue_many: bool = False,
    prebatch_capacity: int = 16,
    prebatch_threads: int = 1,
    runtime_checks: bool = False,
    name: str | None = None,
) -> list[Tensor]:
    """A batch of examples, each let in with the probability that the function gives it."""
    with tf.variable_scope(name, "rejection_sample"):
        example = list(map(tf.convert_to_tensor, tensors))
        if enqueue_many:
            example = _one_at_a_time(example, True, prebatch_threads, prebatch_capacity)
        chance = accept_prob_fn(example)
        if runtime_checks:
            message = "accept_prob_fn must give a value from 0 to 1, and gave"
            chance = after([tf.Assert((chance >= 0) & (chance <= 1), [message, chance])], chance)
        return _batch_by_chance(example, chance, batch_size, queue_threads)


def stratified_sample(
    tensors: Sequence[Tensor],
    labels: Tensor,
    target_probs: Any,
    batch_size: int,
    init_probs: Any = None,
    enqueue_many: bool = False,
    queue_capacity: int = 16,
    threads_per_queue: int = 1,
    name: str | None = None,
) -> tuple[list[Tensor], Tensor]:
    """A batch and its labels, with examples dropped so that the classes have the target shares."""
    with tf.name_scope(name, "stratified_sample"):
        labels, wanted = tf.convert_to_tensor(labels), _shares("target_probs", target_probs)
        classes = wanted.shape.num_elements()
        if init_probs is None:
            counts = tf.Variable(
                [_PRIOR_COUNT] * classes, False, name="class_count", dtype=tf.int64
            )
            seen = tf.bincount(tf.cast(labels, tf.int32), None, classes, classes, tf.int64)
            counts = tf.cast(counts.assign_add(seen), tf.float32)
            found = counts / tf.reduce_sum(counts)
        else:
            found = _shares("init_probs", init_probs)
        is_possible = tf.reduce_all((found > 0) | tf.equal(wanted, 0))
        message = "A class with no share in init_probs needs none in target_probs:"
        check = tf.Assert(is_possible, [message, found, wanted])
        scarcity = after([check], tf.div_no_nan(wanted, found))
        example = _one_at_a_time(
            [*tensors, labels], enqueue_many, threads_per_queue, queue_capacity
        )
        chance = tf.gather(scarcity, example[-1]) / tf.reduce_max(scarcity)
        *batch, batch_labels = _batch_by_chance(example, chance, batch_size, threads_per_queue)
        return batch, batch_labels


def _shares(argument: str, values: Any) -> Tensor:
    shares = tf.convert_to_tensor(values, tf.float32)
    are_valid = tf.reduce_all(shares >= 0) & (tf.abs(tf.reduce_sum(shares) - 1) < 1e-6)
    message = f"{argument} must be probabilities that sum to 1, and is"
    return after([tf.Assert(are_valid, [message, shares])], shares)


def _one_at_a_time(tensors: list[Tensor], are_many: bool, threads: int, room: int) -> list[Tensor]:
    return [t[0] for t in tf.nest.flatten(tf.train.batch(tensors, 1, threads, room, are_many))]


def _batch_by_chance(
    example: list[Tensor], chance: Tensor, size: int, threads: int
) -> list[Tensor]:
    is_kept = tf.random_uniform([]) < chance
    return tf.nest.flatten(tf.train.maybe_batch(example, is_kept, size, threads))
