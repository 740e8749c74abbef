"""Tells a variable that starts from a random draw from one that is loaded or constant."""

from __future__ import annotations

from typing import Collection

from tfbridge._base.types import Array, Operation, Session
from tfbridge._graph.walk import ops_needed
from tfbridge._run.watching.graphs import random_ops_among
from tfbridge._verify import arrays
from tfbridge._verify.probes.host_random import HostRandom
from tfbridge._verify.probes.variables import Tracked, Variables, read


class Starts:
    """It goes by the value, so a variable that is drawn and then loaded counts as loaded."""

    def __init__(self, variables: Variables, host: HostRandom) -> None:
        self._variables, self._host = variables, host
        self._drawn: set[bytes] = set()  # The checksums of their first values.
        # Those that have been initialized, or not been read, since they were last compared.
        self._fresh: set[Tracked] = set()
        self._last_session: dict[Tracked, int] = {}

    def note_eager_draw(self, tracked: Tracked) -> None:
        self._note_draws(None, [tracked])

    def note_run(self, session: Session, ops: Collection[Operation]) -> None:
        """A run of these ops has initialized variables."""
        here = self._variables.of_graph(session.graph)
        started = [each for each in here if each.get().initializer in ops]
        self._fresh.update(started)
        drawn = [e for e in started if random_ops_among(ops_needed([e.get().initializer]))]
        self._note_draws(session, drawn)

    def _note_draws(self, session: Session, drawn: list[Tracked]) -> None:
        for _, value in read(session, [each for each in drawn if each.size]):
            if value.size == 1 or value.min() != value.max():
                self._drawn.add(arrays.checksums(value).tobytes())

    def take_freshness(self, tracked: Tracked, session: Session) -> bool:
        """Whether the variable is new in this session, or has started anew, since the last call."""
        is_fresh = tracked in self._fresh or self._last_session.get(tracked) != id(session)
        self._fresh.discard(tracked)
        self._last_session[tracked] = id(session)
        return is_fresh

    def is_drawn(self, value: Array) -> bool:
        """A copy of a drawn variable, such as a target network, is drawn too."""
        if self._drawn and arrays.checksums(value).tobytes() in self._drawn:
            return True
        return value.dtype.kind == "f" and self._host.has_drawn(value)
