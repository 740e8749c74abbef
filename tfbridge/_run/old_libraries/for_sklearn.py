"""The parts of scikit-learn 0.19 whose successors give the same results in another form."""

from __future__ import annotations

import importlib
from typing import Any, Iterator

import numpy as np

from tfbridge._base.types import Array, Data


class KFold:
    """The folds of `n` samples. They are drawn once, and are the same at each pass."""

    def __init__(
        self, n: int, n_folds: int = 3, shuffle: bool = False, random_state: Any = None
    ) -> None:
        self.n, self.n_folds = int(n), int(n_folds)
        splitter = importlib.import_module("sklearn.model_selection").KFold(
            self.n_folds, shuffle=shuffle, random_state=random_state if shuffle else None
        )
        self._folds = list(splitter.split(np.arange(self.n)))

    def __iter__(self) -> Iterator[tuple[Array, Array]]:
        return ((train.copy(), test.copy()) for train, test in self._folds)

    def __len__(self) -> int:
        return self.n_folds


def linear_assignment(X: Data) -> Array:
    """Rows of (row, column). Among assignments of equal cost it may pick another."""
    optimize = importlib.import_module("scipy.optimize")
    return np.transpose(optimize.linear_sum_assignment(np.atleast_2d(X)))
