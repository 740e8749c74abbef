"""`tf.keras`'s layers, numbered from 1 as in Keras 2.2 and taking Keras 1's arguments too."""

from __future__ import annotations

import functools
from typing import Any

from tfbridge._v1.overlay import module_at
from tfbridge._v1.supplied.keras._stand_in import stand_in
from tfbridge._v1.supplied.standalone_keras._batch_normalization import BatchNormalization as _Norm
from tfbridge._v1.supplied.standalone_keras._custom_layers import extend_layers, tolerant_lambda
from tfbridge._v1.supplied.standalone_keras._dot import Dot as _Dot
from tfbridge._v1.supplied.standalone_keras._seeds import seed_initializers, seeded_dropout
from tfbridge._v1.supplied.standalone_keras._spellings import DATA_FORMATS, respelled
from tfbridge._v1.upstream import keras_source
from tfbridge.errors import UnsupportedArgumentError

__all__ = [  # noqa: F822
    "ELU",
    "GRU",
    "LSTM",
    "RNN",
    "Activation",
    "ActivityRegularization",
    "Add",
    "AlphaDropout",
    "AtrousConv1D",
    "AtrousConv2D",
    "AtrousConvolution1D",
    "AtrousConvolution2D",
    "Average",
    "AveragePooling1D",
    "AveragePooling2D",
    "AveragePooling3D",
    "AvgPool1D",
    "AvgPool2D",
    "AvgPool3D",
    "BatchNormalization",
    "Bidirectional",
    "Concatenate",
    "Conv1D",
    "Conv2D",
    "Conv2DTranspose",
    "Conv3D",
    "Conv3DTranspose",
    "ConvLSTM2D",
    "Convolution1D",
    "Convolution2D",
    "Convolution2DTranspose",
    "Convolution3D",
    "Convolution3DTranspose",
    "Cropping1D",
    "Cropping2D",
    "Cropping3D",
    "CuDNNGRU",
    "CuDNNLSTM",
    "Deconv2D",
    "Deconv3D",
    "Deconvolution2D",
    "Deconvolution3D",
    "Dense",
    "DepthwiseConv2D",
    "Dot",
    "Dropout",
    "Embedding",
    "Flatten",
    "GaussianDropout",
    "GaussianNoise",
    "GlobalAveragePooling1D",
    "GlobalAveragePooling2D",
    "GlobalAveragePooling3D",
    "GlobalAvgPool1D",
    "GlobalAvgPool2D",
    "GlobalAvgPool3D",
    "GlobalMaxPool1D",
    "GlobalMaxPool2D",
    "GlobalMaxPool3D",
    "GlobalMaxPooling1D",
    "GlobalMaxPooling2D",
    "GlobalMaxPooling3D",
    "Lambda",
    "LeakyReLU",
    "LocallyConnected1D",
    "LocallyConnected2D",
    "Masking",
    "MaxPool1D",
    "MaxPool2D",
    "MaxPool3D",
    "MaxPooling1D",
    "MaxPooling2D",
    "MaxPooling3D",
    "Maximum",
    "Minimum",
    "Multiply",
    "PReLU",
    "Permute",
    "ReLU",
    "RepeatVector",
    "Reshape",
    "SeparableConv1D",
    "SeparableConv2D",
    "SeparableConvolution1D",
    "SeparableConvolution2D",
    "SimpleRNN",
    "Softmax",
    "SpatialDropout1D",
    "SpatialDropout2D",
    "SpatialDropout3D",
    "Subtract",
    "ThresholdedReLU",
    "TimeDistributed",
    "UpSampling1D",
    "UpSampling2D",
    "UpSampling3D",
    "ZeroPadding1D",
    "ZeroPadding2D",
    "ZeroPadding3D",
    "_Merge",
    "add",
    "average",
    "concatenate",
    "dot",
    "maximum",
    "minimum",
    "multiply",
    "subtract",
]  # fmt: skip

extend_layers()
_Merge = keras_source("layers.merging.base_merge", "layers.merge")._Merge
# The layers that compute something else than `tf.keras`'s. Subclasses and loaded models get them.
OWN_CLASSES = {"BatchNormalization": _Norm, "Dot": _Dot}
_OTHER_NAMES = {
    **dict.fromkeys(("AtrousConv1D", "AtrousConvolution1D"), "Conv1D"),
    **dict.fromkeys(("AtrousConv2D", "AtrousConvolution2D"), "Conv2D"),
    **dict.fromkeys(("Deconv2D", "Deconvolution2D"), "Conv2DTranspose"),
    **dict.fromkeys(("Deconv3D", "Deconvolution3D"), "Conv3DTranspose"),
}
_SPELLINGS = {
    "U_regularizer": "recurrent_regularizer",
    "W_constraint": "kernel_constraint",
    "W_regularizer": "kernel_regularizer",
    "atrous_rate": "dilation_rate",
    "b_constraint": "bias_constraint",
    "b_regularizer": "bias_regularizer",
    "beta_init": "beta_initializer",
    "bias": "use_bias",
    "border_mode": "padding",
    "dim_ordering": "data_format",
    "dropout_U": "recurrent_dropout",
    "dropout_W": "dropout",
    "filter_length": "kernel_size",
    "gamma_init": "gamma_initializer",
    "init": "kernel_initializer",
    "inner_activation": "recurrent_activation",
    "inner_init": "recurrent_initializer",
    "length": "size",
    "nb_filter": "filters",
    "output_dim": "units",
    "p": "rate",
    "pool_length": "pool_size",
    "sigma": "stddev",
    "stride": "strides",
    "subsample": "strides",
    "subsample_length": "strides",
}
_SPELLINGS_OF = {
    "Embedding": {
        "W_constraint": "embeddings_constraint",
        "W_regularizer": "embeddings_regularizer",
        "init": "embeddings_initializer",
    },
    "PReLU": {"init": "alpha_initializer"},
}
# Keras 1 took a kernel's sides one by one: Convolution2D(32, 3, 3) has no stride of 3.
_KERNEL_RANKS = {"Conv2D": 2, "Conv2DTranspose": 2, "SeparableConv2D": 2, "Conv3D": 3}


def _arguments(kind: str, args: Any, kwargs: Any) -> tuple[Any, dict[str, Any]]:
    rank = _KERNEL_RANKS.get(kind)
    if rank and len(args) == rank + 1 and all(isinstance(side, int) for side in args[1:]):
        args = (args[0], args[1:])
    if rank == 2 and "nb_row" in kwargs and "nb_col" in kwargs:
        kwargs["kernel_size"] = (kwargs.pop("nb_row"), kwargs.pop("nb_col"))
    if "dim_ordering" in kwargs:
        order = kwargs["dim_ordering"]
        kwargs["dim_ordering"] = {**DATA_FORMATS, "default": None}.get(order, order)
    if kind == "Reshape" and args and list(args[0]).count(None) == 1:
        # Keras 2.2 knew this size from a custom layer's `compute_output_shape`.
        args = ([-1 if size is None else size for size in args[0]], *args[1:])
    if kind == "BatchNormalization" and kwargs.pop("mode", 0) != 0:
        raise UnsupportedArgumentError("BatchNormalization has only `mode=0`. Leave `mode` out.")
    return args, respelled(kwargs, _SPELLINGS_OF.get(kind, _SPELLINGS))


@functools.lru_cache(maxsize=None)
def _numbered(real: Any) -> Any:
    prefix = keras_source("utils.generic_utils").to_snake_case(real.__name__)
    is_dropout = real.__name__.startswith(("Dropout", "SpatialDropout"))
    base: Any = OWN_CLASSES.get(real.__name__, real)
    made = seeded_dropout(real) if is_dropout else base
    if real.__name__ == "Lambda":
        made = tolerant_lambda(real)

    def construct(*args: Any, **kwargs: Any) -> Any:
        args, kwargs = _arguments(real.__name__, args, kwargs)
        if not kwargs.get("name"):
            kwargs["name"] = keras_source("backend").unique_object_name(prefix, zero_based=False)
        layer = made(*args, **kwargs)
        seed_initializers(layer)
        return layer

    return stand_in(real, construct, _new_base=lambda: base, from_config=base.from_config)


def _merging(layer: Any) -> Any:
    def merge(inputs: Any, *args: Any, **kwargs: Any) -> Any:
        return layer(*args, **kwargs)(inputs)

    return merge


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(name)
    if name.islower():
        return _merging(__getattr__(name.capitalize()))
    return _numbered(getattr(module_at("keras.layers"), _OTHER_NAMES.get(name, name)))
