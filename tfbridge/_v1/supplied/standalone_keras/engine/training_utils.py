"""The helpers of `fit` that hand-written training loops borrow."""

from tfbridge._v1.upstream import keras_source

__all__ = ["batch_shuffle", "make_batches", "standardize_input_data"]

_training = keras_source("engine.training_utils_v1", "engine.training_utils")
batch_shuffle, standardize_input_data = _training.batch_shuffle, _training.standardize_input_data
make_batches = keras_source("utils.generic_utils").make_batches
