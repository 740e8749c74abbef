"""Turns a session's runs into training steps. One step may take several runs."""

from __future__ import annotations

import threading
from typing import Any, Iterable, Iterator, Sequence

from tfbridge._base import nest
from tfbridge._base.types import Array, Data, Fetches, Graph, Session, Tensor
from tfbridge._run.watching.faults import FaultWatch
from tfbridge._run.watching.graphs import GradientCall, RunEffects, variable_behind
from tfbridge._run.watching.host_updates import HeldGradient, HostUpdates
from tfbridge._run.watching.labels import Labels
from tfbridge._run.watching.observer import LabelledLoss, Shielded, TrainingStep
from tfbridge._tf.environment import tf


def _mean(values: Sequence[Array]) -> float | None:
    return None if None in values else float(sum(values) / len(values))


def leaves(structure: Fetches) -> list[Fetches]:
    """`Session.run` also looks inside the instances of `attrs` classes."""
    found = []
    for leaf in nest.leaves(structure):
        found += leaves(tf.nest.flatten(leaf)) if hasattr(leaf, "__attrs_attrs__") else [leaf]
    return found


def elements(graph: Graph, structure: Fetches) -> Iterator[Tensor]:
    for leaf in leaves(structure):
        if isinstance(leaf, tf.SparseTensor):  # On 1.15, flattening one makes its shape unfeedable.
            leaf = [leaf.indices, leaf.values, leaf.dense_shape]
        is_composite = isinstance(leaf, (tf.RaggedTensor, tf.IndexedSlices))
        for part in tf.nest.flatten(leaf, expand_composites=is_composite):
            try:
                yield graph.as_graph_element(part)
            except (TypeError, ValueError, KeyError):  # The session will say what is wrong.
                continue


class SessionSteps:
    def __init__(self, shielded: Shielded, labels: Labels, faults: FaultWatch) -> None:
        self._shielded, self._observer = shielded, shielded.observer
        self._labels, self._faults = labels, faults
        # The losses of gradients that a later run will apply.
        self._pending: dict[Any, list[float | None]] = {}
        self._by_hand, self._lock = HostUpdates(), threading.RLock()

    def before(self, session: Session, plan: RunEffects) -> None:
        if plan.initialized:
            self._faults.note_initialization(session, plan.initialized)
        with self._lock:
            continues = self._by_hand.continues(plan.loaded)
            begins = bool(plan.loaded) and self._by_hand.would_begin(plan.loaded)
            moves_on = begins or plan.handed_out or plan.is_step
            if self._by_hand.is_under_way and moves_on and not continues:
                self._finish_by_hand(session)  # It left some of the variables as they were.
        if continues:
            return
        if plan.is_step or begins:
            self._shielded.tell(self._observer.before_step, session)
        elif plan.uses_variables and self._observer.wants_details:
            self._shielded.tell(self._observer.before_use, session)

    def after(
        self,
        session: Session,
        plan: RunEffects,
        extra: Sequence[Array],
        feed: Iterable[tuple[Tensor, Data]],
    ) -> None:
        with self._lock:
            if self._by_hand.continues(plan.loaded) or self._by_hand.would_begin(plan.loaded):
                if self._by_hand.note_write(plan.loaded):
                    self._finish_by_hand(session)
                return
            self._by_hand.note_other_write(plan.loaded)
        values, reduce = iter(extra), self._observer.loss_value
        found = [
            (objective, reduce([next(values) for _ in own], True) if own and extra else None)
            for objective, own in plan.objectives
        ]
        batch: list[Data] = []
        weights: dict[str, Data] = {}
        if self._observer.wants_details and (plan.is_step or plan.handed_out):
            batch, weights = _split_feed(session.graph, feed)
            batch.extend(values)
        if plan.is_step:
            self._finish(session, plan, found, TrainingStep((), batch, plan.random_ops, weights))
            return
        with self._lock:
            for objective, value in found:
                self._pending.setdefault(objective, []).append(value)
            for objective, order in plan.handed_out.items():
                held = HeldGradient(frozenset(objective.variables), order, batch, plan.random_ops)
                self._by_hand.hold(objective, held)

    def _finish(
        self,
        session: Session,
        plan: RunEffects,
        found: Sequence[tuple[GradientCall, float | None]],
        step: TrainingStep,
    ) -> None:
        with self._lock:
            pending, self._pending = self._pending, {}
            self._by_hand.forget(plan.trained)
        if not found:
            # A worker may apply the gradient of its own copy of the weights to shared ones.
            here = [o for o in pending if o.losses[0].graph is session.graph]
            applied = [o for o in here if o.variables & plan.trained] or here
            found = [(objective, _mean(pending[objective])) for objective in applied]
        self._faults.note_step(session, plan.trained)
        self._report(session, found, step)

    def _finish_by_hand(self, session: Session) -> None:
        applied = self._by_hand.finish()
        found = [(objective, _mean(self._pending.pop(objective, [None]))) for objective in applied]
        batch = [data for held in applied.values() for data in held.batch]
        random_ops = sorted({op for held in applied.values() for op in held.random_ops})
        trained = frozenset(variable for held in applied.values() for variable in held.variables)
        self._faults.note_step(session, trained)
        self._report(session, found, TrainingStep((), batch, random_ops))

    def _report(
        self, session: Session, found: Sequence[tuple[Any, float | None]], step: TrainingStep
    ) -> None:
        losses = [LabelledLoss(self._labels.of(o, o.name, session), value) for o, value in found]
        step = step._replace(losses=losses or [LabelledLoss("loss", None)])
        self._shielded.tell(self._observer.after_step, session, step)


def _split_feed(
    graph: Graph, feed: Iterable[tuple[Tensor, Data]]
) -> tuple[list[Data], dict[str, Data]]:
    """The data that was fed, and the values that were fed for variables."""
    data, weights = [], {}
    for key, value in feed:
        variables = [variable_behind(element) for element in elements(graph, key)]
        if len(variables) == 1 and variables[0] is not None:
            weights[variables[0].name] = value
        elif isinstance(key, tuple):
            data.extend(tf.nest.flatten(value))
        else:
            data.append(value)
    return data, weights
