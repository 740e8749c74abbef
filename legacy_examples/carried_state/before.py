"""An LSTM that carries its state from batch to batch. On TF2 it does not start."""

import numpy as np
import tensorflow as tf

BATCH, STEPS, UNITS = 4, 8, 16
text = "the quick brown fox jumps over the lazy dog and runs home. " * 17
letters, codes = np.unique(list(text), return_inverse=True)
# Each row is one long stream, so a batch goes on where the one before it stopped.
streams = codes[: BATCH * (30 * STEPS + 1)].reshape(BATCH, -1)
random = np.random.RandomState(0)


def weights(name, *shape):
    return tf.Variable(random.normal(0, 0.3, shape).astype("float32"), name=name)


def lstm(state, inputs):
    memory, output = state
    gates = tf.matmul(tf.concat([inputs, output], 1), kernel) + bias
    write, candidate, keep, read = tf.split(gates, 4, axis=1)
    memory = memory * tf.sigmoid(keep + 1) + tf.sigmoid(write) * tf.tanh(candidate)
    return memory, tf.sigmoid(read) * tf.tanh(memory)


x = tf.placeholder(tf.int32, (BATCH, STEPS))
y = tf.placeholder(tf.int32, (BATCH, STEPS))
embedding = weights("embedding", len(letters), UNITS)
kernel, bias = weights("kernel", 2 * UNITS, 4 * UNITS), weights("bias", 4 * UNITS)
readout = weights("readout", UNITS, len(letters))

first_state = (tf.zeros((BATCH, UNITS)), tf.zeros((BATCH, UNITS)))
memories, outputs = tf.scan(lstm, tf.gather(embedding, tf.transpose(x)), first_state)
last_state = (memories[-1], outputs[-1])
logits = tf.tensordot(outputs, readout, 1)
loss = tf.losses.sparse_softmax_cross_entropy(tf.transpose(y), logits)
gradients, _ = tf.clip_by_global_norm(tf.gradients(loss, tf.trainable_variables()), 1.0)
train_op = tf.train.AdamOptimizer(0.03).apply_gradients(zip(gradients, tf.trainable_variables()))

with tf.Session() as session:
    session.run(tf.global_variables_initializer())
    state = session.run(first_state)
    for index in range(30):
        window = streams[:, index * STEPS : (index + 1) * STEPS + 1]
        feed = {x: window[:, :-1], y: window[:, 1:], first_state: state}
        value, state, _ = session.run([loss, last_state, train_op], feed)
        print(f"batch {index + 1}: loss {value:.4f}")
