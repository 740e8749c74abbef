"""Hooks on `Session` that find each training step, and fetch its loss in the same run."""

from __future__ import annotations

import functools
import threading
from typing import Any, Callable, Mapping, Sequence

from tfbridge._base.types import Data, Fetches, Proto, Session, Tensor
from tfbridge._executors.graph_as_functions.graph_functions import GraphFunctions
from tfbridge._executors.session.cached_runs import NOT_RUN, CachedRuns
from tfbridge._executors.session.callables import takes_callables
from tfbridge._run.lifetimes import RUNNING
from tfbridge._run.watching.faults import FaultWatch
from tfbridge._run.watching.graphs import GraphNotes, RunEffects
from tfbridge._run.watching.labels import Labels
from tfbridge._run.watching.observer import Shielded
from tfbridge._run.watching.queues import QueueThreads
from tfbridge._run.watching.session_steps import SessionSteps, elements, leaves
from tfbridge._tf import private
from tfbridge._tf.patches import Patch

_SESSIONS = Patch(
    "`Session.run` and its callables",
    RUNNING,
    "To find the training steps, and fetch their losses in the same run",
)


class SessionWatch:
    def __init__(self, shielded: Shielded, labels: Labels, queues: QueueThreads) -> None:
        self._shielded, self._observer = shielded, shielded.observer
        self._faults, self._queues = FaultWatch(), queues
        self._steps = SessionSteps(shielded, labels, self._faults)
        self._lock, self._local = threading.RLock(), threading.local()

    def install(self) -> None:
        base = private.BaseSession
        hooks: dict[str, Callable[..., Any]] = {
            "run": self._run,
            "make_callable": self._make_callable,
            "_make_callable_from_options": self._make_callable_from_options,
        }
        for name, hook in hooks.items():
            _SESSIONS.set(base, name, _as_method(hook, getattr(base, name)))
        _SESSIONS.set(base, "run", _as_method(self._queues.call, base.run))
        _SESSIONS.set(GraphFunctions, "run", _as_method(self._run, GraphFunctions.run))

    def _plan(self, session: Session, fetches: Fetches, feeds: Sequence[Tensor]) -> RunEffects:
        graph = session.graph
        notes = GraphNotes.of(graph)
        if graph.version != notes.version:
            with self._lock:
                self._faults.note_growth(notes.catch_up(self._observer.wants_losses))
        fetches = leaves(fetches)
        key = tuple(item if type(item) is str else id(item) for item in (*fetches, None, *feeds))
        known = notes.plans.get(key)
        if known is None:
            with self._lock:
                found = [list(elements(graph, part)) for part in (fetches, feeds)]
                # The objects are kept so that their ids stay their own.
                known = notes.plans[key] = notes.plan(*found), (fetches, feeds)
        return known[0]

    def _extra_fetches(self, plan: RunEffects) -> list[Tensor]:
        if not self._observer.wants_losses:
            return []
        losses = [loss for _, own in plan.objectives for loss in own]
        wants_batch = self._observer.wants_details and (plan.is_step or plan.handed_out)
        return [*losses, *plan.batch] if wants_batch else losses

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
        run = functools.partial(
            self._run_planned, original, session, plan, fetches, options, run_metadata
        )
        return self._observer.around_run(session, plan, fetches, feed_dict, run)

    def _run_planned(
        self,
        original: Callable[..., Any],
        session: Session,
        plan: RunEffects,
        fetches: Fetches,
        options: Proto,
        run_metadata: Proto,
        feed_dict: Mapping[Tensor, Data] | None,
    ) -> Any:
        attempt = self._shielded.attempt
        attempt(self._steps.before, session, plan)
        extra = self._extra_fetches(plan)
        is_plain = extra and options is None and run_metadata is None
        result = self._run_quickly(session, [fetches, *extra], feed_dict) if is_plain else NOT_RUN
        if result is not NOT_RUN:
            result, *extra = result
        elif not extra:
            result = original(session, fetches, feed_dict, options, run_metadata)
        else:
            result, *extra = original(session, [fetches, *extra], feed_dict, options, run_metadata)
        if plan.is_step or plan.objectives or plan.loaded:
            attempt(self._steps.after, session, plan, extra, (feed_dict or {}).items())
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
        if feed_list or plan is None:  # With feeds it goes through `run`.
            return plain
        if not (plan.is_step or plan.handed_out):
            return functools.partial(self._queues.call, lambda _, *a, **k: plain(*a, **k), session)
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
            attempt(self._steps.before, session, plan)
            results = call(*values, **more)
            if plan.is_step or plan.objectives or plan.loaded:
                found = [results[position] for position in positions]
                attempt(self._steps.after, session, plan, found, zip(feeds, values))
            return results[:own]

        return observed


def _cached_runs(session: Session) -> CachedRuns | None:
    return CachedRuns(session) if takes_callables(session) else None


def _as_method(hook: Callable[..., Any], original: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(original)
    def method(*args: Any, **kwargs: Any) -> Any:
        return hook(original, *args, **kwargs)

    return method
