"""Keras 2.2's functions for HDF5 files, which take layers where later ones take a model."""

from __future__ import annotations

import inspect
from types import SimpleNamespace
from typing import Any, Callable, Sequence

from tfbridge._base.types import Layer
from tfbridge._v1.supplied.standalone_keras.models import (
    load_model,
    model_from_config,
    model_from_json,
)
from tfbridge._v1.upstream import keras_source, upstream
from tfbridge.errors import UnsupportedArgumentError

__all__ = [
    "load_attributes_from_hdf5_group",
    "load_model",
    "load_weights_from_hdf5_group",
    "load_weights_from_hdf5_group_by_name",
    "model_from_config",
    "model_from_json",
    "preprocess_weights_for_loading",
    "save_attributes_to_hdf5_group",
    "save_model",
    "save_weights_to_hdf5_group",
]

_hdf5 = keras_source("saving.legacy.hdf5_format", "saving.hdf5_format")
load_attributes_from_hdf5_group = _hdf5.load_attributes_from_hdf5_group
preprocess_weights_for_loading = _hdf5.preprocess_weights_for_loading
save_attributes_to_hdf5_group = _hdf5.save_attributes_to_hdf5_group
save_model = upstream("keras.models.save_model")


def _call(
    function: Callable[..., None], group: Any, layers: Sequence[Layer], **named: bool
) -> None:
    options = {name: True for name, is_on in named.items() if is_on}
    parameters = inspect.signature(function).parameters
    for name in options.keys() - parameters.keys():
        raise UnsupportedArgumentError(
            f"{function.__name__} cannot take `{name}=True` on this TensorFlow. Leave it out, and "
            "give only the layers whose weights have the file's shapes."
        )
    given: Any = list(layers)
    if "model" in parameters:
        given = SimpleNamespace(
            layers=given,
            _flatten_layers=given.copy,
            _trainable_weights=[],
            _non_trainable_weights=[],
        )
    function(group, given, **options)


def save_weights_to_hdf5_group(f: Any, layers: Sequence[Layer]) -> None:
    _call(_hdf5.save_weights_to_hdf5_group, f, layers)


def load_weights_from_hdf5_group(f: Any, layers: Sequence[Layer], reshape: bool = False) -> None:
    _call(_hdf5.load_weights_from_hdf5_group, f, layers, reshape=reshape)


def load_weights_from_hdf5_group_by_name(
    f: Any, layers: Sequence[Layer], skip_mismatch: bool = False, reshape: bool = False
) -> None:
    load = _hdf5.load_weights_from_hdf5_group_by_name
    _call(load, f, layers, skip_mismatch=skip_mismatch, reshape=reshape)
