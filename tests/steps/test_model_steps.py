"""train_step, eval_step and predict. Each expected value is worked out by hand."""

import numpy as np
import pytest
import tensorflow as tf

import tfbridge

from support import TF1, close_to, column, layers, model_of, sgd, unit_layer, unit_model, weight_of

ONE, ZERO = column(1), column(0)


def test_loss_is_this_batchs_from_before_the_update(make_loop):
    model = unit_model()
    loop = make_loop(model, "mse", sgd(), ["mae"])
    results = [loop.train_step(ONE, ZERO) for _ in range(3)]
    assert [result.loss for result in results] == close_to([1, 0.64, 0.4096])
    assert [result["mae"] for result in results] == close_to([1, 0.8, 0.64])
    assert [result.step for result in results] == [1, 2, 3]
    assert loop.eval_step(ONE, ZERO).loss == close_to(0.512**2)
    assert loop.predict(column(2)) == close_to([[1.024]])
    assert loop.eval_step(ONE, ZERO).step == 3
    assert weight_of(model) == close_to(0.512)


def test_loss_and_metrics_are_never_running_means(make_loop):
    metric = tf.keras.metrics.MeanAbsoluteError(name="object")
    loop = make_loop(unit_model(0.0), "mse", sgd(0), ["mae", metric])
    results = [loop.train_step(ONE, column(target)) for target in (1, 3, 5)]
    assert [dict(result) for result in results] == [
        {"loss": target**2, "mae": target, "object": target} for target in (1, 3, 5)
    ]
    assert loop.run(list(metric.variables)) == [0, 0]


def test_result_is_a_read_only_mapping_that_formats_as_its_loss(make_loop):
    result = make_loop(unit_model(), "mse", "sgd").train_step(column(0.5), ZERO)
    assert type(result.loss) is float
    assert (float(result), f"{result:.4f}", list(result)) == (0.25, "0.2500", ["loss"])
    assert result.get("mae") is None
    with pytest.raises(TypeError):
        result["loss"] = 0
    with pytest.raises(tfbridge.TfBridgeError, match="no 'mae'"):
        result["mae"]


@pytest.mark.parametrize("form", ["name", "object", "function"])
def test_flat_labels_do_not_broadcast_and_weights_are_per_sample(make_loop, form):
    loss = {
        "name": "mse",
        "object": tf.keras.losses.MeanSquaredError(),
        "function": lambda y, p: tf.reduce_mean((y - p) ** 2, axis=-1),
    }[form]
    loop = make_loop(unit_model(), loss, metrics=["mae"], weighted_metrics=["mae"])
    assert loop.eval_step(column(1, 2, 3), [1, 2, 3]).loss == 0
    result = loop.eval_step(column(1, 2), [0, 0], sample_weight=[3, 1])
    assert dict(result) == {"loss": (3 * 1 + 4) / 2, "mae": 1.5, "weighted_mae": 5 / 4}


@pytest.mark.parametrize(
    "loss", ["mse", tf.keras.losses.MeanSquaredError()], ids=["name", "object"]
)
def test_sample_weights_weigh_samples_when_batch_and_time_are_equal(make_loop, loss):
    loop = make_loop(model_of(unit_layer(), shape=(2, 1)), loss)
    x = np.array([[[1], [1]], [[2], [2]]])
    assert loop.eval_step(x, 0 * x, sample_weight=[1, 0]).loss == 0.5


def test_masked_positions_are_left_out(make_loop):
    embedding = layers.Embedding(3, 1, mask_zero=True, embeddings_initializer="ones")
    loop = make_loop(model_of(embedding, shape=(3,), dtype="int32"), "mse", metrics=["mae"])
    assert dict(loop.eval_step([[1, 2, 0]], [[3, 3, 9]])) == {"loss": 4, "mae": 2}


def test_settings_come_from_a_compiled_model(make_loop):
    model = unit_model()
    model.compile(tf.keras.optimizers.SGD(0.1), "mse", metrics=["mae"])
    assert dict(make_loop(model).train_step(column(2), ZERO)) == {"loss": 4, "mae": 2}
    assert weight_of(model) == close_to(0.2)
    assert make_loop(model, loss="mae").eval_step(ONE, ZERO).loss == close_to(0.2)


def two_heads():
    a, b = tf.keras.Input((1,), name="a"), tf.keras.Input((1,), name="b")
    return tf.keras.Model([a, b], [unit_layer(1.0, name="p")(a), unit_layer(2.0, name="q")(b)])


@pytest.mark.parametrize("compiled", [False, True])
def test_several_inputs_and_outputs(make_loop, compiled):
    model = two_heads()
    settings = {"loss": {"p": "mse", "q": "mae"}, "loss_weights": {"p": 1.0, "q": 10.0}}
    if compiled:
        model.compile(tf.keras.optimizers.SGD(0.01), metrics={"q": ["mse"]}, **settings)
        loop = make_loop(model)
    else:
        loop = make_loop(model, optimizer=sgd(0.01), metrics={"q": "mse"}, **settings)
    expected = {"loss": 9 + 10 * 2, "p_loss": 9, "q_loss": 2, "q_mse": 4}
    assert dict(loop.eval_step((column(3), ONE), (ZERO, ZERO))) == expected
    assert dict(loop.train_step({"b": ONE, "a": column(3)}, {"q": ZERO, "p": ZERO})) == expected
    assert np.ravel(loop.predict([ONE, ONE])) == close_to([1 - 0.18, 2 - 0.1])
    for y in (ZERO, {"p": ZERO}, {"p": ZERO, "r": ZERO}, (ZERO, ZERO, ZERO)):
        with pytest.raises(tfbridge.TfBridgeError, match=r"\by\b"):
            loop.train_step((ONE, ONE), y)


def test_regularizers_count_once_in_every_call(make_loop):
    l2 = tf.keras.regularizers.l2
    model = unit_model(2.0, kernel_regularizer=l2(0.5), activity_regularizer=l2(0.25))
    loop = make_loop(model, "mse", sgd(0))
    calls = (loop.train_step, loop.eval_step, loop.train_step)
    assert [call(ONE, ZERO).loss for call in calls] == [4 + 2 + 1] * 3

    @loop.step
    def by_hand(step, x):
        model(x)
        model(x)
        return tf.add_n(model.losses)

    assert [by_hand.train(ONE).loss, by_hand.eval(ONE).loss] == [2 + 1] * 2


def test_a_shared_or_frozen_layers_regularizer_counts_once(make_loop):
    shared = unit_layer(2.0, kernel_regularizer=tf.keras.regularizers.l2(1.0))
    loop = make_loop(model_of(model_of(shared), model_of(shared)), "mse")
    assert loop.eval_step(ZERO, ZERO).loss == 4
    shared.trainable = False
    assert loop.eval_step(ZERO, ZERO).loss == 4


class AddsItsOwnLoss(tf.keras.Model):
    def __init__(self):
        super().__init__()
        self.scale = unit_layer()

    def call(self, x):
        output = self.scale(x)
        self.add_loss(tf.reduce_sum(output**2))
        return output


def test_a_subclassed_model_trains_on_add_loss_alone(make_loop):
    loop = make_loop(AddsItsOwnLoss(), optimizer=sgd())
    assert [loop.train_step(ONE).loss for _ in range(2)] == close_to([1, 0.64])


class Line(tf.Module):
    def __init__(self):
        super().__init__()
        self.slope = tf.Variable(1.0)

    def __call__(self, x):
        return self.slope * x


def test_a_module_is_a_model(loop):
    with tfbridge.LoopSession(Line(), "mse", sgd(), mode=loop.mode) as own:
        assert [own.train_step([[1.0]], [[0]]).loss for _ in range(2)] == close_to([1, 0.64])


def test_an_unbuilt_model_is_built_by_its_first_batch(make_loop):
    model = tf.keras.Sequential([unit_layer()])
    assert make_loop(model, "mse", sgd()).train_step([[1]], [0]).loss == 1
    assert weight_of(model) == close_to(0.8)


@pytest.mark.parametrize("nested", [False, True])
def test_batchnorm_moves_once_in_training_and_never_in_evaluation(make_loop, nested):
    norm = layers.BatchNormalization(momentum=0.9)
    loop = make_loop(model_of(model_of(norm) if nested else norm), "mse", "sgd")
    loop.train_step(column(1, 3), column(0, 0))
    loop.eval_step(column(5, 7), column(0, 0))
    loop.predict(column(5, 7))
    assert norm.get_weights()[2] == close_to([0.2])


def test_frozen_batchnorm_stays_put(make_loop):
    norm = layers.BatchNormalization(trainable=False)
    loop = make_loop(model_of(norm, unit_layer()), "mse", "sgd")
    with pytest.warns(tfbridge.VersionDifferenceWarning, match="frozen"):
        loop.train_step(column(1, 3), column(0, 0))
    assert norm.get_weights()[2] == [0]


def test_a_stateful_rnn_carries_its_state(make_loop):
    ones = {"kernel_initializer": "ones", "recurrent_initializer": "ones", "use_bias": False}
    rnn = layers.SimpleRNN(1, activation=None, stateful=True, **ones)
    loop = make_loop(model_of(rnn, shape=(1, 1), batch_size=1), "mae", sgd(0))
    assert [loop.train_step([[[1]]], [0]).loss for _ in range(3)] == [1, 2, 3]
    assert loop.predict([[[1]]]) == [[4]]


def test_the_state_of_a_stateful_rnn_is_not_trained(make_loop):
    ones = {"kernel_initializer": "ones", "recurrent_initializer": "ones", "use_bias": False}
    rnn = layers.SimpleRNN(1, activation=None, stateful=True, **ones)
    loop = make_loop(model_of(rnn, shape=(1, 1), batch_size=1), "mae", sgd(0.25))
    loop.train_step([[[1]]], [0])
    assert loop.predict([[[0]]]) == [[1]]  # The state times the recurrent weight, both still 1.


def test_dropout_is_on_in_training_only_and_differs_between_steps(make_loop):
    dropout = layers.Dropout(0.5, seed=1)
    loop = make_loop(model_of(dropout, unit_layer(), shape=(1000,)), "mae", sgd(0))
    x = np.linspace(1, 2, 1000)[None]
    assert len({loop.train_step(x, [0]).loss for _ in range(3)}) == 3
    assert loop.eval_step(x, [0]).loss == close_to(1500)


def test_float64_models_stay_float64(make_loop):
    loop = make_loop(model_of(unit_layer(dtype="float64"), dtype="float64"), "mae", sgd(1e-12))
    assert loop.train_step([[1 + 1e-12]], [1]).loss == pytest.approx(1e-12, rel=1e-3, abs=0)
    assert loop.predict([[1]]).item() == pytest.approx(1 - 1e-12, rel=1e-15, abs=0)


def test_an_overridden_train_step_is_not_passed_over_in_silence(make_loop):
    class Custom(AddsItsOwnLoss):
        def train_step(self, data):
            raise NotImplementedError

    with pytest.warns(tfbridge.TfBridgeWarning, match=r"Custom\.train_step is not used"):
        make_loop(Custom(), optimizer="sgd").train_step(ONE)


@pytest.mark.skipif(TF1, reason="XLA is for TensorFlow 2")
def test_jit_gives_the_same_losses():
    with tfbridge.LoopSession(unit_model(), "mse", sgd(), jit=True) as loop:
        assert [loop.train_step(ONE, ZERO).loss for _ in range(2)] == close_to([1, 0.64])


def test_a_variable_does_not_share_memory_with_the_batch(make_loop):
    class Remember(layers.Layer):
        def build(self, shape):
            self.last = self.add_weight(shape=(16, 1), initializer="zeros", trainable=False)

        def call(self, x):
            self.last.assign(tf.reshape(x, (16, 1)))
            return x

    layer = Remember()
    loop = make_loop(tf.keras.Sequential([layer]), "mse")
    # TensorFlow takes an array without a copy if it starts at a multiple of 64 bytes.
    memory = np.ones(32, "float32")
    batch = memory[-memory.ctypes.data % 64 // 4 :][:16].reshape(16, 1)
    for _ in range(2):
        loop.eval_step(batch, batch)
    batch.fill(7)
    assert loop.run(layer.last).max() == 1
