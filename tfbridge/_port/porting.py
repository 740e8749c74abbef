"""What the passes of one port share."""

from __future__ import annotations

import contextlib
from typing import Any, Iterator

import libcst as cst

from tfbridge._port import tables
from tfbridge._port.graph.flow import Flow
from tfbridge._port.graph.sites import Site
from tfbridge._port.graph.units import Unit, Value
from tfbridge._port.program import Program
from tfbridge._port.rewrites.calls import ARG_SCOPE, Conversion, Unported
from tfbridge._port.rewrites.layers import LayerCall
from tfbridge._port.tables import row

STEP = "step"


class Porting:
    flow: Flow

    def __init__(self, program: Program) -> None:
        self.program = program
        self.sites: list[Site] = []
        self.conversions: dict[cst.Call, Conversion] = {}
        self.layers: dict[cst.Call, LayerCall] = {}
        # The calls that need something from the step that runs them: `STEP`, or a list to fill.
        self.needs: dict[cst.Call, str] = {}
        # The calls that read such a list.
        self.gatherers: set[cst.Call] = set()
        # The calls that read a collection which variables joined when they were made.
        self.joined: set[cst.Call] = set()
        # The whole tag of each summary that is made within a name scope.
        self.tags: dict[cst.Call, str] = {}
        # The calls that update, and the expression of the loss at each that takes a gradient.
        self.updates: set[cst.Call] = set()
        self.losses: dict[cst.Call, Any] = {}
        # The learning rates that stay functions of the step counter.
        self.schedules: set[Value] = set()
        # The units that make variables when they are first run, and whether something needs those
        # variables before the first step.
        self.makers: list[Unit] = []
        self.needs_variables_early = False

    def convert_calls(self) -> None:
        for source, call in self.program.calls():
            name = source.tree.tf_name(call)
            if tables.rows_for(name):
                with self.leaving(call):
                    conversion = Conversion(self.program, call, name)
                    parts = [conversion]
                    if conversion.row.kind in (row.APPLIED, row.WEIGHTED, row.SCHEDULE):
                        self.layers[call] = LayerCall(self.program, conversion)
                        parts = self.layers[call].parts
                    for part in parts:
                        part.note_uses()
                    self.conversions[call] = conversion

    def calls_from(self, node: Any) -> Iterator[cst.Call]:
        """Those in it, and in the helpers that it calls."""
        for each in (node, *self.flow.helpers_below(node)):
            source = self.program.of(each)
            yield from (c for c in source.tree.within(each) if not source.is_dropped(c, each))

    def updates_in(self, node: Any) -> list[cst.Call]:
        return [call for call in self.calls_from(node) if call in self.updates]

    def needs_of(self, node: Any) -> list[str]:
        found = {self.needs[call] for call in self.calls_from(node) if call in self.needs}
        return sorted(found, key=lambda name: (name != STEP, name))

    @contextlib.contextmanager
    def leaving(self, node: Any) -> Iterator[None]:
        """If the block cannot port this node, it is left to the user."""
        try:
            yield
        except Unported as problem:
            source, (reason, form) = self.program.of(node), problem.args
            blocks = (each for each in source.tree.around(node) if isinstance(each, cst.With))
            for item in (item.item for block in blocks for item in block.items):
                if self.program.is_call_of(item, ARG_SCOPE):  # It is taken out of the port.
                    form += f", with the arguments of line {source.line_of(item)}"
            source.leave(node, reason, form)
