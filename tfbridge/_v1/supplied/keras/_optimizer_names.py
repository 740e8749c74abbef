"""Makes optimizers from names and configs, for either Keras of the 1.x era."""

from __future__ import annotations

from typing import Any

from tfbridge._v1.upstream import upstream


class OptimizerNames:
    def __init__(self, *classes: Any) -> None:
        self.classes = {kind.__name__.lower(): kind for kind in classes}

    def deserialize(self, config: Any, custom_objects: Any = None) -> Any:
        name = config["class_name"]
        custom = {**upstream("keras.utils").get_custom_objects(), **(custom_objects or {})}
        kind = custom.get(name) or self.classes.get(name.lower())
        if kind is None:
            return upstream("keras.optimizers").deserialize(config, custom_objects)
        return kind.from_config(dict(config["config"]))

    def get(self, identifier: Any) -> Any:
        if isinstance(identifier, str):
            identifier = {"class_name": identifier, "config": {}}
        if isinstance(identifier, dict):
            return self.deserialize(identifier)
        return upstream("keras.optimizers").get(identifier)
