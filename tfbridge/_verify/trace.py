"""A recording of every link of a script's steps, and its file.

docs/internals/file-formats.md describes the file. The arrays stay in it until they are needed, and
the rest refers to them by name.
"""

from __future__ import annotations

import contextlib
import dataclasses
import math
import zipfile
from typing import Any, Iterator, Mapping, NamedTuple

import numpy as np

from tfbridge._base.archive import Archive, Format, add_array, add_manifest
from tfbridge._base.types import Array
from tfbridge._verify.arrays import digest, is_numeric
from tfbridge.errors import FileError

FORMAT = Format("trace", 2, "Make one with `tfbridge record -o TRACE SCRIPT`.")
# The manifest is written last, so this first entry tells a trace from another zip file.
FIRST_ENTRY = "tfbridge trace"
_BYTES_FOR_AN_ENTRY = 400  # For its headers, and its mention in the manifest.
STEP, EVALUATION, END = "step", "evaluation", "end"


class OpSeed(NamedTuple):
    kind: str
    seed: int
    seed2: int


class RecordedVariable(NamedTuple):
    name: str
    shape: tuple[int, ...]
    dtype: str
    # A float variable that is trainable or no scalar. The others are counters and the like.
    is_weight: bool
    is_trainable: bool


class Change(NamedTuple):
    """A variable's value, where it is not what the event before left."""

    variable: int
    array: str
    blocks: str | None  # If it is given, the array holds these blocks alone.
    is_drawn: bool


class RecordedGradient(NamedTuple):
    variable: int
    array: str
    rows: str | None  # The indices of a sparse one.
    global_norm: float  # Of all the gradients that were taken together with it.


class Draw(NamedTuple):
    """A step's random draws of one distribution and size."""

    times: int
    checksum: int  # Of the numbers that the script itself would have drawn.
    # Eager draws outside a tape may be meant for something else than the step.
    is_surely_used: bool
    separate: int  # How many of them were given values of their own. 1 if they all shared.


@dataclasses.dataclass
class Event:
    """A training step, an evaluation or the end of a session, with the state before it."""

    kind: str
    updates: int  # How many were made before it. A step that runs two optimizers makes two.
    changes: list[Change] = dataclasses.field(default_factory=list)
    inputs: list[tuple[str, str]] = dataclasses.field(default_factory=list)
    outputs: list[tuple[str, str]] = dataclasses.field(default_factory=list)
    losses: list[tuple[str, float | None]] = dataclasses.field(default_factory=list)
    gradients: list[RecordedGradient] = dataclasses.field(default_factory=list)
    draws: dict[str, Draw] = dataclasses.field(default_factory=dict)


@dataclasses.dataclass
class Rates:
    """One optimizer's learning rates."""

    variables: list[int]
    # For each of its updates: the step, and the rate if that could be read.
    used: list[tuple[int, float | None]] = dataclasses.field(default_factory=list)
    # The rates that later updates will have, by their number from 0. It is empty if the rate
    # is not a function of that number alone.
    planned: dict[int, float] = dataclasses.field(default_factory=dict)


@dataclasses.dataclass
class Trace:
    script: list[str]
    seed: int
    environment: dict[str, str] = dataclasses.field(default_factory=dict)
    op_seeds: list[OpSeed] = dataclasses.field(default_factory=list)
    # The state of Python's or NumPy's generator before the first call of each kind.
    host_states: dict[str, str] = dataclasses.field(default_factory=dict)
    differences: list[str] = dataclasses.field(default_factory=list)
    # What gives the batches an order that another run need not repeat.
    chance: list[str] = dataclasses.field(default_factory=list)
    shuffles: bool = False  # Whether anything was seen that may put the samples in random order.
    shuffles_by: list[str] = dataclasses.field(default_factory=list)  # The functions for that.
    not_recorded: list[str] = dataclasses.field(default_factory=list)
    variables: list[RecordedVariable] = dataclasses.field(default_factory=list)
    # Those that one run writes several times in no fixed order, as a shared BatchNorm's averages.
    racing: list[str] = dataclasses.field(default_factory=list)
    events: list[Event] = dataclasses.field(default_factory=list)
    rates: list[Rates] = dataclasses.field(default_factory=list)
    # "steps" or "size" if the script was stopped by that limit, and "" if it ended.
    stopped_by: str = ""

    def events_of(self, kind: str) -> list[Event]:
        return [event for event in self.events if event.kind == kind]

    def array_names(self) -> Iterator[str]:
        yield from self.host_states.values()
        for event in self.events:
            yield from (name for _, name in (*event.inputs, *event.outputs))
            for entry in (*event.changes, *event.gradients):
                yield from filter(None, entry[1:3])


def for_json(value: Any) -> Any:
    """JSON has no NaN and no infinity."""
    if isinstance(value, dict):
        return {key: for_json(item) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [for_json(item) for item in value]
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value


class TraceWriter:
    """Writes each array as it comes, and equal ones once."""

    def __init__(self, path: str, name: str) -> None:
        """`path` is where it writes, and `name` what the user calls the trace."""
        self._name, self._zip = name, zipfile.ZipFile(path, "w")
        self._zip.writestr(zipfile.ZipInfo(FIRST_ENTRY), "")
        self._names: set[str] = set()
        self.size = 0

    def put(self, array: Array) -> str:
        if not is_numeric(array):  # NumPy would drop the zeros at the end of a string.
            array = np.array([item + b"." for item in array.flat], bytes).reshape(array.shape)
        name = digest(array)
        if name not in self._names:
            with self._writing():
                add_array(self._zip, name, array)
            self._names.add(name)
            self.size += array.nbytes + _BYTES_FOR_AN_ENTRY
        return name

    def finish(self, trace: Trace) -> None:
        with self._writing():
            add_manifest(self._zip, FORMAT, for_json(dataclasses.asdict(trace)))
            self._zip.close()

    @contextlib.contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise FileError(
                f"Cannot write the trace {self._name} beyond {self.size >> 20} MB: "
                f"{error.strerror}. Make room, or lower --steps or --max-megabytes. Any earlier "
                "trace there is unchanged."
            ) from error


class TraceFile(Archive):
    """An open trace of any format. Use it in a `with`."""

    def __init__(self, path: str) -> None:
        super().__init__(path, FORMAT)
        self.version = int(self.manifest["version"])

    def get(self, name: str) -> Array:
        array = self.read(name)
        if is_numeric(array):
            return array
        return np.array([item[:-1] for item in array.flat], object).reshape(array.shape)

    def trace(self) -> Trace:
        manifest = self.manifest
        with self.checked():
            trace = Trace(
                script=list(map(str, manifest["script"])),
                seed=int(manifest["seed"]),
                environment=_texts(manifest["environment"]),
                op_seeds=[OpSeed(str(k), int(a), int(b)) for k, a, b in manifest["op_seeds"]],
                host_states=_texts(manifest["host_states"]),
                differences=list(map(str, manifest["differences"])),
                chance=list(map(str, manifest["chance"])),
                shuffles=bool(manifest["shuffles"]),
                shuffles_by=list(map(str, manifest["shuffles_by"])),
                not_recorded=list(map(str, manifest["not_recorded"])),
                variables=[
                    RecordedVariable(str(name), tuple(map(int, shape)), str(dtype), *map(bool, how))
                    for name, shape, dtype, *how in manifest["variables"]
                ],
                racing=list(map(str, manifest["racing"])),
                events=list(map(_event, manifest["events"])),
                rates=list(map(_rates, manifest["rates"])),
                stopped_by=str(manifest["stopped_by"]),
            )
            steps = trace.events_of(STEP)
            if not (steps or trace.events_of(EVALUATION)) or not all(s.losses for s in steps):
                raise ValueError("it has no steps")
            for event in trace.events:
                for entry in (*event.changes, *event.gradients):
                    if entry[0] not in range(len(trace.variables)):
                        raise ValueError(f"it has no variable {entry[0]}")
        return trace


def _texts(entries: Mapping[str, Any]) -> dict[str, str]:
    return {str(key): str(value) for key, value in entries.items()}


def _number(value: Any) -> float | None:
    return None if value is None else float(value)


def _event(entry: Mapping[str, Any]) -> Event:
    return Event(
        kind=str(entry["kind"]),
        updates=int(entry["updates"]),
        changes=[Change(int(v), str(a), b and str(b), bool(d)) for v, a, b, d in entry["changes"]],
        inputs=[(str(name), str(array)) for name, array in entry["inputs"]],
        outputs=[(str(name), str(array)) for name, array in entry["outputs"]],
        losses=[(str(label), _number(value)) for label, value in entry["losses"]],
        gradients=[
            RecordedGradient(int(variable), str(array), rows and str(rows), float(size))
            for variable, array, rows, size in entry["gradients"]
        ],
        draws={
            str(k): Draw(int(n), int(c), bool(u), int(s))
            for k, (n, c, u, s) in entry["draws"].items()
        },
    )


def _rates(entry: Mapping[str, Any]) -> Rates:
    return Rates(
        variables=list(map(int, entry["variables"])),
        used=[(int(step), _number(rate)) for step, rate in entry["used"]],
        planned={int(number): float(rate) for number, rate in entry["planned"].items()},
    )
