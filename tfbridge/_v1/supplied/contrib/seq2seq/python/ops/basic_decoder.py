"""The decoder that runs a cell, and asks a helper for each next input."""

from __future__ import annotations

from typing import Any, NamedTuple

from tfbridge._base.types import Layer, Tensor
from tfbridge._v1.supplied.contrib.seq2seq._shared import (
    projected_size,
    require,
    require_cell_and_layer,
    tf,
)
from tfbridge._v1.supplied.contrib.seq2seq.python.ops.decoder import Decoder
from tfbridge._v1.supplied.contrib.seq2seq.python.ops.helper import Helper

__all__ = ["BasicDecoder", "BasicDecoderOutput"]


class BasicDecoderOutput(NamedTuple):
    rnn_output: Any
    sample_id: Any


class BasicDecoder(Decoder):
    def __init__(
        self, cell: Any, helper: Helper, initial_state: Any, output_layer: Layer = None
    ) -> None:
        require_cell_and_layer(cell, output_layer)
        require(helper, "helper", Helper)
        self._cell, self._output_layer = cell, output_layer
        self._helper, self._initial_state = helper, initial_state

    def initialize(self, name: str | None = None) -> Any:
        return (*self._helper.initialize(), self._initial_state)

    def step(self, time: Tensor, inputs: Any, state: Any, name: str | None = None) -> Any:
        with tf.name_scope(name, "BasicDecoderStep"):
            outputs, state = self._cell(inputs, state)
            if self._output_layer is not None:
                outputs = self._output_layer(outputs)
            # By keyword, because users' helpers order and omit these as they like.
            known = {"time": time, "outputs": outputs, "state": state}
            ids = self._helper.sample(**known)
            finished, inputs, state = self._helper.next_inputs(sample_ids=ids, **known)
        return BasicDecoderOutput(outputs, ids), state, inputs, finished

    def _rnn_output_size(self) -> Any:
        return projected_size(self._cell, self._output_layer)

    @property
    def batch_size(self) -> Tensor:
        return self._helper.batch_size

    @property
    def output_size(self) -> BasicDecoderOutput:
        return BasicDecoderOutput(self._rnn_output_size(), self._helper.sample_ids_shape)

    @property
    def output_dtype(self) -> BasicDecoderOutput:
        of_state = tf.nest.flatten(self._initial_state)[0].dtype.base_dtype
        dtypes = tf.nest.map_structure(lambda size: of_state, self._rnn_output_size())
        return BasicDecoderOutput(dtypes, self._helper.sample_ids_dtype)
