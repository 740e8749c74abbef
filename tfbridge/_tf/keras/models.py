"""What a model declares: its inputs, its outputs and how it was compiled."""

from __future__ import annotations

import inspect
from typing import Any, Callable, NamedTuple, Sequence

from tfbridge._base.types import DType, Layer, Model, Tensor
from tfbridge._tf.environment import tf
from tfbridge._tf.keras.generations import keras_of
from tfbridge._tf.keras.layers import is_layer, keras_class_names, layers_in, trainable_variables
from tfbridge._tf.variables import unwrap

_SET_BY_COMPILE = (
    "optimizer",
    "loss",
    "loss_weights",
    "compiled_loss",
    "_compile_loss",
    "_compile_metrics",
    "_compile_weighted_metrics",
)


class CompileSettings(NamedTuple):
    loss: Any = None
    loss_weights: Any = None
    optimizer: Any = None
    metrics: Any = None
    weighted_metrics: Any = None


def compiled_settings(model: Model) -> CompileSettings:
    """The arguments that `model.compile` was given."""
    optimizer = getattr(model, "optimizer", None)
    if optimizer is None or "Model" not in keras_class_names(model):
        return CompileSettings()
    state = vars(model)
    loss = state.get("compiled_loss") or state.get("_compile_loss")
    metrics = state.get("compiled_metrics") or state.get("_compile_metrics")
    if "_compile_weighted_metrics" in state:  # 1.15, and Keras 2 in graph mode.
        return CompileSettings(
            model.loss or None,
            model.loss_weights,
            optimizer,
            state["_compile_metrics"],
            state["_compile_weighted_metrics"],
        )
    lists = [getattr(metrics, name, None) for name in ("_user_metrics", "_user_weighted_metrics")]
    if keras_of(model).pairs_metrics_with_outputs and len(output_names(model) or ()) > 1:
        lists = [[_listed(m) for m in ms] if isinstance(ms, (list, tuple)) else ms for ms in lists]
    given = getattr(loss, "_user_losses", None) or getattr(loss, "_user_loss", None)
    return CompileSettings(
        given or None, getattr(loss, "_user_loss_weights", None), optimizer, *lists
    )


def compile_check(model: Model) -> Callable[[], bool]:
    """A quick check of whether the model has been compiled again since now."""
    state = getattr(model, "__dict__", {})
    # A model that has been compiled has an optimizer, and compiling replaces one of these.
    names = [name for name in _SET_BY_COMPILE if name in state or name == "optimizer"]
    marks = [(name, state.get(name)) for name in names]

    def is_compiled_anew() -> bool:
        for name, mark in marks:  # noqa: SIM110 (`any` is slower, and this runs at every step.)
            if state.get(name) is not mark:
                return True
        return False

    return is_compiled_anew


def _listed(value: Any) -> list[Any]:
    return [] if value is None else list(value) if isinstance(value, (list, tuple)) else [value]


class Input(NamedTuple):
    name: str
    dtype: Any  # NumPy's.
    shape: tuple[int | None, ...] | None
    kind: str  # "dense", "sparse" or "ragged".
    holds_ids: bool


def declared_inputs(model: Model) -> list[Input] | None:
    tensors = keras_of(model).declared_tensors(model, "inputs")
    if tensors is None:
        return None
    id_tensors = {id(tensor) for layer in layers_in(model) for tensor in _ids_read_by(layer)}
    inputs = []
    for tensor in tensors:
        kind = type(getattr(tensor, "type_spec", tensor)).__name__.lower()
        sparse = getattr(tensor, "sparse", False) or "sparse" in kind
        ragged = getattr(tensor, "ragged", False) or "ragged" in kind
        inputs.append(
            Input(
                name=tensor._keras_history[0].name,
                dtype=tf.as_dtype(tensor.dtype).as_numpy_dtype,
                shape=_shape(tensor),
                kind="sparse" if sparse else "ragged" if ragged else "dense",
                holds_ids=id(tensor) in id_tensors,
            )
        )
    return inputs


def _shape(tensor: Tensor) -> tuple[int | None, ...] | None:
    shape = tf.TensorShape(tensor.shape)
    return None if shape.ndims is None else tuple(shape.as_list())


def _ids_read_by(layer: Layer) -> list[Tensor]:
    if not starts_with_embedding(layer):
        return []
    return [t for node in layer._inbound_nodes for t in tf.nest.flatten(node.input_tensors)]


def starts_with_embedding(layer: Layer) -> bool:
    while "Sequential" in keras_class_names(layer):
        stack = [inner for inner in layer.layers if "InputLayer" not in keras_class_names(inner)]
        layer = stack[0] if stack else None
    return "Embedding" in keras_class_names(layer)


def _input_structure(model: Model) -> Any:
    state = vars(model)
    return state.get("_inputs_struct", state.get("_nested_inputs"))


def is_in_sorted_order(keys: Sequence[Any]) -> bool:
    return list(keys) == sorted(keys)


def has_one_input_order(model: Model) -> bool:
    """False for a dict of inputs that Keras orders otherwise than it was written."""
    structure = _input_structure(model)
    return not isinstance(structure, dict) or is_in_sorted_order(list(structure))


def is_stateful(model: Model) -> bool:
    return any("RNN" in keras_class_names(layer) and layer.stateful for layer in layers_in(model))


def input_keys(model: Model) -> list[str] | None:
    """The keys of a model that was built on a dict of inputs, in the order of its inputs."""
    structure = _input_structure(model)
    if not isinstance(structure, dict) or any(map(tf.nest.is_nested, structure.values())):
        return None
    keys = {id(tensor): key for key, tensor in structure.items()}
    return [keys[id(tensor)] for tensor in model.inputs]


def output_names(model: Model) -> list[str] | None:
    tensors = keras_of(model).declared_tensors(model, "outputs")
    if tensors is None:
        return None
    names = getattr(model, "output_names", None)
    return list(names or (tensor._keras_history[0].name for tensor in tensors))


def float_dtype(model: Model) -> DType:
    """The NumPy dtype that floats are given to a model in, when it declares no inputs."""
    for variable in trainable_variables(model):
        if unwrap(variable).dtype.is_floating:
            return unwrap(variable).dtype.as_numpy_dtype
    dtypes = [layer.dtype for layer in layers_in(model)]
    name = "float64" if "float64" in dtypes else tf.keras.backend.floatx()
    return tf.as_dtype(name).as_numpy_dtype


def takes_training(model: Model) -> bool:
    if is_layer(model):
        return True
    parameters = inspect.signature(model).parameters
    return "training" in parameters or any(p.kind is p.VAR_KEYWORD for p in parameters.values())
