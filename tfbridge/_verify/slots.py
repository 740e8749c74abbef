"""Numbers a script's variables. A model that is built again in another graph keeps its numbers."""

from __future__ import annotations

import collections
from typing import Collection

from tfbridge._base.types import Graph
from tfbridge._verify.probes.variables import Tracked
from tfbridge._verify.trace import RecordedVariable


class Slots:
    """An Estimator builds its model at every call, and many scripts have one graph to evaluate."""

    def __init__(self, described: list[RecordedVariable], training: Collection[Graph]) -> None:
        """`described` gains an item for each number. `training` has the graphs with gradients."""
        self.described, self._training = described, training
        self._numbers: dict[Tracked, int] = {}
        self._holders: list[list[Tracked]] = []
        self._by_name: dict[str, list[int]] = collections.defaultdict(list)

    def __contains__(self, tracked: Tracked) -> bool:
        return tracked in self._numbers

    def number(self, tracked: Tracked) -> int:
        if tracked not in self._numbers:
            tracked.hold()
            namesakes = self._by_name[tracked.name]
            number = next((n for n in namesakes if self._is_rebuilt(n, tracked)), None)
            if number is None:
                number = len(self.described)
                namesakes.append(number)
                # Eager variables can share a name.
                name = f"{tracked.name}#{len(namesakes)}" if namesakes[1:] else tracked.name
                dtype = tracked.get().dtype.base_dtype.name
                how = tracked.is_weight, tracked.is_trainable
                self.described.append(RecordedVariable(name, tracked.shape, dtype, *how))
                self._holders.append([])
            self._holders[number].append(tracked)
            self._numbers[tracked] = number
        return self._numbers[tracked]

    def _is_rebuilt(self, number: int, new: Tracked) -> bool:
        def is_another_model(old: Tracked) -> bool:
            is_live = any(not getattr(session, "_closed", False) for session in old.sessions)
            both_train = old.graph in self._training and new.graph in self._training
            return old.graph is new.graph or old.shape != new.shape or (is_live and both_train)

        return not any(map(is_another_model, self._holders[number]))
