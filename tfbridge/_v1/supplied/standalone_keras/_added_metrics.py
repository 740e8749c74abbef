"""`metrics_names` and `metrics_tensors`, the two lists to which scripts append after `compile`."""

from __future__ import annotations

from typing import Any

from tfbridge._base.types import Model, Tensor
from tfbridge._tf.environment import tf
from tfbridge._v1.upstream import upstream
from tfbridge.errors import UnsupportedError


class MetricLists:
    def __init__(self, names: list[str], metrics: list[Any]) -> None:
        self.compiled_names = list(names)
        self.names = list(names)
        self.tensors = [getattr(metric, "_call_result", None) for metric in metrics]
        self._compiled = len(metrics)
        self._means: list[Any] = []

    def means(self, model: Model) -> list[Any]:
        """A metric for each appended tensor, so that `fit` averages it over the epoch."""
        names, tensors = self.names[len(self.compiled_names) :], self.tensors[self._compiled :]
        if len(names) != len(tensors):
            raise UnsupportedError(
                f"{len(tensors)} tensors were added to `metrics_tensors`, and {len(names)} names "
                "to `metrics_names`. Add one name for each tensor."
            )
        for name, tensor in list(zip(names, tensors))[len(self._means) :]:
            self._means.append(_mean(model, name, tensor))
        return self._means


def _mean(model: Model, name: str, tensor: Tensor) -> Any:
    tensor = tf.convert_to_tensor(tensor)
    if any(size != 1 for size in upstream("keras.backend").int_shape(tensor) or ()):
        raise UnsupportedError(
            f"The tensor for {name!r} in `metrics_tensors` has the shape {tensor.shape}, and only "
            "one number can be reported. Append its `K.mean`, or fetch it with `K.function`."
        )
    mean = upstream("keras.metrics.Mean")(name="added_metric")
    mean._call_result = mean(tf.reshape(tensor, ()), sample_weight=tf.shape(model.inputs[0])[0])
    return mean
