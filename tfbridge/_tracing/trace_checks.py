"""Refuses code that traces without complaint and then computes something else than it says."""

from __future__ import annotations

import ast
import linecache
import random
from typing import Any, Iterator, Sequence

import numpy as np

from tfbridge._base.types import Tensor
from tfbridge._tf.extensions import OpObserver
from tfbridge._tracing.diagnostics import line_in_step, source_line
from tfbridge._tracing.guards.survey import Survey
from tfbridge.errors import StepError

_BRANCHES = frozenset({"While", "StatelessWhile", "If", "StatelessIf"})
_VIEWS = frozenset(
    {"Identity", "Reshape", "Squeeze", "ExpandDims", "StridedSlice", "Slice", "StopGradient"}
)
_MAY_KEEP = frozenset({"AssignVariableOp", "If"})
_GROWS_A_LIST = frozenset({"append", "extend", "insert", "appendleft"})


class ControlFlowCheck:
    """Watches a trace for lists filled under tensor control flow, and for dropped writes."""

    def __init__(self) -> None:
        self._branches: set[tuple[str, int]] = set()
        self._writes: set[tuple[str, int]] = set()

    def observe(
        self, kind: str, inputs: object, attributes: object, outputs: Sequence[Tensor]
    ) -> None:
        if kind in _BRANCHES or kind == "TensorListSetItem":
            line = line_in_step(traceback_here(outputs))
            if line:
                (self._branches if kind in _BRANCHES else self._writes).add(line)

    def check(self) -> None:
        for filename, line in sorted(self._writes):
            for node in _statements_at(filename, line):
                if isinstance(node, ast.Expr) and _method_name(node.value) == "write":
                    raise StepError(
                        "The result of TensorArray.write is dropped, so the array would stay "
                        f"empty.\n  {source_line(filename, line)}\n"
                        "Write `array = array.write(i, value)`."
                    )
        for filename, line in sorted(self._branches):
            for node in _statements_at(filename, line):
                if isinstance(node, (ast.For, ast.While, ast.If)):
                    _refuse_appends(node, filename)


def traceback_here(outputs: Sequence[Tensor]) -> Any:
    # An op's traceback, unlike Python's, is mapped back from AutoGraph's code to the user's.
    return outputs[0].op.traceback if isinstance(outputs, (list, tuple)) and outputs else ()


def _statements_at(filename: str, line: int) -> Iterator[ast.stmt]:
    try:
        tree = ast.parse("".join(linecache.getlines(filename)))
    except (SyntaxError, ValueError):
        return
    statements = [node for node in ast.walk(tree) if isinstance(node, ast.stmt)]
    # The op may come from a later line of a statement that spans several.
    start = max((node.lineno for node in statements if node.lineno <= line), default=line)
    yield from (node for node in statements if node.lineno == start)


def _method_name(node: ast.AST) -> str | None:
    if isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute):
        return node.func.attr
    return None


def _refuse_appends(statement: ast.stmt, filename: str) -> None:
    nodes = list(ast.walk(statement))
    made_inside = {
        name.id
        for node in nodes
        if isinstance(node, (ast.Assign, ast.AnnAssign))
        for name in ast.walk(node)
        if isinstance(name, ast.Name) and isinstance(name.ctx, ast.Store)
    }
    for node in nodes:
        if isinstance(node, ast.Expr) and _method_name(node.value) in _GROWS_A_LIST:
            owner = node.value.func.value  # type: ignore[attr-defined]
            while isinstance(owner, (ast.Attribute, ast.Subscript)):
                owner = owner.value
            if getattr(owner, "id", None) not in made_inside:
                raise StepError(
                    "A list is appended to inside a loop or branch on a tensor. That code is "
                    "traced once, so the list would get exactly one item.\n"
                    f"  {source_line(filename, node.lineno)}\n"
                    "Collect with `array = array.write(i, value)` on a tf.TensorArray, or loop "
                    "over a static Python int."
                )


def random_states(survey: Survey) -> dict[str, str]:
    """The state of each Python or NumPy generator that the surveyed code can draw from."""
    generators = survey.labelled()
    if "random" in survey.names and any(value is np for _, value in generators):
        generators.append(("np.random", np.random))
    states = {}
    for label, value in generators:
        if value is random or isinstance(value, random.Random):
            if not isinstance(value, random.SystemRandom):
                states[label] = repr(value.getstate())
        elif value is np.random or isinstance(value, np.random.RandomState):
            _, key, *rest = value.get_state()
            states[label] = repr((np.asarray(key).tobytes(), rest))
        elif type(value).__name__ == "Generator" and hasattr(value, "bit_generator"):
            states[label] = repr(value.bit_generator.state)
    return states


def refuse_frozen_randomness(name: str, before: dict[str, str], survey: Survey) -> None:
    for label, state in random_states(survey).items():
        if before.get(label, state) != state:
            raise StepError(
                f"{name} draws from {label}. Python code runs only while it is traced, so every "
                "call would get the same numbers. Use tf.random, or draw outside and give the "
                "numbers as an argument."
            )


def new_variables_error(name: str) -> StepError:
    return StepError(
        f"{name} makes new variables every time it runs, so nothing that it trains would last. "
        "Make layers, variables and optimizers once, outside it."
    )


def unwatched_message(name: str, labels: list[str]) -> str:
    roots = list(dict.fromkeys(label.partition("[")[0] for label in labels))
    listed = ", ".join(roots[:5]) + (f" and {len(roots) - 5} more" if roots[5:] else "")
    return (
        f"{name} reads more data than can be checked before every call, so a change made inside "
        f"{listed} may not take effect. Give data that changes as an argument, or keep it in a "
        "loop.variable. Mark data that never changes by making it a tuple or a tf.constant, or "
        "with array.setflags(write=False)."
    )


class KeptInputs:
    """Finds out whether a trace assigns one of its inputs, or a view of one, to a variable."""

    def __init__(self) -> None:
        self.found = False

    def starting_from(self, inputs: Sequence[Tensor]) -> OpObserver:
        views = {id(tensor): tensor for tensor in inputs}

        def observe(kind: str, operands: Any, attributes: Any, outputs: Any) -> None:
            if any(id(tensor) in views for tensor in operands):
                self.found |= kind in _MAY_KEEP
                if kind in _VIEWS and isinstance(outputs, (list, tuple)):
                    views.update((id(tensor), tensor) for tensor in outputs)

        return observe
