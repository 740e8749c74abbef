"""Trains on each of 1.15's sources of randomness in turn, with no seed of its own."""

import numpy as np
import tensorflow as tf

x = np.random.rand(40, 3).astype("float32")
y = x.sum(1, keepdims=True)

dataset = tf.data.Dataset.from_tensor_slices((x, y)).shuffle(40).batch(8).repeat()
inputs, targets = dataset.make_one_shot_iterator().get_next()
noisy = inputs + 0.1 * tf.random_normal(tf.shape(inputs))
loss = tf.losses.mean_squared_error(targets, tf.layers.dense(noisy, 1))
train_op = tf.train.MomentumOptimizer(0.05, 0.5).minimize(loss)

session = tf.keras.backend.get_session()
session.run(tf.global_variables_initializer())
for _ in range(25):
    session.run(train_op)

layers = tf.keras.layers
model = tf.keras.Sequential(
    [layers.Dense(8, "tanh", input_shape=(3,)), layers.Dropout(0.3), layers.Dense(1)]
)
model.compile("adam", "mse")
model.fit(x, y, batch_size=8, epochs=5, verbose=0)
