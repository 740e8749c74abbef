"""Names each loss as the script does."""

from __future__ import annotations

import sys
import weakref
from types import FrameType
from typing import Hashable, Iterator

from tfbridge._base.types import Graph, Session, Tensor
from tfbridge._base.user_code import is_user_defined, last_user_line


def _user_frames() -> Iterator[FrameType]:
    frame: FrameType | None = sys._getframe()
    while frame is not None:
        if last_user_line([(frame.f_code.co_filename, 0)]):
            yield frame
        frame = frame.f_back


def name_in_script(loss: Tensor) -> str:
    """The outermost of the user's variables or attributes that holds `loss` now."""
    found = "loss"
    for frame in _user_frames():
        scope = dict(frame.f_locals)
        owner = scope.get("self")
        if owner is not None and is_user_defined(type(owner)):
            scope.update(getattr(owner, "__dict__", {}))
        found = next((name for name, value in scope.items() if value is loss), found)
    return found


class Labels:
    """Keeps two optimizers from sharing a label."""

    def __init__(self) -> None:
        self._given: dict[Hashable, str] = {}
        self._sessions: dict[Hashable, weakref.ref[Session]] = {}

    def of(self, owner: Hashable, name: str, session: Session = None) -> str:
        if owner not in self._given:
            if session is not None:
                self._free_those_of_other_graphs(session.graph)
            taken, label, count = set(self._given.values()), name, 1
            while label in taken:
                count += 1
                label = f"{name} ({count})"
            self._given[owner] = label
        if session is not None:
            self._sessions[owner] = weakref.ref(session)
        return self._given[owner]

    def _free_those_of_other_graphs(self, graph: Graph) -> None:
        """An Estimator builds the same loss again, in a new graph, at each call of `train`."""
        for owner, reference in list(self._sessions.items()):
            session = reference()
            if session is None or (
                getattr(session, "_closed", False) and session.graph is not graph
            ):
                del self._sessions[owner], self._given[owner]
