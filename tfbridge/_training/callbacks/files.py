"""Looks after the files that Keras's callbacks write."""

from __future__ import annotations

import contextlib
import os
import re
import tempfile

from tfbridge._steps.events import State
from tfbridge._tf.environment import tf
from tfbridge._tf.keras.callbacks import Callback
from tfbridge._tf.keras.generations import keras_class_names

_PATHS = {"CSVLogger": "filename", "ModelCheckpoint": "filepath", "TensorBoard": "log_dir"}


def divert(callback: Callback, stack: contextlib.ExitStack) -> None:
    """Send a callback's files to a folder that goes when `stack` closes.

    A worker that is not the chief must still save, since all take part in reading some variables.
    """
    for kind in keras_class_names(callback) & _PATHS.keys():
        path = getattr(callback, _PATHS[kind])
        folder = stack.enter_context(tempfile.TemporaryDirectory())
        name = re.sub(r"\{.*?\}", "0", os.path.basename(os.fspath(path)))
        stack.callback(setattr, callback, _PATHS[kind], path)
        setattr(callback, _PATHS[kind], os.path.join(folder, name))


class CsvRows:
    """Remembers how far a CSVLogger has written, so that a resumed run has each row once."""

    def __init__(self, logger: Callback) -> None:
        self._logger, self._path, self._size = logger, os.fspath(logger.filename), 0
        if logger.append:
            self.measure()

    def measure(self) -> None:
        exists = tf.io.gfile.exists(self._path)
        self._size = int(tf.io.gfile.stat(self._path).length) if exists else 0

    def state(self) -> State:
        return {"path": self._path, "size": self._size}

    def resume(self, state: State, stack: contextlib.ExitStack) -> None:
        """Drop the rows that are newer than the checkpoint, and append until `stack` closes."""
        self.measure()
        if state["path"] == self._path and self._size > state["size"]:
            with tf.io.gfile.GFile(self._path, "rb") as file:
                kept = file.read()[: state["size"]]
            with tf.io.gfile.GFile(f"{self._path}.part", "wb") as file:
                file.write(kept)
            tf.io.gfile.rename(f"{self._path}.part", self._path, overwrite=True)
            self.measure()
        for name in ("append", "append_header"):
            stack.callback(setattr, self._logger, name, getattr(self._logger, name))
        self._logger.append = True
