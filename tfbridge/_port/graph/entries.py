"""An entry is the function that takes the place of all the runs that feed and fetch the same."""

from __future__ import annotations

from typing import Any, Hashable, Iterable, Iterator, NamedTuple, Sequence

import libcst as cst

from tfbridge._port.graph.builders import draws_a_batch
from tfbridge._port.graph.units import Read, Role, Unit, Value
from tfbridge._port.porting import STEP, Porting
from tfbridge._port.rewrites.calls import Unported
from tfbridge._port.watching import facts

# What it is decorated with, or that it is no compiled function.
TRAINING, EVALUATION, PLAIN, BUILDING = "training", "evaluation", "plain", "building"


class Output(NamedTuple):
    """One thing that a run fetches: a value by its name, or an expression."""

    node: Any
    value: Value | None


class Entry:
    def __init__(
        self, porting: Porting, feeds: Sequence[Value], optional: Iterable[Value] = ()
    ) -> None:
        self._porting = porting
        self.feeds, self.optional = list(feeds), set(optional)
        # The inputs that are always the same boolean.
        self.flags: dict[Value, bool] = {}
        # The unit that takes the batch which the caller passes first.
        self.batch: Unit | None = None
        self.roots: list[Read] = []
        self.outputs: list[Output] = []
        self.keys: list[str] = []  # What a step calls each of them.
        self.effects: list[Output] = []  # Expressions that are run, and not returned.
        self.units: list[Unit] = []
        self.reads: list[Read] = []
        self.kind, self.name = EVALUATION, ""
        self.is_stateless = False  # Whether Keras's layers must leave their variables alone.
        self.loss: Value | None = None
        self.home: Any = None
        self.anchor: Any = None  # A node in the scope of one of its runs.

    def parameters(self) -> list[Value]:
        drawn = self.batch.values if self.batch else []
        fed = [value for value in self.feeds if value not in self.flags]
        return [*drawn, *sorted(fed, key=self.optional.__contains__)]

    def expressions(self) -> list[Any]:
        """What its runs fetch that has no name of the graph's."""
        return [output.node for output in (*self.outputs, *self.effects) if output.value is None]

    def signature(self) -> Hashable:
        """Runs that agree in this share one entry."""
        texts = tuple(
            self._porting.program.of(node).tree.source(node) for node in self.expressions()
        )
        inputs = frozenset(self.feeds), frozenset(self.optional), tuple(self.flags.items())
        results = tuple(output.value for output in self.outputs)
        return inputs, results, texts, frozenset(self.units), self.home

    def _code(self) -> list[Any]:
        return [*(unit.code for unit in self.units), *self.expressions()]

    def needs(self) -> list[str]:
        return list(dict.fromkeys(n for node in self._code() for n in self._porting.needs_of(node)))

    def is_step(self) -> bool:
        return self.kind == TRAINING or STEP in self.needs() or bool(self.updates())

    def updates(self) -> list[cst.Call]:
        return [call for node in self._code() for call in self._porting.updates_in(node)]

    def require(self, reads: Iterable[Read]) -> None:
        """Add the units that these values come from, as far back as what is fed."""
        pending, units, found, batch = list(reads), list(self.units), list(self.reads), self.batch
        while pending:
            read = pending.pop()
            value, unit = read.value, read.value.unit
            found.append(read)
            is_given = value in self.feeds and value not in self.optional
            if is_given or not value.is_graph or unit in units:
                continue
            if unit.role is Role.GRAPH:
                _check_unambiguous(self._porting, unit)
                units.append(unit)
                pending += (*unit.reads, *unit.after)
            elif draws_a_batch(self._porting.program, unit.assigned) and batch in (None, unit):
                batch = unit
            elif value not in self.feeds:
                raise Unported(
                    f"This run does not feed `{value.key[1]}`, and needs a statement that takes it"
                    + self._place_of(read),
                    "that statement as two in the original, one for each result, and port again",
                )
        self.units, self.reads, self.batch = units, found, batch

    def _place_of(self, read: Read) -> str:
        if read.node is None:
            return ""
        source = self._porting.program.of(read.node)
        return f" ({source.place(read.node)})"

    def owner_of(self, home: Any) -> Any:
        """The expression for the object of this class, as its code outside the class has it."""
        reads = [
            r for r in self.reads if r.value.unit.home is home and r.owner and r.value.is_graph
        ]
        outside = [
            r.owner
            for r in reads
            if self._porting.program.class_of(self._porting.program.scope(r.owner)) is not home
        ]
        if len({self._porting.program.of(owner).tree.source(owner) for owner in outside}) > 1:
            raise Unported(
                f"This run uses two objects of {home.name.value}",
                "a call for each, or one step that calls both",
            )
        return outside[-1] if outside else None

    def find_loss(self) -> None:
        """The value that its first gradient is taken of, if that has a name."""
        porting = self._porting
        if len(self.updates()) > 1 and self.outputs:  # Then each keeps its own name.
            return
        for unit in sorted(self.units, key=lambda each: each.position, reverse=True):
            nodes = [porting.losses[call] for call in unit.calls() if call in porting.losses]
            nodes += (node for call in unit.calls() for node in _given_as_loss(porting, call))
            for read in unit.graph_reads():
                if (
                    read.node in nodes
                    and read.value.seen.kind in (facts.TENSOR, "")
                    and not self.loss
                ):
                    self.loss = read.value


def _given_as_loss(porting: Porting, call: cst.Call) -> Iterator[Any]:
    """The arguments of which a function of the user's takes a gradient, just as it gets them."""
    program, function = porting.program, porting.program.callee(call)
    for inner in program.of(function).tree.within(function) if function else ():
        values = program.values_of(porting.losses[inner]) if inner in porting.losses else []
        if len(values) == 1 and isinstance(values[0], cst.Param):
            argument = program.argument(call, values[0])
            yield from [argument.value] if argument else []


def _check_unambiguous(porting: Porting, unit: Unit) -> None:
    for read in unit.reads:
        if porting.flow.definitions.has_alternatives(read, unit):
            raise Unported(
                f"`{read.value.key[1]}` is set in a branch or a loop that also makes "
                "placeholders or runs the graph",
                "those outside it in the original, and port again",
            )
