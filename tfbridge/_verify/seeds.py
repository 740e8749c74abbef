"""Makes a run's randomness repeatable, and gives its random ops the seeds of a recorded run."""

from __future__ import annotations

import collections
import functools
import itertools
import random
import re
import sys
import weakref
from types import FrameType
from typing import Any, Callable, Collection, Hashable, Iterator, MutableMapping, Sequence

import numpy as np

from tfbridge._base.user_code import is_project_file
from tfbridge._run.lifetimes import RECORDING
from tfbridge._tf import private
from tfbridge._tf.patches import Patch
from tfbridge._tracing.executor import active_scope
from tfbridge._v1 import graph_loops
from tfbridge._verify.stack import library_calls, module_of
from tfbridge._verify.trace import OpSeed

_VARIABLE_CONSTRUCTORS = ("_init_from_args", "add_weight")
# Some initializers are plain closures, and are known only by the module that defines them.
_INITIALIZER_MODULES = {"init_ops", "init_ops_v2", "initializers", "_initializers"}
_DRAWS_OP_SEEDS = re.compile(r"(tensorflow\w*\.python\.|tf_)?keras\.(?!.*preprocessing)|tfbridge\.")
_IN_A_STEP = " in a step"
_HOST_SEEDS = Patch(
    "`random.randint`, `np.random.randint` and NumPy's source of entropy",
    RECORDING,
    "To make a run repeatable, whichever generator Keras draws its seeds from",
)
_OP_SEEDS = Patch(
    "TensorFlow's `get_seed`",
    RECORDING,
    "To record the seeds of random ops, and replay them",
)


def seed_host(seed: int) -> None:
    """Seed Python and NumPy, along with each generator that would take the system's entropy."""
    _HOST_SEEDS.on_undo(functools.partial(random.setstate, random.getstate()))
    _HOST_SEEDS.on_undo(functools.partial(np.random.set_state, np.random.get_state()))
    random.seed(seed)
    np.random.seed(seed)
    asked = itertools.count(seed + 1)

    def entropy(bits: int) -> int:
        # Each version of a library asks a different number of times.
        return next(asked) if is_project_file(sys._getframe(1).f_code.co_filename) else seed

    sources = sys.modules.get(getattr(np.random, "SeedSequence", int).__module__)
    if hasattr(sources, "randbits"):
        _HOST_SEEDS.set(sources, "randbits", entropy)


def draws_op_seeds(caller: FrameType) -> bool:
    """One Keras draws its op seeds from NumPy and another from Python, shifting what follows."""
    return bool(_DRAWS_OP_SEEDS.match(module_of(caller)))


def keep_op_seeds_apart(seed: int) -> None:
    """Have those come from generators of their own."""
    for module, apart in ((random, random.Random(seed)), (np.random, np.random.RandomState(seed))):
        _HOST_SEEDS.set(module, "randint", _apart_for_keras(module.randint, apart.randint))


def _apart_for_keras(shared: Callable[..., Any], apart: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(shared)
    def randint(*args: Any, **kwargs: Any) -> Any:
        return (apart if draws_op_seeds(sys._getframe(1)) else shared)(*args, **kwargs)

    return randint


class OpSeeds:
    """Ops are matched by kind and order. Initializers are a kind apart, as their number varies."""

    def __init__(
        self,
        seed: int,
        made: list[OpSeed],
        recorded: Sequence[OpSeed] = (),
        trained: Collection[str] = (),
    ) -> None:
        """`made` gains each seed. `trained` has the "seed:seed2" of the recorded steps' ops."""
        self._seed, self._made = seed, made
        self._recorded = _queues(recorded, trained)
        # A step is traced more than once, and must get the same seeds each time.
        self._in_steps: dict[Hashable, tuple[int, int]] = {}
        self._counts: MutableMapping[object, collections.Counter[Hashable]] = (
            weakref.WeakKeyDictionary()
        )

    def install(self) -> None:
        original = private.random_seed.get_seed

        def get_seed(op_seed: Any) -> Any:
            try:
                own = original(op_seed)
            except RuntimeError:  # Deterministic ops need a seed, which is chosen below.
                own = None, None
            caller = sys._getframe(1)
            if module_of(caller) == graph_loops.__name__:  # It wraps this function too.
                caller = sys._getframe(2)
            makes_an_op = re.search(r"\.(ops|data)\.", module_of(caller))
            if not makes_an_op or not all(n is None or np.isscalar(n) for n in own):
                return own
            name = caller.f_code.co_name
            return self._choose("dataset" if name == "get_seed" else name, own)

        _OP_SEEDS.set(private.random_seed, "get_seed", get_seed)

    def _choose(self, kind: str, own: Any) -> tuple[int, int]:
        calls, line = library_calls()
        scope = active_scope()
        if any(map(_initializes_a_variable, calls)):
            return self._next(f"{kind} in an initializer", own)
        if scope is None:
            return self._next(kind, own)
        counts = self._counts.setdefault(scope, collections.Counter())
        counts[kind, line] += 1
        key = kind, line, counts[kind, line]
        if key not in self._in_steps:
            self._in_steps[key] = self._next(kind + _IN_A_STEP, own)
        return self._in_steps[key]

    def _next(self, kind: str, own: Any) -> tuple[int, int]:
        made = self._made
        if own[0] is None:
            own = self._seed, len(made) + 1
        made.append(next(self._recorded.get(kind, iter(())), OpSeed(kind, *map(int, own))))
        return made[-1].seed, made[-1].seed2


def _initializes_a_variable(frame: FrameType) -> bool:
    is_initializer = not _INITIALIZER_MODULES.isdisjoint(module_of(frame).split("."))
    return is_initializer or frame.f_code.co_name in _VARIABLE_CONSTRUCTORS


def is_in_an_initializer() -> bool:
    return any(map(_initializes_a_variable, library_calls()[0]))


def _queues(recorded: Sequence[OpSeed], trained: Collection[str]) -> dict[str, Iterator[OpSeed]]:
    by_kind = collections.defaultdict(list)
    for entry in recorded:
        by_kind[entry.kind].append(entry)
    # A port's step stands for the ops that the graph's training ran, not for its other ones.
    for kind, entries in list(by_kind.items()):
        by_kind.setdefault(
            kind + _IN_A_STEP,
            [
                e._replace(kind=kind + _IN_A_STEP)
                for e in entries
                if f"{e.seed}:{e.seed2}" in trained
            ],
        )
    return {kind: iter(entries) for kind, entries in by_kind.items()}
