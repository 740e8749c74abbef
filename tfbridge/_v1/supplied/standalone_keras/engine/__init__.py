"""What scripts import from `keras.engine` and its modules."""

from tfbridge._v1.supplied.standalone_keras.models import Model, Sequential
from tfbridge._v1.upstream import keras_source, upstream

__all__ = [
    "Container",
    "Input",
    "InputLayer",
    "InputSpec",
    "Layer",
    "Model",
    "Network",
    "Node",
    "Sequential",
    "get_source_inputs",
]

_layers = upstream("keras.layers")
Input, InputLayer = _layers.Input, _layers.InputLayer
InputSpec, Layer = _layers.InputSpec, _layers.Layer
Container = Network = Model
Node = keras_source("engine.node").Node
get_source_inputs = keras_source("utils.layer_utils").get_source_inputs
