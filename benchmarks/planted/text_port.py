"""The LSTM as a Keras model, which a LoopSession trains with its own step."""

import random

import keras
import numpy as np
import tensorflow as tf
from samples import VECTORS, sentences
from variant import CASE, pick

from tfbridge import LoopSession, Optimizer

words, labels = sentences()
if CASE == "word_ids_off_by_one":
    words = np.maximum(words - 1, 0)
if CASE == "truncates_sentences":
    words[:, 5:] = 0


class BasicLSTMCell(keras.layers.Layer):
    """The LSTM of 1.15, with its one kernel and its order of gates, after dropout."""

    state_size = (12, 12)
    output_size = 12

    def __init__(self, rate):
        super().__init__(name="basic_lstm_cell")
        self.dropout = keras.layers.Dropout(rate)

    def build(self, shape):
        self.kernel = self.add_weight((shape[-1] + 12, 48), "glorot_uniform", name="kernel")
        self.bias = self.add_weight((48,), "zeros", name="bias")

    def call(self, inputs, states, training=False):
        memory, output = states
        if CASE == "state_detached":
            memory, output = tf.stop_gradient(memory), tf.stop_gradient(output)
        inputs = self.dropout(inputs, training=training)
        gates = tf.matmul(tf.concat([inputs, output], 1), self.kernel) + self.bias
        admit, candidate, forget, emit = tf.split(gates, 4, axis=1)
        if CASE == "keras_gate_order":
            candidate, forget = forget, candidate
        kept = memory * tf.sigmoid(forget + pick(1.0, no_forget_bias=0.0))
        memory = kept + tf.sigmoid(admit) * tf.tanh(candidate)
        output = tf.tanh(memory) * tf.sigmoid(emit)
        return output, [memory, output]


embedding = keras.layers.Embedding(30, 10, mask_zero=CASE != "padding_not_masked", name="embedding")
dropout_before = pick(
    [],
    dropout_before_the_loop=[keras.layers.Dropout(0.2)],
    one_mask_for_all_words=[keras.layers.SpatialDropout1D(0.2)],
)
cell = BasicLSTMCell(0.0 if dropout_before else 0.2)
model = keras.Sequential(
    [
        keras.Input((6,), dtype="int32"),
        embedding,
        *dropout_before,
        keras.layers.RNN(cell, unroll=CASE == "unrolled", name="rnn"),
        *pick([], extra_dropout=[keras.layers.Dropout(0.2)]),
        keras.layers.Dense(2, name="head"),
    ]
)
vectors = np.loadtxt(VECTORS, "float32")
if CASE != "vectors_not_loaded":
    embedding.set_weights([pick(vectors, vectors_in_wrong_rows=np.roll(vectors, 1, axis=0))])
embedding.trainable = CASE != "embedding_frozen"

if CASE == "repeated_rows_squared_apart":
    optimizer = keras.optimizers.Adagrad(0.5, epsilon=0.0)
else:
    start = pick(0.1, accumulator_starts_elsewhere=1e-6)
    optimizer = Optimizer("adagrad", 0.5, initial_accumulator_value=start, epsilon=0.0)
crossentropy = keras.losses.SparseCategoricalCrossentropy(from_logits=True)

with LoopSession(model, crossentropy, optimizer) as loop:
    for number in range(1, 13):
        rows = random.sample(range(48), 8)
        y = labels[pick(rows, labels_out_of_order=sorted(rows))]
        print("loss", loop.train_step(words[rows], y).loss)
        if number % 6 == 0:
            print("logits", *loop.predict(words[48:])[:2].ravel())
