"""The calls that make variables, layers or optimizers, and their new text."""

from __future__ import annotations

import re
from typing import Any, Iterator, NamedTuple

import libcst as cst

from tfbridge._port.graph.units import Role, Unit
from tfbridge._port.porting import Porting
from tfbridge._port.rewrites.calls import Unported, bound, is_none, operand
from tfbridge._port.tables import row
from tfbridge._port.watching import facts
from tfbridge._port.watching.facts import Execution
from tfbridge._source.tree import dotted, text_of

VARIABLE, NAMED, LAYER, OBJECT, OPTIMIZER = "variable", "named", "layer", "object", "optimizer"
_GLOBAL_STEP = " ".join(
    f"{module}.{verb}_global_step"
    for module in ("train", "contrib.framework")
    for verb in ("get", "create", "get_or_create")
)
_GET_VARIABLE = ["name", "shape", "dtype", "initializer", "regularizer", "trainable"]
_KINDS = {row.WEIGHTED: LAYER, row.CELL: OBJECT, row.OPTIMIZER: OPTIMIZER}


class Use(NamedTuple):
    """One time that a creator ran. `calls` lead to it from `unit`, and end with its own."""

    owner: int
    scope: str
    unit: Unit | None
    calls: list[Any]
    variables: frozenset[str]

    @property
    def is_in_graph(self) -> bool:
        return self.unit is not None and self.unit.role is Role.GRAPH


class Creator:
    def __init__(self, porting: Porting, call: cst.Call, kind: str) -> None:
        self.porting, self.call, self.kind = porting, call, kind
        self.source = source = porting.program.of(call)
        self.conversion, self.layer = porting.conversions.get(call), porting.layers.get(call)
        self.is_global_step = porting.program.is_call_of(call, _GLOBAL_STEP)
        self.given = self.conversion.given if self.conversion else {}
        if kind == NAMED and not self.is_global_step:
            self.given = bound(source, call, _GET_VARIABLE)
            self._check_arguments()
        self.uses = list(map(self._use, source.executions(call)))
        # The rate that a step computes and gives to this optimizer, if any.
        self.live_rate: Any = None

    def is_in_graph(self) -> bool:
        """Whether a step may run it. For one that the run did not reach, the source decides."""
        return any(unit.role is Role.GRAPH for unit in self.units())

    def units(self) -> list[Unit]:
        """Those that run it, or that would if they took other branches."""
        moved = (unit for unit in self.porting.flow.units if unit.role is Role.GRAPH)
        unseen = (unit for unit in moved if not (self.uses and unit.source.is_reached(unit.node)))
        reaching = [unit for unit in unseen if self.call in self.porting.calls_from(unit.code)]
        return list(dict.fromkeys([*(use.unit for use in self.uses if use.unit), *reaching]))

    def name(self) -> Any:
        """The expression of the name by which 1.x shared its variables; else None."""
        node = self.given.get("name", self.given.get("scope"))
        return node if self.kind in (NAMED, LAYER) and not is_none(node) else None

    def settings(self) -> list[Any]:
        """The expressions that its object is made from."""
        if self.layer:
            return [
                node
                for part in self.layer.parts
                for key, node in part.given.items()
                if part.is_setting(key)
            ]
        return [arg.value for arg in self.call.args if arg.value is not self.live_rate]

    def made(self, indent: str = "", used: int = 0) -> str:
        """The expression that makes it, for all but a layer function."""
        if self.kind == NAMED:
            made = self.source.out.bracketed("tf.Variable(", self._variable(), ")", indent, used)
            return self.regularized(made)
        if self.conversion and self.kind == OPTIMIZER:
            start = f"{self.conversion.new_name()}("
            return self.source.out.bracketed(start, self.conversion.arguments(), ")", indent, used)
        return self.conversion.text() if self.conversion else self.source.out.inner(self.call)

    def has_regularizer(self) -> bool:
        return self.kind == NAMED and not is_none(self.given.get("regularizer"))

    def regularized(self, variable: str) -> str:
        if not self.has_regularizer():
            return variable
        regularizer = self.source.out.text(self.given["regularizer"])
        return f"{self.source.spelled('helpers.regularized')}({variable}, {regularizer})"

    def made_in_place(self) -> str:
        return self.made(
            self.source.out.indent_of(self.call), self.source.tree.span(self.call)[0][1]
        )

    def used_as(self, *objects: str) -> str:
        """What stands in the place of the call, once its objects are made elsewhere."""
        if self.layer:
            return self.layer.applied(objects)
        if self.live_rate is None:
            return objects[0]
        rate = self.source.out.text(self.live_rate)
        return f"{self.source.spelled('helpers.with_rate')}({objects[0]}, {rate})"

    def initial_value(self) -> str:
        if self.is_global_step:
            return "tf.constant(0, tf.int64)"
        source, text, seen = self.source, self.source.out.text, self._seen("initializer")
        initializer, shape, dtype = (self.given.get(k) for k in ("initializer", "shape", "dtype"))
        if is_none(shape) or seen.kind == facts.TENSOR:
            return text(self.given["initializer"])
        is_size = self._seen("shape").name == "int" or isinstance(shape, cst.Integer)
        arguments = ("[{}]" if is_size else "{}").format(text(self.given["shape"]))
        if dtype is not None and text(dtype) not in ("tf.float32", "None"):
            arguments += f", {text(dtype)}"
        elif not (is_none(initializer) or self._gives_floats(initializer)):
            arguments += ", dtype=tf.float32"
        is_float = (source.seen(self.call).dtype or "float").startswith("float")
        default = "keras.initializers.GlorotUniform()" if is_float else "tf.zeros"
        if initializer is None or is_none(initializer):
            return f"{default}({arguments})"
        function = operand(source, initializer)
        parameters = (v for v in source.tree.values(initializer) if isinstance(v, cst.Param))
        if seen.kind == facts.NONE or any(dotted(each.default) == "None" for each in parameters):
            return f"({function} or {default})({arguments})"
        is_named = bool(dotted(initializer) and source.tree.tf_name(initializer))
        is_class = seen.kind == facts.CLASS or (not seen.kind and is_named)
        return f"{function}{'()' * is_class}({arguments})"

    def trainable(self) -> list[str]:
        node = self.given.get("trainable")
        text = "False" if self.is_global_step else node and self.source.out.text(node)
        return [f"trainable={text}"] if text and text not in ("True", "None") else []

    def own_name(self) -> str:
        return (
            self.source.literal("global_step")
            if self.is_global_step
            else self.source.out.text(self.name())
        )

    def old_name(self) -> str:
        """What 1.x called its variable, or the layer that holds its variables."""
        names = sorted(map(facts.name_of, self.uses[0].variables)) if self.uses else []
        if names and self.kind in (LAYER, OBJECT):
            return min((name.rpartition("/")[0] for name in names), key=len)
        return names[0] if names else ""

    def _gives_floats(self, initializer: Any) -> bool:
        """Without a dtype, `constant_initializer(0)` gives integers, and so may the user's own."""
        tree = self.source.tree
        names = [tree.tf_name(value) for value in tree.values(initializer) or [initializer]]
        return all(name and "constant" not in name.lower() for name in names)

    def _variable(self) -> list[str]:
        is_one = len({use.variables for use in self.uses}) == 1 and text_of(self.name())
        name = self.source.literal(self.old_name()) if is_one else self.own_name()
        start = ["0", "dtype=tf.int64"] if self.is_global_step else [self.initial_value()]
        return [*start, *self.trainable(), f"name={name}"]

    def _seen(self, key: str) -> facts.Seen:
        arg = self.source.tree.parent.get(self.given.get(key))  # type: ignore[arg-type]
        return (
            self.porting.program.seen_argument(self.call, arg)
            if isinstance(arg, cst.Arg)
            else facts.UNKNOWN
        )

    def _check_arguments(self) -> None:
        for key, node in self.given.items():
            if key not in (*_GET_VARIABLE, "collections") and not is_none(node):
                raise Unported(
                    f"`{key}` of tf.get_variable has no counterpart",
                    f"`tf.Variable`, and by hand what `{key}` did",
                )
        self.source.dropped.update(filter(None, [self.given.get("collections")]))
        self.given.setdefault("shape", None)
        if is_none(self.given["shape"]) and is_none(self.given.get("initializer")):
            raise Unported(
                "This looks a variable up by its name", "the name of the variable's object"
            )

    def _use(self, execution: Execution) -> Use:
        flow = self.porting.flow
        calls = [*(self.porting.program.nodes[number] for number in execution.stack), self.call]
        start = max((n for n, call in enumerate(calls) if flow.unit_of(call)), default=0)
        variables = execution.variables if self.kind == LAYER else execution.result.variables()
        unit = flow.unit_of(calls[start])
        return Use(execution.owner, execution.scope, unit, calls[start:], frozenset(variables))


def find_creators(porting: Porting) -> Iterator[Creator]:
    program = porting.program
    for source, call in program.calls():
        conversion, name = porting.conversions.get(call), source.tree.tf_name(call)
        kind = _KINDS.get(conversion.row.kind, "") if conversion else ""
        if conversion and name == "Variable":
            kind = VARIABLE
        elif program.is_call_of(call, f"get_variable {_GLOBAL_STEP}"):
            kind = NAMED
        elif re.match(r"keras\.(layers|models|Sequential|Model)", name):
            seen = source.seen(call)
            kind = OBJECT if seen.kind == facts.LAYER and seen.variables() else ""
        if kind and not source.is_dropped(call):
            with porting.leaving(call):
                yield Creator(porting, call, kind)
