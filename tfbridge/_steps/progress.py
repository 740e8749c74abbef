"""What the steps of one loop share."""

from __future__ import annotations

from typing import Any, Hashable, NamedTuple, Sequence


class Update(NamedTuple):
    """One use of `minimize`."""

    optimizer: Any
    targets: Sequence[Any]
    variables: Sequence[Any]


class Progress:
    def __init__(self) -> None:
        self.steps = 0
        # Where `loop.train` is in its data. A checkpoint keeps it, as JSON.
        self.position: dict[str, Any] | None = None
        # The optimizer that a name stands for, with its targets, by the name and their ids.
        self.named_optimizers: dict[Any, Any] = {}
        self.updates: dict[Hashable, Update] = {}
        self.is_chief = True

    def note_update(self, update: Update) -> None:
        self.updates[(id(update.optimizer), *map(id, update.variables))] = update

    def release(self) -> None:
        self.named_optimizers.clear()
        self.updates.clear()
