"""Matches a checkpoint's contents with a loop's state, and only then changes that state."""

from __future__ import annotations

import contextlib
import functools
import math
from typing import Any, Callable, ContextManager, Mapping

import numpy as np

from tfbridge._base.pairing import listing
from tfbridge._base.types import DType, Variable
from tfbridge._base.user_code import warn
from tfbridge._checkpoints import chunked_read, optimizer_values, preprocessing
from tfbridge._checkpoints.contents import Contents, Stored, StoredOptimizer, constant
from tfbridge._checkpoints.inventory import Inventory
from tfbridge._checkpoints.report import RestoreReport
from tfbridge._optimizers.adapters import OptimizerAdapter, adapt_optimizer, is_number
from tfbridge._optimizers.named_optimizer import Optimizer
from tfbridge._optimizers.update_rules import RULES
from tfbridge._steps.assignment import LearningRate
from tfbridge._steps.loop_state import LoopState
from tfbridge._tf.variables import is_variable, unwrap
from tfbridge._tracing.executor import Executor
from tfbridge.errors import PairingError, TfBridgeWarning

_MISSING, _EXTRA, _UNFIT = "Not in the file", "Only in the file", "Does not fit"


class Restoration:
    def __init__(self, executor: Executor, progress: LoopState, inventory: Inventory) -> None:
        self._executor, self._progress, self._inventory = executor, progress, inventory
        self._writes: dict[str, tuple[Variable, Stored]] = {}
        self._resets: list[tuple[Variable, float]] = []
        self._last_steps: list[Callable[[], None]] = []
        self._problems: dict[str, list[str]] = {_MISSING: [], _EXTRA: [], _UNFIT: []}
        self._notes: list[str] = []
        self._changed_settings: list[str] = []

    def run(self, path: str, contents: Contents, partial: bool) -> RestoreReport:
        self._problems[_EXTRA].extend(contents.strays)
        lacking = self._left_out_of(contents)
        expected = {k: v for k, v in self._inventory.variables.items() if k not in lacking}
        self._match("", expected, contents.variables)
        if not self._writes and (self._inventory.variables or contents.variables):
            raise self._mismatch(path, may_be_partial=False)
        for key, variable in self._inventory.structure.seeds.items():
            if key in contents.seeds and _fits(variable, contents.seeds[key]):
                self._writes[key] = variable, contents.seeds[key]
        self._match_optimizers(contents)
        if any(self._problems.values()) and not partial:
            raise self._mismatch(path, may_be_partial=True)
        self._read_ahead()
        if lacking:
            self._notes.extend(f"{_MISSING}: {key}" for key in sorted(lacking))
            warn(
                f"{path} lacks {listing(sorted(lacking))}, which checkpoint format 1 left out. "
                "They keep the values that they have now. Set them, and save again.",
                TfBridgeWarning,
            )
        for caution in contents.cautions:
            warn(f"{path}: {caution}", TfBridgeWarning)
        if self._changed_settings:
            warn(
                f"The optimizer's settings are not those that {path} was saved with: "
                f"{listing(self._changed_settings)}. The new ones apply from here on.",
                TfBridgeWarning,
            )
        self._apply(contents)
        left = [f"{kind}: {item}" for kind, items in self._problems.items() for item in items]
        paired = {key: stored.name for key, (_, stored) in self._writes.items()}
        return RestoreReport(path, contents.steps, paired, left + self._notes)

    def _read_ahead(self) -> None:
        """Find damage before anything changes. Large arrays are not kept, so memory stays small."""
        room = chunked_read.ELEMENTS_AT_ONCE
        for key, (variable, stored) in self._writes.items():
            value = stored.read()
            if np.size(value) <= room:
                room -= np.size(value)
                self._writes[key] = variable, constant(stored.name, value)

    def _left_out_of(self, contents: Contents) -> set[str]:
        absent = self._inventory.structure.absent_from_format_1
        return absent - set(contents.variables) if contents.is_format_1 else set()

    def _apply(self, contents: Contents) -> None:
        writes = [(unwrap(variable), stored) for variable, stored in self._writes.values()]
        writes.extend((unwrap(slot), _filled(slot, start)) for slot, start in self._resets)
        for batch in chunked_read.batches([int(np.prod(stored.shape)) for _, stored in writes]):
            self._executor.assign_all(
                [(v, np.asarray(stored.read(), _dtype(v))) for v, stored in writes[batch]]
            )
        for action in self._last_steps:
            action()
        with self._executor.building():
            preprocessing.refresh_constants(self._inventory.structure)
        self._progress.steps, self._progress.position = contents.steps, contents.position

    def _match(
        self, prefix: str, live: Mapping[str, Variable], stored: Mapping[str, Stored]
    ) -> None:
        for key, variable in live.items():
            described = f"{prefix}{key} {_shape(variable)}"
            if key not in stored:
                self._problems[_MISSING].append(described)
            elif _fits(variable, stored[key]):
                self._writes[prefix + key] = variable, stored[key]
            else:
                self._problems[_UNFIT].append(
                    f"{described} {unwrap(variable).dtype.base_dtype.name} against the file's "
                    f"{stored[key]} {stored[key].dtype.name}"
                )
        self._problems[_EXTRA].extend(str(stored[key]) for key in stored if key not in live)

    def _match_optimizers(self, contents: Contents) -> None:
        live = dict(self._inventory.optimizers)
        for key, stored in contents.optimizers.items():
            adapter = live.pop(key, None) or self._make_named(stored)
            if adapter is None:
                self._problems[_EXTRA].append(f"the {stored.rule} optimizer {key}")
            elif adapter.rule != stored.rule:
                self._problems[_UNFIT].append(
                    f"{key} is {adapter.rule}, which cannot go on from the state of {stored.rule}"
                )
            else:
                self._match_optimizer(key, adapter, stored, contents.steps)
        for key, adapter in live.items():
            if not contents.has_optimizers:
                self._notes.append(f"{key}: the file has no optimizer state")
            elif key in self._inventory.named:  # It had made no update when the file was saved.
                self._match_optimizer(
                    key, adapter, StoredOptimizer(adapter.rule, {}, None, {}, {}), 0
                )
            else:
                self._problems[_MISSING].append(f"the {adapter.rule} optimizer {key}")

    def _make_named(self, stored: StoredOptimizer) -> OptimizerAdapter | None:
        """The optimizer that `minimize` will find when it is first given this name."""
        targets = [self._inventory.structure.objects.get(key) for key in stored.targets]
        if stored.name is None or stored.rule not in RULES or any(t is None for t in targets):
            return None
        optimizer = Optimizer(stored.rule)
        entry = {(stored.name, *map(id, targets)): (optimizer, targets)}
        self._last_steps.append(functools.partial(self._progress.named_optimizers.update, entry))
        return adapt_optimizer(optimizer)

    def _match_optimizer(
        self, key: str, adapter: OptimizerAdapter, stored: StoredOptimizer, steps: int
    ) -> None:
        variables = self._inventory.variables
        restored = {k: variable for k, variable in variables.items() if k in self._writes}
        wanted = {
            n: c.dtype for n, c in stored.counters.items() if n not in optimizer_values.POWERS
        }
        with self._executor.building(), self._scope_of(adapter):
            objects = list(self._inventory.structure.objects.values())
            adapter.build([v for k, v in restored.items() if k in stored.slots], wanted, objects)
            slots = {k: adapter.slots(variable) for k, variable in restored.items()}
            counters = adapter.counters()
        settings = optimizer_values.read_settings(self._executor, adapter)
        before = sum(map(len, self._problems.values())), dict(self._writes), list(self._resets)
        for owner, own in slots.items():
            if owner in stored.slots:
                self._match(f"{key}/{owner}/", own, stored.slots[owner])
            else:  # It had not been updated when the file was saved.
                self._resets.extend((slot, adapter.slot_start(name)) for name, slot in own.items())
        given = optimizer_values.all_counters(stored, settings, steps)
        for name, counter in counters.items():
            if (
                name in given
                and given[name].dtype.kind in "iuf"
                and _has_shape(counter, given[name])
            ):
                self._writes[f"{key}/{name}"] = counter, given[name]
            elif name not in optimizer_values.LOSS_SCALING:
                self._problems[_MISSING].append(f"{key}/{name}")
        if sum(map(len, self._problems.values())) > before[0]:
            _, self._writes, self._resets = before  # Half of its state is worse than none.
            self._notes.append(f"{key}: all of its state")
            return
        self._match_rate(key, adapter, stored.learning_rate)
        self._changed_settings.extend(
            f"{name} of {key} was {value:g} and is {settings[name]:g}"
            for name, value in stored.settings.items()
            if not math.isclose(value, settings.get(name, value), rel_tol=1e-6)
        )

    def _scope_of(self, adapter: OptimizerAdapter) -> ContextManager[Any]:
        """A strategy mirrors the state of every optimizer but a named one."""
        replicas = self._executor.replicas
        if replicas is None or isinstance(adapter.optimizer, Optimizer):
            return contextlib.nullcontext()
        return replicas.strategy.scope()

    def _match_rate(self, key: str, adapter: OptimizerAdapter, stored: float | None) -> None:
        rate = adapter.get_rate()
        if stored is None:
            return
        if is_number(rate) or is_variable(rate):
            setter = LearningRate(self._executor, adapter.optimizer).set
            self._last_steps.append(functools.partial(setter, stored))
        else:
            self._notes.append(
                f"{key}: its learning rate, which it computes; the file has {stored}"
            )

    def _mismatch(self, path: str, may_be_partial: bool) -> PairingError:
        lines = [f"{path} does not match what this loop tracks, so nothing was restored."]
        lines.extend(
            f"{kind}: {listing(items, 20)}." for kind, items in self._problems.items() if items
        )
        unbuilt = self._inventory.unbuilt()
        if unbuilt and self._problems[_EXTRA]:
            lines.append(
                f"Not built yet: {listing(unbuilt)}. Call the model on one batch first, as "
                "loop.predict(x) does."
            )
        fix = (
            "Track the same objects as when it was saved, or pair them with "
            "names={'in the file': 'in the loop'}."
        )
        lines.append(f"{fix} partial=True restores what matches." if may_be_partial else fix)
        return PairingError("\n".join(lines))


def _filled(variable: Variable, value: float) -> Stored:
    shape = tuple(unwrap(variable).shape.as_list())
    return Stored("", shape, np.dtype(float), lambda: np.full(shape, value))


def _shape(variable: Variable) -> str:
    shape = unwrap(variable).shape
    return "[...]" if shape.ndims is None else str(shape.as_list())


def _dtype(variable: Variable) -> DType:
    # Under mixed precision a variable's `dtype` can be the one that it is read as.
    return np.dtype(getattr(variable, "true_dtype", variable.dtype).base_dtype.as_numpy_dtype)


def _has_shape(variable: Variable, stored: Stored) -> bool:
    return bool(unwrap(variable).shape.is_compatible_with(stored.shape))


def _fits(variable: Variable, stored: Stored) -> bool:
    """Whether it has the shape, and a dtype whose every value the variable can hold."""
    dtype = _dtype(unwrap(variable))
    if dtype.kind == "O":
        holds = stored.dtype.kind in "SO"
    elif dtype.name == "bfloat16":
        holds = stored.dtype.name in ("bfloat16", "float32")
    else:
        holds = stored.dtype.kind == dtype.kind and stored.dtype.itemsize <= dtype.itemsize
    return holds and _has_shape(variable, stored)
