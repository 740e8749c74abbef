"""The objects that one call of a 1.x layer function stands for, and how they are applied."""

from __future__ import annotations

from typing import Sequence

from tfbridge._port import tables
from tfbridge._port.program import Program
from tfbridge._port.rewrites.calls import Conversion, Unported, entries_of, is_none
from tfbridge._port.tables.row import WEIGHTED

_BATCH_NORM = "contrib.layers.batch_norm"


class LayerCall:
    """`parts` are the layer, and its normalizer if it has one."""

    def __init__(self, program: Program, main: Conversion) -> None:
        self.parts, source = [main], main.source
        self._activation = None
        if not is_none(main.given.get("normalizer_fn")):
            if not tables.is_one_of(source.tree.tf_name(main.given["normalizer_fn"]), _BATCH_NORM):
                raise Unported(
                    "Only contrib's batch_norm is ported as a normalizer_fn",
                    "it as a call of its own",
                )
            settings = main.given.get("normalizer_params")
            given = {} if is_none(settings) else entries_of(source, settings)
            self.parts.append(Conversion(program, main.call, _BATCH_NORM, given))
            main.overrides.update(activation_fn=None, biases_initializer=None)
            main.additions.update(activation="", use_bias="False")
        elif "biases_initializer" in main.given and is_none(main.given["biases_initializer"]):
            main.overrides["biases_initializer"] = None
            main.additions["use_bias"] = "False"
        for part in self.parts:
            if main.rank_and_dtype().dtype in ("float64", "float16") and "metrics" not in part.name:
                part.additions["dtype"] = f'"{main.rank_and_dtype().dtype}"'
            if is_none(
                part.given.get("kernel_initializer")
            ):  # Keras would not take it for its own.
                part.overrides["kernel_initializer"] = None

    def applied(self, objects: Sequence[str]) -> str:
        """The call's new text, given an expression for each part's object."""
        main, text = self.parts[0], ""
        for part, name in zip(self.parts, objects):
            text = part.formatted(name, [*filter(None, [text]), *part.arguments(applied=True)])
            if tables.is_one_of(part.name, f"{_BATCH_NORM} contrib.layers.layer_norm"):
                text = _activated(part, text, "")
        return _activated(main, text, "tf.nn.relu") if len(self.parts) > 1 else text

    def has_weights(self) -> bool:
        return self.parts[0].row.kind == WEIGHTED


def _activated(part: Conversion, text: str, default: str) -> str:
    node, source = part.given.get("activation_fn"), part.source
    if node is None or is_none(node):
        function = default if node is None else ""
    elif source.tree.tf_name(node):
        function = source.out.text(node)
    else:  # It may be None.
        function = f"keras.activations.get({source.out.text(node)})"
    return f"{function}({text})" if function else text
