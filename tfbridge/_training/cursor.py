"""Where a run is in its data, and how another process gets back to that place."""

from __future__ import annotations

import collections
import itertools
import zlib
from typing import Iterator, Tuple

import numpy as np

from tfbridge._base import nest
from tfbridge._base.random_state import keeping_random_state, random_state, set_random_state
from tfbridge._base.types import Data
from tfbridge._base.user_code import warn
from tfbridge._data import values
from tfbridge._steps.events import State
from tfbridge._training.sources import Source
from tfbridge.errors import TfBridgeWarning

_ELEMENTS_IN_A_CHECKSUM = 4096
# The arguments of `Source.pass_over`.
EarlierPasses = Tuple[int, int, float]


def checksum(data: Data) -> int:
    """Of a sample of the numbers in it. Equal data has the same one on every version."""
    total = 0
    for leaf in nest.leaves(data, values.is_plain_list):
        leaf = leaf.numpy() if hasattr(leaf, "numpy") else getattr(leaf, "values", leaf)
        is_numbers = isinstance(leaf, list) and all(isinstance(v, (int, float)) for v in leaf)
        if is_numbers or isinstance(leaf, (np.generic, int, float)):
            leaf = np.array(leaf)
        if isinstance(leaf, np.ndarray) and leaf.dtype.kind in "biuf":
            sample = leaf.flat[:: leaf.size // _ELEMENTS_IN_A_CHECKSUM + 1]
            total = zlib.crc32(np.asarray(sample, "<f8").tobytes(), total)
    return total


class Cursor:
    """The latest pass over a source: which order it has, and how much of it has been trained."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self.order = self.batch = 0
        self.is_open = self.is_exhausted = False
        self.first_checksum: int | None = None
        # The global generators when the pass began and when it ended. The data may draw from them.
        self._random: dict[str, State] = {}
        self._batches: Iterator[Data] = iter(())
        # Batches that have been read and not yet trained on.
        self._ahead: collections.deque[Data] = collections.deque()
        self._way_back: tuple[int, State, EarlierPasses] | None = None

    def state(self) -> State:
        return {
            "order": self.order,
            "batch": self.batch,
            "is_open": self.is_open,
            "first_checksum": self.first_checksum,
            "random": self._random,
        }

    def go_back_to(self, state: State, read: int, earlier: EarlierPasses = (0, 0, 0.0)) -> None:
        """Take up the place that `state()` gave. The data is read only once it is needed.

        An iterator has `read` batches to drop. Any other source has made the `earlier` passes,
        which are read again until a deadline, in case they move a generator that it draws from.
        """
        self.order, self.batch = int(state["order"]), int(state["batch"])
        self.is_open, self.first_checksum = bool(state["is_open"]), state["first_checksum"]
        self.is_exhausted, self._random = False, dict(state["random"])
        self._ahead.clear()
        self._way_back = read, random_state(), earlier

    @property
    def has_to_catch_up(self) -> bool:
        return self._way_back is not None

    def catch_up(self) -> None:
        if self._way_back is None:
            return
        (read, random_at_start, earlier), self._way_back = self._way_back, None
        with keeping_random_state():
            set_random_state(random_at_start)
            if self.source.is_iterator:
                self._enter(read, is_from_the_top=read == self.batch)
                return
            self.source.pass_over(*earlier)
            set_random_state(self._random.get("start"))
            self._enter(self.batch if self.is_open else min(self.batch, 1), is_from_the_top=True)
            if not self.is_open:
                self.source.finish(self._batches, deadline=earlier[-1])
                set_random_state(self._random.get("end"))
                self.source.end_pass()

    def _enter(self, start: int, is_from_the_top: bool) -> None:
        self._batches = self.source.open(self.order, 0)
        if not start:
            return
        first = checksum(list(itertools.islice(self._batches, 1)))
        if is_from_the_top and self.first_checksum not in (None, first):
            warn(
                "The data does not come in the order that it had when this run was saved, so the "
                "run will not end as an unbroken one would. Seed its shuffle and its augmentation "
                "by the epoch.",
                TfBridgeWarning,
            )
        if self.source.is_indexed:
            self._batches = self.source.open(self.order, start)
        else:
            collections.deque(itertools.islice(self._batches, start - 1), maxlen=0)

    def start_pass(self, order: int) -> None:
        self.catch_up()
        self.order, self.batch, self.first_checksum = order, 0, None
        self._random = {"start": random_state()}
        self._batches = self.source.open(order, 0)
        self.is_open, self.is_exhausted = True, False

    def read(self, limit: int | None) -> Iterator[Data]:
        """Up to `limit` batches. Each counts as trained only once `advance` has been called."""
        self.catch_up()
        yield from itertools.islice(itertools.chain(list(self._ahead), self._unread()), limit)

    def _unread(self) -> Iterator[Data]:
        for batch in self._batches:
            if self.first_checksum is None and not self.batch:
                self.first_checksum = checksum([batch])
            self._ahead.append(batch)
            yield batch
        self.is_exhausted = True

    def advance(self) -> None:
        self._ahead.popleft()
        self.batch += 1

    def is_at_the_end(self) -> bool:
        return (self.is_exhausted and not self._ahead) or self.batch == self.source.length

    def end_pass(self) -> None:
        self._random["end"] = random_state()
        self.is_open, self._batches = False, iter(())
        self.source.end_pass()

    def release(self) -> None:
        """Let go of the data. `state` still works."""
        layout = self.source.layout
        self.source, self._batches, self._way_back = Source(()), iter(()), None
        self.source.layout = layout
        self._ahead.clear()
