"""The standard library as Python 3.7 had it."""

from __future__ import annotations

import collections.abc
import inspect
import math
import random
import sys
from types import ModuleType, SimpleNamespace
from typing import Any, Callable, NamedTuple

from tfbridge._run.old_libraries.offers import Audience

# Copied now, because a script may wrap one of the functions below and assign that to `random`.
_installed = SimpleNamespace(**vars(random))


def gcd(a: Any, b: Any) -> Any:
    """The result has the sign of `b`, or of `a` if `b` is 0."""
    if isinstance(a, int) and isinstance(b, int):
        return math.gcd(a, b) * (-1 if (b or a) < 0 else 1)
    return gcd(b, a % b) if b else a


class ArgSpec(NamedTuple):
    args: list[str]
    varargs: str | None
    keywords: str | None
    defaults: tuple[object, ...] | None


def getargspec(func: Callable[..., object]) -> ArgSpec:
    full = inspect.getfullargspec(func)
    if full.kwonlyargs:
        raise ValueError(f"{func!r} has keyword-only parameters. Use inspect.getfullargspec.")
    return ArgSpec(full.args, full.varargs, full.varkw, full.defaults)


def _whole(number: Any) -> Any:
    if isinstance(number, int):
        return number
    is_whole = hasattr(number, "__float__") and number == int(number)
    return int(number) if is_whole else number


def randint(a: Any, b: Any) -> int:
    return _installed.randint(_whole(a), _whole(b))


def randrange(*bounds: Any, **named: Any) -> int:
    return _installed.randrange(*map(_whole, bounds), **{k: _whole(v) for k, v in named.items()})


def sample(population: Any, k: int, **named: Any) -> list[Any]:
    is_set = isinstance(population, collections.abc.Set)
    return _installed.sample(tuple(population) if is_set else population, k, **named)


def seed(a: Any = None, version: int = 2) -> None:
    is_taken = a is None or isinstance(a, (int, float, str, bytes, bytearray))
    # The hash was read as an unsigned machine word.
    _installed.seed(a if is_taken else hash(a) % (2 * sys.maxsize + 2), version)


def shuffle(x: Any, random: Callable[[], float] | None = None) -> None:
    if random is None:
        _installed.shuffle(x)
        return
    for length in range(len(x), 1, -1):
        chosen = int(random() * length)
        x[length - 1], x[chosen] = x[chosen], x[length - 1]


def restore(module: ModuleType, audience: Audience) -> dict[str, object]:
    if module.__name__ == "threading":
        audience.offer_members(module.Thread, isAlive=module.Thread.is_alive)
    if module.__name__ == "random" and sys.version_info >= (3, 9):
        return {f.__name__: f for f in (randint, randrange, sample, seed, shuffle)}
    return {}
