"""`tf.contrib.data`. Most of it moved to `tf.data.experimental`."""

from __future__ import annotations

from typing import Any, Callable

import numpy as np

from tfbridge._tf.environment import tf
from tfbridge._v1.catalog import why_missing
from tfbridge._v1.upstream import upstream
from tfbridge.errors import ConfigurationError, MissingNameError

# ruff: noqa: F822 (`__getattr__` gives the names that are not defined here)
__all__ = [
    "AUTOTUNE",
    "Counter",
    "CsvDataset",
    "Optional",
    "RandomDataset",
    "Reducer",
    "SqlDataset",
    "TFRecordWriter",
    "batch_and_drop_remainder",
    "bucket_by_sequence_length",
    "choose_from_datasets",
    "copy_to_device",
    "dense_to_sparse_batch",
    "enumerate_dataset",
    "get_next_as_optional",
    "get_single_element",
    "group_by_reducer",
    "group_by_window",
    "ignore_errors",
    "make_batched_features_dataset",
    "make_csv_dataset",
    "make_saveable_from_iterator",
    "map_and_batch",
    "padded_batch_and_drop_remainder",
    "parallel_interleave",
    "parse_example_dataset",
    "prefetch_to_device",
    "read_batch_features",
    "reduce_dataset",
    "rejection_resample",
    "sample_from_datasets",
    "scan",
    "shuffle_and_repeat",
    "sliding_window_batch",
    "sloppy_interleave",
    "unbatch",
    "unique",
]

Transformation = Callable[[Any], Any]


def __getattr__(name: str) -> Any:
    moved = upstream(f"data.experimental.{name}") if name in __all__ else None
    if moved is None:
        raise MissingNameError(why_missing(f"contrib.data.{name}"))
    return moved


def batch_and_drop_remainder(batch_size: Any) -> Transformation:
    return lambda dataset: dataset.batch(batch_size, drop_remainder=True)


def padded_batch_and_drop_remainder(
    batch_size: Any, padded_shapes: Any, padding_values: Any = None
) -> Transformation:
    return lambda dataset: dataset.padded_batch(
        batch_size, padded_shapes, padding_values, drop_remainder=True
    )


def read_batch_features(
    file_pattern: Any,
    batch_size: int,
    features: Any,
    reader: Any = None,
    reader_args: Any = None,
    randomize_input: bool = True,
    num_epochs: int | None = None,
    capacity: int = 10000,
) -> Any:
    batches = upstream("data.experimental.make_batched_features_dataset")(
        file_pattern,
        batch_size,
        features,
        reader,
        reader_args=reader_args,
        num_epochs=num_epochs,
        shuffle=randomize_input,
        shuffle_buffer_size=capacity,
    )
    return upstream("data.make_one_shot_iterator")(batches).get_next()


def reduce_dataset(dataset: Any, reducer: Any) -> Any:
    return dataset.reduce(reducer.init_func(np.int64(0)), reducer.reduce_func)


def sloppy_interleave(map_func: Any, cycle_length: Any, block_length: Any = 1) -> Transformation:
    interleave = upstream("data.experimental.parallel_interleave")
    return interleave(map_func, cycle_length, block_length, sloppy=True)


def sliding_window_batch(
    window_size: Any, stride: Any = None, window_shift: Any = None, window_stride: Any = 1
) -> Transformation:
    """Full windows only. `stride` is the older name of `window_shift`."""
    shifts = [shift for shift in (stride, window_shift) if shift is not None] or [1]
    if len(shifts) > 1:
        raise ConfigurationError("stride and window_shift name the same thing. Give one of them.")

    def stacked(*parts: Any) -> Any:
        return tf.data.Dataset.zip(parts[0] if len(parts) == 1 else parts).batch(window_size)

    return lambda dataset: dataset.window(
        window_size, shifts[0], window_stride, drop_remainder=True
    ).flat_map(stacked)
