"""Tells from the call stack what a library is doing for the user."""

from __future__ import annotations

import sys
from types import FrameType

from tfbridge._base.user_code import is_user_file
from tfbridge._run import old_libraries


def library_calls() -> tuple[list[FrameType], tuple[str, int] | None]:
    """The frames of the calls since the user's last line, and that line."""
    frame: FrameType | None = sys._getframe(1).f_back
    calls = []
    while frame is not None and not is_user_file(frame.f_code.co_filename):
        calls.append(frame)
        frame = frame.f_back
    return calls, (frame.f_code.co_filename, frame.f_lineno) if frame else None


def module_of(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__"))


def real_caller(frame: FrameType) -> FrameType:
    """`run` wraps some of a library's functions, to give old code their old behaviour."""
    while frame.f_back is not None and module_of(frame).startswith(old_libraries.__name__):
        frame = frame.f_back
    return frame
