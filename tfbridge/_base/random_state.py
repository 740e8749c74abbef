"""The state of NumPy's and Python's global generators, from which data code often draws."""

from __future__ import annotations

import contextlib
import random
from typing import Any, Iterator

import numpy as np


def random_state() -> dict[str, Any]:
    return {"numpy": np.random.get_state(legacy=False), "python": random.getstate()}


def set_random_state(state: dict[str, Any] | None) -> None:
    if state is not None:
        version, words, gaussian = state["python"]
        random.setstate((version, tuple(words), gaussian))
        np.random.set_state(state["numpy"])


@contextlib.contextmanager
def keeping_random_state() -> Iterator[None]:
    now = random_state()
    try:
        yield
    finally:
        set_random_state(now)
