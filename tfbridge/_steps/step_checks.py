"""Warns of mistakes in a step that TensorFlow accepts: no `training=`, and a wrong broadcast."""

from __future__ import annotations

import contextlib
import inspect
import threading
import traceback
from typing import Any, Callable, Iterator, NamedTuple, Sequence

from tfbridge._base.types import Data, Layer, Tensor
from tfbridge._base.user_code import is_user_defined
from tfbridge._tf import patches
from tfbridge._tf.environment import tf
from tfbridge._tf.extensions import observing_ops
from tfbridge._tf.keras.layers import is_layer, keras_class_names, trainable_variables
from tfbridge._tf.patches import Patch
from tfbridge._tf.variables import unwrap
from tfbridge._tracing.diagnostics import line_in_step, source_line
from tfbridge._tracing.executor import ExecutorScope
from tfbridge.errors import TfBridgeWarning

_RANDOM_LAYERS = {"Dropout": "rate", "GaussianDropout": "rate", "AlphaDropout": "rate"}
_RANDOM_LAYERS["GaussianNoise"] = "stddev"
_SUMS = frozenset({"Add", "AddV2"})
_ELEMENTWISE = _SUMS | {
    *("Sub", "Mul", "RealDiv", "Div", "DivNoNan", "MulNoNan", "SquaredDifference", "Pow"),
    *("Maximum", "Minimum", "Equal", "NotEqual", "Xlogy"),
}
_ADD_AN_AXIS = frozenset({"ExpandDims", "Reshape", "StridedSlice", "Pack"})
_DRAW_FROM_A_KERNEL = (
    *("Random", "TruncatedNormal", "ParameterizedTruncatedNormal", "Multinomial"),
    *("LogUniformCandidateSampler", "UniformCandidateSampler", "SampleDistortedBoundingBox"),
)
_MEASURES = frozenset({"Shape", "ShapeN", "Size", "Rank", "Range"})


_LAYER_CALL = Patch(
    "`Layer.__call__`, in a training step",
    patches.STEP,
    "To warn of dropout or BatchNorm that is called without `training=`",
)


class _LayerCall(NamedTuple):
    layer: Layer
    training: object


def _acts_only_in_training(layer: Layer) -> bool:
    kinds, settings = keras_class_names(layer), vars(layer)
    rates = [settings.get(name) for kind, name in _RANDOM_LAYERS.items() if kind in kinds]
    if "RNN" in kinds:
        rates = [getattr(layer.cell, name, 0) for name in ("dropout", "recurrent_dropout")]
    return bool(kinds & {"BatchNormalization", "BatchNormalizationBase"}) or any(
        isinstance(rate, float) and rate > 0 for rate in rates
    )


def _training_argument(layer: Layer, args: Sequence[Any], kwargs: dict[str, Any]) -> object:
    if "training" in kwargs or len(args) < 2:
        return kwargs.get("training")
    return dict(zip(inspect.signature(layer.call).parameters, args)).get("training")


class TrainingFlagCheck:
    """Finds dropout and BatchNorm that a training step runs as in inference, without saying so."""

    def __init__(self, scope: ExecutorScope) -> None:
        self._scope = scope
        self._stacks: dict[int, list[_LayerCall]] = {}
        # The layer that the step called, and the one in it that needs the flag.
        self._omitted: list[tuple[Any, Any]] = []

    @contextlib.contextmanager
    def watching(self) -> Iterator[None]:
        bases = {
            base
            for layer in filter(is_layer, self._scope.survey.reached())
            for base in type(layer).__mro__
            if base.__name__ == "Layer" and "__call__" in vars(base) and not is_user_defined(base)
        }
        with contextlib.ExitStack() as stack:
            for base in bases:
                stack.enter_context(_LAYER_CALL.intercept(base, "__call__", self._call))
            yield
        self._warn()

    def _call(self, __original: Callable[..., Any], __layer: Any, *args: Any, **kwargs: Any) -> Any:
        layer, calls = __layer, self._stacks.setdefault(threading.get_ident(), [])
        calls.append(_LayerCall(layer, _training_argument(layer, args, kwargs)))
        try:
            is_omitted = calls[0].training is None and all(
                call.layer.trainable and (call.training is None or call.training is False)
                for call in calls
            )
            if is_omitted and _acts_only_in_training(layer):
                self._omitted.append((calls[0].layer, layer))
            return __original(layer, *args, **kwargs)
        finally:
            calls.pop()

    def _warn(self) -> None:
        updated = {id(unwrap(v)) for variables in self._scope.updates for v in variables}
        for outer, inner in self._omitted:
            weights = {id(unwrap(variable)) for variable in trainable_variables(outer)}
            # A model that the step does not train, such as a teacher, is rightly left in inference.
            if updated and (weights & updated or (outer is inner and not weights)):
                message = (
                    f"A training step calls {outer.name} without training=, so "
                    f"{type(inner).__name__} ({inner.name}) runs as in inference. Give "
                    "training=step.training, or training=False if that is meant."
                )
                self._scope.warn_once(("training=", id(outer)), message, TfBridgeWarning)


def _dimensions(value: Data) -> list[int | None] | None:
    is_known = isinstance(value, tf.Tensor) and value.shape.ndims is not None
    return value.shape.as_list() if is_known else None


def _is_column(dimensions: list[int | None] | None) -> bool:
    return dimensions is not None and dimensions[1:] == [1] and dimensions[0] != 1


class BroadcastCheck:
    """Finds a column (n, 1) and a vector (n,) of one batch that meet, and so become (n, n)."""

    def __init__(self, scope: ExecutorScope) -> None:
        self._scope = scope
        # The batch sizes of the arguments that each tensor comes from. The tensor keeps its id.
        self._rows = {id(tensor): (tensor, frozenset([rows])) for tensor, rows in scope.batch}
        # Columns that the code made from a vector on purpose, and those that a reduction left.
        self._made: dict[int, Any] = {}
        self._reduced: dict[int, Any] = {}
        self._lines: list[tuple[str, int] | None] = []

    @contextlib.contextmanager
    def watching(self) -> Iterator[None]:
        with observing_ops(self._observe):
            yield
        for line in self._lines:
            place = f"\n  {source_line(*line)}\n" if line else " "
            message = (
                "A step combines a column of shape (n, 1) with a vector of shape (n,), which "
                f"broadcasts to (n, n) and pairs every sample with every other.{place}Give both "
                "one shape, as with y[:, None]. If all pairs are meant, write vector[None, :]."
            )
            self._scope.warn_once(("broadcast", line), message, TfBridgeWarning)

    def _observe(self, kind: str, inputs: Data, attributes: Any, outputs: Data) -> None:
        if not isinstance(outputs, (list, tuple)) or not outputs:
            return
        known = [self._rows[id(tensor)][1] for tensor in inputs if id(tensor) in self._rows]
        if known:
            rows = frozenset() if kind in _MEASURES else frozenset().union(*known)
            self._rows.update((id(tensor), (tensor, rows)) for tensor in outputs)
        result = outputs[0]
        if _is_column(_dimensions(result)) and inputs:
            self._note_column(kind, inputs, result)
        elif kind in _ELEMENTWISE and any(
            self._is_mistake(kind, *p) for p in (inputs, inputs[::-1])
        ):
            is_eager = hasattr(result, "numpy")
            frames = traceback.extract_stack() if is_eager else result.op.traceback
            self._lines.append(line_in_step(frames))

    def _note_column(self, kind: str, inputs: Data, column: Tensor) -> None:
        source = _dimensions(inputs[0]) or []
        if kind in _ADD_AN_AXIS and len(source) == 1:
            self._made[id(column)] = column
        elif kind == "Sum":
            self._reduced[id(column)] = column
        elif "MatMul" not in kind:
            columns = [id(tensor) for tensor in inputs if _is_column(_dimensions(tensor))]
            for marked in (self._made, self._reduced):
                if columns and all(key in marked for key in columns):
                    marked[id(column)] = column

    def _is_mistake(self, kind: str, column: Tensor, vector: Tensor) -> bool:
        dimensions = _dimensions(column)
        if not (dimensions and _is_column(dimensions) and _dimensions(vector) == dimensions[:1]):
            return False
        # Squared distances between all pairs start from a sum of two such norms.
        if id(column) in self._made or (kind in _SUMS and id(column) in self._reduced):
            return False
        origins = [self._rows[id(t)][1] for t in (column, vector) if id(t) in self._rows]
        shared = frozenset.intersection(*origins) if origins else frozenset()
        if dimensions[0] is None:
            return bool(shared)
        return len(origins) == 2 and dimensions[0] in shared


class RandomOps:
    """Finds a training step's random ops whose state is in a kernel, and so in no checkpoint."""

    def __init__(self) -> None:
        self.found: list[str] = []

    @contextlib.contextmanager
    def watching(self, scope: ExecutorScope) -> Iterator[None]:
        kinds: set[str] = set()

        def observe(kind: str, *_: object) -> None:
            if kind.startswith(_DRAW_FROM_A_KERNEL):
                kinds.add(kind)

        with observing_ops(observe):
            yield
        # Initializers draw too. A trace has a second pass without them; eager mode, a second call.
        self.found = [] if getattr(scope, "made_variables", False) else sorted(kinds)
