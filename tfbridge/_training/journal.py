"""What a loop's calls of `train` have done so far. A checkpoint holds it, as its position."""

from __future__ import annotations

import dataclasses
from typing import Any

from tfbridge._base.random_state import random_state
from tfbridge._base.types import Data
from tfbridge._steps.events import State
from tfbridge._steps.totals import Totals
from tfbridge._training.cursor import Cursor


@dataclasses.dataclass
class Call:
    """One call of `loop.train`."""

    number: int
    # Two calls with the same signature may be one call that is run again.
    signature: str = ""
    # How many epochs it has finished, and what callbacks are told that its first one is.
    epochs: int = 0
    first_epoch: int = 0
    # 1 if it began by finishing an earlier call's epoch, which does not count among its own.
    inherited_epochs: int = 0
    passes: int = 0
    # How many batches of its first pass earlier calls have read.
    inherited_batches: int = 0
    batches: int = 0
    has_until_step: bool = False
    is_stopped: bool = False
    is_finished: bool = False
    history: list[dict[str, Data]] = dataclasses.field(default_factory=list)
    # The loop's counts and learning rate when it was last heard of.
    end: dict[str, Any] | None = None
    start_rate: float | None = None
    start_trainable: int = 0
    # What `loop.evaluate` gave between this call and the next.
    evaluations: list[dict[str, Data]] = dataclasses.field(default_factory=list)
    callbacks: State | None = None
    # The values that the step reads and the checkpoint does not hold, of those that have changed.
    unsaved: dict[str, float] = dataclasses.field(default_factory=dict)


@dataclasses.dataclass
class Epoch:
    """The epoch that is under way."""

    totals: Totals
    batches: int = 0
    has_begun: bool = False
    # All of its batches have been trained, and its validation and its end are still to come.
    is_whole: bool = False


@dataclasses.dataclass
class Place:
    """Where the latest call is."""

    call: Call
    cursor: Cursor
    epoch: Epoch


class Journal:
    def __init__(self) -> None:
        self.history: list[dict[str, Data]] = []
        self.epochs = self.passes = 0
        self.calls: dict[int, Call] = {}
        self.place: Place | None = None
        # The names of checkpoints that the script restores, and so must find when it is run again.
        self.needed: set[str] = set()
        # A run that release 0.1.0 began keeps that release's orders: each call starts them anew.
        self.restarts_orders = False

    def position(self, place: Place) -> State:
        epoch = place.epoch
        return {
            "call": place.call.number,
            "data": place.cursor.source.layout,
            "history": self.history,
            "epochs": self.epochs,
            "passes": self.passes,
            "calls": [vars(call) for call in self.calls.values()],
            "needed": sorted(self.needed),
            "restarts_orders": self.restarts_orders,
            "cursor": place.cursor.state(),
            "epoch_so_far": {**vars(epoch), "totals": epoch.totals.state()},
            "random": random_state(),
        }

    def forget_history_from(self, number: int) -> None:
        """Drop the epochs of this call and of the later ones."""
        added = sum(len(call.history) for n, call in self.calls.items() if n >= number)
        del self.history[max(len(self.history) - added, 0) :]

    def adopt_counts(self, position: State) -> None:
        self.history[:] = [dict(entry) for entry in position["history"]]
        self.epochs, self.passes = int(position["epochs"]), int(position["passes"])


def upgraded(position: State) -> State:
    """A position as it is written now, from one of release 0.1.0, which had only four keys."""
    if "calls" in position:
        return position
    number, epochs, batch = (int(position[key]) for key in ("call", "epoch", "batch"))
    passes = epochs + bool(batch)
    call = Call(number, epochs=epochs, passes=passes, batches=batch)
    cursor = {"order": passes - 1, "batch": batch, "is_open": bool(batch)}
    return {
        **position,
        "history": [],
        "epochs": epochs,
        "passes": passes,
        "calls": [vars(call)],
        "needed": [],
        "restarts_orders": True,
        "cursor": {**cursor, "first_checksum": None, "random": {}},
        "epoch_so_far": {"totals": None, "batches": batch, "has_begun": bool(batch)},
        "random": None,
    }
