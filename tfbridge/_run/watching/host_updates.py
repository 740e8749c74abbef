"""Steps that a script makes by hand: it fetches a gradient, and writes new weights back.

Neither half is a step alone. A gradient may be only looked at, and a write may load a checkpoint.
"""

from __future__ import annotations

from typing import Hashable, NamedTuple, Sequence

from tfbridge._base.types import Data

_MOST_GRADIENTS = 256


class HeldGradient(NamedTuple):
    """A gradient that the script holds, by these variables, and has not applied."""

    variables: frozenset[Hashable]
    is_second_order: bool = False
    # The batch and the random ops of the call that computed it.
    batch: Sequence[Data] = ()
    random_ops: Sequence[str] = ()


class HostUpdates:
    """A step begins with the first write to a held gradient's variables, and ends with the last."""

    def __init__(self) -> None:
        self._held: dict[Hashable, HeldGradient] = {}
        self._applying: dict[Hashable, HeldGradient] = {}
        self._written: set[Hashable] = set()
        # The next write to these, as in clipping or pruning, is part of an optimizer's step.
        self._just_trained: set[Hashable] = set()
        # For a script that updates only some of a gradient's variables: those of its last step.
        self._usual: dict[Hashable, frozenset[Hashable]] = {}

    @property
    def is_under_way(self) -> bool:
        return bool(self._applying)

    def hold(self, objective: Hashable, gradient: HeldGradient) -> None:
        if gradient.variables <= self._just_trained:
            return
        self._held[objective] = gradient
        if len(self._held) > _MOST_GRADIENTS:
            del self._held[next(iter(self._held))]

    def forget(self, variables: frozenset[Hashable]) -> None:
        """An optimizer has updated these, so the gradients that were taken before are spent."""
        for objective in self._touching(variables):
            del self._held[objective]
        self._just_trained |= variables

    def note_other_write(self, variables: frozenset[Hashable]) -> None:
        self._just_trained -= variables

    def would_begin(self, variables: frozenset[Hashable]) -> bool:
        return bool(self._touching(variables)) and not self.continues(variables)

    def continues(self, variables: frozenset[Hashable]) -> bool:
        return any(gradient.variables & variables for gradient in self._applying.values())

    def note_write(self, variables: frozenset[Hashable]) -> bool:
        """Whether the step is complete with this write."""
        self._applying.update((key, self._held.pop(key)) for key in self._touching(variables))
        self._written |= variables
        return all(
            self._usual.get(objective, gradient.variables) <= self._written
            for objective, gradient in self._applying.items()
        )

    def finish(self) -> dict[Hashable, HeldGradient]:
        """The gradients that the step applied, without those that only measured curvature."""
        applied, self._applying = self._applying, {}
        for objective, gradient in applied.items():
            self._usual.pop(objective, None)
            if not gradient.variables <= self._written:
                self._usual[objective] = gradient.variables & self._written
        self._written = set()
        first_order = {key: held for key, held in applied.items() if not held.is_second_order}
        return first_order or applied

    def _touching(self, variables: frozenset[Hashable]) -> list[Hashable]:
        return [key for key, held in list(self._held.items()) if held.variables & variables]
