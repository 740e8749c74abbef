"""Hooks that note which loss each gradient came from, and that find eager training steps."""

from __future__ import annotations

import functools
import threading
from typing import Any, Callable, Hashable, Iterable, Sequence

from tfbridge._base.types import AnyOptimizer, Fetches, Gradient, Tensor, Variable
from tfbridge._run.lifetimes import RUNNING
from tfbridge._run.watching.graphs import GraphNotes
from tfbridge._run.watching.host_updates import HeldGradient, HostUpdates
from tfbridge._run.watching.labels import Labels, name_in_script
from tfbridge._run.watching.observer import LabelledLoss, Shielded, TrainingStep
from tfbridge._tf import private
from tfbridge._tf.environment import tf
from tfbridge._tf.patches import Patch
from tfbridge._tracing.executor import active_scope

_GRADIENTS = Patch(
    "The functions behind `tf.gradients` and `GradientTape.gradient`",
    RUNNING,
    "To learn which loss an update comes from",
)
_OPTIMIZERS = Patch(
    "Each optimizer's `apply_gradients`, and their base's `__init_subclass__`",
    RUNNING,
    "To find the training steps of eager code",
)
_WRITES = Patch(
    "`assign`, `assign_add` and `assign_sub` of resource variables",
    RUNNING,
    "To find the steps of eager code that applies its gradients by hand",
)


class GradientWatch:
    def __init__(self, shielded: Shielded, labels: Labels) -> None:
        self._shielded, self._observer, self._labels = shielded, shielded.observer, labels
        self._local = threading.local()
        # The latest eager loss that each variable has a gradient of, by the id of its handle.
        self._latest: dict[int, tuple[Sequence[Tensor], str]] = {}
        self._by_hand = HostUpdates()
        self._loss_by_hand: dict[Hashable, tuple[Sequence[Tensor], str]] = {}

    def install(self) -> None:
        symbolic, taped = private.gradients_util, private.imperative_grad
        _GRADIENTS.set(symbolic, "_GradientsHelper", self._noting(symbolic._GradientsHelper, 0))
        _GRADIENTS.set(taped, "imperative_grad", self._noting(taped.imperative_grad, 1))
        # Keras's optimizers are imported later, or never, and share this base with tf.train's.
        base = tf.compat.v1.train.Optimizer.__mro__[-2]
        hook: object = classmethod(lambda kind, **_: self._hook_optimizers(kind))
        _OPTIMIZERS.set(base, "__init_subclass__", hook)
        self._hook_optimizers(base)
        variables = private.ResourceVariable
        for name in ("assign", "assign_add", "assign_sub"):
            _WRITES.set(variables, name, self._watching_writes(getattr(variables, name)))

    def _is_the_scripts_own(self) -> bool:
        """Whether an eager call is made by neither a `LoopSession` nor an optimizer."""
        is_inside = active_scope() or vars(self._local).get("inside")
        return bool(tf.executing_eagerly() and not is_inside)

    def _watching_writes(self, original: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(original)
        def write(variable: Variable, *args: Any, **kwargs: Any) -> Any:
            attempt = self._shielded.attempt
            is_update = attempt(self._before_write, variable) if self._loss_by_hand else None
            result = original(variable, *args, **kwargs)
            if is_update:
                attempt(self._after_write, variable)
            return result

        return write

    def _before_write(self, variable: Variable) -> bool:
        if self._shielded.is_own_call() or not self._is_the_scripts_own():
            return False
        written = frozenset([id(variable.handle)])
        if not self._by_hand.would_begin(written):
            self._by_hand.note_other_write(written)
            return self._by_hand.continues(written)
        self._finish_by_hand()
        self._shielded.tell(self._observer.before_step, None)
        return True

    def _after_write(self, variable: Variable) -> None:
        if self._by_hand.note_write(frozenset([id(variable.handle)])):
            self._finish_by_hand()

    def _finish_by_hand(self) -> None:
        found = []
        for objective in self._by_hand.finish():
            losses, name = self._loss_by_hand[objective]
            value = self._value_of(losses)
            found.append(LabelledLoss(self._labels.of(objective, name), value))
        if found:
            self._shielded.tell(self._observer.after_step, None, TrainingStep(found))

    def _hold(
        self, noted: tuple[Sequence[Tensor], str], pairs: Iterable[tuple[Variable, Gradient]]
    ) -> None:
        handles: Iterable[Tensor] = (
            getattr(source, "handle", source) for source, found in pairs if found is not None
        )
        variables = frozenset(id(handle) for handle in handles if handle.dtype == tf.resource)
        if variables:
            self._finish_by_hand()
            self._loss_by_hand[variables] = noted
            self._by_hand.hold(variables, HeldGradient(variables))

    def _noting(self, original: Callable[..., Any], first: int) -> Callable[..., Any]:
        @functools.wraps(original)
        def differentiate(*args: Any, **kwargs: Any) -> Any:
            # TensorFlow calls it again for each function, branch and loop on the way.
            is_nested, self._local.is_nested = vars(self._local).get("is_nested"), True
            try:
                gradients = original(*args, **kwargs)
            finally:
                self._local.is_nested = is_nested
            if len(args) < first + 2:
                return gradients
            of, by, attempt = args[first], args[first + 1], self._shielded.attempt
            if not is_nested:
                sources = tf.nest.flatten(by)
                gradients = attempt(self._observer.on_gradients, sources, gradients) or gradients
            if active_scope() is None:
                attempt(self._note, of, by, gradients)
            return gradients

        return differentiate

    def _note(self, of: Fetches, by: Fetches, gradients: Sequence[Gradient]) -> None:
        losses, sources = tf.nest.flatten(of), tf.nest.flatten(by)
        if not losses or not all(isinstance(loss, tf.Tensor) for loss in losses):
            return
        if hasattr(losses[0], "numpy"):
            noted = losses, name_in_script(losses[0])
            self._latest.update((id(getattr(s, "handle", s)), noted) for s in sources)
            self._hold(noted, zip(sources, gradients))
        elif not losses[0].graph.building_function:
            notes = GraphNotes.of(losses[0].graph)
            notes.note_gradients(losses, sources, gradients, name_in_script(losses[0]))

    def _hook_optimizers(self, kind: type) -> None:
        # Keras 3 inherits the method from a class that does not have this base.
        original = getattr(kind, "apply_gradients", None)
        if callable(original) and not hasattr(original, "tfbridge_watches"):

            @functools.wraps(original)
            def apply_gradients(
                optimizer: AnyOptimizer,
                grads_and_vars: Iterable[tuple[Gradient, Variable]],
                *more: Any,
                **named: Any,
            ) -> Any:
                if not self._is_the_scripts_own():
                    return original(optimizer, grads_and_vars, *more, **named)
                pairs = list(grads_and_vars)
                return self._step(
                    optimizer, pairs, lambda: original(optimizer, pairs, *more, **named)
                )

            apply_gradients.tfbridge_watches = True  # type: ignore[attr-defined]
            _OPTIMIZERS.set(kind, "apply_gradients", apply_gradients)
        subclasses: list[type] = type.__subclasses__(kind)
        for subclass in subclasses:
            self._hook_optimizers(subclass)

    def _step(
        self,
        optimizer: AnyOptimizer,
        pairs: Sequence[tuple[Gradient, Variable]],
        apply: Callable[[], object],
    ) -> object:
        self._shielded.tell(self._observer.before_step, None)
        step = self._shielded.attempt(self._describe, optimizer, pairs)
        self._local.inside = True
        try:
            result = apply()
        finally:
            self._local.inside = False
        if step is not None:
            self._shielded.tell(self._observer.after_step, None, step)
        return result

    def _describe(
        self, optimizer: AnyOptimizer, pairs: Sequence[tuple[Gradient, Variable]]
    ) -> TrainingStep:
        self._by_hand.forget(frozenset(id(getattr(v, "handle", v)) for _, v in pairs))
        noted = [self._latest.pop(id(getattr(v, "handle", v)), None) for _, v in pairs]
        losses, name = next(filter(None, noted), ((), "loss"))
        value = self._value_of(losses) if losses else None
        loss = LabelledLoss(self._labels.of(id(optimizer), name), value)
        return TrainingStep([loss], optimizers=[(optimizer, [v for _, v in pairs])])

    def _value_of(self, losses: Sequence[Tensor]) -> float:
        return self._observer.loss_value([loss.numpy() for loss in losses], True)
