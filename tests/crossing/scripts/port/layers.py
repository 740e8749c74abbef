"""Uses each row of the tables that makes variables, in a model that every optimizer trains."""

import numpy as np
import tensorflow as tf
from tensorflow.contrib import layers, rnn

images = tf.placeholder(tf.float32, [4, 4, 4, 2])
lengths = tf.placeholder(tf.int32, [4])
is_training = tf.placeholder(tf.bool)
steps = images[:, :, 0]
flat = tf.reshape(images, [4, 32])
shared = tf.truncated_normal_initializer(stddev=0.1)

lstm = rnn.LSTMCell(3, cell_clip=0.1, forget_bias=0.5)
stack = rnn.MultiRNNCell([rnn.DropoutWrapper(rnn.BasicLSTMCell(4), 1.0, 1.0), rnn.GRUCell(5)])
state = rnn.LSTMStateTuple(tf.ones([4, 3]), tf.ones([4, 3]))
forward, backward = rnn.BasicRNNCell(6), rnn.BasicRNNCell(7)
onward, back = rnn.GRUCell(8), rnn.BasicLSTMCell(9)

parts = [
    tf.layers.dense(flat, 11, tf.tanh, kernel_regularizer=layers.l2_regularizer(0.1)),
    tf.layers.conv1d(steps, 12, 2, dilation_rate=2, kernel_regularizer=layers.l1_regularizer(0.1)),
    tf.layers.conv2d(images, 13, 3, 2, "SAME", use_bias=False),
    tf.layers.conv3d(images[..., None], 14, 2),
    tf.layers.conv2d_transpose(images, 15, 3, 2, "same"),
    tf.layers.batch_normalization(flat, momentum=0.5, training=is_training),
    tf.layers.batch_normalization(images, momentum=0.5, training=is_training),
    layers.fully_connected(flat, 16, biases_initializer=None),
    layers.conv2d(images, 17, 2),
    layers.conv2d_transpose(images, 18, 2, 2, activation_fn=None),
    layers.batch_norm(flat[:, :19], 0.5, is_training=is_training, activation_fn=tf.tanh),
    layers.layer_norm(images, activation_fn=tf.tanh),
    tf.nn.dynamic_rnn(stack, steps, lengths, dtype=tf.float32, scope="a")[0],
    rnn.static_rnn(lstm, tf.unstack(steps, axis=1), state, sequence_length=lengths, scope="b")[1].c,
    tf.concat(
        tf.nn.bidirectional_dynamic_rnn(
            forward, backward, steps, lengths, dtype=tf.float32, scope="c"
        )[0],
        2,
    ),
    rnn.static_bidirectional_rnn(onward, back, tf.unstack(steps, axis=1), dtype=tf.float32)[0][1],
]
starts = [
    tf.get_variable("zeros", [40, 41], initializer=tf.zeros_initializer),
    tf.get_variable("zeros_too", [40, 58], initializer=tf.zeros_initializer(tf.float32)),
    tf.get_variable("ones", [40, 42], initializer=tf.ones_initializer()),
    tf.get_variable("constant", [40, 43], initializer=tf.constant_initializer(0.5)),
    tf.get_variable("normal", [40, 44], initializer=tf.random_normal_initializer()),
    tf.get_variable("uniform", [40, 45], initializer=tf.random_uniform_initializer()),
    tf.get_variable("truncated", [40, 46], initializer=tf.truncated_normal_initializer()),
    tf.get_variable("shared", [40, 47], initializer=shared),
    tf.get_variable("shared_too", [40, 47], initializer=shared),
    tf.get_variable("glorot", [40, 48], initializer=tf.glorot_uniform_initializer()),
    tf.get_variable("glorot_normal", [40, 49], initializer=tf.glorot_normal_initializer()),
    tf.get_variable("he", [40, 50], initializer=tf.initializers.he_normal()),
    tf.get_variable("he_uniform", [40, 51], initializer=tf.initializers.he_uniform()),
    tf.get_variable("orthogonal", [40, 52], initializer=tf.orthogonal_initializer(2.0)),
    tf.get_variable("scaling", [40, 53], initializer=tf.variance_scaling_initializer(3.0)),
    tf.get_variable("xavier", [40, 54], initializer=layers.xavier_initializer()),
    tf.get_variable("xavier_normal", [40, 55], initializer=layers.xavier_initializer(False)),
    tf.get_variable("contrib", [40, 56], initializer=layers.variance_scaling_initializer()),
    tf.get_variable("default", [40, 57]),
]
decayed = tf.get_variable("decayed", [20], regularizer=layers.l2_regularizer(0.3))
loss = sum(tf.reduce_mean(tf.sin(part + 1)) for part in parts) + tf.losses.get_regularization_loss()
pull = sum(tf.reduce_sum(tf.sin(start)) for start in starts) * tf.reduce_mean(images)
accuracy = tf.metrics.accuracy(lengths > 2, flat[:, 0] > 0.5)[1]
with tf.control_dependencies(tf.get_collection(tf.GraphKeys.UPDATE_OPS)):
    train_layers = tf.train.GradientDescentOptimizer(0.1).minimize(loss)
momentum = tf.train.MomentumOptimizer(0.1, 0.5, use_nesterov=True).minimize(
    pull, var_list=starts[:1]
)
adam = tf.train.AdamOptimizer(0.1, 0.5).minimize(pull, var_list=starts[1:2])
adagrad = tf.train.AdagradOptimizer(0.1).minimize(pull, var_list=starts[2:3])
adadelta = tf.train.AdadeltaOptimizer(1.0).minimize(pull, var_list=starts[3:4])
rmsprop = tf.train.RMSPropOptimizer(0.1, 0.8).minimize(pull, var_list=starts[4:5])
ftrl = tf.train.FtrlOptimizer(0.1, l1_regularization_strength=0.1).minimize(
    pull, var_list=starts[5:]
)
train_starts = tf.group(momentum, adam, adagrad, adadelta, rmsprop, ftrl)

session = tf.Session()
session.run([tf.global_variables_initializer(), tf.local_variables_initializer()])
random = np.random.RandomState(0)
for _ in range(3):
    batch, sizes = random.rand(4, 4, 4, 2), random.randint(1, 5, 4)
    session.run(train_layers, {images: batch, lengths: sizes, is_training: True})
    session.run(train_starts, {images: batch})
    print(session.run([loss, accuracy], {images: batch, lengths: sizes, is_training: False}))
