"""The helpers of `keras.utils` and its modules that `tf.keras` keeps private or has dropped."""

from __future__ import annotations

from typing import Any, Sequence

from tfbridge._base.types import Model
from tfbridge._v1.supplied.keras._towers import on_gpus
from tfbridge._v1.supplied.standalone_keras import models
from tfbridge._v1.supplied.standalone_keras.utils.conv_utils import (
    convert_kernel,
    normalize_data_format,
)
from tfbridge._v1.upstream import keras_source, upstream

__all__ = [
    "ask_to_proceed_with_overwrite",
    "convert_all_kernels_in_model",
    "convert_dense_weights_data_format",
    "count_params",
    "func_dump",
    "func_load",
    "has_arg",
    "is_all_none",
    "multi_gpu_model",
    "object_list_uid",
    "print_summary",
    "slice_arrays",
    "to_list",
    "transpose_shape",
    "unpack_singleton",
    "validate_file",
]

_generic, _layer_utils = keras_source("utils.generic_utils"), keras_source("utils.layer_utils")
func_dump, func_load, has_arg = _generic.func_dump, _generic.func_load, _generic.has_arg
is_all_none, slice_arrays = _generic.is_all_none, _generic.slice_arrays
convert_dense_weights_data_format = _layer_utils.convert_dense_weights_data_format
count_params, print_summary = _layer_utils.count_params, _layer_utils.print_summary
ask_to_proceed_with_overwrite = keras_source("utils.io_utils").ask_to_proceed_with_overwrite
validate_file = keras_source("utils.data_utils").validate_file


def to_list(x: Any, allow_tuple: bool = False) -> list[Any]:
    if allow_tuple and isinstance(x, tuple):
        return list(x)
    return x if isinstance(x, list) else [x]


def unpack_singleton(x: Sequence[Any]) -> Any:
    return x if len(x) != 1 else x[0]


def object_list_uid(object_list: Any) -> str:
    return ", ".join(str(id(item)) for item in to_list(object_list))


def transpose_shape(shape: Any, target_format: str, spatial_axes: Sequence[int]) -> Any:
    """A channels-last shape, in the order of `target_format`."""
    if normalize_data_format(target_format) == "channels_last":
        return shape
    moved = [*shape[: spatial_axes[0]], shape[-1], *(shape[axis] for axis in spatial_axes)]
    return moved if isinstance(shape, list) else tuple(moved)


def convert_all_kernels_in_model(model: Model) -> None:
    """From Theano's convolution to TensorFlow's correlation, or back."""
    layers = upstream("keras.layers")
    kinds = (layers.Conv1D, layers.Conv2D, layers.Conv3D, layers.Conv2DTranspose)
    for layer in model.layers:
        if type(layer) in kinds:
            kernel, *others = layer.get_weights()
            layer.set_weights([convert_kernel(kernel), *others])


def multi_gpu_model(
    model: Model, gpus: Any = None, cpu_merge: bool = True, cpu_relocation: bool = False
) -> Model:
    return on_gpus(models, model, gpus, cpu_merge, cpu_relocation)
