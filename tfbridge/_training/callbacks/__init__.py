"""Runs Keras's callbacks in `loop.train`."""

from tfbridge._training.callbacks.listener import KerasCallbacks

__all__ = ["KerasCallbacks"]
