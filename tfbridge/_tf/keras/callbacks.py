"""What Keras's own callbacks keep private, and where their generations differ."""

from __future__ import annotations

import contextlib
from typing import Any, Iterable, Mapping

from tfbridge._tf.environment import release, tf
from tfbridge._tf.keras.generations import HOMES, keras_class_names, keras_of

Callback = Any

# What `set_model`, `set_params` and `on_train_begin` make afresh, by the class that has it.
_PLUMBING = {
    "Callback": {"model", "_model", "params", "monitor_op"},
    "CSVLogger": {"csv_file", "writer", "keys", "append", "append_header"},
    "ModelCheckpoint": {"_write_filepath"},
    "TensorBoard": {
        *("writer", "_writers", "_prev_summary_state", "_summary_module", "_called_in_fit"),
        *("_is_tracing", "_is_profiling", "_profiler_started", "_batch_trace_context"),
        *("_train_step", "_val_step", "_should_write_train_graph"),
    },
}
# What Keras's TensorBoard reads from a model even when it has nothing to write about one.
ABSENT_MODEL = {
    "_is_graph_network": False,
    "_test_counter": None,
    "_train_counter": None,
    "run_eagerly": True,
    "train_function": None,
    "train_tf_function": None,
}


def plumbing_of(callback: Callback) -> set[str]:
    """The attributes that are no part of a callback's state."""
    kinds = {"Callback", *keras_class_names(callback)}
    return {name for kind in kinds for name in _PLUMBING.get(kind, ())}


def has_own(callback: Callback, method: str, base: str = "Callback") -> bool:
    """Whether the callback has this method, other than from Keras's class `base`."""
    function = getattr(callback, method, None)
    is_from_keras = str(getattr(function, "__module__", "")).startswith(HOMES)
    is_inherited = is_from_keras and getattr(function, "__qualname__", "") == f"{base}.{method}"
    return function is not None and not is_inherited


def release_files(callback: Callback) -> None:
    """Close what a CSVLogger or a TensorBoard has open, without a subclass's `on_train_end`."""
    if keras_class_names(callback) & {"CSVLogger", "TensorBoard"}:
        own = next(kind for kind in type(callback).__mro__ if kind.__module__.startswith(HOMES))
        own.on_train_end(callback)  # type: ignore[attr-defined]


def settle_direction(callback: Callback, metrics: Iterable[object]) -> None:
    """Tell a callback of Keras 3 whether more of what it monitors is better.

    It would ask the metrics that `fit` has built, at the end of the first epoch, and then change
    its own settings.
    """
    if getattr(callback, "monitor_op", True) is not None:
        return
    if not hasattr(callback, "_set_monitor_op"):
        return
    mode = callback.mode
    if mode == "auto":
        callback.mode = _direction_of(callback.monitor, metrics)
    # Where it cannot tell either, Keras asks for `mode=` when it first needs to know.
    with contextlib.suppress(ValueError):
        callback._set_monitor_op()
    callback.mode = mode


def _direction_of(key: str, metrics: Iterable[object]) -> str:
    named = {getattr(metric, "name", None): metric for metric in metrics}
    words = key.split("_")
    # The key may start with "val" and with the name of an output.
    for name in ("_".join(words[start:]) for start in range(len(words))):
        metric = named.get(name)
        if metric is None and name == "loss":
            return "min"
        for spelling in (name, name.upper(), name.title().replace("_", "")):
            if metric is None:
                with contextlib.suppress(ValueError, TypeError):
                    metric = tf.keras.metrics.get("accuracy" if name == "acc" else spelling)
        if metric is not None:
            return {"up": "max", "down": "min"}.get(getattr(metric, "_direction", ""), "auto")
    return "auto"


def is_graph_board(callback: Callback) -> bool:
    """Whether a TensorBoard callback is the one of 1.x, which writes with a `FileWriter`."""
    return "merged" in vars(callback)


class BoardCounter:
    """Does for Keras 2's TensorBoard what `fit` does inside its compiled step."""

    def __init__(self, board: Callback) -> None:
        self._board = board
        board._train_step = tf.Variable(0, dtype=tf.int64, trainable=False)
        board._val_step = tf.Variable(0, dtype=tf.int64, trainable=False)

    @staticmethod
    def is_needed_by(board: Callback) -> bool:
        is_of_keras_2 = keras_of(board).has_fit_counters and not is_graph_board(board)
        return is_of_keras_2 and board.update_freq != "epoch"

    def count(self, logs: Mapping[str, float]) -> None:
        step = self._board._train_step
        step.assign(self._board._global_train_batch)
        if release() < (2, 11):  # Later ones write these themselves.
            for name, value in logs.items():
                tf.summary.scalar(f"batch_{name}", value, step=step)
