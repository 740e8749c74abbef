"""Finds each optimizer's learning rate: for this update, and for those that are far ahead."""

from __future__ import annotations

import abc
import contextlib
from typing import Any, Callable, Collection, Iterator, Sequence

import numpy as np

from tfbridge._base.types import AnyOptimizer, Operation, Session, Tensor, Variable
from tfbridge._graph.walk import ops_needed
from tfbridge._optimizers.adapters import adapt_optimizer, is_number, is_optimizer, is_schedule
from tfbridge._run.watching.graphs import variable_behind
from tfbridge._tf.environment import tf
from tfbridge._tf.variables import is_variable, unwrap
from tfbridge._verify.probes.variables import Tracked, values_of, write

LAST_UPDATE = 10**6
_MOST_JUMPS = 64
_READERS = ("Variable", "VarHandleOp", "ReadVariableOp", "Assert")
# The rate of the optimizer's update with this number, counted from 0.
Schedule = Callable[[int], float]


class Rate(abc.ABC):
    """The rate of one optimizer, which trains `variables`."""

    def __init__(self, variables: Sequence[Tracked]) -> None:
        self.variables = variables
        self.is_a_setting = False  # Whether it is a number or a variable, which a script can set.

    @abc.abstractmethod
    def now(self, session: Session) -> float | None:
        """Asked once for each update. None if it cannot be read."""

    @abc.abstractmethod
    def schedule(self, session: Session) -> contextlib.AbstractContextManager[Schedule | None]:
        """Asked after `now`, at the second update. None unless the rate follows from the count."""


class GraphRate(Rate):
    """The tensor that a graph's update kernels take. It is asked before the update."""

    def __init__(
        self, variables: Sequence[Tracked], tensor: Tensor, counters: Sequence[Tracked]
    ) -> None:
        super().__init__(variables)
        self._tensor, self._constant = tensor, tf.get_static_value(tensor)
        self._counters = [counter.get() for counter in counters]
        self._counts: list[list[Any]] = []
        self.fed: dict[Tensor, Any] = {}
        ops = [] if self._constant is not None else ops_needed([tensor])
        self._placeholders = [op for op in ops if op.type.startswith("Placeholder")]
        self._is_pure = not any(
            op.type.startswith("Assign")
            or (op.op_def.is_stateful and not op.type.startswith(_READERS))
            for op in ops
        )
        self.is_a_setting = variable_behind(tensor) is not None or bool(self._placeholders)

    def now(self, session: Session) -> float | None:
        if self._constant is not None:
            return float(self._constant)
        if not self._is_pure:
            return None
        if len(self._counts) < 2:
            self._counts.append(values_of(session, self._counters) if self._counters else [])
        return float(session.run(self._tensor, self.fed if self._placeholders else None))

    @contextlib.contextmanager
    def schedule(self, session: Session) -> Iterator[Schedule | None]:
        if self._constant is not None:
            yield lambda _: float(self._constant)
            return
        if self.is_a_setting or not self._is_pure:
            yield None
            return
        first, second = (np.array(counts, np.float64) for counts in self._counts)
        if (second != np.round(second)).any() and (first == second).all():
            yield None  # It is made from a variable that the script may set.
            return
        pace = np.where(second - first == np.round(second - first), second - first, 0)

        def rate_at(number: int) -> float:
            write(session, list(zip(self._counters, first + number * pace)))
            return float(session.run(self._tensor))

        try:
            yield rate_at
        finally:
            write(session, list(zip(self._counters, self._counts[1])))


def graph_rates(ops: Collection[Operation], variables: Sequence[Tracked]) -> dict[Tensor, Rate]:
    """The rates of the update kernels among a run's ops."""
    by_op = {variable_behind(each.get()): each for each in variables}
    trained: dict[Tensor, list[Tracked]] = {}
    for op in sorted((op for op in ops if "Apply" in op.type), key=lambda op: op.name):
        names = [argument.name for argument in op.op_def.input_arg]
        name = next((name for name in ("lr", "alpha") if name in names), None)
        variable = by_op.get(variable_behind(op.inputs[0])) if name else None
        if name and variable is not None:
            tensor = _source(op.inputs[names.index(name)], by_op)
            trained.setdefault(tensor, []).append(variable)
    rates: dict[Tensor, Rate] = {}
    for tensor, own in trained.items():
        behind = [by_op[op] for op in ops_needed([tensor]) if op in by_op]
        rates[tensor] = GraphRate(own, tensor, [each for each in behind if not each.shape])
    return rates


def _source(tensor: Tensor, variables: Collection[Operation]) -> Tensor:
    """Without the casts and copies, which differ by variable and may wait for other ops."""
    while tensor.op.type in ("Cast", "Identity", "Switch", "Enter"):
        if tensor.op.inputs[0].op in variables:
            break
        tensor = tensor.op.inputs[0]
    return tensor


class OptimizerRate(Rate):
    """The setting of an optimizer object. It is asked after the update."""

    def __init__(self, variables: Sequence[Tracked], optimizer: AnyOptimizer) -> None:
        super().__init__(variables)
        self._adapter = adapt_optimizer(optimizer) if is_optimizer(optimizer) else None
        self._first: int | None = None
        self._decay = float(getattr(optimizer, "_initial_decay", 0))

    def now(self, session: Session) -> float | None:
        if self._adapter is None:
            return None
        rate = self._adapter.get_rate()
        self.is_a_setting = not is_schedule(rate)
        count = 0
        if is_schedule(rate) or self._decay:
            count = int(_value(session, self._adapter.iterations())) - 1
            self._first = count if self._first is None else self._first
        with self._by_count(session) as rate_at:
            return rate_at and rate_at(count)

    @contextlib.contextmanager
    def schedule(self, session: Session) -> Iterator[Schedule | None]:
        with self._by_count(session) as rate_at:
            first = self._first or 0
            yield rate_at and (lambda number: rate_at(first + number))

    @contextlib.contextmanager
    def _by_count(self, session: Session) -> Iterator[Schedule | None]:
        rate: Any = self._adapter and self._adapter.get_rate()
        if is_number(rate) or is_variable(rate):
            value = float(_value(session, rate) if is_variable(rate) else rate)
            yield lambda count: value / (1 + self._decay * count)
        elif not is_schedule(rate) or any(map(tf.is_tensor, tf.nest.flatten(vars(rate)))):
            yield None
        elif session is None:
            with tf.init_scope():
                yield lambda count: float(rate(tf.constant(count, tf.int64)))
        else:
            with tf.Graph().as_default(), tf.compat.v1.Session() as scratch:
                fed = tf.compat.v1.placeholder(tf.int64, ())
                tensor = tf.convert_to_tensor(rate(fed))
                yield lambda count: float(scratch.run(tensor, {fed: count}))


def _value(session: Session, variable: Variable) -> Any:
    return values_of(session, [unwrap(variable)])[0]


def survey(rate_at: Schedule) -> dict[int, float]:
    """The rates up to `LAST_UPDATE`, at enough updates to show each jump and the curve between."""
    numbers = {*range(20), *np.geomspace(20, LAST_UPDATE, 100).round().astype(int).tolist()}
    rates = {number: rate_at(number) for number in sorted(numbers)}
    spans = list(zip(rates, list(rates)[1:]))
    jumps = 0
    for low, high in spans:
        while high - low > 1 and rates[low] != rates[high] and jumps < _MOST_JUMPS:
            middle = (low + high) // 2
            rates[middle] = rate_at(middle)
            left, right = abs(rates[middle] - rates[low]), abs(rates[high] - rates[middle])
            if min(left, right) > 0.05 * max(left, right):  # It is a curve here, and no jump.
                break
            low, high = (low, middle) if left > right else (middle, high)
            jumps += high - low == 1
    return dict(sorted(rates.items()))
