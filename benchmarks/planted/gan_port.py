"""The GAN as two custom steps of a LoopSession."""

import keras
import numpy as np
import tensorflow as tf
from samples import ring
from variant import CASE, pick

from tfbridge import LoopSession

points = ring()


def dense(name, units, activation=None):
    start = keras.initializers.RandomNormal(stddev=pick(0.3, default_stddev=0.05))
    return keras.layers.Dense(units, activation, kernel_initializer=start, name=name)


generator = keras.Sequential(
    [keras.Input((4,)), dense("hidden", 24, "relu"), dense("point", 2, "tanh")], name="generator"
)
critic = keras.Sequential(
    [
        keras.Input((2,)),
        dense("hidden", 20),
        keras.layers.LeakyReLU(pick(0.2, default_leaky_slope=0.3)),
        dense("score", 1, pick(None, sigmoid_twice="sigmoid")),
    ],
    name="critic",
)

critic_rate, generator_rate = pick((0.02, 0.005), rates_swapped=(0.005, 0.02))
critic_optimizer = keras.optimizers.RMSprop(critic_rate, epsilon=1e-10)
critic_optimizer.build(critic.trainable_weights)
if CASE != "rmsprop_starts_at_zero":  # The mean squares of tf.train start at one.
    for mean_square in critic_optimizer.variables[2:]:
        mean_square.assign(tf.ones(mean_square.shape))
generator_optimizer = keras.optimizers.Adam(
    generator_rate, beta_1=pick(0.5, default_beta_1=0.9), epsilon=1e-8
)

if CASE == "keras_noise":
    seeds = keras.random.SeedGenerator()
if CASE == "latent_drawn_once":
    first_latent = tf.random.normal([16, 4])
loop = LoopSession()


def normal(shape):
    if CASE == "keras_noise":
        return keras.random.normal(shape, seed=seeds)
    return tf.random.normal(shape)


def latent():
    if CASE == "latent_drawn_once":
        return first_latent
    if CASE == "latent_seed_fixed":  # Keras 3 repeats its draw for an integer seed.
        return keras.random.normal([16, 4], seed=1)
    if CASE == "latent_uniform":
        return tf.random.uniform([16, 4], -1, 1)
    return normal([16, 4])


def noise():
    if CASE == "no_input_noise":
        return 0.0
    return pick(0.1, variance_as_stddev=0.01) * normal([16, 2])


def crossentropy(label, scores):
    if CASE == "softplus_loss":
        return tf.reduce_mean(tf.nn.softplus(scores) - label * scores)
    labels = label * tf.ones_like(scores)
    return tf.reduce_mean(keras.losses.binary_crossentropy(labels, scores, from_logits=True))


@loop.step
def train_critic(step, real):
    if CASE == "draws_reordered":
        fake_noise, real_noise = noise(), noise()
        fake = generator(latent())
    else:
        fake = generator(latent())
        real_noise = noise()
        fake_noise = real_noise if CASE == "noise_shared" else noise()
    real_scores, fake_scores = critic(real + real_noise), critic(fake + fake_noise)
    slopes = step.gradients(real_scores, real)
    if CASE == "penalty_detached":  # As when the inner tape is closed outside the outer one.
        slopes = tf.stop_gradient(slopes)
    penalty = tf.reduce_mean(tf.reduce_sum(tf.square(slopes), axis=1))
    real_label = pick(0.9, no_label_smoothing=1.0)
    loss = crossentropy(real_label, real_scores) + crossentropy(0.0, fake_scores) + 0.5 * penalty
    step.minimize(loss, critic_optimizer, critic)
    return loss


@loop.step
def train_generator(step):
    loss = crossentropy(1.0, critic(generator(latent()) + noise()))
    trained = pick(generator, generator_trains_critic=[generator, critic])
    step.minimize(loss, generator_optimizer, trained)
    return loss


@loop.function
def show(chosen_latent):
    shown = generator(chosen_latent)
    return (shown + 1) / 2 if CASE == "samples_rescaled" else shown


with loop:
    for number, batch in enumerate(np.split(points, 6), 1):
        print("critic", train_critic.train(batch).loss)
        for _ in range(pick(1, generator_steps_twice=2)):
            print("generator", train_generator.train().loss)
        if number % 3 == 0:
            print("points", *show(np.eye(4, dtype="float32")).ravel())
