"""The MNIST reader, under the name that the tutorials used."""

from tfbridge._v1.supplied.contrib.learn.datasets.mnist import read_data_sets

__all__ = ["read_data_sets"]
