"""A rule's declared slots, and the rate of a Keras optimizer in a graph."""

import pytest
import tensorflow as tf

from tfbridge import LoopSession, Optimizer
from tfbridge._optimizers.adapters import adapt_optimizer
from tfbridge._optimizers.update_rules import RULES
from tfbridge.errors import UnsupportedError

from support import EAGER, KERAS_3, close_to, column, mode_context, unit_model

VARIANTS = [
    *((name, {}) for name in RULES),
    ("sgd", {"momentum": 0.5}),
    ("adam", {"amsgrad": True}),
    ("rmsprop", {"momentum": 0.5, "centered": True}),
]


@pytest.mark.parametrize(("name", "settings"), VARIANTS)
def test_restoring_builds_the_slots_that_an_update_makes(name, settings):
    with mode_context("eager" if EAGER else "session"):
        model, used = unit_model(), Optimizer(name, **settings)
        with LoopSession(model, "mse", used, mode="eager" if EAGER else "session") as loop:
            loop.train_step(column(1), column(0))
        (weight,), built = model.weights, adapt_optimizer(Optimizer(name, **settings))
        built.build([weight], {}, [])
        assert set(built.slots(weight)) == set(adapt_optimizer(used).slots(weight))


@pytest.mark.skipif(
    KERAS_3 or not hasattr(tf.keras.optimizers.SGD, "build"), reason="Only Keras 2.11 to 2.15"
)
def test_only_keras_own_rate_setter_is_refused_in_a_graph():
    def learning_rate(optimizer):
        return optimizer.learning_rate.assign(0.5)

    with mode_context("session"):
        optimizer = tf.keras.optimizers.SGD(0.25)
        with LoopSession(unit_model(), "mse", optimizer, mode="session") as loop:
            learning_rate(optimizer)
            assert loop.learning_rate == close_to(0.25)
            optimizer.learning_rate = 0.5
            with pytest.raises(UnsupportedError, match="has no effect"):
                loop.train_step(column(1), column(0))
