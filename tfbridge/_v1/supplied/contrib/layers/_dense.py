"""Fully connected layers, biases and embeddings."""

from __future__ import annotations

import functools
import operator
from typing import Any

from tfbridge._v1.overlay import module_at
from tfbridge._v1.supplied.contrib.framework._arg_scope import add_arg_scope
from tfbridge._v1.supplied.contrib.framework._variables import model_variable
from tfbridge._v1.supplied.contrib.layers._initializers import XAVIER, ZEROS
from tfbridge._v1.supplied.contrib.layers._layer import Layer, Layout
from tfbridge._v1.supplied.contrib.layers.utils import last_dimension
from tfbridge.errors import ConfigurationError

tf = module_at("")


@add_arg_scope
def fully_connected(
    inputs: Any,
    num_outputs: Any,
    activation_fn: Any = tf.nn.relu,
    normalizer_fn: Any = None,
    normalizer_params: Any = None,
    weights_initializer: Any = XAVIER,
    weights_regularizer: Any = None,
    biases_initializer: Any = ZEROS,
    biases_regularizer: Any = None,
    reuse: Any = None,
    variables_collections: Any = None,
    outputs_collections: Any = None,
    trainable: bool = True,
    scope: Any = None,
) -> Any:
    """A product over the last axis. Its default activation is ReLU, unlike tf.layers.dense's."""
    if not hasattr(num_outputs, "__index__"):
        raise ConfigurationError(f"num_outputs must be an integer, not {num_outputs!r}.")
    layer = Layer(
        scope, reuse, variables_collections, outputs_collections, trainable, activation_fn
    )
    with layer.open("fully_connected", inputs, adopts=True) as inputs:
        shape = [last_dimension(inputs.shape, min_rank=2), operator.index(num_outputs)]
        weights = layer.weight("weights", shape, weights_initializer, weights_regularizer)
        if inputs.shape.ndims == 2:
            outputs = tf.matmul(inputs, weights)
        else:
            outputs = tf.tensordot(inputs, weights, [[inputs.shape.ndims - 1], [0]])
            outputs.set_shape(inputs.shape[:-1].concatenate(shape[-1:]))
        if biases_initializer is not None and not normalizer_fn:
            biases = layer.weight("biases", shape[-1:], biases_initializer, biases_regularizer)
            outputs = tf.nn.bias_add(outputs, biases)
        return layer.finish(outputs, normalizer_fn, normalizer_params)


linear = functools.partial(fully_connected, activation_fn=None)
relu = functools.partial(fully_connected, activation_fn=tf.nn.relu)
relu6 = functools.partial(fully_connected, activation_fn=tf.nn.relu6)
elu = functools.partial(fully_connected, activation_fn=tf.nn.elu)


@add_arg_scope
def bias_add(
    inputs: Any,
    activation_fn: Any = None,
    initializer: Any = ZEROS,
    regularizer: Any = None,
    reuse: Any = None,
    variables_collections: Any = None,
    outputs_collections: Any = None,
    trainable: bool = True,
    data_format: str = "NHWC",
    scope: Any = None,
) -> Any:
    layer = Layer(
        scope, reuse, variables_collections, outputs_collections, trainable, activation_fn
    )
    with layer.open("BiasAdd", inputs) as inputs:
        layout = Layout.of(inputs, data_format)
        biases = layer.variable("biases", [layout.channels(inputs)], initializer, regularizer)
        return layer.finish(layout.add_bias(inputs, biases))


def embed_sequence(
    ids: Any,
    vocab_size: Any = None,
    embed_dim: Any = None,
    unique: bool = False,
    initializer: Any = None,
    regularizer: Any = None,
    trainable: bool = True,
    scope: Any = None,
    reuse: Any = None,
) -> Any:
    """The embedding of each id. With `unique`, each distinct row is read once."""
    shape = [vocab_size, embed_dim] if vocab_size and embed_dim else None
    if shape is None and not reuse:
        raise ConfigurationError(
            "embed_sequence needs vocab_size and embed_dim unless reuse=True; "
            f"got {vocab_size} and {embed_dim}."
        )
    with tf.variable_scope(scope, "EmbedSequence", [ids], reuse=reuse):
        table = model_variable(
            "embeddings",
            shape=shape,
            initializer=initializer,
            regularizer=regularizer,
            trainable=trainable,
        )
        if not unique:
            return tf.nn.embedding_lookup(table, ids)
        ids = tf.convert_to_tensor(ids)
        distinct, positions = tf.unique(tf.reshape(ids, [-1]))
        positions = tf.reshape(positions, tf.shape(ids))
        positions.set_shape(ids.shape)
        return tf.gather(tf.nn.embedding_lookup(table, distinct), positions)
