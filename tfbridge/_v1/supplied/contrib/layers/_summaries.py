"""Summaries named after their tensors."""

from __future__ import annotations

import functools
import re
from typing import Any

from tfbridge._v1.overlay import module_at

tf = module_at("")


def summarize_tensor(tensor: Any, tag: str | None = None) -> Any:
    """A scalar summary or a histogram; None for strings and booleans."""
    if tensor.dtype.base_dtype in (tf.string, tf.bool):
        return None
    write = tf.summary.scalar if tensor.shape.ndims == 0 else tf.summary.histogram
    return write(tag or f"{tensor.op.name}_summary", tensor)


def summarize_activation(op: Any) -> Any:
    """A histogram, and for a rectifier the share of its inputs that it flattens."""
    producer = op.op

    def share(tag: str, flattened: Any) -> None:
        tf.summary.scalar(f"{producer.name}/{tag}", tf.reduce_mean(tf.cast(flattened, tf.float32)))

    if producer.type in ("Relu", "Relu6", "Softplus"):
        share("zeros", producer.inputs[0] < 0)
    if producer.type == "Relu6":
        share("sixes", producer.inputs[0] > 6)
    return tf.summary.histogram(f"{producer.name}/activation", op)


def summarize_tensors(tensors: Any, summarizer: Any = summarize_tensor) -> list[Any]:
    return list(map(summarizer, tensors))


def summarize_collection(
    collection: str, name_filter: Any = None, summarizer: Any = summarize_tensor
) -> list[Any]:
    members = tf.get_collection(collection)
    return [summarizer(each) for each in members if re.match(name_filter or "", each.op.name)]


def summarize_activations(
    name_filter: Any = None, summarizer: Any = summarize_activation
) -> list[Any]:
    return summarize_collection(tf.GraphKeys.ACTIVATIONS, name_filter, summarizer)


summarize_variables = functools.partial(summarize_collection, tf.GraphKeys.GLOBAL_VARIABLES)
summarize_weights = functools.partial(summarize_collection, tf.GraphKeys.WEIGHTS)
summarize_biases = functools.partial(summarize_collection, tf.GraphKeys.BIASES)
