"""Keeps the script's draws from Python's and NumPy's generators in step with a recording's.

Seeding alone is not enough: a port that draws its weights with TensorFlow, and no longer with
NumPy, would get other batches. So the first call of each kind starts from the recorded state.
"""

from __future__ import annotations

import collections
import functools
import itertools
import os
import random
import sys
from types import FrameType, ModuleType
from typing import Any, Callable

import numpy as np

from tfbridge._base.types import Array
from tfbridge._base.user_code import is_user_file
from tfbridge._run.lifetimes import RECORDING
from tfbridge._tf.patches import Patch
from tfbridge._verify.arrays import sample
from tfbridge._verify.seeds import draws_op_seeds, seed_host
from tfbridge._verify.stack import module_of, real_caller

_HOST_DRAWS = Patch(
    "The functions of `random` and `np.random`, and `os.urandom`",
    RECORDING,
    "So that a draw which only one side makes does not shift the draws after it",
)
_NO_DRAWS = ("seed", "getstate", "setstate", "get_state", "set_state")
_PICKS = ("shuffle", "permutation", "choice", "choices", "sample", "randint", "randrange")
_MOST_CALLS, _MOST_KINDS, _MOST_ARRAYS, _SAMPLED = 10_000, 256, 2048, 256
_GENERATORS = (np.random.RandomState, getattr(np.random, "Generator", ()), random.Random)


class HostRandom:
    def __init__(self, seed: int, align: Callable[[str, Array], Array]) -> None:
        """`align` is given a kind of call and the generator's state, and gives the state to use."""
        self._seed, self._align, self._process = seed, align, os.getpid()
        self._kinds: set[str] = set()
        # The size and a sample of each of the latest arrays of floats.
        self._arrays: collections.deque[tuple[int, Array]] = collections.deque(maxlen=_MOST_ARRAYS)
        self.keeps_arrays = True
        # The functions that the script may have picked or ordered its samples by.
        self.shuffles_by: set[str] = set()

    def install(self) -> None:
        seed_host(self._seed)
        for module, kind in ((random, random.Random), (np.random, np.random.RandomState)):
            apart = kind(self._seed)
            for name in dir(kind):
                if hasattr(module, name) and not name.startswith("_") and name not in _NO_DRAWS:
                    _HOST_DRAWS.set(module, name, self._aligned(module, name, getattr(apart, name)))
        _HOST_DRAWS.set(os, "urandom", self._seeded(os.urandom))

    def _seeded(self, urandom: Callable[[int], bytes]) -> Callable[[int], bytes]:
        """`secrets`, `uuid` and the rest of the standard library keep the system's bytes."""
        generator = np.random.RandomState(self._seed)

        @functools.wraps(urandom)
        def seeded(count: int) -> bytes:
            is_ours = is_user_file(sys._getframe(1).f_code.co_filename)
            is_ours = is_ours and os.getpid() == self._process
            return generator.bytes(count) if is_ours else urandom(count)

        return seeded

    def _aligned(self, module: ModuleType, name: str, for_libraries: Any) -> Callable[..., Any]:
        original = getattr(module, name)

        calls = itertools.count()

        @functools.wraps(original)
        def draw(*args: Any, **kwargs: Any) -> Any:
            caller = real_caller(sys._getframe(1))
            if not is_user_file(caller.f_code.co_filename) and _is_apart(module, name, caller):
                return for_libraries(*args, **kwargs)
            # Preparing the data may take millions of draws, which must stay quick.
            is_early = next(calls) < _MOST_CALLS
            if is_early and len(self._kinds) < _MOST_KINDS and os.getpid() == self._process:
                self._before(module, f"{module.__name__}.{name}({_described(args, kwargs)})")
            result = original(*args, **kwargs)
            if is_early or getattr(result, "size", 0) > _SAMPLED:
                self._note(f"{module.__name__}.{name}", result)
            return result

        # Newer releases of AutoGraph look for the first, and 1.15's for the second.
        vars(draw).update({"autograph_info__": None, "__ag_compiled": True})
        return draw

    def _note(self, function: str, result: Any) -> None:
        if function.rpartition(".")[2] in _PICKS:
            self.shuffles_by.add(function)
        elif self.keeps_arrays and np.asarray(result).dtype.kind == "f":
            self._arrays.append((np.size(result), sample(result, _SAMPLED)))

    def _before(self, module: ModuleType, kind: str) -> None:
        if kind in self._kinds:
            return
        self._kinds.add(kind)
        if module is random:
            version, words, gaussian = random.getstate()
            state = self._align(kind, np.array(words, np.uint32))
            random.setstate((version, tuple(state.tolist()), gaussian))
        else:
            legacy: Any = np.random.get_state()
            name, keys, position, has_gaussian, gaussian = legacy
            state = self._align(kind, np.array([*keys, position], np.uint32))
            np.random.set_state((name, state[:-1], int(state[-1]), has_gaussian, gaussian))

    def has_drawn(self, value: Array) -> bool:
        """Whether an array is a draw of NumPy's that was scaled, shifted or made orthogonal."""
        samples = [drawn for size, drawn in list(self._arrays) if size == value.size]
        if not samples:
            return False
        own = sample(value, _SAMPLED)
        if value.size <= 2:  # Any two pairs of numbers are correlated.
            scales = np.concatenate([own / drawn for drawn in samples])
            return any(s and np.isclose(s, float(f"{s:.2g}"), 1e-6, 0) for s in scales)
        if not own.std() > 0:
            return False
        least = 0.98 if value.size > 16 else 0.99999
        with np.errstate(all="ignore"):
            is_scaled = any(np.corrcoef(own, drawn)[0, 1] > least for drawn in samples)
        return is_scaled or _is_orthogonal(value)


def _is_apart(module: ModuleType, name: str, library: FrameType) -> bool:
    """Whether a library's draw is one that another version of it does not make.

    Importing TensorFlow 2 takes one from Python's generator, and importing 1.15 does not.
    """
    if module is random:
        return "preprocessing" not in module_of(library)
    return name == "randint" and draws_op_seeds(library)


def _described(args: tuple[Any, ...], kwargs: dict[str, Any]) -> str:
    def describe(value: Any) -> str:
        if isinstance(value, (int, np.integer)):
            return str(int(value))
        return f"{len(value)} items" if getattr(value, "ndim", hasattr(value, "__len__")) else ""

    return ", ".join(map(describe, (*args, *kwargs.values())))


def _is_orthogonal(value: Array) -> bool:
    matrix = value.reshape(-1, value.shape[-1])
    vectors = (matrix if len(matrix) < len(matrix.T) else matrix.T)[:16].astype(np.float64)
    products = vectors @ vectors.T
    wanted = products[0, 0] * np.eye(len(vectors))
    return len(vectors) > 1 and np.allclose(products, wanted, 0, 1e-4 * products[0, 0])


def script_holds_a_generator() -> bool:
    """Whether the script's running code has a generator of its own, as for shuffling."""
    frame: Any = sys._getframe()
    while frame is not None:
        if is_user_file(frame.f_code.co_filename):
            owned = getattr(frame.f_locals.get("self"), "__dict__", {})
            values = (*frame.f_locals.values(), *frame.f_globals.values(), *owned.values())
            if any(issubclass(type(value), _GENERATORS) for value in values):
                return True
        frame = frame.f_back
    return False
