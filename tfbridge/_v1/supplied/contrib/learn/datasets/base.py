"""The tuples that hold a data set."""

from typing import Any, NamedTuple

__all__ = ["Dataset", "Datasets"]


class Dataset(NamedTuple):
    data: Any
    target: Any


class Datasets(NamedTuple):
    train: Any
    validation: Any
    test: Any
