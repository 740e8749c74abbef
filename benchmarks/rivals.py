"""The ways to run a training step and read its loss. Each maps batches to a list of losses."""

import contextlib

import numpy as np
import tensorflow as tf

import tfbridge
from tfbridge._executors import eager_call, traced
from tfbridge._executors.session import callables

v1 = tf.compat.v1
TF1 = tf.__version__.startswith("1.")
HAS_GRAPHS = not hasattr(tf.keras, "StatelessScope")  # Keras 3 has none.
GROUP = 32


def each_batch(workload, train, predict):
    if workload.predicts:
        return lambda batches: [float(train(x, y + predict(x) / 2)) for x, y in batches]
    return lambda batches: [float(train(x, y)) for x, y in batches]


def mse(y, prediction):
    return tf.reduce_mean(tf.square(prediction - y))


def by_hand(workload, **options):
    """A `tf.function` with a tape, and a signature so that it is traced once."""
    model, optimizer = workload.model(), tf.keras.optimizers.Adam()
    specs = [tf.TensorSpec((None, *workload.shape)), tf.TensorSpec((None, workload.outputs))]

    @tf.function(input_signature=specs, **options)
    def train(x, y):
        with tf.GradientTape() as tape:
            loss = mse(y, model(x, training=True))
        variables = model.trainable_variables
        optimizer.apply_gradients(zip(tape.gradient(loss, variables), variables))
        return loss

    predict = tf.function(lambda x: model(x), specs[:1], **options)
    return each_batch(workload, train, lambda x: predict(x).numpy())


def train_on_batch(workload):
    model = workload.model()
    model.compile(tf.keras.optimizers.Adam(), "mse")

    def train(x, y):
        if not HAS_GRAPHS:  # Keras 3 gives a running mean otherwise.
            model.reset_metrics()
        return model.train_on_batch(x, y)

    return each_batch(workload, train, lambda x: np.asarray(model.predict_on_batch(x)))


def loop_of(workload, **options):
    return tfbridge.LoopSession(workload.model(), "mse", "adam", **options)


def train_step(workload, **options):
    loop = loop_of(workload, **options)
    return each_batch(workload, loop.train_step, loop.predict)


def in_groups(workload, **options):
    loop = loop_of(workload, **options)
    return lambda batches: [r.loss for r in loop.train(batches, steps_per_call=GROUP)]


def floor(workload):
    """The bare runtime call of the function that `train_step` runs, with no check at all."""
    loop, ((x, y),) = loop_of(workload), workload.batches(1)
    module, name = (callables, "make_callable") if TF1 else (traced.TracedFunction, "__init__")
    with _noting(module, name) as made:
        start = loop.model.get_weights()
        loop.train_step(x, y)
    # That step was only to have it traced. Undo it.
    loop.model.set_weights(start)
    state = loop.optimizer._variables()
    zeros = [np.zeros(each.shape.as_list(), each.dtype.as_numpy_dtype) for each in state]
    loop._executor.assign_all(list(zip(state, zeros)))
    if TF1:
        call = made[0][1]
        return each_batch(workload, lambda x, y, _=loop: call(x, y)[0], loop.predict)
    from tensorflow.python.eager import context, execute
    from tensorflow.python.framework.ops import EagerTensor

    trace, runtime = made[0][0][0], context.context()
    name, captured = trace.concrete.name.decode(), trace.concrete.captured_inputs
    attributes = eager_call._attributes(
        runtime.function_call_options, trace.concrete, trace.is_small
    )

    def train(x, y):
        inputs = [EagerTensor(x, None, None), EagerTensor(y, None, None), *captured]
        return execute.quick_execute(name, 1, inputs, attributes, runtime)[0].numpy()

    train.keeps_alive = loop, trace
    return each_batch(workload, train, loop.predict)


@contextlib.contextmanager
def _noting(owner, name):
    original, calls = getattr(owner, name), []

    def noted(*args, **kwargs):
        calls.append((args, original(*args, **kwargs)))
        return calls[-1][1]

    setattr(owner, name, noted)
    try:
        yield calls
    finally:
        setattr(owner, name, original)


def on_a_graph(workload, through_the_loop):
    """Placeholders and `feed_dict`. Keras 3 has no graphs, so there the layers are plain ops."""
    weights = None if HAS_GRAPHS else workload.model().get_weights()
    with tf.Graph().as_default() as graph:
        session = v1.Session()
        x = v1.placeholder(tf.float32, (None, *workload.shape))
        y = v1.placeholder(tf.float32, (None, workload.outputs))
        with session.as_default():
            prediction = workload.model()(x) if HAS_GRAPHS else _plain_ops(x, weights)
        loss = mse(y, prediction)
        known = set(map(id, v1.global_variables())) if HAS_GRAPHS else set()
        # The loss first, or it could see the new weights.
        with tf.control_dependencies([loss]):
            update = v1.train.AdamOptimizer(epsilon=1e-7).minimize(loss)
        session.run([v.initializer for v in v1.global_variables() if id(v) not in known])
    run = (
        tfbridge.LoopSession(graph=graph, session=session).run if through_the_loop else session.run
    )
    return each_batch(
        workload,
        lambda inputs, targets: run([loss, update], {x: inputs, y: targets})[0],
        lambda inputs: run(prediction, {x: inputs}),
    )


def _plain_ops(x, weights):
    weights = [tf.Variable(weight) for weight in weights]
    if weights[0].shape.rank == 4:
        x = tf.nn.relu(tf.nn.bias_add(tf.nn.conv2d(x, weights[0], 1, "VALID"), weights[1]))
        x = tf.nn.conv2d(tf.nn.max_pool2d(x, 2, 2, "VALID"), weights[2], 1, "VALID")
        x = tf.reshape(tf.nn.relu(tf.nn.bias_add(x, weights[3])), (-1, weights[4].shape[0]))
        weights = weights[4:]
    elif x.shape.rank == 3:
        output = memory = tf.zeros((tf.shape(x)[0], weights[1].shape[0]))
        for now in tf.unstack(x, axis=1):
            keep_new, keep_old, new, show = tf.split(
                now @ weights[0] + output @ weights[1] + weights[2], 4, 1
            )
            memory = tf.sigmoid(keep_old) * memory + tf.sigmoid(keep_new) * tf.tanh(new)
            output = tf.sigmoid(show) * tf.tanh(memory)
        x, weights = output, weights[3:]
    for kernel, bias in zip(weights[:-2:2], weights[1:-2:2]):
        x = tf.nn.relu(tf.nn.bias_add(x @ kernel, bias))
    return tf.nn.bias_add(x @ weights[-2], weights[-1])


def rivals_for(workload):
    """Each way's name, with the name of the one that it is compared with, and its function."""
    hand = "Session.run" if TF1 else "tf.function"
    ways = {}
    if HAS_GRAPHS or workload.is_plain:
        ways["Session.run"] = "Session.run", on_a_graph(workload, False)
        ways["loop.run"] = "Session.run", on_a_graph(workload, True)
    if not TF1:
        ways[hand] = hand, by_hand(workload)
        ways["tf.function with XLA"] = hand, by_hand(workload, jit_compile=True)
    ways["train_on_batch"] = hand, train_on_batch(workload)
    ways["train_step"] = hand, train_step(workload)
    ways["floor"] = hand, floor(workload)
    if not TF1:
        ways["jit=True"] = hand, train_step(workload, jit=True)
    if not workload.predicts:
        ways[f"steps_per_call={GROUP}"] = hand, in_groups(workload)
        if not TF1:
            ways[f"jit=True, steps_per_call={GROUP}"] = hand, in_groups(workload, jit=True)
    return ways


def gpflow_rivals():
    """A `GPR` whose batch lives in variables, as in legacy_examples/gpflow_batches."""
    import gpflow

    def parts():
        data = [tf.Variable(np.zeros((1, 1)), False, shape=(None, 1)) for _ in "xy"]
        model = gpflow.models.GPR(tuple(data), gpflow.kernels.SquaredExponential())

        def loss_of(*batch):
            for variable, value in zip(model.data, batch):
                variable.assign(value)
            return model.training_loss()

        return model, loss_of

    (model, loss_of), optimizer = parts(), tf.keras.optimizers.Adam()

    @tf.function(input_signature=[tf.TensorSpec((None, 1), tf.float64)] * 2)
    def train(x, y):
        with tf.GradientTape() as tape:
            loss = loss_of(x, y)
        variables = model.trainable_variables
        optimizer.apply_gradients(zip(tape.gradient(loss, variables), variables))
        return loss

    our_model, our_loss_of = parts()

    loop = tfbridge.LoopSession()

    @loop.step
    def fit(step, x, y):
        loss = our_loss_of(x, y)
        step.minimize(loss, "adam", our_model)
        return loss

    return {
        name: ("tf.function", lambda batches, call=call: [float(call(*b)) for b in batches])
        for name, call in (("tf.function", train), ("loop.step", fit.train))
    }
