"""One of the modules in which Keras has kept `multi_gpu_model`."""

from tfbridge._v1.supplied.standalone_keras.utils import multi_gpu_model

__all__ = ["multi_gpu_model"]
