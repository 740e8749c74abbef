"""What the rules find, and what they change."""

from __future__ import annotations

import enum
from typing import NamedTuple, Tuple

import libcst as cst

CODES = {
    "TB101": "A 1.x name that tfbridge supplies",
    "TB102": "A name that tfbridge does not supply",
    "TB103": "Standalone Keras",
    "TB104": "A name that Python or a library has removed",
    "TB105": "A name that 1.15 lacks too",
    "TB106": "Graph code with eager execution on",
    "TB107": "A test that refuses TensorFlow 2",
    "TB201": "A session opened in a loop",
    "TB202": "The initializer run in a loop",
    "TB203": "Ops built in a loop",
    "TB204": "The initializer run after weights were loaded",
    "TB205": "An update that is built and never run",
    "TB206": "BatchNorm updates that are never run",
    "TB207": "A `tf.function` made in a loop",
    "TB208": "A model made in a loop",
    "TB209": "`return` in a tensor loop",
    "TB210": "A list appended to in a tensor loop",
    "TB211": "A `TensorArray` write that is dropped",
    "TB212": "`training=True` where the update is optional",
    "TB213": "Data held in a trainable variable",
    "TB301": "A silent difference between versions",
    "TB302": "An op whose result has changed since 1.15",
    "TB303": "A call that may be written for either version",
}

# What `migrate` leaves alone, or had to assume.
LEFT = "TB401"

# A line of the parsed code, from 1, and a column, from 0.
Position = Tuple[int, int]


class Stops(enum.Enum):
    """Whether `tfbridge run` ends at a finding, if it comes to it."""

    NEVER = enum.auto()
    WITHOUT_V1 = enum.auto()  # In a program for TF2, which gets no old names.
    ALWAYS = enum.auto()


class Diagnostic(NamedTuple):
    node: cst.CSTNode
    code: str
    message: str
    stops: Stops = Stops.NEVER
    needs: str = ""  # A package to install, with which it does not stop.


class Edit(NamedTuple):
    start: Position
    end: Position
    text: str


class Location(NamedTuple):
    """Everything counts from 1. In a notebook, lines count within their cell."""

    path: str
    cell: int | None = None
    line: int = 1
    column: int = 1

    def __str__(self) -> str:
        cell = f"cell {self.cell}:" if self.cell else ""
        return f"{self.path}:{cell}{self.line}:{self.column}"


class Finding(NamedTuple):
    location: Location
    code: str
    message: str
    blocks: bool = False  # Whether it stops `tfbridge run` for a script that was judged.

    def __str__(self) -> str:
        return f"{self.location}: {self.code} {self.message}"

    def as_json(self) -> dict[str, object]:
        said = {"code": self.code, "message": self.message, "blocks": self.blocks}
        return {**self.location._asdict(), **said}


class UnreadableError(Exception):
    """One file cannot be done. The commands report it and go on."""

    def __init__(self, message: str, line: int = 0, blocks: bool = False) -> None:
        """It `blocks` if Python cannot read the file either."""
        super().__init__(message)
        self.line, self.blocks = line, blocks
        self.location: Location | None = None

    def finding(self, path: str) -> Finding:
        return Finding(self.location or Location(path), "TB001", str(self), self.blocks)


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"
