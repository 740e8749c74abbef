"""Writes a checkpoint of `Block(3.0)` to the path that it is given.

`checkpoints/attributes-1.ckpt` is from tfbridge 0.1.0, which left `_self_attention` out, and
`checkpoints/attributes-2.ckpt` has format 2.
"""

import sys

import tensorflow as tf

import tfbridge


class Block(tf.Module):
    def __init__(self, value):
        self._self_attention, self.tail = tf.Variable(value), tf.Variable(value + 1)
        self._self_tail = self.tail


if __name__ == "__main__":
    with tfbridge.LoopSession() as loop:
        loop.track(block=Block(3.0))
        loop.save(sys.argv[1])
