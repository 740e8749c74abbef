"""A GAN with noisy inputs and a gradient penalty. RMSProp and Adam take turns."""

import numpy as np
import tensorflow as tf
from samples import ring

points = ring()
start = tf.random_normal_initializer(stddev=0.3)


def generate(latent):
    with tf.variable_scope("generator", reuse=tf.AUTO_REUSE):
        hidden = tf.layers.dense(latent, 24, tf.nn.relu, kernel_initializer=start, name="hidden")
        return tf.layers.dense(hidden, 2, tf.tanh, kernel_initializer=start, name="point")


def judge(x):
    with tf.variable_scope("critic", reuse=tf.AUTO_REUSE):
        x += 0.1 * tf.random_normal(tf.shape(x))
        hidden = tf.layers.dense(x, 20, tf.nn.leaky_relu, kernel_initializer=start, name="hidden")
        return tf.layers.dense(hidden, 1, kernel_initializer=start, name="score")


def crossentropy(label, scores):
    return tf.losses.sigmoid_cross_entropy(label * tf.ones_like(scores), scores)


real = tf.placeholder(tf.float32, [None, 2], name="real")
chosen_latent = tf.placeholder(tf.float32, [None, 4], name="chosen_latent")
fake = generate(tf.random_normal([16, 4]))
real_scores, fake_scores = judge(real), judge(fake)
[slopes] = tf.gradients(real_scores, real)
penalty = tf.reduce_mean(tf.reduce_sum(tf.square(slopes), axis=1))
critic_loss = crossentropy(0.9, real_scores) + crossentropy(0.0, fake_scores) + 0.5 * penalty
generator_loss = crossentropy(1.0, fake_scores)
train_critic = tf.train.RMSPropOptimizer(0.02).minimize(
    critic_loss, var_list=tf.trainable_variables("critic")
)
train_generator = tf.train.AdamOptimizer(0.005, beta1=0.5).minimize(
    generator_loss, var_list=tf.trainable_variables("generator")
)
shown = generate(chosen_latent)

with tf.Session() as session:
    session.run(tf.global_variables_initializer())
    for number, batch in enumerate(np.split(points, 6), 1):
        print("critic", session.run([critic_loss, train_critic], {real: batch})[0])
        print("generator", session.run([generator_loss, train_generator])[0])
        if number % 3 == 0:
            print("points", *session.run(shown, {chosen_latent: np.eye(4)}).ravel())
