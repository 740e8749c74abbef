"""A GAN with two optimizers, which learns a cloud of points, on any version."""

import tfbridge

tfbridge.quiet_logs()

import numpy as np
import tensorflow as tf

v1 = tf.compat.v1
BATCH, NOISE, UNITS = 64, 4, 16
random = np.random.RandomState(0)


def dense(name, inputs, units):
    shape = (int(inputs.shape[1]), units)
    with v1.variable_scope(name):
        kernel = v1.get_variable("kernel", shape, initializer=lambda *_, **__: draw(shape) * 0.3)
        bias = v1.get_variable("bias", units, initializer=v1.zeros_initializer())
    return tf.matmul(inputs, kernel) + bias


def draw(shape):
    return random.standard_normal(shape).astype("float32")


def network(name, inputs, units):
    with v1.variable_scope(name, reuse=v1.AUTO_REUSE):
        return dense("output", tf.tanh(dense("hidden", inputs, UNITS)), units)


def cross_entropy(label, logits):
    return v1.losses.sigmoid_cross_entropy(tf.fill(tf.shape(logits), label), logits)


def minimize(loss, scope):
    optimizer = v1.train.AdamOptimizer(0.02, beta1=0.5)
    return optimizer.minimize(loss, var_list=v1.trainable_variables(scope))


# In a graph of its own, 1.x code also builds on TF2, and eager execution can stay on.
with tf.Graph().as_default() as graph:
    real = v1.placeholder(tf.float32, (None, 2))
    noise = v1.placeholder(tf.float32, (None, NOISE))
    fake = network("generator", noise, 2)
    real_score, fake_score = network("discriminator", real, 1), network("discriminator", fake, 1)
    discriminator_loss = cross_entropy(1.0, real_score) + cross_entropy(0.0, fake_score)
    generator_loss = cross_entropy(1.0, fake_score)
    train_discriminator = minimize(discriminator_loss, "discriminator")
    train_generator = minimize(generator_loss, "generator")

with tfbridge.LoopSession(graph=graph) as loop:
    for index in range(40):
        feed = {real: draw((BATCH, 2)) * 0.5 + [2, -1], noise: draw((BATCH, NOISE))}
        judging, _ = loop.run([discriminator_loss, train_discriminator], feed)
        forging, _ = loop.run([generator_loss, train_generator], {noise: draw((BATCH, NOISE))})
        print(f"batch {index + 1}: discriminator {judging:.4f}  generator {forging:.4f}")
    samples = fake.eval({noise: draw((500, NOISE))})
    print(f"distance from the real mean: {np.linalg.norm(samples.mean(0) - [2, -1]):.4f}")
