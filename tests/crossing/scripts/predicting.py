"""Predicts from fixed weights: on 1.15 with a frozen graph in batches, and on TF2 with Keras."""

import sys

import numpy as np
import tensorflow as tf

kernel = np.random.RandomState(0).randn(8, 3).astype("float32")
rows = np.random.RandomState(1).rand(40, 8).astype("float32")

if sys.argv[1] == "frozen":
    x = tf.placeholder(tf.float32, [None, 8], name="x")
    tf.tanh(tf.matmul(x, tf.Variable(kernel)), name="y")
    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        frozen = tf.graph_util.convert_variables_to_constants(session, session.graph_def, ["y"])
    with tf.Graph().as_default(), tf.Session() as session:
        tf.import_graph_def(frozen, name="")
        for batch in np.split(rows, 4):
            session.run("y:0", {"x:0": batch})
else:
    layer = tf.keras.layers.Dense(3, sys.argv[1], use_bias=False)
    model = tf.keras.Sequential([tf.keras.Input((8,)), layer])
    model.set_weights([kernel])
    model.predict(rows, verbose=0)
