"""Finds the logits behind probabilities, the same way in every mode and version."""

from __future__ import annotations

from typing import Any, Sequence

from tfbridge._base.types import Tensor
from tfbridge._tf import patches
from tfbridge._tf.environment import tf
from tfbridge._tf.patches import Patch

_TRACKED = frozenset({"Softmax", "Sigmoid", "Identity", "ExpandDims", "RealDiv", "Exp", "Sum"})
_ORIGIN = "_tfbridge_origin"


_ORIGINS = Patch(
    "An attribute on the eager results of softmax, sigmoid and their parts",
    patches.OBJECT,
    "To find the logits behind probabilities, as a graph's op shows them",
)


def note_origin(op_type: str, inputs: Sequence[Tensor], outputs: Sequence[Tensor]) -> None:
    """Let an eager tensor remember its op, as a graph tensor does."""
    if op_type in _TRACKED:
        _ORIGINS.mark(outputs[0], _ORIGIN, (op_type, tuple(inputs)))


def _origin(tensor: Tensor) -> tuple[str, Sequence[Any]]:
    while True:
        op = getattr(tensor, "op", None)
        origin: Any = (op.type, op.inputs) if op else getattr(tensor, _ORIGIN, ("", ()))
        kind, inputs = origin
        if kind != "Identity":
            return kind, inputs
        tensor = inputs[0]


def with_last_axis(prediction: Tensor) -> Tensor:
    """`prediction[..., None]`, in which Keras's own losses still find the logits."""
    op = getattr(prediction, "op", None)
    if op is not None and op.type == "Sigmoid":
        expanded = tf.sigmoid(tf.expand_dims(op.inputs[0], -1))
    else:
        expanded = tf.expand_dims(prediction, -1)
    if getattr(prediction, "_keras_logits", None) is not None:
        expanded._keras_logits = tf.expand_dims(prediction._keras_logits, -1)
    return expanded


def logits_of(probabilities: Tensor, activation: str) -> Tensor:
    """The input of the "Softmax" or "Sigmoid" that made this tensor; None if none did."""
    kind, inputs = _origin(probabilities)
    if kind == activation:
        return inputs[0]
    if activation == "Sigmoid" and kind == "ExpandDims":
        # An output of rank 1 is given a last axis on its way to the loss.
        logits = logits_of(inputs[0], activation)
        return None if logits is None else tf.expand_dims(logits, inputs[1])
    if activation == "Softmax" and kind == "RealDiv":
        # Older Keras spells out the softmax of a sequence as exp(x) / sum(exp(x)).
        (top, exponent), (bottom, summed) = _origin(inputs[0]), _origin(inputs[1])
        if (top, bottom) == ("Exp", "Sum") and summed[0] is inputs[0]:
            full, reduced = (tensor.shape.as_list() for tensor in inputs)
            if reduced == [*full[:-1], 1]:
                return exponent[0]
    return None
