"""Follows a step's own use of Keras metrics, to tell which of its results are theirs."""

from __future__ import annotations

import contextlib
import functools
import numbers
from typing import Any, Callable, Iterable, Iterator, Mapping

import numpy as np

from tfbridge._base.types import Data, Tensor
from tfbridge._losses import metric_state
from tfbridge._losses.metric_state import KerasMetric, Part
from tfbridge._tf.environment import tf
from tfbridge._tf.extensions import observing_ops
from tfbridge._tf.scope import Scope

_PLAIN = (type(None), str, numbers.Number, np.ndarray, np.generic)


class _Use:
    """What the step has done with one metric."""

    def __init__(self, metric: KerasMetric) -> None:
        self.metric = metric
        # None once an update has been made in a tensor loop or branch, which keeps its arguments.
        self.calls: list[Data] | None = []
        self.is_reset = False
        self.before: tuple[Tensor, ...] = ()
        self.after: tuple[Tensor, ...] = ()


class MetricCalls:
    """With `afresh`, each metric starts the step empty, and has its own totals back at the end."""

    def __init__(self, scope: Scope, afresh: bool) -> None:
        self._scope, self._afresh = scope, afresh
        self._graph = tf.compat.v1.get_default_graph()
        self._stack = contextlib.ExitStack()
        self._uses: dict[int, _Use] = {}
        # By id: each result of a metric, and each tensor computed from one. Both keep their ids.
        self._results: dict[int, tuple[Data, _Use, str | None]] = {}
        self._derived: dict[int, Tensor] = {}
        self._is_inside = self._is_replicated = False

    @contextlib.contextmanager
    def watching(self, metrics: Iterable[KerasMetric]) -> Iterator[None]:
        with self._stack, observing_ops(self._observe):
            self.watch(metrics)
            yield
            for _, use, _ in self._results.values():
                if not use.after and (self._afresh or use.before):
                    use.after = metric_state.read(use.metric)

    def watch(self, metrics: Iterable[KerasMetric], are_new: bool = False) -> None:
        """Follow these too. One that has just been made needs no fresh start."""
        for metric in metrics:
            if id(metric) in self._uses:
                continue
            use = self._uses[id(metric)] = _Use(metric)
            if self._afresh and not are_new:
                with self._inside():
                    self._stack.enter_context(metric_state.holding(self._scope, metric, None))
            wraps: dict[str, Callable[..., Any]] = dict.fromkeys(metric_state.RESETS, self._reset)
            wraps.update(update_state=self._update, result=self._result)
            for name, wrap in wraps.items():
                method = functools.partial(wrap, use)
                self._stack.enter_context(metric_state.replacing(metric, name, method))

    @contextlib.contextmanager
    def _inside(self) -> Iterator[None]:
        """What one metric does with another that it holds is its own business."""
        was_inside, self._is_inside = self._is_inside, True
        try:
            yield
        finally:
            self._is_inside = was_inside

    def _update(self, use: _Use, __original: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        if not self._is_inside and use.calls is not None:
            given = tf.nest.flatten([args, kwargs], expand_composites=True)
            is_data = all(isinstance(v, _PLAIN) or hasattr(v, "dtype") for v in given)
            is_plain = self._scope.replica is None and is_data
            if is_plain and tf.compat.v1.get_default_graph() is self._graph:
                if not (use.calls or self._afresh) and metric_state.is_additive(use.metric):
                    use.before = metric_state.read(use.metric)
                use.calls.append(metric_state.recorded(args, kwargs))
            else:
                use.calls = None
        if self._scope.replica is not None:  # The replicas take turns, so none can be "inside".
            return self._scope.call(__original, *args, **kwargs)
        with self._inside():
            return self._scope.call(__original, *args, **kwargs)

    def _reset(self, use: _Use, original: Callable[[], None] | None) -> None:
        use.is_reset = use.is_reset or not self._is_inside
        with self._inside():
            metric_state.reset(self._scope, use.metric)

    def _result(self, use: _Use, original: Callable[[], Data]) -> Data:
        self._is_replicated = self._scope.replica is not None or self._is_replicated
        if self._is_inside or self._is_replicated:
            return self._scope.call(original)
        with self._inside():
            result = metric_state.as_tensors(self._scope.call(original))
        self._results[id(result)] = result, use, None
        for key, item in result.items() if isinstance(result, Mapping) else ():
            if isinstance(key, str):
                self._results[id(item)] = item, use, key
        self._derived.update((id(tensor), tensor) for tensor in tf.nest.flatten(result))
        return result

    def _observe(self, kind: str, inputs: Data, attributes: object, outputs: Data) -> None:
        is_followed = self._derived and isinstance(outputs, (list, tuple))
        if is_followed and any(id(tensor) in self._derived for tensor in inputs):
            self._derived.update((id(tensor), tensor) for tensor in outputs)

    def is_from_a_metric(self, value: Data) -> bool:
        return any(id(leaf) in self._derived for leaf in tf.nest.flatten(value))

    def parts(self, values: Mapping[str, Data]) -> dict[str, Part]:
        """The parts of those of a step's results that come from a metric."""
        parts: dict[str, Part] = {}
        first_keys: dict[int, str] = {}
        for key, value in values.items():
            if id(value) in self._results:
                _, use, item = self._results[id(value)]
                first = first_keys.setdefault(id(use), key)
                part = self._part(use) if first == key else parts[first]
                if first != key and part.kind != metric_state.UNKNOWN:
                    part = Part(metric_state.SHARED, first)
                parts[key] = part._replace(item=item)
            elif self.is_from_a_metric(value) or (self._is_replicated and key != "loss"):
                parts[key] = Part(metric_state.UNKNOWN)
        return parts

    def _part(self, use: _Use) -> Part:
        metric = use.metric
        if metric_state.is_additive(metric) and not use.is_reset:
            if self._afresh:
                return Part(metric_state.SUM, use.after, metric)
            if use.before:
                added = tuple(after - before for before, after in zip(use.before, use.after))
                return Part(metric_state.SUM, added, metric)
        is_whole = use.calls is not None and (use.calls or self._afresh)
        if is_whole and metric_state.variables_of(metric):
            return Part(metric_state.REPLAY, tuple(use.calls or ()), metric)
        return Part(metric_state.UNKNOWN)
