"""Reads a graph to learn which runs train, and on which loss."""

from __future__ import annotations

import contextlib
import traceback
from typing import Collection, Hashable, Iterable, Iterator, Mapping, NamedTuple, Sequence

from tfbridge._base.cache import BoundedDict
from tfbridge._base.types import Gradient, Graph, Operation, Tensor, Variable
from tfbridge._graph.walk import predecessors, walk_up
from tfbridge._run.lifetimes import RUNNING
from tfbridge._tf.environment import tf
from tfbridge._tf.patches import Patch

_VARIABLES = ("VariableV2", "Variable", "VarHandleOp")
_VIEWS = ("Identity", "ReadVariableOp", "Enter", "RefEnter", "Switch", "RefSwitch")
_ALIASES = ("Identity", "Reshape", "Squeeze", "ExpandDims", "StridedSlice", "Slice", "Cast")
_UPDATE_KERNELS = ("Apply", "ResourceApply", "SparseApply", "ResourceSparseApply")
_OPTIMIZERS = (*_UPDATE_KERNELS, "AssignSub")
_WRITERS = (*_OPTIMIZERS, "Assign", "Scatter", "ResourceScatter")
_READERS = (*_VARIABLES, "ReadVariableOp", "ResourceGather", "VariableShape", "Assert")
_NO_USE = ("IsVariableInitialized", "VarIsInitializedOp", "Assign", "AssignVariableOp")
_BATCH_SOURCES = ("IteratorGetNext", "QueueDequeue", "Unstage")
_MOST_PLANS = 256
_GRAPHS = Patch(
    "A graph's notes, and control inputs from each loss to its updates",
    RUNNING,
    "So that a loss is from before its update. It cannot be undone, because TensorFlow does not "
    "let an op change once a session has run it.",
)


class GradientCall:
    """One call of `tf.gradients` by variables."""

    def __init__(self, losses: Sequence[Tensor], variables: set[Operation], name: str) -> None:
        self.losses, self.variables, self.name = [_bare(loss) for loss in losses], variables, name


class RunEffects(NamedTuple):
    """What one combination of fetches and feeds does."""

    is_step: bool
    # Each objective whose gradient is computed, with its losses if fetching them is harmless.
    objectives: Sequence[tuple[GradientCall, Sequence[Tensor]]]
    trained: frozenset[Operation]
    initialized: frozenset[Operation]
    uses_variables: bool
    batch: Sequence[Tensor]
    random_ops: Sequence[str]
    # The objectives whose gradients the script gets to hold, and whether each is of second order.
    handed_out: Mapping[GradientCall, bool]
    # The variables that it sets from the script's own arrays.
    loaded: frozenset[Operation]
    ops: Collection[Operation]


def variable_behind(tensor: Tensor) -> Operation:
    """The variable op that a variable, or a tensor that only reads one, stands for."""
    op = getattr(getattr(tensor, "handle", tensor), "op", None)
    while op is not None and op.type in _VIEWS:
        op = op.inputs[0].op
    return op if op is not None and op.type in _VARIABLES else None


def _bare(loss: Tensor) -> Tensor:
    """Without the identities that only carry control dependencies."""
    while loss.op.type == "Identity" and not loss.op.inputs[0].dtype._is_ref_dtype:
        loss = loss.op.inputs[0]
    return loss


def _upstream(
    roots: Iterable[Operation],
    fed: Collection[str] = (),
    ends: Collection[Operation] = (),
    control: bool = True,
) -> set[Operation]:
    """The ops that `roots` need. The search includes `ends`, and goes no further from them."""
    return set(walk_up(roots, lambda op: () if op in ends else predecessors(op, fed, control)))


def _is_harmless(
    losses: Sequence[Tensor], running: set[Operation], fed: Collection[str] = ()
) -> bool:
    """Whether computing `losses` beside these ops needs no other feed, and changes no state."""
    if not all(loss.graph.is_fetchable(loss.op) for loss in losses):
        return False
    if any(_in_a_loop(loss.op) for loss in losses):
        return False
    extra = _upstream((loss.op for loss in losses), fed, running) - running
    return not any(
        op.type in ("Placeholder", "Print")
        or (op.type.startswith(_WRITERS) and variable_behind(op.inputs[0]) is not None)
        or (op.op_def.is_stateful and not op.type.startswith((*_READERS, "TensorArray")))
        for op in extra
    )


def _in_a_loop(op: Operation) -> bool:
    context = op._control_flow_context
    return context is not None and context.GetWhileContext() is not None and op.type != "Exit"


def random_ops_among(ops: Iterable[Operation]) -> list[str]:
    """Each as "type:seed:seed2", or as its type alone if its seed is a tensor."""
    found = []
    for op in ops:
        if op.type.startswith(("StatelessRandom", "StatelessTruncated", "StatefulUniform")):
            found.append(op.type)
        elif op.type.startswith(("Random", "Truncated", "Multinomial")) or "Sampler" in op.type:
            attributes = op.node_def.attr
            if "seed2" in attributes and "Queue" not in op.type:
                found.append(f"{op.type}:{attributes['seed'].i}:{attributes['seed2'].i}")
    return sorted(found)


class GraphNotes:
    """What is known of one graph. It lives and dies with the graph."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.version = 0
        self.plans: BoundedDict[Hashable, tuple[RunEffects, object]] = BoundedDict(_MOST_PLANS)
        self._objectives: dict[Operation, GradientCall] = {}  # By the op of each gradient.
        self._writers: dict[Operation, tuple[Operation, set[GradientCall]]] = {}
        self._initializers: dict[Operation, Operation] = {}

    @classmethod
    def of(cls, graph: Graph) -> GraphNotes:
        notes = getattr(graph, "_tfbridge_notes", None)
        if notes is None:
            notes = cls(graph)
            _GRAPHS.mark(graph, "_tfbridge_notes", notes)
        return notes

    def note_gradients(
        self,
        losses: Sequence[Tensor],
        sources: Sequence[Variable],
        gradients: Sequence[Gradient],
        name: str,
    ) -> None:
        pairs = [(variable_behind(s), g) for s, g in zip(sources, gradients) if g is not None]
        pairs = [(variable, g) for variable, g in pairs if variable is not None]
        objective = GradientCall(losses, {variable for variable, _ in pairs}, name)
        for _, gradient in pairs:
            self._objectives[getattr(gradient, "values", gradient).op] = objective

    def catch_up(self, order_losses_first: bool) -> list[Operation]:
        """Study the ops that are new, which no session has seen yet, and return them."""
        version = self.graph.version
        new = self._ops_since(self.version)
        self.version = version
        trainable = self.graph.get_collection(tf.compat.v1.GraphKeys.TRAINABLE_VARIABLES)
        for variable in trainable:
            if getattr(variable, "initializer", None) is not None:
                self._initializers[variable.initializer] = variable_behind(variable)
        variables = set(self._initializers.values())
        variables.update(*(objective.variables for objective in set(self._objectives.values())))
        updates: dict[GradientCall, list[Operation]] = {}
        for op in new:
            variable = variable_behind(op.inputs[0]) if op.type.startswith(_WRITERS) else None
            is_trained = variable in variables or op.type.startswith(_UPDATE_KERNELS)
            if variable is not None and is_trained and op not in self._initializers:
                self._writers[op] = variable, self._objectives_behind(op)
                for objective in self._writers[op][1]:
                    updates.setdefault(objective, []).append(op)
        if order_losses_first:
            for objective, writers in updates.items():
                _hold_back(writers, objective)
            self.version = self.graph.version
        return new

    def _ops_since(self, version: int) -> list[Operation]:
        return [op for op in self.graph.get_operations() if op._id > version]

    def _objectives_behind(self, writer: Operation) -> set[GradientCall]:
        for control in (False, True):  # A sparse update reaches its gradient by control alone.
            ops = _upstream([writer], ends=self._objectives, control=control)
            found = {self._objectives[op] for op in ops if op in self._objectives}
            if found or not writer.type.startswith(_OPTIMIZERS):
                break
        return found

    def plan(self, fetches: Sequence[Tensor], feeds: Sequence[Tensor]) -> RunEffects:
        fed = {tensor.name for tensor in feeds}
        ops = _upstream((getattr(f, "op", f) for f in fetches if f.name not in fed), fed)
        in_order = [objective for op, objective in self._objectives.items() if op in ops]
        computed = list(dict.fromkeys(in_order))
        writers = [(op, *self._writers[op]) for op in ops if op in self._writers]
        updates = [
            (variable, objectives)
            for op, variable, objectives in writers
            if op.type.startswith(_OPTIMIZERS) or objectives.intersection(computed)
        ]
        applied = [o for o in computed if any(o in objectives for _, objectives in updates)]
        fed_variables = set(map(variable_behind, feeds))
        outside = [o for o in computed if o.variables <= fed_variables or _scipy_is_minimizing()]
        initialized = frozenset(
            self._initializers[op]
            for op in ops
            if op in self._initializers and op.inputs[1].name not in fed
        )
        is_step = bool(updates or outside)
        plain_writes = [(op, variable) for op, variable, objectives in writers if not objectives]
        plain_writes += [(op, self._initializers[op]) for op in ops if op in self._initializers]
        loaded = frozenset(
            variable
            for op, variable in plain_writes
            if variable not in initialized and _is_set_from_outside(op, variable, fed)
        )
        # An optimizer's own ops apply a gradient whole, so such a run needs no pairing.
        is_whole = bool(computed) or any(op.type.startswith(_UPDATE_KERNELS) for op, *_ in writers)
        reads = (op for op in ops if op.type not in _NO_USE and op.inputs)
        return RunEffects(
            is_step=is_step,
            objectives=[
                (objective, objective.losses if _is_harmless(objective.losses, ops, fed) else ())
                for objective in (applied if updates else outside or computed)
            ],
            trained=frozenset(variable for variable, _ in updates),
            initialized=initialized,
            uses_variables=not initialized
            and (bool(fed_variables - {None}) or any(map(_reads_a_variable, reads))),
            batch=[
                tensor
                for op in sorted(ops, key=lambda op: op._id)
                if op.type.startswith(_BATCH_SOURCES) and _is_harmless(op.outputs, ops, fed)
                for tensor in op.outputs
                if tensor.dtype not in (tf.variant, tf.resource) and tensor.name not in fed
            ],
            random_ops=random_ops_among(ops),
            handed_out={} if is_step or not computed else self._handed_out(fetches, fed),
            loaded=frozenset() if is_whole else loaded,
            ops=ops,
        )

    def _handed_out(
        self, fetches: Sequence[Tensor], fed: Collection[str]
    ) -> dict[GradientCall, bool]:
        """A norm or a summary of a gradient is not enough to update with."""
        found = {}
        for fetch in fetches:
            if isinstance(fetch, tf.Operation) or not fetch.dtype.is_floating:
                continue
            for op in _upstream([fetch.op], fed, self._objectives, control=False):
                objective = self._objectives.get(op)
                if objective is None or objective in found:
                    continue
                if op is fetch.op or all(_has_room(fetch, v) for v in objective.variables):
                    behind = _upstream(loss.op for loss in objective.losses)
                    found[objective] = not behind.isdisjoint(self._objectives)
        return found


def _has_room(tensor: Tensor, variable: Operation) -> bool:
    """Whether it may have a number for each of the variable's."""
    size = tensor.shape.num_elements()
    needed = tf.TensorShape(variable.get_attr("shape")).num_elements()
    return size is None or size >= (needed or 1)


def _is_set_from_outside(writer: Operation, variable: Operation, fed: Collection[str]) -> bool:
    """Whether the value comes from a feed or a constant, not from a checkpoint or other weights."""
    is_partial = "Scatter" in writer.type
    return any(
        tensor.dtype.is_floating
        and (tensor.name in fed or tensor.op.type == "Const")
        and (is_partial or _has_room(tensor, variable))
        for op in _upstream([writer], fed, control=False)
        for tensor in op.inputs
    )


def _scipy_is_minimizing() -> bool:
    """It sets resource variables in a run of their own, and then asks for the gradient."""
    owners = (frame.f_locals.get("self") for frame, _ in traceback.walk_stack(None))
    return any(b.__name__ == "ExternalOptimizerInterface" for o in owners for b in type(o).__mro__)


def _reads_a_variable(op: Operation) -> bool:
    return any(tensor.op.type in _VARIABLES for tensor in op.inputs)


def _hold_back(writers: Sequence[Operation], objective: GradientCall) -> None:
    """A loss that is fetched beside its update can read a weight that is already updated."""
    if _is_harmless(objective.losses, _upstream(writers)):
        losses = objective.losses = [_kept_whole(loss) for loss in objective.losses]
        for writer in writers:
            if not _in_a_loop(writer):
                writer._add_control_inputs([loss.op for loss in losses])


def _kept_whole(loss: Tensor) -> Tensor:
    """Grappler may give the update a copy of the loss's op to wait for, and fetch the original.

    That matters only if the op reads a weight's own memory. Then a new op is fetched in its place.
    """
    sources = list(loss.op.inputs)
    while sources and variable_behind(sources[-1]) is None:
        op = sources.pop().op
        sources.extend(op.inputs[:1] if op.type in _ALIASES else ())
    if not sources:
        return loss
    with adding_to(loss.graph):
        return tf.identity(loss, "tfbridge_loss")


@contextlib.contextmanager
def adding_to(graph: Graph) -> Iterator[None]:
    """Let the watcher add ops of its own, even to a graph that the script has finalized."""
    was_finalized, graph._finalized = graph._finalized, False
    try:
        with graph.as_default(), tf.control_dependencies(None):
            yield
    finally:
        graph._finalized = was_finalized
