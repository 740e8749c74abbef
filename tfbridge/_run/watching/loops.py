"""Tells an observer of the steps of each `LoopSession`."""

from __future__ import annotations

from typing import Any, Iterator, Mapping, Sequence

from tfbridge._run.watching.graphs import random_ops_among
from tfbridge._run.watching.labels import Labels
from tfbridge._run.watching.observer import LabelledLoss, Shielded, TrainingStep
from tfbridge._steps.events import Listener
from tfbridge._tf.environment import tf


class LoopWatch(Listener):
    def __init__(self, shielded: Shielded, labels: Labels) -> None:
        self._shielded, self._observer, self._labels = shielded, shielded.observer, labels

    def before_call(self, session: Any, trains: bool) -> None:
        if trains:
            self._shielded.tell(self._observer.before_step, session)
        elif self._observer.wants_details:
            self._shielded.tell(self._observer.before_use, session)

    def extra_results(self, losses: Sequence[Any], result: Mapping[str, Any]) -> Any:
        wanted = self._shielded.attempt(self._wanted, losses, result)
        return wanted or {"losses": [], "random_ops": []}

    def after_step(self, session: Any, step: object, arguments: Any, extra: Any) -> None:
        self._shielded.attempt(self._report, session, step, arguments, extra)

    def _wanted(self, losses: Sequence[Any], result: Mapping[str, Any]) -> dict[str, Any]:
        graph = None if tf.executing_eagerly() else tf.compat.v1.get_default_graph()
        # The loss of an update in a branch or loop cannot be returned from outside it.
        losses = [loss for loss in losses if graph is None or loss.graph is graph]
        is_summed = not losses  # `step.minimize` lowers the mean, and a tape the sum.
        losses = losses or ([result["loss"]] if "loss" in result else [])
        names = {id(value): str(key) for key, value in reversed(list(result.items()))}
        return {
            "losses": [(names.get(id(loss), "loss"), loss) for loss in losses],
            "random_ops": random_ops_among(graph.get_operations()) if graph else [],
            "is_summed": is_summed,
        }

    def _report(self, session: Any, step: Any, arguments: Any, extra: Any) -> None:
        losses = [
            LabelledLoss(
                self._labels.of((id(step), index), name),
                self._observer.loss_value([value], extra["is_summed"]),
            )
            for index, (name, value) in enumerate(extra["losses"])
        ]
        batch = list(_data_in(arguments)) if self._observer.wants_details else []
        done = TrainingStep(losses or [LabelledLoss("loss", None)], batch, extra["random_ops"])
        optimizers = [(each.optimizer, each.variables) for each in step.state.updates.values()]
        self._shielded.tell(
            self._observer.after_step, session, done._replace(optimizers=optimizers)
        )


def _data_in(value: Any) -> Iterator[Any]:
    if isinstance(value, Mapping):
        value = tuple(value.values())
    is_group = type(value) is tuple or (
        type(value) is list and any(hasattr(item, "shape") for item in value[:1])
    )
    if is_group:
        for item in value:
            yield from _data_in(item)
    else:
        yield value
