"""Run by test_devices.py in a process of its own: devices are set before TensorFlow starts."""

import sys
import warnings

import tfbridge

tfbridge.quiet_logs()

import numpy as np
import tensorflow as tf

v1, folder = tf.compat.v1, sys.argv[1]
devices = tf.config.experimental
cpu = devices.list_physical_devices("CPU")[0]
devices.set_virtual_device_configuration(cpu, [devices.VirtualDeviceConfiguration()] * 2)
tf.config.threading.set_inter_op_parallelism_threads(2)
tf.config.threading.set_intra_op_parallelism_threads(1)
X = np.eye(2, dtype="float32")


def a_session_starts_from_tf_config():
    with tf.Graph().as_default(), tfbridge.LoopSession() as loop:
        config = loop.session._config
        assert sum(d.device_type == "CPU" for d in loop.session.list_devices()) == 2
        assert (config.inter_op_parallelism_threads, config.intra_op_parallelism_threads) == (2, 1)
        assert config.allow_soft_placement


def weights_after_training(device, mode):
    def make():
        with tf.device(device):
            dense = tf.keras.layers.Dense(1, kernel_initializer="ones")
            dense.build((None, 2))
        given = tf.keras.Input((2,))
        model, optimizer = tf.keras.Model(given, dense(given)), tfbridge.Optimizer("adam", 0.1)
        return tfbridge.LoopSession(model, "mse", optimizer, mode=mode, clip_norm=1.0), model

    path = f"{folder}/{mode}{device[-1]}.ckpt"
    loop, _ = make()
    with loop:
        list(loop.train((X, X[:, :1]), batch_size=1, accumulate=2))
        assert all(s.device.upper().endswith(device[1:]) for s in loop._state.sums.values())
        loop.save(path)
    loop, model = make()
    with loop:
        loop.restore(path)
        loop.train_step(X, X[:, :1])
        return model.get_weights()


def state_sits_beside_its_variable():
    for mode in ["function", "eager"] if tf.executing_eagerly() else ["session"]:
        np.testing.assert_equal(*(weights_after_training(d, mode) for d in ("/CPU:1", "/CPU:0")))


def a_missing_device_is_replaced():
    for mode in ["session"] + ["function"] * tf.executing_eagerly():
        with tf.Graph().as_default(), tfbridge.LoopSession(mode=mode) as loop:
            with tf.device("/gpu:7"):
                x = v1.placeholder(tf.float32, [None, 2])
                weight = v1.get_variable("w", initializer=2 * X, use_resource=True)
                y = tf.matmul(x, weight)

            def update(step, rows, weight=weight):
                with tf.device("/gpu:7"):
                    loss = tf.reduce_sum(tf.matmul(rows, weight))
                    step.minimize(loss, "adam", weight)
                return loss

            assert loop.run(y, {x: X}).sum() == 4
            loop.export(f"{folder}/{mode}", {"x": x}, {"y": y})
            assert loop.step(update).train(X).loss == 4
        with tf.Graph().as_default(), v1.Session() as session:
            graph = v1.saved_model.load(session, ["serve"], f"{folder}/{mode}")
            signature = graph.signature_def["serving_default"]
            assert (
                session.run(signature.outputs["y"].name, {signature.inputs["x"].name: X}).sum() == 4
            )


def a_step_may_name_a_missing_device():
    def double(step, x):
        with tf.device("/gpu:7"):
            return tf.reduce_sum(x * 2)

    for mode in ["function", "eager"] * tf.executing_eagerly():
        with tfbridge.LoopSession(mode=mode) as loop:
            assert loop.step(double).eval(X).loss == 4


def a_rate_that_replicas_cannot_follow_gets_a_warning():
    if not hasattr(tf.keras.optimizers.SGD, "_build_learning_rate"):
        return
    strategy = tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"])
    with strategy.scope():
        model = tf.keras.Sequential([tf.keras.Input((2,)), tf.keras.layers.Dense(1)])
        optimizer = tf.keras.optimizers.SGD(lambda: 0.1)
    with warnings.catch_warnings(record=True) as seen:
        warnings.simplefilter("always")
        tfbridge.LoopSession(model, "mse", optimizer, strategy=strategy).train_step(X, X[:, :1])
    assert sum("[callable-rate]" in str(warning.message) for warning in seen) == 1


a_session_starts_from_tf_config()
state_sits_beside_its_variable()
a_missing_device_is_replaced()
a_step_may_name_a_missing_device()
a_rate_that_replicas_cannot_follow_gets_a_warning()
