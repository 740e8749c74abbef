"""contrib.eager."""

import subprocess
import sys

import numpy as np
import pytest
from tensorflow.python.eager import context

import tfbridge.v1 as tf
import tfbridge.v1.contrib.eager as tfe
from tfbridge._v1.catalog import supplied_names


@pytest.fixture(autouse=True)
def _fresh_graph():
    """Eager execution, in place of the graph that other tests get."""
    with context.eager_mode():
        yield


def test_implicit_gradients_train():
    weight, frozen = tfe.Variable(3.0), tfe.Variable(2.0, trainable=False)

    def loss(x):
        return (weight * x - frozen) ** 2

    value, ((gradient, variable),) = tfe.implicit_value_and_gradients(loss)(2.0)
    assert (float(value), float(gradient)) == (16, 16)
    assert variable is weight
    tf.train.GradientDescentOptimizer(0.125).apply_gradients(tfe.implicit_gradients(loss)(2.0))
    assert weight.numpy() == 1


def test_gradients_of_arguments():
    slope = tfe.gradients_function(lambda x: x**3)
    assert float(tfe.gradients_function(lambda x: slope(x)[0])(2.0)[0]) == pytest.approx(12)
    value, (gradient,) = tfe.value_and_gradients_function(lambda x, y: x * y, params=[1])(2.0, 5.0)
    assert (float(value), float(gradient)) == (10, 2)


def test_iterator():
    iterator = tfe.Iterator(tf.data.Dataset.range(4))
    assert [int(iterator.next()), int(iterator.get_next()), *map(int, iterator)] == [0, 1, 2, 3]
    with pytest.raises(StopIteration):
        iterator.next()


def test_defun_traces_once():
    traces = []

    @tfe.defun(input_signature=[tfe.TensorSpec([None])], autograph=False)
    def total(x):
        traces.append(tfe.executing_eagerly())
        return tf.reduce_sum(x)

    assert [float(total(tf.ones([size]))) for size in (2, 3)] == [2, 3]
    assert traces == [False]


def test_saver_and_checkpoint(tmp_path):
    weight = tfe.Variable(3.0, name="weight")
    for saver in (tfe.Saver([weight]), tfe.Checkpoint(weight=weight)):
        path = saver.save(str(tmp_path / type(saver).__name__))
        weight.assign(0.0)
        saver.restore(path)
        assert weight.numpy() == 3
    assert tf.train.load_variable(str(tmp_path / "Saver"), "weight") == 3


def test_metrics(like_1_15):
    mean, accuracy = tfe.metrics.Mean("loss"), tfe.metrics.Accuracy()
    returned = [mean([1.0, 2.0]), *mean([4.0, 6.0], weights=[0.5, 2.0])]
    accuracy([1, 2, 3], [1, 0, 3])
    accuracy([1, 2], [1, 0], weights=[1, 4])
    assert float(mean.result()) == pytest.approx(17 / 4.5)
    assert float(accuracy.result()) == 3 / 8
    with pytest.raises(tf.errors.InvalidArgumentError):
        accuracy([1, 2], [[1], [2]])
    mean.init_variables()
    mean(5)
    like_1_15([[r.numpy() for r in returned], mean.name, accuracy.name, mean.result().numpy()])


@pytest.mark.keras
def test_every_name_leads_somewhere():
    assert [name for name in supplied_names("contrib.eager") if not hasattr(tfe, name)] == []


def test_devices():
    assert tfe.list_devices()[0].endswith("/device:CPU:0")
    assert tfe.num_gpus() == sum(":GPU:" in name for name in tfe.list_devices())


@pytest.mark.keras
def test_network(like_1_15):
    def dense(units, **options):
        return tf.layers.Dense(units, kernel_initializer=tf.constant_initializer(0.5), **options)

    class Inner(tfe.Network):
        def __init__(self):
            super().__init__()
            self.track_layer(dense(2, name="own", trainable=False))

        def call(self, x):
            return self.get_layer(index=0)(x)

    class TinyNet(tfe.Network):
        def __init__(self):
            super().__init__()
            self.last = self.track_layer(dense(1, kernel_regularizer=tf.nn.l2_loss))
            self.first = self.track_layer(dense(2, activation=tf.tanh))
            self.inner = self.track_layer(Inner())

        def call(self, x):
            return self.last(self.inner(self.first(x)))

    observed = []
    for network in (TinyNet(), TinyNet()):
        x = tf.constant(np.eye(2, 3, dtype=np.float32))
        network(x)
        pairs = tfe.implicit_gradients(network)(x)
        assert network.get_layer("dense_1") is network.first
        observed.append(
            {
                "output": network(x).numpy(),
                "gradients": {variable.name: gradient.numpy() for gradient, variable in pairs},
                "variables": [variable.name for variable in network.variables],
                "trainable": [variable.name for variable in network.trainable_variables],
                "losses": [loss.numpy() for loss in network.losses],
                "layers": [layer.name for layer in network.layers],
            }
        )
    like_1_15(observed)


@pytest.mark.keras
@pytest.mark.overlay
def test_a_checkpoint_holds_the_layers_of_a_network(tmp_path):
    class OneLayer(tfe.Network):
        def call(self, x):
            return self.get_layer(index=0)(x)

    network = OneLayer()
    network.track_layer(tf.layers.Dense(1, kernel_initializer=tf.ones_initializer()))
    network(tf.ones([1, 2]))
    checkpoint = tfe.Checkpoint(network=network)
    path = checkpoint.save(str(tmp_path / "network"))
    network.variables[0].assign([[0.0], [0.0]])
    checkpoint.restore(path)
    assert network(tf.ones([1, 2])).numpy().tolist() == [[2]]


# The switch is for the whole process, and only works before anything else was built.
@pytest.mark.overlay
def test_eager_execution_can_be_enabled_after_the_import():
    script = (
        "import tfbridge.v1 as tf; tfe = tf.contrib.eager;"
        "assert not tf.executing_eagerly(); tfe.enable_eager_execution();"
        "tf.enable_eager_execution(); print((tfe.Variable(2) * tf.Variable(3)).numpy())"
    )
    assert subprocess.check_output([sys.executable, "-c", script]).split() == [b"6"]
