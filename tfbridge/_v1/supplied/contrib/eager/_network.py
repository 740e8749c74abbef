"""`tfe.Network`: a layer that owns other layers, and names their variables."""

from __future__ import annotations

import itertools
from typing import Any

from tfbridge._v1.overlay import module_at
from tfbridge._v1.supplied._errors import ArgumentTypeError
from tfbridge.errors import ConfigurationError, UnsupportedError

tf = module_at("")
_Layer: Any = tf.layers.Layer


class Network(_Layer):
    def __init__(self, name: str | None = None) -> None:
        super().__init__(name=name)
        self._members: list[Any] = []

    @property
    def layers(self) -> list[Any]:
        return list(self._members)

    # Layers of tf.layers do not notice the layers inside them.
    @property
    def trainable_weights(self) -> list[Any]:
        return self._of_members("trainable_weights")

    @property
    def non_trainable_weights(self) -> list[Any]:
        return self._of_members("non_trainable_weights")

    @property
    def losses(self) -> list[Any]:
        return self._of_members("losses")

    def _of_members(self, attribute: str) -> list[Any]:
        items = (item for layer in self._members for item in getattr(layer, attribute))
        return list({id(item): item for item in items}.values())

    def add_weight(self, *args: Any, **kwargs: Any) -> Any:
        raise UnsupportedError("A Network has no variables of its own. Add it to a tracked layer.")

    def track_layer(self, layer: Any) -> Any:
        """Make `layer` a part of this network, and return it."""
        if not hasattr(layer, "_set_scope"):
            raise ArgumentTypeError(f"{layer!r} cannot be tracked. Pass a layer of tf.layers.")
        if any(layer is member for member in self._members):
            return layer
        # A layer's number counts within its first network, not within the process.
        if not layer.built and not hasattr(layer, "_is_in_a_network"):
            taken = {member.name for member in self._members}
            base = layer._base_name
            numbered = (f"{base}_{number}" for number in itertools.count(1))
            layer._name = next(n for n in itertools.chain([base], numbered) if n not in taken)
            layer._is_in_a_network = True
        self._track_trackable(layer, f"layer-{len(self._members)}")
        self._members.append(layer)
        return layer

    def get_layer(self, name: str | None = None, index: int | None = None) -> Any:
        for position, layer in enumerate(self._members):
            if (position == index) if name is None else (index is None and layer.name == name):
                return layer
        raise ConfigurationError(
            f"No layer has name={name!r}, index={index}. Give either an index or one of "
            f"{[layer.name for layer in self._members]}."
        )

    def _make_unique_name(self, **options: Any) -> Any:
        # The first network has no number, where the first layer has a 1.
        return super()._make_unique_name(**{**options, "zero_based": True})

    def _set_scope(self, scope: Any = None) -> None:
        super()._set_scope(scope or self.name)
        with tf.variable_scope(self._scope, auxiliary_name_scope=False):
            for layer in self._members:
                layer._set_scope(layer.name)
