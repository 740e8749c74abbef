"""The state of `AttentionWrapper`. Beam search reads it too, and needs no Keras to do so."""

from __future__ import annotations

from typing import Any, NamedTuple

from tfbridge._v1.supplied.contrib.seq2seq._shared import tf


class AttentionWrapperState(NamedTuple):
    cell_state: Any
    attention: Any
    time: Any
    alignments: Any
    alignment_history: Any
    attention_state: Any

    def clone(self, **fields: Any) -> AttentionWrapperState:
        """A copy with some fields replaced by values of the same structure and shapes."""
        return tf.nest.map_structure(_in_place_of, self, self._replace(**fields))


def _in_place_of(old: Any, new: Any) -> Any:
    if new is old or not (tf.is_tensor(old) and tf.is_tensor(new)):
        return new
    problem = "clone got a value of another shape than the one that it replaces."
    new.shape.assert_is_compatible_with(old.shape)
    with tf.control_dependencies([tf.assert_equal(tf.shape(old), tf.shape(new), message=problem)]):
        checked = tf.identity(new)
    if old.shape.is_fully_defined():
        checked.set_shape(old.shape)
    return checked
