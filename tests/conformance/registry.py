"""Seven small models with fixed weights and batches. The recorder uses it, so no tfbridge here."""

import zlib
from typing import Any, Callable, NamedTuple

import numpy as np
import tensorflow as tf

layers = tf.keras.layers

STEPS = 50
BATCH_SIZES = (8, 5, 12, 2, 9, 3, 7)


class Case(NamedTuple):
    build: Callable[[], list]  # The networks.
    batch: Callable[[Any, int], tuple]  # From a random state and a batch size.
    optimizer: str
    settings: dict
    # Either what `LoopSession` takes, for batches of (x, y, sample_weight)...
    loss: Any = None
    loss_weights: Any = None
    # ...or one function of (networks, gradients, *batch) for each network, minimized in turn.
    objectives: Any = None


def random_for(key):
    # RandomState's stream is frozen across NumPy versions; Generator's is not.
    return np.random.RandomState(zlib.crc32(key.encode()))


def normal(random, *shape):
    return random.normal(size=shape).astype(np.float32)


def batches(name):
    random, sizes = random_for(name), BATCH_SIZES
    return [CASES[name].batch(random, sizes[step % len(sizes)]) for step in range(STEPS)]


def _weighted_layers(networks):
    return [layer for network in networks for layer in network.layers if layer.weights]


def _keys(layer):
    # Keras 2 names a weight "layer/cell/kernel:0", and Keras 3 "kernel".
    return [f"{layer.name}/{w.name.split('/')[-1].split(':')[0]}" for w in layer.weights]


def set_fixed_weights(networks):
    def start(key, shape):
        values = random_for(key).uniform(-0.5, 0.5, shape)
        return values + key.endswith(("gamma", "moving_variance"))

    for layer in _weighted_layers(networks):
        layer.set_weights([start(k, w.shape) for k, w in zip(_keys(layer), layer.get_weights())])


def weights_of(networks):
    return {
        key: value
        for layer in _weighted_layers(networks)
        for key, value in zip(_keys(layer), layer.get_weights())
    }


def _chain(shape, *stack, dtype="float32"):
    output = given = tf.keras.Input(shape, dtype=dtype)
    for layer in stack:
        output = layer(output)
    return tf.keras.Model(given, output)


def _mlp():
    first = layers.Dense(8, "relu", kernel_regularizer=tf.keras.regularizers.l2(0.01), name="first")
    second = layers.Dense(6, "tanh", name="second")
    return [_chain((4,), first, second, layers.Dense(3, "softmax", name="head"))]


def _mlp_batch(random, size):
    x = normal(random, size, 4)
    return x, x[:, :3].argmax(1), random.uniform(0.5, 2, size).astype(np.float32)


def _convolution(**norm_options):
    stack = [
        layers.Conv2D(3, 3, use_bias=False, name="convolution"),
        layers.BatchNormalization(momentum=0.9, name="image_norm", **norm_options),
        layers.Activation("relu"),
        layers.MaxPooling2D(),
        layers.Flatten(),
        layers.Dense(4, "tanh", name="hidden"),
        layers.BatchNormalization(momentum=0.9, epsilon=0.1, name="vector_norm"),
        layers.Dense(2, "softmax", name="head"),
    ]
    return [_chain((6, 6, 2), *stack)]


def _convolution_batch(random, size):
    x = normal(random, size, 6, 6, 2)
    return x, np.eye(2, dtype=np.float32)[x.mean((1, 2)).argmax(1)], None


def _lstm():
    # The default gate differs between versions: the table's row "hard-sigmoid".
    lstm = layers.LSTM(4, recurrent_activation="sigmoid", name="lstm")
    return [_chain((None, 2), lstm, layers.Dense(1, name="head"))]


def _lstm_batch(random, size):
    x = normal(random, size, 3 + size % 2, 2)
    return x, x[:, :1, 0] + x[:, -1:, 1], None


def _embedding():
    table = layers.Embedding(20, 3, name="table")
    head = layers.Dense(1, "sigmoid", name="head")
    return [_chain((4,), table, layers.GlobalAveragePooling1D(), head, dtype="int32")]


def _embedding_batch(random, size):
    ids = random.randint(0, 20, (size, 4)).astype(np.int32)
    return ids, (ids.mean(1, keepdims=True) > 9.5).astype(np.float32), None


def _several():
    left, right = tf.keras.Input((3,), name="left"), tf.keras.Input((3,), name="right")
    shared = layers.Dense(4, "tanh", name="shared")
    both = layers.Concatenate()([shared(left), shared(right)])
    outputs = [layers.Dense(2, name="amount")(both), layers.Dense(1, "sigmoid", name="flag")(both)]
    return [tf.keras.Model([left, right], outputs)]


def _several_batch(random, size):
    left, right = normal(random, size, 3), normal(random, size, 3)
    return (left, right), ((left - right)[:, :2], np.float32(left > right)[:, 2:]), None


def _gan():
    critic = [layers.Dense(6, "tanh", name="critic_hidden"), layers.Dense(1, name="score")]
    generator = [layers.Dense(6, "tanh", name="generator_hidden"), layers.Dense(2, name="sample")]
    return [_chain((2,), *critic), _chain((3,), *generator)]


def _gan_batch(random, size):
    mix = random.uniform(size=(size, 1)).astype(np.float32)
    return 1 + normal(random, size, 2) / 2, normal(random, size, 3), mix


def _critic_loss(networks, gradients, real, noise, mix):
    critic, generator = networks
    fake = generator(noise)
    between = mix * real + (1 - mix) * fake
    slope = tf.sqrt(tf.reduce_sum(tf.square(gradients(critic(between), between)), axis=1))
    mistakes = tf.nn.softplus(critic(fake)) + tf.nn.softplus(-critic(real))
    return tf.reduce_mean(mistakes) + 2 * tf.reduce_mean(tf.square(slope - 1))


def _generator_loss(networks, gradients, real, noise, mix):
    critic, generator = networks
    return tf.reduce_mean(tf.nn.softplus(-critic(generator(noise))))


def _pde():
    hidden = [layers.Dense(6, "tanh", name=name) for name in ("first", "second")]
    return [_chain((2,), *hidden, layers.Dense(1, name="head"))]


def _pde_batch(random, size):
    return tuple(random.uniform(-1, 1, (2, size, 1)).astype(np.float32))


def _burgers_loss(networks, gradients, x, t):
    """The residual of u_t + u u_x = u_xx / 2, and of u = -sin(pi x) at t = -1."""
    u = networks[0](tf.concat([x, t], axis=1))
    u_x = gradients(u, x)
    residual = gradients(u, t) + u * u_x - gradients(u_x, x) / 2
    start = networks[0](tf.concat([x, -tf.ones_like(t)], axis=1)) + tf.sin(np.pi * x)
    return tf.reduce_mean(tf.square(residual)) + tf.reduce_mean(tf.square(start))


_RATE = {"learning_rate": 0.01}

CASES = {
    "mlp": Case(_mlp, _mlp_batch, "Adam", _RATE, "sparse_categorical_crossentropy"),
    "convolution": Case(
        _convolution,
        _convolution_batch,
        "SGD",
        {**_RATE, "momentum": 0.9},
        "categorical_crossentropy",
    ),
    "lstm": Case(_lstm, _lstm_batch, "RMSprop", _RATE, "mse"),
    "embedding": Case(
        _embedding, _embedding_batch, "Adagrad", {"learning_rate": 0.5}, "binary_crossentropy"
    ),
    "several": Case(
        _several, _several_batch, "Nadam", _RATE, ["mae", "binary_crossentropy"], [1.0, 0.3]
    ),
    "gan": Case(
        _gan,
        _gan_batch,
        "Adam",
        {**_RATE, "beta_1": 0.5},
        objectives=[_critic_loss, _generator_loss],
    ),
    "pde": Case(_pde, _pde_batch, "Adam", _RATE, objectives=[_burgers_loss]),
}
