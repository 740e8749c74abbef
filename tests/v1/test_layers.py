"""`tf.layers`, `rnn_cell` and feature columns, which Keras 2 supplies."""

import numpy as np
import pytest

import tfbridge.v1 as tf

X = np.sin(np.arange(24.0)).reshape(2, 4, 3).astype("float32")


def observed(outputs):
    """The outputs under fixed weights, with the names that a checkpoint would hold."""
    variables = tf.trainable_variables()
    with tf.Session() as session:
        session.run([tf.global_variables_initializer(), tf.tables_initializer()])
        for variable in variables:
            shape = variable.shape.as_list()
            variable.load(np.cos(np.arange(np.prod(shape))).reshape(shape), session)
        values = session.run(tf.nest.flatten(outputs))
    return [values, [variable.name for variable in tf.global_variables()]]


@pytest.mark.keras
def test_layers(like_1_15):
    net = tf.layers.conv2d(tf.constant(X[..., None]), 2, 2, activation=tf.nn.relu)
    net = tf.layers.batch_normalization(tf.layers.max_pooling2d(net, 2, 1), training=True)
    net = tf.layers.flatten(tf.layers.conv2d_transpose(net, 1, 2))
    net = tf.layers.dropout(net, 0.5, seed=1, training=True)
    outputs = [tf.layers.dense(net, 2, kernel_regularizer=tf.nn.l2_loss, name="head")]
    outputs += [tf.layers.dense(net, 2, name="head", reuse=True), tf.layers.Dense(1).apply(net)]
    updates = tf.get_collection(tf.GraphKeys.UPDATE_OPS)
    like_1_15([observed([outputs, tf.losses.get_regularization_loss()]), len(updates)], atol=1e-5)


@pytest.mark.keras
def test_rnn_cells(like_1_15):
    cells, x = tf.nn.rnn_cell, tf.constant(X)
    stack = cells.MultiRNNCell([cells.BasicLSTMCell(2), cells.DropoutWrapper(cells.GRUCell(1))])
    peephole = cells.LSTMCell(2, use_peepholes=True, num_proj=1)
    pair = cells.BasicRNNCell(1), cells.BasicRNNCell(1)
    outputs = [
        tf.nn.dynamic_rnn(stack, x, sequence_length=[4, 2], dtype=tf.float32),
        tf.nn.static_rnn(peephole, tf.unstack(x, axis=1), dtype=tf.float32, scope="static"),
        tf.nn.bidirectional_dynamic_rnn(*pair, x, dtype=tf.float32),
    ]
    assert isinstance(outputs[0][1][0], cells.LSTMStateTuple)
    like_1_15(observed([outputs, tf.gradients(outputs[0][0], x)]), atol=1e-5)


def test_feature_columns(like_1_15):
    columns = tf.feature_column
    features = {"size": tf.constant([[0.5], [2.0]]), "colour": tf.constant([["red"], ["blue"]])}
    size = columns.numeric_column("size")
    colour = columns.categorical_column_with_vocabulary_list("colour", ["blue", "red"])
    dense = [size, columns.bucketized_column(size, [1.0]), columns.embedding_column(colour, 2)]
    outputs = [columns.input_layer(features, dense), columns.linear_model(features, [size, colour])]
    like_1_15(observed(outputs))
