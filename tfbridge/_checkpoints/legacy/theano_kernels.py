"""Theano convolves where TensorFlow correlates, so its kernels are stored back to front."""

from __future__ import annotations

import numpy as np

from tfbridge._base.pairing import listing
from tfbridge._base.types import Layer
from tfbridge._checkpoints.contents import Contents, Stored
from tfbridge._checkpoints.structure import Structure
from tfbridge._tf.keras.layers import keras_class_names

# The layers whose kernels Keras 2's `load_weights` flips, and their subclasses that it does not.
_FLIPPED = {"Conv1D", "Conv2D", "Conv3D", "Conv2DTranspose", "ConvLSTM2D"}
_NOT_FLIPPED = {"Conv1DTranspose", "Conv3DTranspose", "DepthwiseConv2D"}


def converted(contents: Contents, structure: Structure) -> Contents:
    kernels = [key for key, stored in contents.variables.items() if len(stored.shape) > 2]
    known = {key for key in kernels if any(map(_flips, structure.layers_around(key)))}

    def convert(key: str, stored: Stored) -> Stored:
        if key not in known:
            return stored
        spatial = tuple(range(len(stored.shape) - 2))
        return stored._replace(read=lambda: np.flip(stored.read(), spatial).copy())

    optimizers = {
        name: optimizer._replace(
            slots={
                key: {slot: convert(key, stored) for slot, stored in own.items()}
                for key, own in optimizer.slots.items()
            }
        )
        for name, optimizer in contents.optimizers.items()
    }
    cautions = list(contents.cautions)
    unknown = [key for key in kernels if key not in known]
    if unknown:
        cautions.append(
            f"Theano wrote this file, and {listing(unknown)} were restored as they are stored. If "
            "they are convolution kernels, reverse them along their spatial axes."
        )
    variables = {key: convert(key, stored) for key, stored in contents.variables.items()}
    return contents._replace(variables=variables, optimizers=optimizers, cautions=cautions)


def _flips(layer: Layer) -> bool:
    kinds = keras_class_names(layer)
    return bool(kinds & _FLIPPED) and not kinds & _NOT_FLIPPED
