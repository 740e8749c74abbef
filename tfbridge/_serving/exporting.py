"""Writes a loop's model as a SavedModel, from one trace of it in inference mode.

Only that trace and what it reads are stored. Keras's own saving is not used: it differs in each
generation, needs a config from subclassed layers, and leaves marks on the model.
"""

from __future__ import annotations

import functools
import gc
import tempfile
from typing import Any, NamedTuple, Sequence

from tfbridge._base import nest
from tfbridge._base.types import ConcreteFunction, Data, Model, PathLike, Tensor, Variable
from tfbridge._executors.function import FunctionExecutor
from tfbridge._executors.traced import TracedFunction, TracingExecutor
from tfbridge._graph import ref_variables
from tfbridge._graph.export import CALL_PYTHON, new_saved_model, write_into
from tfbridge._serving import signature
from tfbridge._steps.loop_state import LoopState
from tfbridge._tf import private
from tfbridge._tf.environment import tf
from tfbridge._tf.keras import models
from tfbridge._tf.variables import copies_of
from tfbridge._tracing.arguments import Arguments, Parameters
from tfbridge._tracing.diagnostics import explained
from tfbridge._tracing.executor import Body, Executor, ExecutorScope
from tfbridge._tracing.guards.survey import Survey
from tfbridge._tracing.inlining import inlining_functions
from tfbridge.errors import ConfigurationError, UnsupportedError

_NAME = "The exported model"


class _Trace(NamedTuple):
    function: TracedFunction
    input_names: list[str]
    output_names: list[str]


class _Call(NamedTuple):
    """A call of a trace in the loop's graph. Later exports use it again, and so add no op."""

    layouts: Data
    trace: _Trace
    inputs: dict[str, Tensor]
    outputs: dict[str, Tensor]


def export_model(
    executor: Executor, state: LoopState, model: Model, path: PathLike, inputs: Data
) -> None:
    if model is None:
        raise ConfigurationError(
            "This loop has no model to export. For a placeholder graph, give its tensors, as in "
            "export(path, inputs, outputs)."
        )
    write = _write_from_eager if executor.session is None else _write_from_graph
    # Every worker takes part in reading the variables, and only the chief's files are kept.
    destination = new_saved_model(path) if state.is_chief else tempfile.TemporaryDirectory()
    with executor.lock:
        candidates = signature.candidate_layouts(model, inputs, state.given_inputs, executor.run)
        with destination as folder:
            write(executor, state, model, candidates, folder)


def _first_that_traces(
    executor: TracingExecutor, model: Model, candidates: Sequence[Data]
) -> _Trace:
    errors = []
    for layouts in candidates:
        try:
            return _traced(executor, model, layouts)
        except Warning:  # One that the user has turned into an error.
            raise
        except Exception as error:
            errors.append(error)
    raise errors[0]


def _traced(executor: TracingExecutor, model: Model, layouts: Data) -> _Trace:
    input_names = signature.input_names(layouts)
    output_names: list[str] = []
    options = {"training": False} if models.takes_training(model) else {}

    def run(scope: ExecutorScope, args: Sequence[Data], _: object) -> list[Tensor]:
        with inlining_functions(scope):
            outputs = signature.named_outputs(model, scope.call(model, *args, **options))
        output_names[:] = outputs
        return list(outputs.values())

    example = nest.map_leaves(lambda one: one and signature.example_of(one), layouts)
    arguments = Arguments(Parameters(lambda x: x, (), _NAME), [example], {}, executor.run)
    shapes = [signature.traced_shape(one) for one in nest.leaves(layouts) if one]
    body = Body(_NAME, run, lambda: Survey([("the model", model)]))
    traces = executor.traces
    try:
        with executor.tracing(_NAME):
            function = TracedFunction(executor, body, arguments, shapes)
    except Exception as error:
        explanation = explained(error, _NAME, model, arguments)
        if explanation is None:
            raise
        raise explanation from error
    finally:
        executor.traces = traces  # That count is of steps and functions.
    _refuse_python(function.concrete)
    return _Trace(function, input_names, output_names)


def _refuse_python(concrete: ConcreteFunction) -> None:
    graph = concrete.graph.as_graph_def()
    for nodes in (graph.node, *(function.node_def for function in graph.library.function)):
        for node in nodes:
            if node.op in CALL_PYTHON:
                raise UnsupportedError(
                    f"The model calls Python in {node.name}, and a SavedModel holds no Python. "
                    "Write that part with TensorFlow's ops, or do it before calling the model."
                )


def _write_from_eager(
    executor: Executor, state: LoopState, model: Model, candidates: Sequence[Data], folder: str
) -> None:
    tracer = FunctionExecutor(jit=False, opens_sessions=False, config=None)
    trace = _first_that_traces(tracer, model, candidates)
    concrete = trace.function.concrete

    def serve(*tensors: Tensor) -> dict[str, Tensor]:
        return dict(zip(trace.output_names, concrete(*tensors)))

    specs = [
        tf.TensorSpec(spec.shape, spec.dtype, name)
        for spec, name in zip(trace.function.specs, trace.input_names)
    ]
    with tracer.building():
        root = tf.Module()
        root.state = _owners_of_resources(concrete)
        function = tf.function(serve, specs, autograph=False)
        tf.saved_model.save(root, folder, function.get_concrete_function())


def _owners_of_resources(concrete: ConcreteFunction) -> list[Any]:
    """The variables and tables that a trace reads, which a SavedModel must be told of."""
    owners = list(concrete.graph.variables)
    handles = {id(tensor) for tensor in concrete.captured_inputs if tensor.dtype == tf.resource}
    handles -= {id(copy.handle) for variable in owners for copy in copies_of(variable)}
    # A handle does not lead to its table, and a model can hold one anywhere, as in a closure.
    for value in gc.get_objects() if handles else ():
        is_resource = private.CapturableResource in type(value).__mro__
        if is_resource and handles.intersection(map(id, vars(value).values())):
            owners.append(value)
    return owners


def _write_from_graph(
    executor: Any, state: LoopState, model: Model, candidates: Sequence[Data], folder: str
) -> None:
    call = _call_in_graph(executor, state.exported_calls, model, candidates)
    concrete = call.trace.function.concrete
    stand_ins = ref_variables.stand_ins_among(executor.graph, concrete.captured_inputs)
    read: list[Variable] = [c for v in concrete.graph.variables for c in copies_of(v)]
    # Reading a variable that is in no collection gives it its first value, if it has none.
    executor.run([v for v in read if not ref_variables.is_stand_in(v)])
    executor.assign_all([(new, executor.run(old)) for old, new in stand_ins])
    read += [new for _, new in stand_ins]
    session = executor.graph_runner(initialized=True)
    open_runner = functools.partial(tf.compat.v1.Session, "", config=session._config)
    write_into(session, open_runner, folder, call.inputs, call.outputs, read)


def _call_in_graph(
    executor: TracingExecutor, calls: list[_Call], model: Model, candidates: Sequence[Data]
) -> _Call:
    calls[:] = [call for call in calls if call.trace.function.survey.guards.are_valid()]
    for call in calls:
        if call.layouts == candidates:
            return call
    trace = _first_that_traces(executor, model, candidates)
    with executor.tracing(_NAME):
        fed = [tf.compat.v1.placeholder(spec.dtype, spec.shape) for spec in trace.function.specs]
        results = trace.function.concrete(*fed)
    inputs, outputs = dict(zip(trace.input_names, fed)), dict(zip(trace.output_names, results))
    calls.append(_Call(candidates, trace, inputs, outputs))
    return calls[-1]
