"""Adds the results of many batches up to the values of the whole set."""

from __future__ import annotations

import contextlib
import math
from typing import Any, Callable, Iterator, Mapping, Sequence

import numpy as np

from tfbridge._base import nest
from tfbridge._base.types import Array, Data
from tfbridge._losses import metric_state
from tfbridge._losses.metric_calls import MetricCalls
from tfbridge._losses.metric_state import KerasMetric, Part
from tfbridge._steps.events import State
from tfbridge._steps.result import StepResult
from tfbridge._tracing.compiled import Compiled
from tfbridge._tracing.executor import Executor, ExecutorScope, current_scope
from tfbridge.errors import TfBridgeWarning

_NUMBERS = (np.number, np.bool_, int, float)
_NO_PARTS: Mapping[str, Part] = {}


def _updated(metric: KerasMetric, state: Data, calls: Data) -> Data:
    return metric_state.updated(current_scope(), metric, state, calls)


def _result(metric: KerasMetric, state: Data) -> Data:
    return metric_state.result_of(current_scope(), metric, state)


class StepMetrics:
    """The Keras metrics of one step: it finds them in a trace, and runs their code for `Totals`."""

    def __init__(self, executor: Executor, by_name: dict[str, KerasMetric]) -> None:
        """`by_name` is shared by a loop's steps, as one may replace another within an epoch."""
        self.executor, self._by_name = executor, by_name
        # Set by the code that is being traced. It gives the parts of that code's results.
        self.find_parts: Callable[[Mapping[str, Data]], Mapping[str, Part]] | None = None
        # Set by it too: results that are the whole batch's already, and so are not to be joined.
        self.of_all_replicas: dict[str, Data] = {}
        self._functions: dict[tuple[object, str], Compiled] = {}

    @contextlib.contextmanager
    def watching(self, scope: ExecutorScope) -> Iterator[None]:
        """The context of a custom step, whose metrics keep their running totals."""
        metrics = list(filter(metric_state.is_keras_metric, scope.reached()))
        calls = MetricCalls(scope, afresh=False)
        with calls.watching(metrics) if metrics else contextlib.nullcontext():
            yield
        self.find_parts = calls.parts

    def finish(self, values: Mapping[str, Data]) -> tuple[Mapping[str, Data], dict[str, Part]]:
        """The results of the code that has just been traced, and their parts."""
        find, whole = self.find_parts, self.of_all_replicas
        self.find_parts, self.of_all_replicas = None, {}
        parts = dict(find(values)) if find else {}
        for key, part in parts.items():
            if part.metric is not None:
                self._by_name[str(id(part.metric))] = part.metric
                parts[key] = part._replace(metric=str(id(part.metric)))
        return {**values, **whole} if whole else values, parts

    def run(self, function: Callable[..., Data], name: str, *args: Data) -> Data:
        self.executor.check_open()
        metric = self._by_name[name]
        if (function, name) not in self._functions:
            methods = [getattr(type(metric), n, None) for n in metric_state.METHODS]
            self._functions[function, name] = Compiled(
                self.executor,
                function,
                name=f"The metric {metric.name}",
                first=[metric],
                also_reads=[("the metric", method) for method in methods],
            )
        return self._functions[function, name](*args)


class Totals:
    """A metric's value is that of the whole set. Any other single number is a mean over samples."""

    def __init__(self, metrics: StepMetrics, state: State | None = None) -> None:
        state = state or {}
        self._metrics = metrics
        # The keys in order, with their values at the time of `state`, which needs no trace.
        self._values: dict[str, Data] = dict(state.get("values", ()))
        self._sums = {key: list(map(float, sums)) for key, sums in state.get("sums", ())}
        self._states = {key: tuple(map(np.asarray, kept)) for key, kept in state.get("states", ())}
        # The latest part of each key that has been added since then.
        self._parts: dict[str, Part | None] = {}

    def add(self, result: StepResult, rows: int) -> None:
        """Take in one batch. This runs at every step."""
        if result.skipped:
            return
        parts = getattr(result, "_parts", _NO_PARTS)
        for key, value in result._values.items():
            part, weight = parts.get(key), float(rows)
            if part is not None:
                if part.kind in (metric_state.SUM, metric_state.REPLAY, metric_state.SHARED):
                    self._add_to_state(key, part)
                    continue
                weight = weight if part.data is None else float(part.data)
                if part.kind == metric_state.ROOT:
                    value = float(value) ** 2
            if not isinstance(value, _NUMBERS):
                if key != "loss":
                    continue
                value = result.loss
            sums = self._sums.get(key) or self._sums.setdefault(key, [0.0, 0.0])
            sums[0] += weight * float(value)
            sums[1] += weight
            self._parts[key] = part

    def _add_to_state(self, key: str, part: Part) -> None:
        self._parts[key], state = part, self._states.get(key)
        if part.kind == metric_state.REPLAY:
            state = self._metrics.run(_updated, part.metric, state, part.data)
            self._states[key] = tuple(map(np.asarray, state))
        elif part.kind == metric_state.SUM:
            self._states[key] = _added(state, part.data)

    def values(self) -> dict[str, Data]:
        values, results = dict(self._values), {}
        for key, part in self._parts.items():
            if part is not None and part.metric is not None:
                results[key] = self._metrics.run(_result, part.metric, self._states[key])
        for key, part in self._parts.items():
            if part is None or (part.metric is None and part.kind != metric_state.SHARED):
                values[key] = self._mean(key, part and part.kind)
            else:
                result = results[part.data if part.metric is None else key]
                result = result if part.item is None else result[part.item]
                values[key] = nest.map_leaves(_plain, result)
        return values

    def _mean(self, key: str, kind: str | None) -> float:
        total, weight = self._sums[key]
        mean = total / weight if weight else 0.0
        if kind == metric_state.UNKNOWN:
            message = (
                f"{key!r} may come from a Keras metric in a way that the loop cannot follow, so it "
                "is averaged over the batches, which need not give its value over the whole set. "
                "Return the metric's result() unchanged, and update it in the same step, outside "
                "tensor loops and without strategy=; or return the batch's own mean."
            )
            self._metrics.executor.warn_once(message, message, TfBridgeWarning)
        return math.sqrt(mean) if kind == metric_state.ROOT else mean

    def state(self) -> State:
        return {
            "values": [list(item) for item in self.values().items()],
            "sums": [[key, list(sums)] for key, sums in self._sums.items()],
            "states": [[key, list(kept)] for key, kept in self._states.items()],
        }


def _added(state: Sequence[Array] | None, batch: Sequence[Array]) -> tuple[Array, ...]:
    """In float64, since a float32 count stops growing at 16 million."""
    if not state:
        return tuple(np.array(value, np.float64) for value in batch)
    return tuple(np.asarray(kept + value) for kept, value in zip(state, batch))


def _plain(value: Any) -> Any:
    return value.item() if isinstance(value, (np.generic, np.ndarray)) and not value.ndim else value
