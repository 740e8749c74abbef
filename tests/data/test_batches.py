"""Batches as people have them, and the ones that are refused."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import tensorflow as tf

import tfbridge

from support import close_to, column, layers, model_of, sgd, unit_layer, unit_model

ROWS = np.array([[1, 0], [3, 4]])


def test_every_form_of_one_batch_gives_the_same_loss(make_loop):
    loop = make_loop(model_of(unit_layer(), shape=(2,), name="features"), "mse")
    forms = [
        *(ROWS.astype(dtype) for dtype in ("u1", "i8", "f2", "f4", "f8", ">f4", object)),
        np.asfortranarray(ROWS, np.float32),
        np.float32([[4, 3], [0, 1]])[::-1, ::-1],
        ROWS.tolist(),
        ((1, 0), (3, 4)),
        list(ROWS),
        [ROWS],
        {"features": ROWS},
        pd.DataFrame({"a": [1, 3], "b": [0.0, 4.0]}),
        scipy.sparse.csc_matrix(ROWS),
        tf.constant(ROWS),
        tf.SparseTensor([[0, 0], [1, 0], [1, 1]], [1, 3, 4], [2, 2]),
    ]
    assert [loop.eval_step(x, [0, 0]).loss for x in forms] == [25] * len(forms)


def test_labels_of_any_width(make_loop):
    loop = make_loop(unit_model(), "mse")
    forms = [np.float64([3]), np.int64([[3]]), [3], (3.0,), pd.Series([3]), tf.constant([3])]
    assert [loop.eval_step([1], y).loss for y in forms] == [4] * len(forms)


def test_a_frame_or_dict_feeds_inputs_by_name(make_loop):
    inputs = {"b": tf.keras.Input((1,), name="b"), "a": tf.keras.Input((1,), name="a")}
    loop = make_loop(tf.keras.Model(inputs, layers.Subtract()([inputs["a"], inputs["b"]])))
    assert loop.predict(pd.DataFrame({"b": [1], "a": [5]})) == [[4]]
    assert loop.predict({"a": [5], "b": [2]}) == [[3]]
    with pytest.raises(tfbridge.TfBridgeError, match=r"'c'.*named"):
        loop.predict({"a": [5], "c": [2]})


def test_strings(make_loop):
    lengths = layers.Lambda(lambda text: tf.strings.length(text), output_shape=(1,), dtype="int32")
    loop = make_loop(model_of(lengths, dtype="string"))
    for text in (["a", "né"], np.array(["a", "né"]), pd.Series(["a", "né"]), [b"a", b"abc"]):
        assert loop.predict(text).tolist() == [[1], [3]]
    with pytest.raises(tfbridge.TfBridgeError, match="text is needed"):
        loop.predict([1, 2])


def test_a_sparse_input(make_loop):
    class RowSums(layers.Layer):
        def call(self, x):
            return tf.sparse.sparse_dense_matmul(x, tf.ones((2, 1)))

        def compute_output_shape(self, shape):
            return shape[0], 1

    loop = make_loop(model_of(RowSums(), shape=(2,), sparse=True))
    for x in (scipy.sparse.coo_matrix(ROWS), ROWS):
        assert loop.predict(x).tolist() == [[1], [7]]


def test_ragged_and_sparse_values_go_in_and_come_out(loop):
    sums = loop.function(lambda rows: tf.reduce_sum(rows, axis=1))
    assert sums([[1, 2], [3]]).tolist() == [3, 3]
    assert sums(tf.ragged.constant([[1], [], [2, 3, 4]])).tolist() == [1, 0, 9]
    assert loop.stats.traces <= 1
    assert loop.function(lambda rows: rows * 2)([[1, 2], [3]]).to_list() == [[2, 4], [6]]
    turned = loop.function(tf.sparse.transpose)(scipy.sparse.csr_matrix(ROWS))
    assert (turned.indices.tolist(), turned.values.tolist()) == (
        [[0, 0], [0, 1], [1, 1]],
        [1, 3, 4],
    )


@pytest.mark.parametrize("dtype", ["int32", "float32", None])
def test_fractions_are_not_truncated_to_ids(make_loop, dtype):
    table = layers.Embedding(3, 1, embeddings_initializer="ones")
    model = model_of(table, dtype=dtype, name="word") if dtype else tf.keras.Sequential([table])
    loop = make_loop(model)
    with pytest.raises(tfbridge.TfBridgeError, match=r"word.*0\.5" if dtype else r"x.*0\.5"):
        loop.predict([[0.5], [1.9]])
    assert loop.predict([[1.0], [2.0]]).ravel().tolist() == [1, 1]


GOOD_X, GOOD_Y = np.array([[1.0, 2.0], [3.0, 5.0]]), np.array([0, 1])
BAD_BATCHES = [
    (GOOD_X[:0], GOOD_Y[:0], None, "empty"),
    ([], [], None, "empty"),
    (GOOD_X, [0, 1, 1], None, "2 rows but y has 3"),
    (GOOD_X, [0], None, "2 rows but y has 1"),
    (GOOD_X, GOOD_Y, [1], "sample_weight has 1"),
    (np.ones((2, 3)), GOOD_Y, None, r"\(2, 3\).*\(None, 2\)"),
    (np.ones(2), GOOD_Y, None, "shape"),
    ([[1, 2], [3]], GOOD_Y, None, "different lengths"),
    ([[1, None], [3, 4]], GOOD_Y, None, "None"),
    ([["a", "b"], ["c", "d"]], GOOD_Y, None, "text"),
    (GOOD_X * 1e300, GOOD_Y, None, "cannot represent"),
    (GOOD_X * 1j, GOOD_Y, None, "complex"),
    (np.ma.masked_less(GOOD_X, 2), GOOD_Y, None, "masked"),
    (None, GOOD_Y, None, "None"),
    (GOOD_X, None, None, "y is missing"),
    (GOOD_X, [0, 2], None, "class 2"),
    (GOOD_X, [0, -1], None, "class -1"),
    (GOOD_X, [0, 0.5], None, r"0\.5"),
    (GOOD_X, np.eye(2), None, "one-hot"),
]


def classifier():
    initializer = tf.keras.initializers.Constant(0.5)
    head = layers.Dense(2, activation="softmax", kernel_initializer=initializer)
    return model_of(layers.BatchNormalization(), head, shape=(2,))


def test_refused_batches_leave_no_mark(make_loop):
    models = classifier(), classifier()
    tried, clean = (
        make_loop(model, "sparse_categorical_crossentropy", tf.keras.optimizers.Adam(0.1))
        for model in models
    )
    for _ in range(2):
        for x, y, weights, message in BAD_BATCHES:
            with pytest.raises(tfbridge.TfBridgeError, match=message) as caught:
                tried.train_step(x, y, weights)
            assert isinstance(caught.value, ValueError)
        result, expected = tried.train_step(GOOD_X, GOOD_Y), clean.train_step(GOOD_X, GOOD_Y)
        assert (result.loss, result.step) == (expected.loss, expected.step)
    np.testing.assert_equal(*(model.get_weights() for model in models))


def test_labels_of_another_shape_do_not_broadcast(make_loop):
    loop = make_loop(model_of(layers.Dense(3)), "mse")
    for y in (np.ones(3), np.ones((3, 1))):
        with pytest.raises(tfbridge.TfBridgeError, match="y has shape"):
            loop.eval_step(column(1, 2, 3), y)


def test_a_step_that_fails_while_it_runs_changes_nothing(make_loop):
    norm, scale, loop = layers.BatchNormalization(momentum=0.5), unit_layer(), make_loop()
    model, optimizer = model_of(norm, scale), tf.keras.optimizers.Adam(0.1)

    @loop.step
    def fragile(step, x, row):
        output = model(x, training=True)
        step.minimize(output[0], optimizer, model)
        for _ in range(50):  # Long enough for an update that does not wait to get there first.
            x = x + tf.reduce_sum(tf.ones((300, 300)) * tf.reduce_sum(x)) * 0
        return tf.gather(x, row)

    fragile.train(column(1, 3), 0)
    before = model.get_weights()
    with pytest.raises(tfbridge.TfBridgeError, match="7 is not in"):
        fragile.train(column(1, 3), 7)
    np.testing.assert_equal(model.get_weights(), before)
    assert loop.run(optimizer.iterations) == 1
    with pytest.raises(tfbridge.TfBridgeError, match="empty"):
        fragile.train(column(), 0)
    assert fragile.train(column(1, 3), 0).step == 2


def test_a_wrong_shape_for_a_model_that_declares_none(make_loop):
    loop = make_loop(tf.keras.Sequential([unit_layer()]), "mse", sgd())
    loop.train_step([[1]], [0])
    with pytest.raises(tfbridge.TfBridgeError, match=r"\[1, 2\]"):
        loop.train_step([[1, 2]], [0])
    assert loop.train_step([[1]], [0]).loss == close_to(0.64)
