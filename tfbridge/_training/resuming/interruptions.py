"""Tells a call of `train` that was interrupted from one that the user's code left with `break`.

A generator is closed in the same way in both cases, so this goes by what is around it.
"""

from __future__ import annotations

import itertools
import linecache
import opcode
import sys
import types
from typing import Iterator, NamedTuple

from tfbridge._base.user_code import is_project_file

_RAISE = opcode.opmap["RAISE_VARARGS"]


def raises_keyboard_interrupt(frame: types.FrameType | None) -> bool:
    """Whether the code that closes a generator is at a `raise KeyboardInterrupt` of its own."""
    if frame is None or frame.f_lasti < 0:
        return False
    code = frame.f_code
    return code.co_code[frame.f_lasti] == _RAISE and "KeyboardInterrupt" in code.co_names


def _user_lines() -> Iterator[int]:
    """Each line of the user's on the stack, innermost first, as a hash of its file's text too."""
    frame: types.FrameType | None = sys._getframe()
    while frame is not None:
        filename = frame.f_code.co_filename
        if is_project_file(filename):
            yield hash((tuple(linecache.getlines(filename)), frame.f_lineno))
        frame = frame.f_back


class Moment(NamedTuple):
    """Where a call is made: in which run of a notebook cell, if any, and from which code."""

    cell: int | None
    site: tuple[int, ...]
    # The last error that a prompt has shown.
    last_error: int

    @classmethod
    def now(cls) -> Moment:
        get_shell = getattr(sys.modules.get("IPython"), "get_ipython", None)
        cell = getattr(get_shell and get_shell(), "execution_count", None)
        site = tuple(itertools.islice(_user_lines(), 1 if cell is None else None))
        return cls(cell, site, id(getattr(sys, "last_value", None)))

    def is_same_cell(self, other: Moment) -> bool:
        return self.cell is not None and self.cell == other.cell

    def has_failed_since(self, earlier: Moment) -> bool:
        return self.cell is not None and self.last_error != earlier.last_error
