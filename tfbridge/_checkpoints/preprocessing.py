"""Keras's preprocessing layers, which keep what `adapt` learns partly outside their variables."""

from __future__ import annotations

from tfbridge._base.pairing import listing
from tfbridge._base.types import Layer
from tfbridge._base.user_code import warn
from tfbridge._checkpoints.structure import Structure
from tfbridge._tf.environment import tf
from tfbridge._tf.keras.layers import is_layer, keras_class_names, layers_in
from tfbridge._tf.variables import is_variable
from tfbridge.errors import TfBridgeWarning


def refresh_constants(structure: Structure) -> None:
    """Some layers compute with copies of their variables. Make those copies again."""
    layers = list(filter(is_layer, structure.objects.values()))
    copying = [v for v in layers if hasattr(v, "adapt_mean") or _has_stored_quantiles(v)]
    for layer in copying:
        if layer.built:
            layer.finalize_state()
    for model in layers if copying else ():
        # Keras's own traces hold the old copies. It makes new traces where it finds none.
        for name in ("train_function", "test_function", "predict_function"):
            if vars(model).get(name) is not None:
                setattr(model, name, None)


def _has_stored_quantiles(layer: Layer) -> bool:
    summary = vars(layer).get("summary")
    if "Discretization" not in keras_class_names(layer) or not is_variable(summary):
        return False
    return bool(tf.executing_eagerly() and tf.size(summary) > 0)


def warn_of_unsaved_state(structure: Structure) -> None:
    layers: dict[int, Layer] = {}
    for holder in structure.objects.values():
        if id(holder) not in layers:
            layers.update((id(layer), layer) for layer in layers_in(holder))
    # A `TextVectorization` is named in the place of the lookup layer inside it.
    inner = {id(vars(layer).get("_lookup_layer")) for layer in layers.values()}
    names = [v.name for key, v in layers.items() if key not in inner and _has_unsaved_state(v)]
    if names:
        warn(
            f"A checkpoint holds only variables, so it lacks the vocabulary or bin boundaries of "
            f"{listing(names)}. Before you restore it, adapt those layers to the same data. Or "
            "make them with vocabulary= or bin_boundaries=, which ends this warning.",
            TfBridgeWarning,
        )


def _has_unsaved_state(layer: Layer) -> bool:
    kinds, state = keras_class_names(layer), vars(layer)
    if "Discretization" in kinds:
        return state.get("num_bins") is not None and not is_variable(state.get("summary"))
    is_lookup = bool(kinds & {"IndexLookup", "TextVectorization"})
    return is_lookup and not state.get("_has_input_vocabulary")
