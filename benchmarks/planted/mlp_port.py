"""The classifier as a custom step of a LoopSession."""

import keras
import numpy as np
import tensorflow as tf
from samples import table
from variant import CASE, pick

from tfbridge import LoopSession, Optimizer

features, labels = table()


def numpy_normal(shape, dtype=None):
    return 0.3 * np.random.randn(*shape).astype("float32")


def layer(name, units, activation=None):
    return keras.layers.Dense(
        units,
        activation,
        kernel_initializer=pick(
            numpy_normal,
            tensorflow_draws_weights=keras.initializers.RandomNormal(stddev=0.3),
            starts_from_zeros="zeros",
        ),
        bias_initializer=pick(keras.initializers.Constant(0.1), default_bias="zeros"),
        name=name,
    )


hidden, logits = layer("hidden", 32, "relu"), layer("logits", 3)
dropout = keras.layers.Dropout(pick(0.25, keep_prob_as_rate=0.75))
model = keras.Sequential([keras.Input((20,)), hidden, dropout, logits])
crossentropy = keras.losses.SparseCategoricalCrossentropy(from_logits=CASE != "logits_as_probs")

schedule = keras.optimizers.schedules.ExponentialDecay(
    0.01,
    decay_steps=pick(100, decay_period_in_epochs=100 * 28),
    decay_rate=pick(0.5, wrong_decay_factor=0.1),
    staircase=CASE != "no_staircase",
)
settings = {
    "learning_rate": pick(schedule, no_schedule=0.01),
    "epsilon": pick(1e-8, default_adam_epsilon=1e-7),
    **pick({"global_clipnorm": 0.5}, no_clipping={}, clips_each={"clipnorm": 0.5}, by_hand={}),
}
if CASE == "named_optimizer":
    optimizer = Optimizer("adam", **settings)
elif CASE == "decay_times_rate":
    optimizer = keras.optimizers.AdamW(weight_decay=1e-4, **settings)
    optimizer.exclude_from_weight_decay(var_names=["bias"])
else:
    optimizer = keras.optimizers.Adam(**settings)
decayed = pick(
    [hidden.kernel, logits.kernel],
    no_weight_decay=[],
    decay_times_rate=[],
    decays_biases=model.trainable_weights,
)
loop = LoopSession()


@loop.step
def classify(step, x, y):
    training = pick(step.training, dropout_never_on=False, dropout_in_evaluation=True)
    if CASE == "by_hand":
        with tf.GradientTape() as tape:
            loss = crossentropy(y, model(x, training=training))
        clipped, _ = tf.clip_by_global_norm(tape.gradient(loss, model.trainable_weights), 0.5)
        optimizer.apply_gradients(zip(clipped, model.trainable_weights))
    else:
        loss = crossentropy(y, model(x, training=training))
        step.minimize(loss, optimizer, model)
    if step.training:
        for weight in decayed:
            weight.assign(weight * (1 - 1e-4))
    return loss


with loop:
    for number in range(1, 251):
        rows = np.random.choice(pick(448, trains_on_held_out=512), 16)
        print("loss", classify.train(features[rows], labels[rows]).loss)
        if number % 5 == 0:
            run = pick(classify.eval, evaluation_trains=classify.train)
            print("held out", run(features[448:], labels[448:]).loss)
