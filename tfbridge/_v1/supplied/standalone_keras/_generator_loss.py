"""Over a generator, `tf.keras` averages the loss by step, and Keras 2.2 by sample."""

from __future__ import annotations

import contextlib
from typing import Any, Iterator

import numpy as np

from tfbridge._base.types import Model
from tfbridge._tf.environment import tf
from tfbridge._v1.upstream import upstream

_Callback = upstream("keras.callbacks.Callback")


class BatchLosses:
    """The loss and size of each batch of one pass, under the loss's name in the logs."""

    def __init__(self) -> None:
        self.batches: dict[str, list[tuple[float, int]]] = {"loss": [], "val_loss": []}

    def mean(self, name: str, by_step: float) -> float:
        if len({size for _, size in self.batches[name]}) < 2:
            return by_step
        losses, sizes = zip(*self.batches[name])
        return float(np.average(losses, weights=sizes))

    def callbacks(self) -> list[Any]:
        """They go first. Keras 2.4 has two copies of the logs, and a callback gets only one."""
        return [_Correction(self, False), _Correction(self, True)]

    @contextlib.contextmanager
    def watching(self, model: Model) -> Iterator[None]:
        state: Any = vars(model)
        outer = state.get("_batch_losses")
        state["_batch_losses"] = self
        try:
            yield
        finally:
            state["_batch_losses"] = outer


def run_batch(model: Model, method: str, name: str, x: Any, *args: Any, **kwargs: Any) -> Any:
    result = getattr(model._keras(), method)(x, *args, **kwargs)
    watcher = vars(model).get("_batch_losses")
    # Keras's own loop keeps the metrics running, which a call from a callback does not.
    if watcher is not None and kwargs.get("reset_metrics") is False:
        shape = getattr(next(iter(tf.nest.flatten(x)), None), "shape", ())
        loss = result[0] if isinstance(result, list) else result
        watcher.batches[name].append((float(np.mean(loss)), shape[0] if shape else 1))
    return result


class _Correction(_Callback):  # type: ignore[misc,valid-type]
    def __init__(self, losses: BatchLosses, takes_tensors: bool) -> None:
        super().__init__()
        self._losses, self._supports_tf_logs = losses, takes_tensors

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        for batches in self._losses.batches.values():
            batches.clear()

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        for name in self._losses.batches.keys() & set(logs or ()):
            logs[name] = self._losses.mean(name, logs[name])
