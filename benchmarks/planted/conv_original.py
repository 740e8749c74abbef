"""A convolution with BatchNorm, an L2 penalty and momentum, evaluated with an averaged head."""

import tensorflow as tf
from samples import pictures

pixels, labels = pictures()
images = pixels.astype("float32") / 255

x = tf.placeholder(tf.float32, [None, 8, 8, 3], name="x")
y = tf.placeholder(tf.int32, [None], name="y")
training = tf.placeholder(tf.bool, [], name="training")
net = tf.layers.conv2d(
    x,
    filters=16,
    kernel_size=3,
    strides=2,
    padding="same",
    use_bias=False,
    kernel_initializer=tf.variance_scaling_initializer(2.0),
    kernel_regularizer=tf.contrib.layers.l2_regularizer(0.01),
    name="conv",
)
net = tf.layers.batch_normalization(net, momentum=0.9, epsilon=1e-4, training=training, name="norm")
net = tf.layers.flatten(tf.layers.average_pooling2d(tf.nn.relu(net), 2, 2))
head = tf.layers.Dense(3, name="head")
loss = tf.losses.sparse_softmax_cross_entropy(y, head(net)) + tf.losses.get_regularization_loss()

with tf.control_dependencies(tf.get_collection(tf.GraphKeys.UPDATE_OPS)):
    update = tf.train.MomentumOptimizer(0.05, 0.9).minimize(loss)
averages = tf.train.ExponentialMovingAverage(0.8)
with tf.control_dependencies([update]):
    train_op = averages.apply([head.kernel, head.bias])
averaged_logits = tf.matmul(net, averages.average(head.kernel)) + averages.average(head.bias)
held_out_loss = tf.losses.sparse_softmax_cross_entropy(y, averaged_logits)

with tf.Session() as session:
    session.run(tf.global_variables_initializer())
    for number in range(1, 13):
        rows = slice(8 * number - 8, 8 * number)
        feed = {x: images[rows], y: labels[rows], training: True}
        print("loss", session.run([loss, train_op], feed)[0])
        if number % 4 == 0:
            feed = {x: images[96:], y: labels[96:], training: False}
            print("held out", session.run(held_out_loss, feed))
