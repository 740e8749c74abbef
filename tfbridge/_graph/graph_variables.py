"""Reads, writes and initializes a graph's variables, through the ops that they already have."""

from __future__ import annotations

from typing import Any, Iterable, Sequence

from tfbridge._base.types import (
    Array,
    Element,
    Fetches,
    Graph,
    Operation,
    Session,
    Tensor,
    Variable,
)
from tfbridge._graph.graph_copy import fetch_mapper, unfinalized
from tfbridge._graph.walk import ops_needed, predecessors, walk_up
from tfbridge._tf import patches
from tfbridge._tf.environment import tf
from tfbridge._tf.keras.generations import keras_2_modules
from tfbridge._tf.patches import BUILD_LOCK, Patch
from tfbridge._tf.variables import copies_of, is_reference_variable, is_variable, name_of
from tfbridge.errors import ConfigurationError

_HOLDERS = ("Variable", "VarHandleOp", "HashTable", "Mutable")


_VARIABLE_OPS = Patch(
    "Attributes on a graph's variable, with the ops that check and set it",
    patches.OBJECT,
    "So that the graph gains those ops only once",
)


def has_own_storage(value: Any) -> bool:
    """False for the result of `assign`, which passes for a variable but has no initializer."""
    return isinstance(value, tf.Variable) and value.initializer is not None


def variables_of(graph: Graph) -> list[Variable]:
    keys = tf.compat.v1.GraphKeys
    found = graph.get_collection(keys.GLOBAL_VARIABLES) + graph.get_collection(keys.LOCAL_VARIABLES)
    for backend in keras_2_modules("backend"):  # Its metrics are in no collection.
        found.extend(getattr(backend, "_GRAPH_VARIABLES", {}).get(graph, ()))
    found = [copy for v in found if is_variable(v) for copy in copies_of(v)]
    return list({id(v): v for v in found if has_own_storage(v)}.values())


def _run(session: Session, fetches: list[Element]) -> list[Array]:
    return session.run(fetches) if fetches else []  # An empty graph refuses even an empty run.


def which_have_values(session: Session, variables: Sequence[Variable]) -> list[bool]:
    checks = [_check_op(variable) for variable in variables]
    answers = iter(_run(session, [check for check in checks if check is not None]))
    return [
        _is_readable(session, variable) if check is None else bool(next(answers))
        for variable, check in zip(variables, checks)
    ]


def _check_op(variable: Variable) -> Tensor:
    check = getattr(variable, "_is_initialized_op", None)
    if check is None and not variable.graph.finalized:
        with variable.graph.as_default(), tf.control_dependencies(None):
            check = tf.compat.v1.is_variable_initialized(variable)
        _VARIABLE_OPS.mark(variable, "_is_initialized_op", check)
    return check


def _is_readable(session: Session, variable: Variable) -> bool:
    try:
        session.run(variable)
    except tf.errors.FailedPreconditionError:
        return False
    return True


def read_values(session: Session, variables: Sequence[Variable]) -> list[tuple[Any, Any]]:
    """Each of these variables that has a value in the session, with that value."""
    ready = [v for v, has in zip(variables, which_have_values(session, variables)) if has]
    return list(zip(ready, _run(session, ready)))


def write_values(session: Session, values: Sequence[tuple[Any, Any]]) -> None:
    """Feeding an initializer sets a variable with no new op."""
    feed: dict[Any, Any] = {}
    ops: list[Any] = []
    for variable, value in values:
        op, source = setter(variable, value)
        # Two variables that start from one tensor cannot both be set by feeding it.
        if source in feed and not variable.graph.finalized:
            op, source = _own_setter(variable)
        if source in feed:
            session.run(ops, feed)
            feed, ops = {}, []
        feed[source] = value
        ops.append(op)
    if ops:
        session.run(ops, feed)


def setter(variable: Variable, value: Array = None) -> tuple[Any, Any]:
    """An op that sets the variable, and the tensor to feed it."""
    source = variable.initializer.inputs[1]
    fits = source.shape.is_compatible_with(getattr(value, "shape", ()))
    if variable.shape.is_fully_defined() and variable.graph.is_feedable(source):
        return variable.initializer, source
    if variable.graph.finalized and fits and not hasattr(variable, "_tfbridge_setter"):
        return variable.initializer, source
    return _own_setter(variable)


def _own_setter(variable: Variable) -> tuple[Any, Any]:
    if not hasattr(variable, "_tfbridge_setter"):
        with variable.graph.as_default(), tf.control_dependencies(None):
            fed = tf.compat.v1.placeholder(variable.dtype.base_dtype, variable.shape)
            if is_reference_variable(variable):
                op = tf.compat.v1.assign(variable, fed, validate_shape=False).op
            else:
                op = variable.assign(fed, read_value=False)
        _VARIABLE_OPS.mark(variable, "_tfbridge_setter", (op, fed))
    return variable._tfbridge_setter


def depends_on_a_feed(element: Element) -> bool:
    return any(op.type == "Placeholder" for op in ops_needed([element]))


def _restores(op: Operation) -> bool:
    if op.type not in ("Assign", "AssignVariableOp"):
        return False
    source = op.inputs[1].op
    while source.type == "Identity":
        source = source.inputs[0].op
    return bool(source.type == "RestoreV2")


def _in_rounds(initializers: Sequence[Operation]) -> list[list[Any]]:
    """Groups to run in turn: a variable that starts from others comes after them."""
    rounds: dict[int, list[Any]] = {}
    for initializer in initializers:
        uses = sum(op.type in ("VarHandleOp", "VariableV2") for op in ops_needed([initializer]))
        rounds.setdefault(0 if uses <= 1 else initializer._id, []).append(initializer)
    return [rounds[key] for key in sorted(rounds)]


class Initializer:
    """Initializes each variable and table of a graph once, and none that has a value."""

    def __init__(self, session: Session) -> None:
        self.count = 0
        self._session, self._graph = session, session.graph
        self._version = -1
        self._seen: dict[int, Any] = {}
        self._uncollected: list[Any] = []
        self._need_no_values: set[frozenset[Any]] = set()

    def include(self, variables: Iterable[Variable]) -> None:
        """Also look after these, which may be in no collection."""
        new = [v for v in variables if id(v) not in self._seen and has_own_storage(v)]
        if new:
            self._uncollected.extend(new)
            self._version = -1

    def is_behind(self) -> bool:
        return bool(self._graph.version != self._version)

    def _tables(self) -> list[Element]:
        return list(self._graph.get_collection(tf.compat.v1.GraphKeys.TABLE_INITIALIZERS))

    def catch_up_for(self, fetches: Fetches) -> None:
        """Catch up if these fetches use a value. Ours must not run ahead of the user's own."""
        if not self.is_behind():
            return
        elements = fetch_mapper(self._graph, fetches).unique_fetches()
        ops = frozenset(getattr(element, "op", element) for element in elements)
        if ops not in self._need_no_values:
            if self._use_values(ops):
                self.catch_up()
            else:
                self._need_no_values.add(ops)

    def _use_values(self, ops: Iterable[Operation]) -> bool:
        starts = {v.initializer for v in variables_of(self._graph)}
        starts.update(getattr(table, "op", table) for table in self._tables())

        def uses(found: Iterable[Operation]) -> list[Operation]:
            return [op for op in found if op not in starts and not _restores(op)]

        needed = walk_up(uses(ops), lambda op: uses(predecessors(op)))
        return any(op.type.startswith(_HOLDERS) for op in needed)

    def catch_up(self) -> None:
        if self._graph.version != self._version:
            with BUILD_LOCK:
                self._initialize_new()

    def _initialize_new(self) -> None:
        found = {id(v): v for v in (*variables_of(self._graph), *self._uncollected)}
        new = [variable for key, variable in found.items() if key not in self._seen]
        empty = [v for v, has in zip(new, which_have_values(self._session, new)) if not has]
        _refuse_lost_values(empty)
        ops = [v.initializer for v in empty if not depends_on_a_feed(v.initializer)]
        for group in _in_rounds(ops):
            self._session.run(group)
        self.count += len(ops)
        self._seen.update(found)
        self._uncollected.clear()
        for table in self._tables():
            if id(table) not in self._seen and not depends_on_a_feed(table):
                self._initialize_table(table)
            self._seen[id(table)] = table
        self._version = self._graph.version

    def _initialize_table(self, table: Element) -> None:
        try:
            self._session.run(table)
        except tf.errors.FailedPreconditionError:
            if not self._is_filled(table):
                raise
        else:
            self.count += 1

    def _is_filled(self, initializer: Element) -> bool:
        """Whether its table has its entries already. One that failed to load has none."""
        size_ops = {"HashTable": "LookupTableSize", "HashTableV2": "LookupTableSizeV2"}
        with unfinalized(self._graph), self._graph.as_default(), tf.control_dependencies(None):
            sizes = [
                getattr(tf.raw_ops, size_ops[op.type])(table_handle=op.outputs[0])
                for op in ops_needed([initializer])
                if op.type in size_ops
            ]
        return bool(sizes) and all(self._session.run(sizes))


def _refuse_lost_values(empty: Sequence[Variable]) -> None:
    lost = [name_of(v) for v in empty if getattr(v, "_keras_initialized", False)]
    if lost:
        raise ConfigurationError(
            f"Keras gave {', '.join(sorted(lost)[:5])} a value in another session, and starting "
            "them afresh would lose it. Give that session as session=; or, if it is gone, set or "
            "load the weights again now that the loop exists."
        )
