"""A loop that is set up wrongly says what is wrong."""

import pytest
import tensorflow as tf

from tfbridge import LoopSession, TfBridgeError

from support import EAGER, KERAS_3, TF1, column, unit_model

ONE = column(1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"loss": "mze"}, "Unknown loss 'mze'. Did you mean 'mse'"),
        ({"optimizer": "adem"}, "Unknown optimizer 'adem'"),
        ({"metrics": ["acuracy"]}, "Unknown metric 'acuracy'"),
        ({"loss": tf.keras.losses.MeanSquaredError}, "not a loss"),
        ({"optimizer": tf.keras.optimizers.SGD}, "Make an instance"),
        ({"metrics": [3]}, "not a metric"),
        ({"learning_rate": 0.1}, "no optimizer"),
        ({"mode": "fast"}, "Unknown mode 'fast'"),
        ({"session": "localhost"}, "must be a"),
    ],
)
def test_bad_arguments(mode, options, message):
    with pytest.raises(TfBridgeError, match=message) as caught:
        LoopSession(unit_model(), **options)
    assert isinstance(caught.value, ValueError)


def test_what_is_missing_is_named_and_the_rest_works(make_loop):
    with pytest.raises(TfBridgeError, match="needs a model"):
        make_loop().train_step(ONE, ONE)
    with pytest.raises(TfBridgeError, match="not a model"):
        make_loop("model.h5")
    for options, message in (({"loss": "mse"}, "optimizer"), ({"optimizer": "sgd"}, "no loss")):
        loop = make_loop(unit_model(), **options)
        for batch in ((ONE, ONE), (ONE,)):
            with pytest.raises(TfBridgeError, match=message):
                loop.train_step(*batch)
        assert loop.predict(ONE) == [[1]]


def test_a_mode_that_cannot_work_is_refused(graph):
    # TF2 runs a placeholder graph as functions, but not a model that lives in one.
    refused = [("eager", None), ("function", unit_model())] + [("function", None)] * TF1
    for mode, model in refused:
        with pytest.raises(TfBridgeError, match="enable_eager_execution"):
            LoopSession(model, mode=mode)
    if not TF1:
        with LoopSession(mode="function") as loop:
            assert loop.mode == "function"
    with pytest.raises(TfBridgeError, match="jit=True needs"):
        LoopSession(jit=True)


def test_auto_follows_eager_execution():
    with LoopSession() as loop:
        assert loop.mode == ("function" if EAGER else "session")
    if EAGER:
        with pytest.raises(TfBridgeError, match="needs a graph"):
            LoopSession(mode="session")


@pytest.mark.skipif(not KERAS_3, reason="Other versions of Keras work in a graph")
def test_keras_3_is_refused_in_a_session(graph):
    with pytest.raises(TfBridgeError, match="TF_USE_LEGACY_KERAS"):
        LoopSession(unit_model())


def test_a_closed_loop_refuses_every_call(make_loop):
    loop = make_loop(unit_model(), "mse", "sgd")
    double, step = loop.function(lambda x: 2 * x), loop.step(lambda step: 1.0)
    variable = loop.variable(1.0)
    assert double(1.0) == 2
    loop.close()
    calls = [
        lambda: loop.train_step(ONE, ONE),
        lambda: loop.predict(ONE),
        lambda: double(1.0),
        step.train,
        lambda: loop.run(variable),
        lambda: loop.assign(variable, 2.0),
        lambda: loop.variable(1.0),
        lambda: loop.learning_rate,
        loop.__enter__,
    ]
    for call in calls:
        with pytest.raises(TfBridgeError, match="closed"):
            call()


def test_loop_calls_inside_a_step_say_what_to_do(make_loop):
    loop = make_loop(unit_model())
    with pytest.raises(TfBridgeError, match="Call the model there"):
        loop.function(lambda x: loop.predict(x))(ONE)
