"""Trains under a MirroredStrategy and on one device, and prints what each gave, as JSON.

Logical devices can be set only before TensorFlow starts, so this is a process of its own.
"""

import json
import os
import sys

import tfbridge

tfbridge.quiet_logs()

import contextlib

import numpy as np
import tensorflow as tf

if os.environ.get("TFBRIDGE_TEST_EAGER"):
    tf.compat.v1.enable_eager_execution()
if tf.executing_eagerly():
    devices = tf.config.experimental
    (cpu,) = devices.list_physical_devices("CPU")
    devices.set_virtual_device_configuration(cpu, [devices.VirtualDeviceConfiguration()] * 2)

layers = tf.keras.layers
random = np.random.RandomState(0)
X, Y = random.normal(size=(17, 3)).astype("float32"), random.randint(0, 2, 17)
IDS = random.randint(0, 6, (17, 3))


def built(strategy, *stack, **input_options):
    """A model, and a loop's options for it."""
    with strategy.scope() if strategy else contextlib.nullcontext():
        return tf.keras.Sequential([tf.keras.Input((3,), **input_options), *(s() for s in stack)])


def started(strategy, model, *settings, **options):
    loop = tfbridge.LoopSession(model, *settings, strategy=strategy, **options)
    values = np.random.RandomState(1)
    for weight in model.trainable_weights:
        loop.assign(weight, values.normal(0, 0.5, tuple(map(int, weight.shape))))
    return loop


def numbers(results):
    return [float(n) for result in results for v in result.values() for n in np.ravel(v)]


def hidden():
    return layers.Dense(4, "tanh", kernel_regularizer=tf.keras.regularizers.l2(0.01))


def named(strategy):
    """17 rows in batches of 8 leave one row for two replicas."""
    model = built(strategy, hidden, lambda: layers.Dense(2, "softmax"))
    optimizer = tfbridge.Optimizer("adam", 0.05)
    settings = "sparse_categorical_crossentropy", optimizer, ["accuracy"]
    with started(strategy, model, *settings, clip_norm=0.3, nonfinite="raise") as loop:
        results = [
            *loop.train((X, Y), 2, batch_size=8),
            *loop.train((X, Y), batch_size=3, accumulate=2),
        ]
        return [*numbers([*results, loop.eval_step(X, Y)]), *loop.predict(X).ravel().tolist()]


def whole_set_metrics(strategy):
    model = built(strategy, lambda: layers.Dense(1, "sigmoid"))
    with strategy.scope() if strategy else contextlib.nullcontext():
        counts = tf.keras.metrics.TruePositives([0.3, 0.6])
    metrics, weights = ["auc", "rmse", counts], np.abs(X[:, 0])
    with started(
        strategy, model, "bce", "sgd", metrics, weighted_metrics=["mae", "recall"]
    ) as loop:
        results = list(loop.train((X, Y, weights), batch_size=8))
        return numbers([*results, loop.evaluate((X, Y, weights), batch_size=8)])


def keras_objects(strategy):
    model = built(strategy, hidden, lambda: layers.Dense(2))
    with strategy.scope() if strategy else contextlib.nullcontext():
        optimizer = getattr(tf.keras.optimizers, "legacy", tf.keras.optimizers)
        optimizer = (tf.keras.optimizers if hasattr(tf.keras, "ops") else optimizer).Adam(0.05)
    loss = tf.keras.losses.SparseCategoricalCrossentropy(from_logits=True)
    with started(strategy, model, loss, optimizer) as loop:
        return numbers(loop.train((X, Y), 2, batch_size=5))


def masked_and_sparse(strategy):
    model = built(strategy, lambda: layers.Embedding(6, 1, mask_zero=True), dtype="int32")
    with started(strategy, model, "mse", tfbridge.Optimizer("sgd", 0.1, momentum=0.9)) as loop:
        return numbers(loop.train((IDS, X[..., None]), 2, batch_size=3))


def custom_step(strategy):
    model, optimizer = built(strategy, hidden, lambda: layers.Dense(1)), tfbridge.Optimizer("sgd")
    with started(strategy, model) as loop:

        @loop.step
        def fit(step, x, weight):
            output = model(x)
            loss = weight * tf.reduce_mean(output**2 + step.gradients(output, x) ** 2)
            step.minimize(loss, optimizer, model)
            return {"loss": loss, "output": output}

        return numbers([fit.train(X[:rows], 2.0) for rows in (5, 1, 4)])


def statistics_and_checkpoint(strategy):
    """The moving mean after one step, and again in a model that was restored."""
    means = []
    for restores in (False, True):
        model = built(strategy, lambda: layers.BatchNormalization(momentum=0.5))
        with started(strategy, model, "mse", "adam") as loop:
            if restores:
                loop.restore(sys.argv[1])
            else:
                loop.train_step(X[:8], X[:8])
                loop.save(sys.argv[1])
            means += loop.run(model.layers[-1].moving_mean).tolist()
    return means


def refusal(action):
    try:
        action()
    except tfbridge.TfBridgeError as error:
        return str(error)
    return "nothing was refused"


def main():
    found, mirrored = {}, tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"])
    cases = named, whole_set_metrics, keras_objects, masked_and_sparse, custom_step
    for case in (*cases, statistics_and_checkpoint):
        for strategy in (mirrored, None):
            with contextlib.nullcontext() if tf.executing_eagerly() else tf.Graph().as_default():
                found.setdefault(case.__name__, []).append(case(strategy))
    strategy = mirrored
    outside, inside = built(None, hidden), built(strategy, hidden)
    total = tf.keras.losses.MeanSquaredError(reduction="sum")
    old = tf.compat.v1.train.AdamOptimizer()
    refusals = [
        lambda: tfbridge.LoopSession(strategy=tf.distribute.OneDeviceStrategy("CPU:0")),
        lambda: started(strategy, outside, "mse", "sgd").train_step(X, np.ones((17, 4))),
        lambda: started(strategy, inside, total, "sgd").train_step(X, np.ones((17, 4))),
        lambda: started(strategy, inside, "mse", old).train_step(X, np.ones((17, 4))),
    ]
    print(json.dumps({"cases": found, "refusals": list(map(refusal, refusals))}))


main()
