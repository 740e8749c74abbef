"""The steps of the CRF's algorithms as cells, for scripts that run the loop themselves."""

from __future__ import annotations

from typing import Any

from tfbridge._base.types import Tensor
from tfbridge._v1.supplied.contrib.crf._chain import max_step, sum_step, tf

RNNCell: Any = tf.nn.rnn_cell.RNNCell


class _StepCell(RNNCell):
    """Its state and its output have the same width."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self._width = width

    @property
    def state_size(self) -> int:
        return self._width

    @property
    def output_size(self) -> int:
        return self._width


class _TransitionCell(_StepCell):
    def __init__(self, transition_params: Tensor) -> None:
        transitions = tf.convert_to_tensor(transition_params)
        self._num_tags = transitions.shape.as_list()[0]
        super().__init__(self._num_tags)
        self._transition_params = transitions[None]


class CrfForwardRnnCell(_TransitionCell):
    """Gives the forward scores, as both output and state."""

    def __call__(self, inputs: Tensor, state: Tensor, scope: Any = None) -> tuple[Tensor, Tensor]:
        scores = sum_step(state, inputs, self._transition_params)
        return scores, scores


class CrfDecodeForwardRnnCell(_TransitionCell):
    """Gives back pointers, and keeps the best score of each tag as its state."""

    def __call__(self, inputs: Tensor, state: Tensor, scope: Any = None) -> tuple[Tensor, Tensor]:
        return max_step(state, inputs, self._transition_params)


class CrfDecodeBackwardRnnCell(_StepCell):
    """Reads back pointers, and gives the tag before the one in its state."""

    def __init__(self, num_tags: int) -> None:
        super().__init__(1)
        self._num_tags = num_tags

    def __call__(self, inputs: Tensor, state: Tensor, scope: Any = None) -> tuple[Tensor, Tensor]:
        earlier = tf.gather(inputs, state, batch_dims=1)
        return earlier, earlier
