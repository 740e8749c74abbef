"""Queues that batch together examples of one kind, such as sentences of about one length."""

from __future__ import annotations

from typing import Any, Sequence

from tfbridge._base.types import Operation, Tensor
from tfbridge._v1.overlay import module_at
from tfbridge._v1.supplied._errors import ArgumentTypeError
from tfbridge.errors import ConfigurationError

tf = module_at("")


def bucket(
    tensors: Any,
    which_bucket: Tensor,
    batch_size: Any,
    num_buckets: int,
    num_threads: int = 1,
    capacity: int = 32,
    bucket_capacities: Sequence[int] | None = None,
    shapes: Sequence[Any] | None = None,
    dynamic_pad: bool = False,
    allow_smaller_final_batch: bool = False,
    keep_input: Any = True,
    shared_name: str | None = None,
    name: str | None = None,
) -> tuple[Tensor, Any]:
    """The number of a bucket, and a batch from it. `tensors` is one example, a list or a dict."""
    sizes = _for_each_bucket("batch_size", batch_size, num_buckets)
    capacities = _for_each_bucket("bucket_capacities", bucket_capacities or capacity, num_buckets)
    with tf.name_scope(name, "bucket"):
        parts = [tf.convert_to_tensor_or_sparse_tensor(part) for part in _as_list(tensors)]
        example = [tf.serialize_sparse(p) if _is_sparse(p) else p for p in parts]
        dtypes, shapes = [part.dtype for part in example], _shapes(parts, shapes, dynamic_pad)
        kind = tf.PaddingFIFOQueue if dynamic_pad else tf.FIFOQueue
        queues = [
            kind(
                room,
                dtypes,
                shapes,
                None,
                shared_name and f"{shared_name}_{n}",
                f"bucket_queue_{n}",
            )
            for n, room in enumerate(capacities)
        ]
        is_uniform = not (allow_smaller_final_batch or isinstance(batch_size, (list, tuple)))
        rows = tf.TensorShape(
            [tf.get_static_value(tf.convert_to_tensor(batch_size)) if is_uniform else None]
        )
        batches = tf.PaddingFIFOQueue(
            capacity,
            [tf.int32, *dtypes],
            [[], *map(rows.concatenate, shapes)],
            shared_name=shared_name,
            name="top_queue",
        )

        sort = _enqueue(example, queues, tf.cast(which_bucket, tf.int32), keep_input)
        _run_in_threads([sort] * num_threads, filling=queues)
        gather = []
        for number, (queue, size) in enumerate(zip(queues, sizes)):
            take = queue.dequeue_up_to if allow_smaller_final_batch else queue.dequeue_many
            gather.append(batches.enqueue([number, *tf.nest.flatten(take(size))]))
            tf.summary.scalar(f"bucket/{queue.name}/size", queue.size())
        _run_in_threads(gather, filling=[batches])
        fullness = tf.cast(batches.size(), tf.float32) / capacity
        tf.summary.scalar(f"bucket/{batches.name}/fraction_of_{capacity}_full", fullness)

        number, *batch = batches.dequeue(name="dequeue_top")
        batch = [
            tf.deserialize_many_sparse(stored, p.dtype, p.shape.ndims) if _is_sparse(p) else stored
            for p, stored in zip(parts, batch)
        ]
    if isinstance(tensors, dict):
        return number, dict(zip(sorted(tensors, key=str), batch))
    return number, batch[0] if len(batch) == 1 else batch


def bucket_by_sequence_length(
    input_length: Tensor,
    tensors: Any,
    batch_size: Any,
    bucket_boundaries: Sequence[int],
    num_threads: int = 1,
    capacity: int = 32,
    bucket_capacities: Sequence[int] | None = None,
    shapes: Sequence[Any] | None = None,
    dynamic_pad: bool = False,
    allow_smaller_final_batch: bool = False,
    keep_input: Any = True,
    shared_name: str | None = None,
    name: str | None = None,
) -> tuple[Tensor, Any]:
    """A batch's lengths, and the batch. Each boundary is the least length of the next bucket."""
    if not isinstance(bucket_boundaries, (list, tuple)):
        raise ArgumentTypeError(f"bucket_boundaries is {bucket_boundaries!r}. Give a list.")
    if not bucket_boundaries or list(bucket_boundaries) != sorted(set(bucket_boundaries)):
        raise ConfigurationError(
            f"bucket_boundaries is {bucket_boundaries}. Give one length or more, in rising order."
        )
    with tf.name_scope(name, "bucket_by_sequence_length"):
        length = tf.convert_to_tensor(input_length, tf.int32)
        passed = tf.count_nonzero(length >= tf.constant(bucket_boundaries, tf.int32))
        _, (lengths, *batch) = bucket(
            [length, *_as_list(tensors)],
            passed,
            batch_size,
            len(bucket_boundaries) + 1,
            num_threads,
            capacity,
            bucket_capacities,
            None if shapes is None else [[], *shapes],
            dynamic_pad,
            allow_smaller_final_batch,
            keep_input,
            shared_name,
        )
    if isinstance(tensors, dict):
        # On 1.15 the value of a dict's only key comes in a list.
        return lengths, dict(zip(sorted(tensors, key=str), batch if len(batch) > 1 else [batch]))
    return lengths, batch


def _as_list(tensors: Any) -> list[Any]:
    if not tensors:
        raise ConfigurationError(f"tensors is {tensors!r}. Give the tensors of one example.")
    if isinstance(tensors, dict):
        return [tensors[key] for key in sorted(tensors, key=str)]
    return list(tensors)


def _is_sparse(part: Any) -> bool:
    return isinstance(part, tf.SparseTensor)


def _for_each_bucket(argument: str, value: Any, count: int) -> list[Any]:
    if not isinstance(value, (list, tuple)):
        return [value] * count
    if len(value) != count:
        raise ConfigurationError(f"{argument} is {value}. Give one for each of {count} buckets.")
    return list(value)


def _shapes(parts: list[Any], given: Sequence[Any] | None, may_vary: bool) -> list[Any]:
    given = [part.shape for part in parts] if given is None else given
    # A serialized sparse tensor is three strings.
    shapes = [tf.TensorShape([3] if _is_sparse(p) else shape) for p, shape in zip(parts, given)]
    is_known = all(s.ndims is not None and (may_vary or s.is_fully_defined()) for s in shapes)
    if len(given) != len(parts) or not is_known:
        raise ConfigurationError(
            f"{len(parts)} tensors with the shapes {given} cannot be batched. Pass `shapes` with "
            "one for each. A size may be unknown only with dynamic_pad=True, and a rank never."
        )
    return shapes


def _enqueue(example: list[Tensor], queues: list[Any], number: Tensor, keep: Any) -> Operation:
    """Put the example in its queue. One whose number has no queue is dropped."""
    is_kept = tf.convert_to_tensor(keep, tf.bool) & (number >= 0) & (number < len(queues))
    return tf.cond(
        is_kept, lambda: tf.QueueBase.from_list(number, queues).enqueue(example), tf.no_op
    )


def _run_in_threads(ops: list[Operation], filling: list[Any]) -> None:
    """Have a thread repeat each op, and close the queues when all of them have run dry."""
    close, cancel = (
        tf.group([queue.close(at_once) for queue in filling]) for at_once in (False, True)
    )
    endings = tf.errors.OutOfRangeError, tf.errors.CancelledError
    tf.train.add_queue_runner(tf.train.QueueRunner(filling[0], ops, close, cancel, endings))
