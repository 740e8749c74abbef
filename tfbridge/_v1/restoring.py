"""The parts of 1.15's behaviour that no name of the namespace can bring back by itself."""

from __future__ import annotations

from tfbridge._v1 import tensor_type


def restore_behaviour() -> None:
    """Called once on TensorFlow 2, with the switch to 1.x behaviour."""
    tensor_type.give_graphs_this_type()
