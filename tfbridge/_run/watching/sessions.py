"""Hooks on `Session` that find each training step, and fetch its loss in the same run."""

from __future__ import annotations

import functools
import threading
from typing import Any, Callable, Iterable, Iterator, Mapping, Sequence

from tfbridge._base import nest
from tfbridge._base.types import Array, Data, Fetches, Graph, Proto, Session, Tensor
from tfbridge._executors.graph_as_functions.graph_functions import GraphFunctions
from tfbridge._executors.session.cached_runs import NOT_RUN, CachedRuns
from tfbridge._executors.session.callables import takes_callables
from tfbridge._run.lifetimes import RUNNING
from tfbridge._run.watching.faults import FaultWatch
from tfbridge._run.watching.graphs import GradientCall, GraphNotes, RunEffects, variable_behind
from tfbridge._run.watching.labels import Labels
from tfbridge._run.watching.observer import LabelledLoss, Shielded, TrainingStep
from tfbridge._tf import private
from tfbridge._tf.environment import tf
from tfbridge._tf.patches import Patch

_SESSIONS = Patch(
    "`Session.run` and its callables",
    RUNNING,
    "To find the training steps, and fetch their losses in the same run",
)


def mean_loss(values: Sequence[Array]) -> float:
    """A gradient can be taken of several tensors, of any shape."""
    return sum(float(value.mean() if value.shape else value) for value in values)


def _mean(values: Sequence[Array]) -> float | None:
    return None if None in values else float(sum(values) / len(values))


def _leaves(structure: Fetches) -> list[Fetches]:
    """`Session.run` also looks inside the instances of `attrs` classes."""
    found = []
    for leaf in nest.leaves(structure):
        found += _leaves(tf.nest.flatten(leaf)) if hasattr(leaf, "__attrs_attrs__") else [leaf]
    return found


def _elements(graph: Graph, structure: Fetches) -> Iterator[Tensor]:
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
        self._pending: dict[GradientCall, list[float | None]] = {}

    def install(self) -> None:
        base = private.BaseSession
        hooks: dict[str, Callable[..., Any]] = {
            "run": self._run,
            "make_callable": self._make_callable,
            "_make_callable_from_options": self._make_callable_from_options,
        }
        for name, hook in hooks.items():
            _SESSIONS.set(base, name, _as_method(hook, getattr(base, name)))
        _SESSIONS.set(GraphFunctions, "run", _as_method(self._run, GraphFunctions.run))

    def _plan(self, session: Session, fetches: Fetches, feeds: Sequence[Tensor]) -> RunEffects:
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
                elements = [list(_elements(graph, part)) for part in (fetches, feeds)]
                # The objects are kept so that their ids stay their own.
                known = notes.plans[key] = notes.plan(*elements), (fetches, feeds)
        return known[0]

    def _extra_fetches(self, plan: RunEffects) -> list[Tensor]:
        if not self._observer.wants_losses:
            return []
        losses = [loss for _, own in plan.objectives for loss in own]
        return [*losses, *plan.batch] if self._observer.wants_details and plan.is_step else losses

    def _before(self, session: Session, plan: RunEffects) -> None:
        if plan.initialized:
            self._faults.note_initialization(session, plan.initialized)
        if plan.is_step:
            self._shielded.tell(self._observer.before_step, session)
        elif plan.uses_variables and self._observer.wants_details:
            self._shielded.tell(self._observer.before_use, session)

    def _after(
        self,
        session: Session,
        plan: RunEffects,
        extra: Sequence[Array],
        feed: Iterable[tuple[Tensor, Data]],
    ) -> None:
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
        losses = [LabelledLoss(self._labels.of(o, o.name), value) for o, value in found]
        step = TrainingStep(losses or [LabelledLoss("loss", None)])
        if self._observer.wants_details:
            data, weights = _split_feed(session.graph, feed)
            step = TrainingStep(step.losses, [*data, *values], plan.random_ops, weights)
        self._faults.note_step(session, plan.trained)
        self._shielded.tell(self._observer.after_step, session, step)

    def _run(
        self,
        original: Callable[..., Any],
        session: Session,
        fetches: Fetches,
        feed_dict: Mapping[Tensor, Data] | None = None,
        options: Proto = None,
        run_metadata: Proto = None,
    ) -> Any:
        is_mapping = feed_dict is None or hasattr(feed_dict, "items")
        attempt, plan = self._shielded.attempt, None
        if is_mapping and not self._shielded.is_own_call():
            plan = attempt(self._plan, session, fetches, tuple(feed_dict or ()))
        if plan is None:
            return original(session, fetches, feed_dict, options, run_metadata)
        attempt(self._before, session, plan)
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
            attempt(self._after, session, plan, extra, (feed_dict or {}).items())
        return result

    def _run_quickly(
        self, session: Session, fetches: list[Fetches], feed_dict: Mapping[Tensor, Data] | None
    ) -> Any:
        """This saves more time than the loss costs."""
        if not hasattr(session, "_tfbridge_quick"):
            runs = self._shielded.attempt(_cached_runs, session)
            _SESSIONS.mark(session, "_tfbridge_quick", runs)
        quick = session._tfbridge_quick
        self._local.is_quick = True
        try:
            return quick.run(fetches, feed_dict) if quick else NOT_RUN
        finally:
            self._local.is_quick = False

    def _make_callable(
        self,
        original: Callable[..., Any],
        session: Session,
        fetches: Fetches,
        feed_list: Sequence[Tensor] | None = None,
        accept_options: bool = False,
    ) -> Any:
        plan = self._shielded.attempt(self._plan, session, fetches, ())
        plain = original(session, fetches, feed_list, accept_options)
        if feed_list or plan is None or not plan.is_step:  # With feeds it goes through `run`.
            return plain
        return functools.partial(session.run, fetches)

    def _make_callable_from_options(
        self, original: Callable[..., Any], session: Session, options: Proto
    ) -> Any:
        if self._shielded.is_own_call() or getattr(self._local, "is_quick", False):
            return original(session, options)
        links, feeds, own = options.tensor_connection, list(options.feed), len(options.fetch)
        attempt = self._shielded.attempt
        plan = attempt(
            self._plan,
            session,
            [*options.fetch, *options.target, *(link.from_tensor for link in links)],
            [*feeds, *(link.to_tensor for link in links)],
        )
        if plan is None:
            return original(session, options)
        wider = type(options)()
        wider.CopyFrom(options)
        extra = [tensor.name for tensor in self._extra_fetches(plan)]
        wider.fetch.extend(name for name in dict.fromkeys(extra) if name not in options.fetch)
        positions = [list(wider.fetch).index(name) for name in extra]
        call = original(session, wider)

        def observed(*values: Data, **more: Any) -> Any:
            if self._shielded.is_own_call():
                return call(*values, **more)[:own]
            attempt(self._before, session, plan)
            results = call(*values, **more)
            if plan.is_step or plan.objectives:
                found = [results[position] for position in positions]
                attempt(self._after, session, plan, found, zip(feeds, values))
            return results[:own]

        return observed


def _cached_runs(session: Session) -> CachedRuns | None:
    return CachedRuns(session) if takes_callables(session) else None


def _as_method(hook: Callable[..., Any], original: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(original)
    def method(*args: Any, **kwargs: Any) -> Any:
        return hook(original, *args, **kwargs)

    return method


def _split_feed(
    graph: Graph, feed: Iterable[tuple[Tensor, Data]]
) -> tuple[list[Data], dict[str, Data]]:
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
