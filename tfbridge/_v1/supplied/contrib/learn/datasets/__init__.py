"""`tf.contrib.learn.datasets`, of which only MNIST is supplied."""

from __future__ import annotations

from tfbridge._v1.supplied.contrib.learn.datasets.base import Datasets
from tfbridge._v1.supplied.contrib.learn.datasets.mnist import load_mnist
from tfbridge.errors import ConfigurationError, UnsupportedArgumentError

__all__ = ["load_dataset"]


def load_dataset(name: str, size: str = "small", test_with_fake_data: bool = False) -> Datasets:
    """MNIST from the folder `MNIST-data`. As in 1.15, the other arguments concern DBpedia only."""
    if name == "mnist":
        return load_mnist()
    if name in ("iris", "boston", "dbpedia"):
        raise UnsupportedArgumentError(
            f"load_dataset({name!r}) is not supplied, only 'mnist' is. "
            "Load it with sklearn.datasets or from your own copy."
        )
    raise ConfigurationError(f"load_dataset knows no data set {name!r}. Use 'mnist'.")
