"""Gives TensorFlow's random draws the same values in every run, on every version.

A draw's values are made from a key: the seed, the number of updates so far, the distribution and
the size. The op, its seed and its place in the order are no part of that, so a step's draws of one
distribution and size all get the same values. How many there are is noted, and compared.

Equal values would erase a term that compares two such draws. So at every third step each op also
gets its rank among those of its kind into the key, which works if both scripts have one order.
"""

from __future__ import annotations

import collections
import functools
import inspect
import itertools
import threading
import weakref
import zlib
from typing import Any, Callable, Collection, Mapping, MutableMapping, NamedTuple, Sequence

import numpy as np

from tfbridge._base.types import Array, Operation, Tensor
from tfbridge._run.lifetimes import RECORDING
from tfbridge._tf import private
from tfbridge._tf.environment import tf
from tfbridge._tf.patches import Patch
from tfbridge._tracing.executor import active_scope
from tfbridge._verify.probes.taps import can_tap, tap
from tfbridge._verify.seeds import is_in_an_initializer
from tfbridge._verify.trace import Draw

_DRAWS = Patch(
    "The functions that make uniform, normal, categorical and shuffling ops",
    RECORDING,
    "To give a draw the same values in the recording and in the run that follows it",
)
# A loop that draws until it gets another value must come to an end.
_MOST_EQUAL_DRAWS = 1000
# So few values that none lies within rounding of a dropout rate.
_UNIFORM_LEVELS = 1 << 16
Generator = np.random.RandomState


def _uniform(generator: Generator, own: Array) -> Array:
    levels = 1 << 10 if own.dtype == np.float16 else _UNIFORM_LEVELS
    return (generator.randint(levels, size=own.size, dtype=np.int32) + 0.5) / levels


def _normal(generator: Generator, own: Array) -> Array:
    return generator.standard_normal(own.size)


def _truncated(generator: Generator, own: Array) -> Array:
    values = generator.standard_normal(2 * own.size + 20)
    return values[np.abs(values) <= 2][: own.size]


def _integers(generator: Generator, own: Array, low: Array, high: Array) -> Array:
    return generator.randint(int(low), int(high), own.size, np.int64)


def _categorical(generator: Generator, own: Array, logits: Array) -> Array:
    totals = np.exp(logits.astype(np.float64) - logits.max(1, keepdims=True)).cumsum(1)
    marks = generator.random_sample(own.shape) * totals[:, -1:]
    found = [np.searchsorted(row, row_marks, "right") for row, row_marks in zip(totals, marks)]
    return np.minimum(found, logits.shape[1] - 1)


def _shuffled(generator: Generator, own: Array, value: Array) -> Array:
    return value[generator.permutation(len(value))] if value.ndim else value


class _Distribution(NamedTuple):
    name: str
    make: Callable[..., Array]
    functions: str
    arguments: Sequence[str] = ()  # Those of the functions that `make` needs.


_DISTRIBUTIONS = (
    _Distribution("uniform", _uniform, "random_uniform stateless_random_uniform"),
    _Distribution("normal", _normal, "random_standard_normal stateless_random_normal"),
    _Distribution("truncated normal", _truncated, "truncated_normal stateless_truncated_normal"),
    _Distribution(
        "integer",
        _integers,
        "random_uniform_int stateless_random_uniform_int",
        ("minval", "maxval"),
    ),
    _Distribution("categorical", _categorical, "multinomial stateless_multinomial", ("logits",)),
    _Distribution("shuffling", _shuffled, "random_shuffle stateless_shuffle", ("value",)),
)


def is_continuous(kind: str) -> bool:
    return any(kind.startswith(each.name) for each in _DISTRIBUTIONS if not each.arguments)


class _Site(NamedTuple):
    """An op that draws."""

    number: int
    trace: int  # Which trace of a loop's step it is in, or 0.
    op: Operation | None  # If a session's run can be seen to need it or not.


class Draws:
    def __init__(self, seed: int, attempt: Callable[..., Any]) -> None:
        self._seed, self._attempt, self._lock = seed, attempt, threading.Lock()
        # Whether a draw is made in a function that cannot be tapped, such as a dataset's.
        self.has_untapped = False
        # The sizes of the draws since the last variable was made, which may start from one.
        self.recent_sizes: set[int | None] = set()
        # The ops of the session's run that is under way. Other runs keep their own draws.
        self.running: Collection[Operation] = ()
        self.is_in_step = self.is_in_evaluation = False
        self.reverses = False  # Whether ranks count from the last op.
        self._numbers = itertools.count(1)
        self._traces: MutableMapping[object, int] = weakref.WeakKeyDictionary()
        self._sites: dict[str, set[_Site]] = collections.defaultdict(set)
        self.restart(0, {})

    def restart(self, updates: int, expected: Mapping[str, Draw], separates: bool = False) -> None:
        """The draws from here on are for the step after so many updates.

        `expected` has those of the recorded step. Without one, `separates` says whether to rank.
        """
        self._updates, self._expected, self._separates = updates, expected, separates
        self._ranks: dict[str, set[int]] = collections.defaultdict(set)
        self._of_step: dict[str, Draw] = {}
        self._of_evaluation: collections.Counter[str] = collections.Counter()
        # For each kind, how many evaluations or variables have had its values.
        self._spent: collections.Counter[str] = collections.Counter()

    def of_step(self) -> dict[str, Draw]:
        with self._lock:
            return dict(self._of_step)

    def end_evaluation(self) -> None:
        with self._lock:
            self._spent.update(self._of_evaluation.keys())
            self._of_evaluation.clear()

    def note_variable(self, size: int) -> bool:
        """Whether a new variable of this size may have been made from a draw."""
        is_drawn, self.recent_sizes = size in self.recent_sizes, set()
        with self._lock:
            for kind, draw in list(self._of_step.items()):
                if not draw.is_surely_used and kind.endswith(f" of {size}"):
                    self._spent[f"{kind} for variables"] += 1
                    del self._of_step[kind]
        return is_drawn

    def install(self) -> None:
        names = "random_ops", "stateless_random_ops", "stateless_random_ops_v2"
        modules = [private.resolve(name) for name in names if private.NAMES[name].is_expected()]
        for distribution in _DISTRIBUTIONS:
            for name in (f + end for f in distribution.functions.split() for end in ("", "_v2")):
                for module in (module for module in modules if hasattr(module, name)):
                    _DRAWS.set(module, name, self._tapping(getattr(module, name), distribution))

    def _tapping(self, original: Any, distribution: _Distribution) -> Callable[..., Tensor]:
        signature = inspect.signature(original)

        @functools.wraps(original)
        def draw(*args: Any, **kwargs: Any) -> Tensor:
            own = original(*args, **kwargs)
            given = signature.bind(*args, **kwargs).arguments
            more = [given[name] for name in distribution.arguments]
            tapped = self._attempt(self._tapped, distribution, own, more)
            return own if tapped is None else tapped

        return draw

    def _tapped(self, distribution: _Distribution, own: Tensor, more: Sequence[Any]) -> Tensor:
        self.recent_sizes.add(own.shape.num_elements())
        if is_in_an_initializer() or own.dtype == tf.bfloat16:
            return own
        is_eager = tf.executing_eagerly()
        if not can_tap() or (is_eager and threading.current_thread() != threading.main_thread()):
            self.has_untapped = True
            return own
        op = None if is_eager or own.graph.building_function else own.op

        scope, number = active_scope(), next(self._numbers)
        trace = 0 if scope is None else self._traces.setdefault(scope, number)
        site = None if is_eager else _Site(number, trace, op)

        def replace(arrays: Sequence[Array]) -> Sequence[Array]:
            is_idle = not (is_eager or self.is_in_step or self.is_in_evaluation)
            if is_idle or not arrays[0].size or (op is not None and op not in self.running):
                return arrays
            values = self._attempt(self._values, distribution, site, *arrays)
            return arrays if values is None else [values, *arrays[1:]]

        return tap(replace, [own, *map(tf.convert_to_tensor, more)])[0]

    def _values(
        self, distribution: _Distribution, site: _Site | None, own: Array, *more: Array
    ) -> Array:
        part = own if distribution.arguments else self._one_time_step(distribution.name, own)
        kind = f"{distribution.name} of {part.size}"
        with self._lock:
            rank = self._rank(kind, site) if self.is_in_step else 0
            key = (*self._count(kind, own, own.size // part.size), rank)
        generator = Generator([self._seed, self._updates, zlib.crc32(kind.encode()), *key])
        values = distribution.make(generator, part, *more).astype(own.dtype).reshape(part.shape)
        return np.array(np.broadcast_to(values, own.shape))

    def _one_time_step(self, name: str, own: Array) -> Array:
        """A port may draw at once for a whole sequence what the original drew inside its loop."""
        if own.ndim == 3 and f"{name} of {own.size}" not in self._expected:
            for part in (own[:, :1], own[:1]):
                if f"{name} of {part.size}" in self._expected:
                    return part
        return own

    def _rank(self, kind: str, site: _Site | None) -> int:
        """An op's size is known only when it runs, so its like are those of the earlier steps."""
        expected = self._expected.get(kind)
        if site is not None:
            self._sites[kind].add(site)
        if not (self._separates or (expected and expected.separate > 1)):
            return 0
        if site is None:
            rank = self._of_step[kind].times if kind in self._of_step else 0
        else:
            alike = [each for each in self._sites[kind] if each.trace == site.trace]
            running = [each for each in alike if each.op is None or each.op in self.running]
            rank = sum(each.number < site.number for each in running)
        self._ranks[kind].add(rank)
        return abs(expected.separate - 1 - rank) if self.reverses and expected else rank

    def _count(self, kind: str, own: Array, times: int) -> tuple[int, int]:
        """It gives what sets this draw apart from others of its kind since the last update."""
        if self.is_in_evaluation:
            self._of_evaluation[kind] += 1
            return self._spent[kind], self._of_evaluation[kind] // _MOST_EQUAL_DRAWS
        before = self._of_step.get(kind, Draw(0, 0, True, 1))
        checksum = zlib.crc32(own.flat[:64].tobytes()) if is_continuous(kind) else 0
        is_used = before.is_surely_used and self.is_in_step
        separate = len(self._ranks[kind]) or 1
        self._of_step[kind] = Draw(
            before.times + times, before.checksum + checksum, is_used, separate
        )
        if self.is_in_step:
            return 0, before.times // _MOST_EQUAL_DRAWS
        if not is_continuous(kind):  # As when it samples one action or word after another.
            return before.times, 0
        return self._spent[f"{kind} for variables"], before.times // _MOST_EQUAL_DRAWS
