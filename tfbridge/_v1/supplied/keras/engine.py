"""What scripts import from `tensorflow.python.keras.engine` and its modules."""

from tfbridge._v1.supplied.keras.models import Model, Sequential
from tfbridge._v1.upstream import upstream

__all__ = ["Input", "InputLayer", "InputSpec", "Layer", "Model", "Network", "Sequential"]

_layers = upstream("keras.layers")
Input, InputLayer = _layers.Input, _layers.InputLayer
InputSpec, Layer = _layers.InputSpec, _layers.Layer
Network = Model
