"""A GAN with two optimizers, which learns a cloud of points. On TF2 it does not start."""

import numpy as np
import tensorflow as tf

BATCH, NOISE, UNITS = 64, 4, 16
random = np.random.RandomState(0)


def dense(name, inputs, units):
    shape = (int(inputs.shape[1]), units)
    with tf.variable_scope(name):
        kernel = tf.get_variable("kernel", shape, initializer=lambda *_, **__: draw(shape) * 0.3)
        bias = tf.get_variable("bias", units, initializer=tf.zeros_initializer())
    return tf.matmul(inputs, kernel) + bias


def draw(shape):
    return random.standard_normal(shape).astype("float32")


def network(name, inputs, units):
    with tf.variable_scope(name, reuse=tf.AUTO_REUSE):
        return dense("output", tf.tanh(dense("hidden", inputs, UNITS)), units)


def cross_entropy(label, logits):
    return tf.losses.sigmoid_cross_entropy(tf.fill(tf.shape(logits), label), logits)


def minimize(loss, scope):
    optimizer = tf.train.AdamOptimizer(0.02, beta1=0.5)
    return optimizer.minimize(loss, var_list=tf.trainable_variables(scope))


real = tf.placeholder(tf.float32, (None, 2))
noise = tf.placeholder(tf.float32, (None, NOISE))
fake = network("generator", noise, 2)
real_score, fake_score = network("discriminator", real, 1), network("discriminator", fake, 1)
discriminator_loss = cross_entropy(1.0, real_score) + cross_entropy(0.0, fake_score)
generator_loss = cross_entropy(1.0, fake_score)
train_discriminator = minimize(discriminator_loss, "discriminator")
train_generator = minimize(generator_loss, "generator")

with tf.Session() as session:
    session.run(tf.global_variables_initializer())
    for index in range(40):
        feed = {real: draw((BATCH, 2)) * 0.5 + [2, -1], noise: draw((BATCH, NOISE))}
        judging, _ = session.run([discriminator_loss, train_discriminator], feed)
        forging, _ = session.run([generator_loss, train_generator], {noise: draw((BATCH, NOISE))})
        print(f"batch {index + 1}: discriminator {judging:.4f}  generator {forging:.4f}")
    samples = fake.eval({noise: draw((500, NOISE))})
    print(f"distance from the real mean: {np.linalg.norm(samples.mean(0) - [2, -1]):.4f}")
