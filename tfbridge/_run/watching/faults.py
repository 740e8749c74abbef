"""Warns, once each, of a loop that grows the graph or re-initializes trained variables."""

from __future__ import annotations

import collections
import traceback
import warnings
import weakref
from typing import Hashable, MutableMapping, Sequence

from tfbridge._base.types import Graph, Operation, Session
from tfbridge._base.user_code import last_user_line
from tfbridge._run.watching.graphs import variable_behind
from tfbridge.errors import TfBridgeWarning

# A line that builds something lazily, once for each of a few models, is no loop.
_STEPS_THAT_MAKE_A_LOOP = 3
_RUNS_THAT_MAKE_A_LOOP = 10


class FaultWatch:
    def __init__(self) -> None:
        self._steps = 0
        self._warned: set[str] = set()
        self._growth: MutableMapping[Graph, dict[Hashable, list[int]]] = weakref.WeakKeyDictionary()
        # The names of the variables that were ever trained in each.
        self._graphs: MutableMapping[Graph, set[str]] = weakref.WeakKeyDictionary()
        self._sessions: MutableMapping[Session, set[str]] = weakref.WeakKeyDictionary()
        self._fresh_starts: collections.Counter[Hashable] = collections.Counter()
        self._last: tuple[int, int] | None = None

    def note_step(self, session: Session, trained: frozenset[Operation]) -> None:
        self._steps += 1
        if self._last != (id(session), id(trained)):
            self._last = id(session), id(trained)
            for owner, table in ((session, self._sessions), (session.graph, self._graphs)):
                table.setdefault(owner, set()).update(op.name for op in trained)

    def note_growth(self, new_ops: Sequence[Operation]) -> None:
        """These ops were made since the last run."""
        if not new_ops or "growth" in self._warned:
            return
        op = new_ops[-1]  # One that was imported from a GraphDef may have no traceback.
        line = last_user_line(tuple(frame)[:2] for frame in op.traceback or ())
        # Loading weights one by one assigns to another variable each time, and comes to an end.
        assigns = [new for new in new_ops[-4:] if new.type.startswith("Assign")]
        target = variable_behind(assigns[0].inputs[0]) if assigns else None
        counts = self._growth.setdefault(op.graph, {})
        steps = counts.setdefault((line, target and target.name), [])
        steps.append(self._steps)
        if len(set(steps) - {0}) >= _STEPS_THAT_MAKE_A_LOOP or len(steps) >= _RUNS_THAT_MAKE_A_LOOP:
            self._warn(
                "growth",
                line,
                f"This line adds ops to the graph each time round the loop ({op.graph.version} "
                "ops so far), so each run is slower than the last. Build them once, before the "
                "loop, and feed what changes through a placeholder.",
            )

    def note_initialization(self, session: Session, variables: frozenset[Operation]) -> None:
        names = {op.name for op in variables}
        lost = names & self._graphs.get(session.graph, set())
        if not lost or "initialization" in self._warned:
            return
        line = last_user_line(tuple(frame)[:2] for frame in traceback.extract_stack())
        self._fresh_starts[line] += 1
        self._last = None
        # One more session that starts afresh is usual: it goes on to restore a checkpoint.
        if lost & self._sessions.get(session, set()) or self._fresh_starts[line] > 1:
            self._warn(
                "initialization",
                line,
                f"This line re-initializes variables that were trained ({min(lost)} among them), "
                "so what they learned is lost. Keep one session, and run the initializer once, "
                "before the loop.",
            )

    def _warn(self, kind: str, line: tuple[str, int] | None, message: str) -> None:
        if line is not None:
            self._warned.add(kind)
            warnings.warn_explicit(message, TfBridgeWarning, *line)
