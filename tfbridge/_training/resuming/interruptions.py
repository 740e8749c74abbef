"""Tells a call of `train` that was interrupted from one that the user's code left with `break`.

A generator is closed in the same way in both cases, so this goes by what is around it.
"""

from __future__ import annotations

import opcode
import sys
import types
from typing import NamedTuple

_RAISE = opcode.opmap["RAISE_VARARGS"]


def raises_keyboard_interrupt(frame: types.FrameType | None) -> bool:
    """Whether the code that closes a generator is at a `raise KeyboardInterrupt` of its own."""
    if frame is None or frame.f_lasti < 0:
        return False
    code = frame.f_code
    return code.co_code[frame.f_lasti] == _RAISE and "KeyboardInterrupt" in code.co_names


class Moment(NamedTuple):
    """Which notebook cell is running, if any, and the last error that a prompt has shown."""

    cell: int | None
    last_error: int

    @classmethod
    def now(cls) -> Moment:
        get_shell = getattr(sys.modules.get("IPython"), "get_ipython", None)
        cell = getattr(get_shell and get_shell(), "execution_count", None)
        return cls(cell, id(getattr(sys, "last_value", None)))

    def is_same_cell(self, other: Moment) -> bool:
        return self.cell is not None and self.cell == other.cell

    def has_failed_since(self, earlier: Moment) -> bool:
        return self.cell is not None and self.last_error != earlier.last_error
