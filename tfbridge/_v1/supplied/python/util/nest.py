"""The older name of `nest.is_nested`, which hand-written RNN cells use."""

from tfbridge._tf.environment import tf

__all__ = ["is_sequence"]

is_sequence = tf.nest.is_nested
