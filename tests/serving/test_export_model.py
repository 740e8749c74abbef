"""`export` of the loop's model, read back by TensorFlow's own loader."""

import os

import numpy as np
import pytest
import tensorflow as tf

from tfbridge.errors import ConfigurationError, FileError, UnsupportedError

from support import TF1, close_to, column, layers, model_of, sgd, unit_layer, unit_model

X = column(1, 2, 3)


def serve(path, **inputs):
    """It runs the signature as TensorFlow Serving does, in a session."""
    v1 = tf.compat.v1
    with tf.Graph().as_default(), v1.Session() as session:
        signature = v1.saved_model.load(session, ["serve"], str(path)).signature_def
        found = signature["serving_default"]
        assert set(found.inputs) == set(inputs)
        feeds = {found.inputs[name].name: value for name, value in inputs.items()}
        return session.run({name: info.name for name, info in found.outputs.items()}, feeds)


def only(outputs):
    (value,) = outputs.values()
    return value


class Gate(tf.keras.Model):
    def __init__(self):
        super().__init__()
        self.scale = unit_layer(2.0)

    def call(self, x):
        y = self.scale(x)
        if tf.reduce_sum(x) < 0:
            y = y * 10
        return y


class Prices(tf.Module):
    def __init__(self):
        super().__init__()
        pairs = tf.lookup.KeyValueTensorInitializer(["tea", "jam"], [2.0, 3.0])
        table = tf.lookup.StaticHashTable(pairs, 0.0)
        self.look_up, self.tax = lambda keys: table.lookup(keys), tf.Variable(1.0)

    def __call__(self, order):
        return {"total": self.look_up(order["item"]) * order["count"] + self.tax}


def test_a_model_is_served_in_inference_mode_with_its_trained_weights(make_loop, tmp_path):
    stack = layers.BatchNormalization(momentum=0.5), layers.Dropout(0.5), unit_layer(name="price")
    loop = make_loop(model_of(*stack, name="Size", batch_size=3), "mse", sgd())
    loop.train_step(X, -X)
    loop.export(tmp_path / "new" / "served")
    scale, shift, mean, variance, weight = loop.run([*stack[0].weights, *stack[2].weights])
    expected = ((X[:2] - mean) / np.sqrt(variance + 1e-3) * scale + shift) * weight
    assert mean != 0
    assert serve(tmp_path / "new" / "served", Size=X[:2])["price"] == close_to(expected)


def test_several_inputs_and_outputs_keep_their_names(make_loop, tmp_path):
    b, a = (tf.keras.Input((1,), name=name) for name in "ba")
    results = [layers.Subtract(name="less")([b, a]), layers.Add(name="both")([b, a])]
    loop = make_loop(tf.keras.Model([b, a], results))
    specs = {name: tf.TensorSpec([None, 1]) for name in "ab"}
    for number, inputs in enumerate([None, specs, {"a": X, "b": X}]):
        loop.export(tmp_path / str(number), inputs)
        found = serve(tmp_path / str(number), a=X, b=3 * X)
        assert (found["less"], found["both"]) == (close_to(2 * X), close_to(4 * X))


def test_a_subclassed_model_needs_a_batch_and_keeps_its_branches(make_loop, tmp_path):
    loop = make_loop(Gate())
    with pytest.raises(ConfigurationError, match="inputs="):
        loop.export(tmp_path / "served")
    assert os.listdir(tmp_path) == []
    loop.predict(X)
    loop.export(tmp_path / "served")
    assert only(serve(tmp_path / "served", inputs=X[:1])) == close_to([[2]])
    assert only(serve(tmp_path / "served", inputs=-X)) == close_to(-20 * X)


def test_an_axis_that_has_varied_is_open(make_loop, tmp_path):
    loop = make_loop(tf.keras.Sequential([layers.GlobalAveragePooling1D(), unit_layer()]))
    loop.predict(np.ones((2, 3, 1)))
    loop.predict(np.ones((2, 4, 1)))
    loop.export(tmp_path)
    assert only(serve(tmp_path, inputs=X.reshape(1, 3, 1)[:, :2])) == close_to([[1.5]])


def test_a_module_is_served_with_its_table_and_plain_variable(make_loop, tmp_path):
    model = Prices()
    loop = make_loop(model)
    specs = {"item": tf.TensorSpec([None], tf.string), "count": tf.TensorSpec([None])}
    for tax in (1.0, 5.0):
        loop.assign(model.tax, tax)
        loop.export(tmp_path / str(tax), specs)
        found = serve(tmp_path / str(tax), item=["jam", "egg"], count=[2, 1])
        assert found["total"].tolist() == [6 + tax, tax]


def test_ragged_tensors_are_served_as_their_parts(make_loop, tmp_path):
    class Doubles(tf.Module):
        def __call__(self, rows):
            return rows * 2

    make_loop(Doubles()).export(tmp_path, [[1.0], [2.0, 3.0]])
    found = serve(tmp_path, inputs_values=[4, 5], inputs_row_splits=[0, 2])
    assert found["output_0_values"].tolist() == [8, 10]
    assert found["output_0_row_splits"].tolist() == [0, 2]


def test_exporting_every_epoch_builds_nothing_and_leaves_keras_working(make_loop, tmp_path):
    model = model_of(unit_layer(), name="x")
    loop = make_loop(model, "mse", sgd(0.25))
    stats = []
    for epoch in range(3):
        loop.train_step(X[:1], 0 * X[:1])
        loop.export(tmp_path / str(epoch))
        stats.append(loop.stats)
    assert stats[0].traces == (0 if loop.mode == "eager" else 1)
    assert stats[0] == stats[2]
    assert only(serve(tmp_path / "2", x=X)) == close_to(X / 8)
    model.compile("sgd", "mse")
    assert model.predict(X, verbose=0) == close_to(X / 8)
    assert model.train_on_batch(X[:1], 0 * X[:1]) == close_to(1 / 64)


def test_a_python_value_that_has_changed_reaches_the_next_export(make_loop, tmp_path):
    class Scales(tf.Module):
        def __call__(self, x):
            return x * self.factor

    model = Scales()
    loop = make_loop(model)
    for model.factor in (2, 3):
        loop.export(tmp_path / str(model.factor), X)
    assert only(serve(tmp_path / "3", inputs=X)) == close_to(3 * X)


def test_a_failed_export_leaves_nothing_and_replaces_nothing(make_loop, tmp_path):
    class CallsPython(tf.Module):
        def __call__(self, x):
            return tf.numpy_function(np.sort, [x], tf.float32)

    with pytest.raises(UnsupportedError, match="calls Python"):
        make_loop(CallsPython()).export(tmp_path / "served", X)
    assert os.listdir(tmp_path) == []
    (tmp_path / "notes").write_text("mine")
    with pytest.raises(ConfigurationError, match="already there"):
        make_loop(unit_model()).export(tmp_path)
    assert os.listdir(tmp_path) == ["notes"]


def test_a_url_takes_the_export(make_loop, tmp_path):
    loop = make_loop(model_of(unit_layer(2.0), name="x"))
    for url in [f"file://{tmp_path}/served", *([] if TF1 else [f"ram://{tmp_path.name}/served"])]:
        loop.export(url)
        assert only(serve(url, x=X)) == close_to(2 * X)
    with pytest.raises(FileError, match="no file system"):
        loop.export("madeup://bucket/served")
