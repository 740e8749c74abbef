"""Refuses the callbacks that cannot work in a loop, before anything is trained."""

from __future__ import annotations

from typing import Any

from tfbridge._tf.keras.callbacks import Callback, has_own, is_graph_board
from tfbridge._tf.keras.generations import keras_class_names
from tfbridge.errors import ConfigurationError, UnsupportedError

_REPLACED = {
    "BackupAndRestore": "Give checkpoint= to loop.train, which saves the run and resumes it.",
    "BaseLogger": "Leave it out: the loop adds up each epoch's results itself.",
    "ProgbarLogger": "Give progress=True to loop.train.",
}


def listed(given: Any) -> list[Callback]:
    """The callbacks in a list, a CallbackList, or a single one."""
    if given is None:
        return []
    if "CallbackList" in keras_class_names(given):
        return listed(given.callbacks)
    if isinstance(given, (list, tuple)):
        return [callback for item in given for callback in listed(item)]
    needed = ("set_model", "set_params", "on_epoch_end")
    if isinstance(given, type) or not all(hasattr(given, name) for name in needed):
        raise ConfigurationError(
            f"callbacks takes instances of keras.callbacks.Callback; got {given!r}. Give a "
            "function of each result as log=, or wrap it in a LambdaCallback."
        )
    return [given]


def check_can_work(
    callback: Callback, model: Any, has_weights: bool, has_optimizer: bool, is_in_graph: bool
) -> None:
    kinds, name = keras_class_names(callback), type(callback).__name__
    has_keras_model = "Model" in keras_class_names(model)
    for kind in kinds & _REPLACED.keys():
        raise UnsupportedError(f"{name} works only inside Keras's fit. {_REPLACED[kind]}")
    if "ModelCheckpoint" in kinds and not has_keras_model:
        raise ConfigurationError(
            f"{name} saves a Keras model, and this loop has none. Give one, as in "
            "LoopSession(model), or give checkpoint= to loop.train."
        )
    if "EarlyStopping" in kinds and callback.restore_best_weights and not has_weights:
        raise ConfigurationError(
            f"{name}(restore_best_weights=True) needs the loop's model, and this loop has none "
            "with weights. Give one, as in LoopSession(model)."
        )
    if kinds & {"LearningRateScheduler", "ReduceLROnPlateau"} and not has_optimizer:
        raise ConfigurationError(
            f"{name} sets the rate of the loop's optimizer, and this loop has none. Give the one "
            "that the step uses, as in LoopSession(optimizer=...)."
        )
    if "TensorBoard" in kinds:
        _check_board(callback, has_keras_model, is_in_graph)


def _check_board(board: Callback, has_keras_model: bool, is_in_graph: bool) -> None:
    if (board.histogram_freq or board.embeddings_freq) and not has_keras_model:
        raise ConfigurationError(
            "TensorBoard's histogram_freq and embeddings_freq need a Keras model, and this loop "
            "has none. Give one, as in LoopSession(model), or leave them out."
        )
    if is_graph_board(board) and board.histogram_freq:
        raise UnsupportedError(
            "In a graph, TensorBoard's histogram_freq works only inside Keras's fit. Leave it "
            "out, and write tf.summary.histogram with loop.run."
        )
    if is_in_graph and not is_graph_board(board):
        raise UnsupportedError(
            "This TensorBoard callback needs eager execution, and the loop runs a graph. Use "
            "tf.compat.v1.keras.callbacks.TensorBoard."
        )


def monitored_key(callback: Callback, of_batches: bool) -> str | None:
    """The key that one of Keras's callbacks needs in the logs of each batch, or of each epoch."""
    kinds = keras_class_names(callback)
    if "ModelCheckpoint" in kinds:
        is_needed = callback.save_best_only and (callback.save_freq != "epoch") == of_batches
    elif "EarlyStopping" in kinds:
        is_needed = not of_batches and not has_own(callback, "get_monitor_value", "EarlyStopping")
    else:
        is_needed = not of_batches and "ReduceLROnPlateau" in kinds
    return str(callback.monitor) if is_needed else None
