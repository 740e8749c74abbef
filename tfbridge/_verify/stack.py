"""Tells from the call stack what a library is doing for the user."""

from __future__ import annotations

import os
import sys
from typing import Any

from tfbridge._base.user_code import is_user_file


def library_calls() -> tuple[str, Any]:
    """The calls since the user's last line, as "folder/file:function" words, and that line."""
    frame: Any = sys._getframe(1)
    calls = []
    while frame is not None and not is_user_file(frame.f_code.co_filename):
        place = "/".join(frame.f_code.co_filename.split(os.sep)[-2:])
        calls.append(f"{place}:{frame.f_code.co_name}")
        frame = frame.f_back
    return " ".join(calls), frame and (frame.f_code.co_filename, frame.f_lineno)
