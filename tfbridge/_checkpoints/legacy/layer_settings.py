"""Compares the layer settings in an `.h5` file with those of the model that takes its weights."""

from __future__ import annotations

import re
from typing import Any, Callable, Iterator, Mapping, NamedTuple, Sequence

import numpy as np

from tfbridge._base import nest
from tfbridge._base.pairing import listing
from tfbridge._base.types import Layer, Model, Tensor
from tfbridge._checkpoints.contents import Contents
from tfbridge._checkpoints.legacy.evaluation import evaluate
from tfbridge._checkpoints.legacy.h5_files import Origin
from tfbridge._checkpoints.structure import Structure, is_network
from tfbridge._tf.environment import tf
from tfbridge._tf.keras.layers import is_layer, keras_class_names

# These bear only on training, on speed, on shapes or on which results are returned.
_IGNORED = re.compile(
    r"name|dtype|trainable|seed|implementation|unroll|fused|use_cudnn|autocast|synchronized"
    r"|.*(initializer|regularizer|constraint|dropout|_shape)|rate|stddev|momentum|renorm.*"
    r"|unit_forget_bias|input_(dim|length)|output_dim|units|filters|return_(sequences|state)"
    r"|stateful|zero_output_for_mask|function.*|module|output_shape_.*"
)
_RENAMED = {
    "alpha": "negative_slope",
    "inner_activation": "recurrent_activation",
    "border_mode": "padding",
    "subsample": "strides",
}
_NONE_IS_A_VALUE = ("max_value", "merge_mode")
_PASSING = {"InputLayer", "Dropout", "SpatialDropout1D", "SpatialDropout2D", "SpatialDropout3D"}
_PROBE = np.array([[-7, -2.7, -1, -0.2, 0, 0.3, 1, 2.7, 7]], np.float32)


class _Saved(NamedTuple):
    kind: str
    config: dict[str, Any]
    outermost: str  # The layer of the whole model that it is, or is in.

    @property
    def name(self) -> str:
        return str(self.config.get("name"))


def checked(contents: Contents, origin: Origin, structure: Structure) -> Contents:
    """`contents`, with a caution if a layer would compute something else than it did."""
    saved = [layer for layer in _saved_layers(origin.model) if layer.kind not in _PASSING]
    pairs, networks = _paired_by_weights(saved, contents, origin, structure)
    live = [layer for network in networks for layer in _live_layers(network)]
    is_same_model = (
        len(saved) == len(live)
        and all(
            old.kind in keras_class_names(new) or n in pairs
            for n, (old, new) in enumerate(zip(saved, live))
        )
        and all(live[number] is layer for number, layer in pairs.items())
    )
    if is_same_model:  # Then the layers without weights have counterparts too.
        pairs = dict(enumerate(live))
    after = {id(layer): following for layer, following in zip(live, live[1:])}
    found: list[str] = []
    for number, layer in sorted(pairs.items()):
        config = saved[number].config
        if not is_same_model:
            config = _with_activation_moved(saved[number : number + 2], layer, after.get(id(layer)))
        found.extend(
            f"{layer.name}'s {d}" for d in _differences(config, layer, origin.hard_sigmoid_slope)
        )
    if not found:
        return contents
    caution = (
        f"The model will not compute what the saved one did: {listing(found, 20)}. Give the "
        "layers the file's settings, unless the change is meant."
    )
    if any("slope 0.2" in line for line in found):
        caution += " Keras 2's hard_sigmoid is lambda x: tf.clip_by_value(0.2 * x + 0.5, 0, 1)."
    return contents._replace(cautions=[*contents.cautions, caution])


def _saved_layers(entry: Any, outermost: str | None = None) -> Iterator[_Saved]:
    config = entry.get("config") if isinstance(entry, dict) else None
    layers = config.get("layers") if isinstance(config, dict) else config
    if isinstance(layers, list):
        for layer in layers:
            own = layer.get("config") if isinstance(layer, dict) else None
            name = own.get("name", "") if isinstance(own, dict) else ""
            yield from _saved_layers(layer, name if outermost is None else outermost)
    elif isinstance(config, dict):
        yield _Saved(str(entry.get("class_name")), config, outermost or "")


def _live_layers(layer: Layer) -> Iterator[Layer]:
    if is_network(layer):
        for part in layer.layers:
            yield from _live_layers(part)
    elif not keras_class_names(layer) & _PASSING:
        yield layer


def _paired_by_weights(
    saved: Sequence[_Saved], contents: Contents, origin: Origin, structure: Structure
) -> tuple[dict[int, Layer], list[Model]]:
    """The layer that took the weights of each of `saved`, and the models that those are in."""
    numbers = {(layer.outermost, layer.name): number for number, layer in enumerate(saved)}
    pairs: dict[int, Layer] = {}
    networks: dict[int, Layer] = {}
    for key, stored in contents.variables.items():
        outermost = origin.layer_of.get(stored.name, "")
        # In a nested model, only a weight's name tells which layer it is of.
        names = [
            outermost,
            *(
                re.sub(r"_\d+$", "", p) if cut else p
                for cut in (False, True)
                for p in stored.name.split("/")
            ),
        ]
        number = next((numbers[outermost, n] for n in names if (outermost, n) in numbers), None)
        around = structure.layers_around(key)
        if number is None or not around:
            continue
        kind = saved[number].kind
        alike = [v for v in around if kind in {*keras_class_names(v), type(v).__name__}]
        pairs.setdefault(number, alike[0] if alike else around[-1])
        networks.update((id(model), model) for model in list(filter(is_network, around))[:1])
    return pairs, list(networks.values())


def _with_activation_moved(
    saved: Sequence[_Saved], layer: Layer, following: Layer
) -> dict[str, Any]:
    """An activation may be a layer's own on one side, and the next layer on the other."""
    config = dict(saved[0].config)
    is_linear = _name_of(vars(layer).get("activation")) == "linear"
    if config.get("activation") == "linear" and not is_linear and len(saved) > 1:
        config["activation"] = (
            _activation_of(frozenset([saved[1].kind]), saved[1].config) or "linear"
        )
    elif is_linear and following is not None:
        moved = _activation_of(keras_class_names(following), vars(following))
        if moved and _name_of(moved) == config.get("activation"):
            config["activation"] = "linear"
    return config


def _activation_of(kinds: frozenset[str], settings: Mapping[str, Any]) -> Any:
    if "Activation" in kinds:
        return settings.get("activation")
    return next((kind.lower() for kind in kinds & {"ReLU", "Softmax", "ELU"}), None)


def _differences(config: dict[str, Any], layer: Layer, slope: float) -> Iterator[str]:
    cell = vars(layer).get("cell")
    state = {**(vars(cell) if is_layer(cell) else {}), **vars(layer)}
    for name, old in config.items():
        own = [n for n in (name, _RENAMED.get(name), f"_{name}") if n in state]
        if name == "layer" and "forward_layer" in state:
            own = ["forward_layer"]
        if not own or _IGNORED.fullmatch(name):
            continue
        new = state[own[0] or name]
        if name.endswith("activation"):
            yield from _activation_difference(name, old, new, slope)
        elif is_layer(new) and isinstance(old, dict):
            inner = _differences(old.get("config", {}), new, slope)
            yield from (f"{name}.{difference}" for difference in inner)
        elif _differs(name, old, new, layer):
            yield f"{own[0]} was {old!r} and is {list(new) if isinstance(new, list) else new!r}"


def _differs(name: str, old: object, new: object, layer: Layer) -> bool:
    if old is None or new is None:
        return name in _NONE_IS_A_VALUE and old is not new
    if isinstance(old, str) or isinstance(new, str):
        return isinstance(old, str) and isinstance(new, str) and old.lower() != new.lower()
    before, after = _numbers(old), _numbers(new)
    if not before or not after:
        return False
    if name in ("axis", "axes"):
        rank = _input_rank(layer)
        if rank is not None:
            return {n % rank for n in before} != {n % rank for n in after}
        if (min(before) < 0) != (min(after) < 0):
            return False
    if len(before) != len(after) and 1 not in (len(before), len(after)):
        return True
    return not np.allclose(before, after, rtol=1e-5, atol=0)


def _numbers(value: object) -> list[float]:
    """The numbers of a setting. There are none if it is anything else."""
    items = nest.leaves(value, is_leaf=lambda item: isinstance(item, Mapping))
    numeric = (item for item in items if isinstance(item, (int, float, np.generic, np.ndarray)))
    return [float(number) for item in numeric for number in np.ravel(item)]


def _input_rank(layer: Layer) -> int | None:
    shape = (vars(layer).get("_build_shapes_dict") or {}).get("input_shape")
    if shape and isinstance(shape[0], (list, tuple)):
        shape = shape[0]
    return len(shape) if shape else getattr(layer.input_spec, "ndim", None)


def _name_of(activation: object) -> str:
    if activation is None or isinstance(activation, str):
        return activation or "linear"
    if isinstance(activation, dict):
        config = activation.get("config")
        return config if isinstance(config, str) else str(activation.get("class_name"))
    return str(getattr(activation, "__name__", type(activation).__name__))


def _activation_difference(setting: str, old: object, new: object, slope: float) -> Iterator[str]:
    """Activations are compared by what they compute, where the file's is one of Keras's."""
    before, after = _name_of(old), _name_of(new)
    function: Callable[[Tensor], Tensor] | None
    if before == "hard_sigmoid":
        before += f" with slope {slope:.3g}"

        def function(x: Tensor) -> Tensor:
            return tf.clip_by_value(slope * x + 0.5, 0, 1)
    else:
        function = getattr(tf.keras.activations, before, None)
    is_built_in = new is None or new is getattr(tf.keras.activations, after, None)
    if before in ("get", "serialize", "deserialize") or not callable(function):
        is_same = before == after or not is_built_in  # There is nothing to compare with.
    elif is_layer(new) or not callable(new):
        is_same = before == after.lower()
    else:
        is_same = new is function or _computes_the_same(function, new)
    if not is_same:
        described = f"another {after}" if before.startswith(after) else after
        yield f"{setting} was {before} and is {described}"


def _computes_the_same(old: Callable[[Tensor], Tensor], new: Callable[[Tensor], Tensor]) -> bool:
    def gap() -> Tensor:
        return tf.abs(old(tf.constant(_PROBE)) - new(tf.constant(_PROBE)))

    try:
        return bool(evaluate(gap).max() < 1e-5)
    except (ValueError, TypeError, tf.errors.OpError):  # It is no function of single values.
        return False
