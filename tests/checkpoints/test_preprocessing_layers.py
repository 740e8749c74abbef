"""Layers that keep what `adapt` learns partly outside their variables."""

import numpy as np
import pytest
import tensorflow as tf

from tfbridge import LoopSession

from support import KERAS_3, close_to, column, layers, model_of, sgd, unit_layer, warnings_seen

pytestmark = pytest.mark.skipif(
    not hasattr(layers, "StringLookup"), reason="This Keras has no stable preprocessing layers"
)


def adapted(layer, data):
    layer.adapt(np.array(data))
    return layer


def warnings_of_saving(layer, path):
    holder = tf.Module()
    holder.parts = [layer, tf.Variable(1.0)]
    loop = LoopSession()
    loop.track(holder=holder)
    with warnings_seen() as messages:
        loop.save(path)
    return messages


@pytest.mark.parametrize("mode", ["function", "eager"])
def test_normalization_uses_the_restored_statistics(mode, tmp_path):
    def loop_for(data):
        model = model_of(adapted(layers.Normalization(), data), unit_layer())
        return LoopSession(model, "mse", sgd(0.0), mode=mode)

    x, zeros = column(1, 5), column(0, 0)
    with warnings_seen() as messages:
        loop_for(x).save(tmp_path / "run")  # The mean is 3, and the standard deviation 2.
    loop = loop_for(column(0, 2))
    assert loop.train_step(x, zeros).loss == close_to(8)
    assert loop.predict(x) == close_to(column(0, 4))
    loop.restore(tmp_path / "run")
    assert loop.train_step(x, zeros).loss == close_to(1)
    assert loop.predict(x) == close_to(column(-1, 1))
    assert messages == []


def test_normalization_need_not_be_adapted_before_it_is_restored(tmp_path):
    LoopSession(model_of(adapted(layers.Normalization(), column(1, 5)))).save(tmp_path / "run")
    loop = LoopSession(model_of(layers.Normalization()))
    loop.restore(tmp_path / "run")
    assert loop.predict(column(1, 5)) == close_to(column(-1, 1))


@pytest.mark.skipif(KERAS_3, reason="Keras 3 keeps the quantiles in no variable")
def test_discretization_uses_the_restored_boundaries(tmp_path):
    def loop_for(data):
        return LoopSession(model_of(adapted(layers.Discretization(num_bins=2), data)))

    with warnings_seen() as messages:
        loop_for(column(10, 20, 30, 40)).save(tmp_path / "run")
    loop = loop_for(column(1, 2, 3, 4))
    assert loop.predict(column(5, 50)).tolist() == [[1], [1]]
    loop.restore(tmp_path / "run")
    assert loop.predict(column(5, 50)).tolist() == [[0], [1]]
    assert messages == []


@pytest.mark.parametrize(
    ("kind", "data"),
    [("StringLookup", ["a", "b"]), ("IntegerLookup", [3, 4]), ("TextVectorization", ["a", "b"])],
)
def test_save_names_a_layer_whose_vocabulary_it_leaves_out(kind, data, tmp_path):
    make = getattr(layers, kind)
    (message,) = warnings_of_saving(adapted(make(name="words"), data), tmp_path / "run")
    assert "boundaries of words." in message
    assert warnings_of_saving(make(vocabulary=data), tmp_path / "run") == []


@pytest.mark.skipif(not KERAS_3, reason="Keras 2 keeps the quantiles in a variable")
def test_save_names_a_layer_whose_boundaries_it_leaves_out(tmp_path):
    layer = adapted(layers.Discretization(num_bins=2, name="ages"), [1.0, 2.0, 3.0])
    (message,) = warnings_of_saving(layer, tmp_path / "run")
    assert "boundaries of ages." in message
    assert warnings_of_saving(layers.Discretization([2.0]), tmp_path / "run") == []
