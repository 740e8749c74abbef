"""Writes the part of a graph between some inputs and outputs as a SavedModel."""

from __future__ import annotations

import contextlib
import uuid
from typing import Any, Callable, Iterator, Mapping, Sequence

from tfbridge._base.types import (
    Array,
    Data,
    Fetches,
    Graph,
    Operation,
    PathLike,
    Proto,
    Session,
    Tensor,
    Variable,
)
from tfbridge._graph.graph_copy import GraphCopy, holds_a_resource
from tfbridge._graph.graph_variables import variables_of, write_values
from tfbridge._graph.walk import ops_needed
from tfbridge._tf import file_systems
from tfbridge._tf.environment import tf
from tfbridge._tf.extensions import pass_for_a_session
from tfbridge._tf.variables import is_reference_variable
from tfbridge.errors import ConfigurationError, UnsupportedError

CALL_PYTHON = ("PyFunc", "PyFuncStateless", "EagerPyFunc")
_FIXED_TABLES = ("HashTable", "HashTableV2")


def _by_name(graph: Graph, given: Fetches, label: str) -> dict[str, Any]:
    if isinstance(given, Mapping):
        pairs = list(given.items())
    else:
        pairs = [(None, item) for item in (given if isinstance(given, (list, tuple)) else [given])]
    named: dict[str, Any] = {}
    for key, item in pairs:
        try:
            tensor = graph.as_graph_element(item, allow_operation=False)
        except (KeyError, TypeError, ValueError) as error:
            raise ConfigurationError(
                f"{label} must be dense tensors of the loop's graph, or their names; got {item!r}."
            ) from error
        name = tensor.op.name.replace("/", "_") if key is None else key
        if name in named or not isinstance(name, str):
            raise ConfigurationError(f"Give {label} as a dict with a string of its own for each.")
        named[name] = tensor
    return named


def _prepare_for_storing(node: Proto, path: str, copy: GraphCopy) -> None:
    node.device = ""  # Whoever loads the model may have other devices. This reaches functions too.
    if node.op == "Placeholder":
        raise ConfigurationError(
            f"The outputs need the placeholder {path}. Add it to inputs, or make it a "
            "placeholder_with_default."
        )
    if node.op in CALL_PYTHON:
        raise UnsupportedError(
            f"The outputs need {path}, which calls Python, and a SavedModel holds no Python. Give "
            "its result as an input."
        )
    if node.op in _FIXED_TABLES:  # Loaded models find their tables by name.
        node.attr["shared_name"].s += f"{path}_{uuid.uuid4().hex}".encode()
    elif holds_a_resource(node.op):
        raise UnsupportedError(
            f"The outputs need {path}, a {node.op} whose contents cannot be exported. Give the "
            "tensor that is read from it as an input."
        )


def _storage(variable: Variable) -> Tensor:
    return variable.initializer.inputs[0]


def _table_initializers(graph: Graph, ops: Sequence[Operation]) -> list[Operation]:
    tables = {op for op in ops if op.type in _FIXED_TABLES}
    initializers = graph.get_collection(tf.compat.v1.GraphKeys.TABLE_INITIALIZERS)
    return [
        getattr(initializer, "op", initializer)
        for initializer in initializers
        if tables.intersection(ops_needed([initializer]))
    ]


def _twin(variable: Variable, value: Array, ops: Sequence[Operation]) -> tuple[Any, Any]:
    """A new variable, and the tensor that takes the place of the old one's storage."""
    stays_a_reference = is_reference_variable(variable) and any(
        tensor is _storage(variable) and dtype._is_ref_dtype
        for op in ops
        for tensor, dtype in zip(op.inputs, op._input_types)
    )
    if stays_a_reference and variable.dtype.base_dtype == tf.int32:
        raise UnsupportedError(
            f"The outputs change {variable.op.name}, an int32 reference variable, which "
            "TensorFlow 2 cannot do in a loaded model. Make it int64, or use_resource=True."
        )
    # TF2 loads reference variables by name, so two models' would otherwise be one.
    container = f"model{uuid.uuid4().hex}" if stays_a_reference else ""
    dtype = variable.dtype.base_dtype
    with tf.compat.v1.container(container):
        twin = tf.compat.v1.Variable(
            tf.zeros(getattr(value, "shape", ()), dtype),
            name=variable.op.name,
            shape=variable.shape,
            trainable=variable.trainable,
            use_resource=not stays_a_reference,
        )
    reads = is_reference_variable(variable) and not stays_a_reference
    return twin, twin.read_value() if reads else _storage(twin)


class _Plain:
    """A base for the class below: one that derives from `object` alone can be given no other."""


class _ForSaver(_Plain):
    def __init__(self, runner: Session) -> None:
        pass_for_a_session(_ForSaver)
        self._runner = runner

    @property
    def graph(self) -> Graph:
        return self._runner.graph

    def run(self, *arguments: Any) -> Data:
        return self._runner.run(*arguments)


@contextlib.contextmanager
def new_saved_model(path: PathLike) -> Iterator[str]:
    """A local folder to write a SavedModel in, which reaches `path` whole or not at all."""
    target = file_systems.resolved(path)
    if not target:
        raise ConfigurationError("The path is empty. Export to a new or empty folder.")
    if file_systems.exists(target) and not file_systems.is_empty_folder(target):
        raise ConfigurationError(f"{path} is already there. Export to a new or empty folder.")
    with file_systems.filling(target, last="saved_model.pb") as folder:
        yield folder


def write_saved_model(
    source: Session,
    open_runner: Callable[[Any], Any],
    path: PathLike,
    inputs: Fetches,
    outputs: Fetches,
) -> None:
    with new_saved_model(path) as folder:
        write_into(source, open_runner, folder, inputs, outputs)


def write_into(
    source: Session,
    open_runner: Callable[[Any], Any],
    folder: str,
    inputs: Fetches,
    outputs: Fetches,
    also_known: Sequence[Variable] = (),
) -> None:
    """`source` holds the values. The model is built apart, so the user's graph gains no op.

    `also_known` has variables that the graph's collections may lack.
    """
    v1, graph = tf.compat.v1, source.graph
    inputs, outputs = _by_name(graph, inputs, "inputs"), _by_name(graph, outputs, "outputs")
    if not outputs:
        raise ConfigurationError("outputs is empty. Give the tensors that the model computes.")
    fed, results = list(inputs.values()), list(outputs.values())
    tables = _table_initializers(graph, ops_needed(results, fed))
    needed = set(ops_needed([*results, *tables], fed))
    known = {id(v): v for v in (*variables_of(graph), *also_known)}
    variables = [v for v in known.values() if _storage(v).op in needed]
    assets = [t for t in graph.get_collection(v1.GraphKeys.ASSET_FILEPATHS) if t.op in needed]
    fed += map(_storage, variables)
    ops = ops_needed([*results, *tables], fed)
    copy = GraphCopy(graph, ops, fed, _prepare_for_storing)
    values = source.run(variables)

    with tf.Graph().as_default() as model:
        twins = [_twin(variable, value, ops) for variable, value in zip(variables, values)]
        given = {
            name: v1.placeholder(tensor.dtype.base_dtype, tensor.shape, "input")
            for name, tensor in inputs.items()
        }
        stand_ins = [*given.values(), *(tensor for _, tensor in twins)]
        found = iter(copy.build(stand_ins, [*results, *tables, *assets], "model"))
        computed = {name: tf.identity(next(found), "output") for name in outputs}
        for name, tensor in computed.items():
            tensor.set_shape(outputs[name].shape)
        start_tables = tf.group(*[next(found) for _ in tables])
        describe = v1.saved_model.build_tensor_info
        signature = v1.saved_model.build_signature_def(
            {name: describe(tensor) for name, tensor in given.items()},
            {name: describe(tensor) for name, tensor in computed.items()},
            tf.saved_model.PREDICT_METHOD_NAME,
        )
        with contextlib.closing(open_runner(model)) as runner:
            write_values(runner, [(twin, value) for (twin, _), value in zip(twins, values)])
            builder = v1.saved_model.Builder(folder)
            builder.add_meta_graph_and_variables(
                _ForSaver(runner),
                [tf.saved_model.SERVING],
                {tf.saved_model.DEFAULT_SERVING_SIGNATURE_DEF_KEY: signature},
                assets_collection=list(found),
                main_op=start_tables,
                clear_devices=True,
                strip_default_attrs=True,
            )
            builder.save()
