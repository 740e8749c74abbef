"""TensorFlow 1.x's MNIST reader, for TensorFlow 2 programs. It never downloads."""

from tfbridge._v1.supplied.contrib.learn.datasets.base import Datasets
from tfbridge._v1.supplied.contrib.learn.datasets.mnist import DataSet, read_data_sets

__all__ = ["DataSet", "Datasets", "read_data_sets"]
