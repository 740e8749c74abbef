"""Hooks on `Session` that find each training step, and fetch its loss in the same run."""

from __future__ import annotations

import functools
import importlib
import threading
from typing import Any, Callable, Iterator, Sequence

from tfbridge._executors.graph_as_functions.graph_functions import GraphFunctions
from tfbridge._executors.session.cached_runs import NOT_RUN, CachedRuns
from tfbridge._executors.session.callables import takes_callables
from tfbridge._run.watching.faults import FaultWatch
from tfbridge._run.watching.graphs import GraphNotes, Objective, Plan, variable_behind
from tfbridge._run.watching.labels import Labels
from tfbridge._run.watching.observer import Loss, Shielded, TrainingStep
from tfbridge._tf.environment import tf

_MOST_PLANS = 256


def mean_loss(values: Sequence[Any]) -> float:
    """A gradient can be taken of several tensors, of any shape."""
    return sum(float(value.mean() if value.shape else value) for value in values)


def _mean(values: Sequence[Any]) -> float | None:
    return None if None in values else float(sum(values) / len(values))


def _leaves(structure: Any) -> list[Any]:
    """Not `tf.nest.flatten`, which sorts keys: a monitored session has hooks for keys."""
    if isinstance(structure, dict):
        structure = list(structure.values())
    elif hasattr(structure, "__attrs_attrs__"):
        structure = tf.nest.flatten(structure)
    if isinstance(structure, (list, tuple)):
        return [leaf for item in structure for leaf in _leaves(item)]
    return [structure]


def _elements(graph: Any, structure: Any) -> Iterator[Any]:
    for leaf in _leaves(structure):
        if isinstance(leaf, tf.SparseTensor):  # On 1.15, flattening one makes its shape unfeedable.
            leaf = [leaf.indices, leaf.values, leaf.dense_shape]
        is_composite = isinstance(leaf, (tf.RaggedTensor, tf.IndexedSlices))
        for part in tf.nest.flatten(leaf, expand_composites=is_composite):
            try:
                yield graph.as_graph_element(part)
            except (TypeError, ValueError, KeyError):  # The session will say what is wrong.
                continue


class SessionWatch:
    def __init__(self, shielded: Shielded, labels: Labels) -> None:
        self._shielded, self._observer, self._labels = shielded, shielded.observer, labels
        self._faults = FaultWatch()
        self._lock, self._local = threading.RLock(), threading.local()
        # The losses of gradients that a later run will apply.
        self._pending: dict[Objective, list[float | None]] = {}

    def install(self) -> None:
        base = importlib.import_module("tensorflow.python.client.session").BaseSession
        hooks: dict[str, Callable[..., Any]] = {
            "run": self._run,
            "make_callable": self._make_callable,
            "_make_callable_from_options": self._make_callable_from_options,
        }
        for name, hook in hooks.items():
            setattr(base, name, _as_method(hook, getattr(base, name)))
        GraphFunctions.run = _as_method(self._run, GraphFunctions.run)  # type: ignore[method-assign]

    def _plan(self, session: Any, fetches: Any, feeds: Any) -> Plan:
        graph = session.graph
        notes = GraphNotes.of(graph)
        if graph.version != notes.version:
            with self._lock:
                self._faults.note_growth(notes.catch_up(self._observer.wants_losses))
        fetches = _leaves(fetches)
        key = tuple(item if type(item) is str else id(item) for item in (*fetches, None, *feeds))
        known = notes.plans.get(key)
        if known is None:
            with self._lock:
                if len(notes.plans) >= _MOST_PLANS:
                    notes.plans.clear()
                elements = [list(_elements(graph, part)) for part in (fetches, feeds)]
                # The objects are kept so that their ids stay their own.
                known = notes.plans[key] = notes.plan(*elements), (fetches, feeds)
        return known[0]

    def _extra_fetches(self, plan: Plan) -> list[Any]:
        if not self._observer.wants_losses:
            return []
        losses = [loss for _, own in plan.objectives for loss in own]
        return [*losses, *plan.batch] if self._observer.wants_details and plan.is_step else losses

    def _before(self, session: Any, plan: Plan) -> None:
        if plan.initialized:
            self._faults.note_initialization(session, plan.initialized)
        if plan.is_step:
            self._shielded.tell(self._observer.before_step, session)
        elif plan.uses_variables and self._observer.wants_details:
            self._shielded.tell(self._observer.before_use, session)

    def _after(self, session: Any, plan: Plan, extra: Sequence[Any], feed: Any) -> None:
        values = iter(extra)
        found = [
            (objective, mean_loss([next(values) for _ in own]) if own and extra else None)
            for objective, own in plan.objectives
        ]
        if not plan.is_step:
            for objective, value in found:
                self._pending.setdefault(objective, []).append(value)
            return
        pending, self._pending = self._pending, {}
        if not found:
            found = [(o, _mean(seen)) for o, seen in pending.items()]
        losses = [Loss(self._labels.of(o, o.name), value) for o, value in found]
        step = TrainingStep(losses or [Loss("loss", None)])
        if self._observer.wants_details:
            data, weights = _split_feed(session.graph, feed)
            step = TrainingStep(step.losses, [*data, *values], plan.random_ops, weights)
        self._faults.note_step(session, plan.trained)
        self._shielded.tell(self._observer.after_step, session, step)

    def _run(
        self,
        original: Callable[..., Any],
        session: Any,
        fetches: Any,
        feed_dict: Any = None,
        options: Any = None,
        run_metadata: Any = None,
    ) -> Any:
        is_mapping = feed_dict is None or hasattr(feed_dict, "items")
        if self._shielded.is_own_call() or not is_mapping:
            return original(session, fetches, feed_dict, options, run_metadata)
        plan = self._plan(session, fetches, tuple(feed_dict or ()))
        self._before(session, plan)
        extra = self._extra_fetches(plan)
        is_plain = extra and options is None and run_metadata is None
        result = self._run_quickly(session, [fetches, *extra], feed_dict) if is_plain else NOT_RUN
        if result is not NOT_RUN:
            result, *extra = result
        elif not extra:
            result = original(session, fetches, feed_dict, options, run_metadata)
        else:
            result, *extra = original(session, [fetches, *extra], feed_dict, options, run_metadata)
        if plan.is_step or plan.objectives:
            self._after(session, plan, extra, (feed_dict or {}).items())
        return result

    def _run_quickly(self, session: Any, fetches: list[Any], feed_dict: Any) -> Any:
        """This saves more time than the loss costs."""
        if not hasattr(session, "_tfbridge_quick"):
            session._tfbridge_quick = CachedRuns(session) if takes_callables(session) else None
        quick = session._tfbridge_quick
        self._local.is_quick = True
        try:
            return quick.run(fetches, feed_dict) if quick else NOT_RUN
        finally:
            self._local.is_quick = False

    def _make_callable(
        self,
        original: Callable[..., Any],
        session: Any,
        fetches: Any,
        feed_list: Any = None,
        accept_options: bool = False,
    ) -> Any:
        plan = self._plan(session, fetches, ())
        plain = original(session, fetches, feed_list, accept_options)
        if feed_list or not plan.is_step:  # With feeds it goes through `run`.
            return plain
        return functools.partial(session.run, fetches)

    def _make_callable_from_options(
        self, original: Callable[..., Any], session: Any, options: Any
    ) -> Any:
        if self._shielded.is_own_call() or getattr(self._local, "is_quick", False):
            return original(session, options)
        links, feeds, own = options.tensor_connection, list(options.feed), len(options.fetch)
        plan = self._plan(
            session,
            [*options.fetch, *options.target, *(link.from_tensor for link in links)],
            [*feeds, *(link.to_tensor for link in links)],
        )
        wider = type(options)()
        wider.CopyFrom(options)
        extra = [tensor.name for tensor in self._extra_fetches(plan)]
        wider.fetch.extend(name for name in dict.fromkeys(extra) if name not in options.fetch)
        positions = [list(wider.fetch).index(name) for name in extra]
        call = original(session, wider)

        def observed(*values: Any, **more: Any) -> Any:
            if self._shielded.is_own_call():
                return call(*values, **more)[:own]
            self._before(session, plan)
            results = call(*values, **more)
            if plan.is_step or plan.objectives:
                self._after(session, plan, [results[i] for i in positions], zip(feeds, values))
            return results[:own]

        return observed


def _as_method(hook: Callable[..., Any], original: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(original)
    def method(*args: Any, **kwargs: Any) -> Any:
        return hook(original, *args, **kwargs)

    return method


def _split_feed(graph: Any, feed: Any) -> tuple[list[Any], dict[str, Any]]:
    """The data that was fed, and the values that were fed for variables."""
    data, weights = [], {}
    for key, value in feed:
        variables = [variable_behind(element) for element in _elements(graph, key)]
        if len(variables) == 1 and variables[0] is not None:
            weights[variables[0].name] = value
        elif isinstance(key, tuple):
            data.extend(tf.nest.flatten(value))
        else:
            data.append(value)
    return data, weights
