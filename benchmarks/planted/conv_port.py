"""The convolutional net as two custom steps of a LoopSession."""

import keras
import tensorflow as tf
from samples import pictures
from variant import CASE, pick

from tfbridge import LoopSession

pixels, labels = pictures()
if CASE == "channels_reversed":
    pixels = pixels[..., ::-1]
if CASE == "pixels_one_level_off":  # As when another library decodes the files.
    pixels[:, ::3, ::3] ^= 1
images = pixels.astype("float32") / 255
held_out = pick(images, evaluation_unscaled=pixels.astype("float32"))[96:]


class UnbiasedBatchNormalization(keras.layers.BatchNormalization):
    """Averages the variance times n / (n - 1), as the fused kernel of 1.15 does."""

    def call(self, inputs, training=None):
        outputs = super().call(inputs, training=training)
        if training:
            count = tf.cast(tf.size(inputs[..., 0]), tf.float32)
            _, variance = tf.nn.moments(inputs, [0, 1, 2])
            self.moving_variance.assign_add((1 - self.momentum) * variance / (count - 1))
        return outputs


conv = keras.layers.Conv2D(
    16,
    3,
    strides=2,
    padding=pick("same", pads_both_sides="valid", explicit_padding="valid"),
    use_bias=False,
    kernel_initializer=pick("he_normal", default_initializer="glorot_uniform"),
    # The penalty of tf.contrib is half the sum of squares, and Keras's is the whole sum.
    kernel_regularizer=keras.regularizers.L2(pick(0.005, l2_not_halved=0.01)),
    name="conv",
)
norm = pick(UnbiasedBatchNormalization, biased_variance=keras.layers.BatchNormalization)(
    momentum=pick(0.9, default_norm_momentum=0.99),
    epsilon=pick(1e-4, default_norm_epsilon=1e-3),
    name="norm",
)
padding = pick(0, pads_both_sides=1, explicit_padding=((0, 1), (0, 1)))
body = keras.Sequential(
    [
        keras.Input((8, 8, 3)),
        *([keras.layers.ZeroPadding2D(padding)] if padding else []),
        conv,
        norm,
        keras.layers.ReLU(),
        keras.layers.AveragePooling2D(2),
        keras.layers.Flatten(pick("channels_last", flattens_in_other_order="channels_first")),
    ]
)
head = keras.layers.Dense(3, name="head")
head.build((None, 64))
averaged_head = keras.layers.Dense(3, trainable=False, name="averaged_head")
averaged_head.build((None, 64))
if CASE != "averages_not_copied":
    averaged_head.set_weights(head.get_weights())

crossentropy = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
optimizer = keras.optimizers.SGD(0.05, pick(0.9, no_momentum=0.0), nesterov=CASE == "nesterov")
loop = LoopSession(mode=pick("auto", eager_mode="eager"))


def move_averages():
    for average, weight in zip(averaged_head.weights, head.weights):
        average.assign(0.8 * average + 0.2 * weight)


@loop.step
def fit(step, x, y):
    net = body(x, training=pick(step.training, norm_never_trains=False))
    if CASE == "body_detached":
        net = tf.stop_gradient(net)
    loss = crossentropy(y, head(net))
    if CASE != "penalty_left_out":
        loss += tf.add_n(body.losses)
    if CASE == "averages_before_update":
        move_averages()
    step.minimize(loss, optimizer, [body, head])
    if CASE not in ("averages_before_update", "averages_never_move"):
        move_averages()
    return loss


@loop.step
def assess(step, x, y):
    net = body(x, training=pick(step.training, batch_statistics_in_evaluation=True))
    return crossentropy(y, pick(averaged_head, evaluates_without_averages=head)(net))


with loop:
    for number in range(1, pick(13, one_step_short=12)):
        rows = slice(8 * number - 8, 8 * number)
        print("loss", fit.train(images[rows], labels[rows]).loss)
        if number % 4 == 0:
            print("held out", assess.eval(held_out, labels[96:]).loss)
