"""Names each loss as the script does."""

from __future__ import annotations

import sys
from types import FrameType
from typing import Hashable, Iterator

from tfbridge._base.types import Tensor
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

    def of(self, owner: Hashable, name: str) -> str:
        if owner not in self._given:
            taken, label, count = set(self._given.values()), name, 1
            while label in taken:
                count += 1
                label = f"{name} ({count})"
            self._given[owner] = label
        return self._given[owner]
