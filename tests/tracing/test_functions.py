"""loop.function, loop.variable and loop.assign, and the promise that nothing grows."""

import collections

import numpy as np
import pytest
import tensorflow as tf

import tfbridge

from support import close_to, column, layers, model_of, warnings_seen

Pair = collections.namedtuple("Pair", "left right")


def test_nesting_is_kept_and_results_are_numpy(loop):
    @loop.function
    def shuffle(pair, named, scale=2, note=None):
        return {"sum": [pair.left + named["x"]], "pair": Pair(pair.right * scale, note)}

    result = shuffle(Pair(np.ones(2), tf.constant([3])), {"x": np.ones(2)}, note="text")
    assert result["sum"][0].dtype == np.float64
    assert result["sum"][0].tolist() == [2, 2]
    assert (result["pair"].left.tolist(), result["pair"].right) == ([6], "text")


def test_batch_size_and_numbers_add_nothing(loop):
    scale = loop.function(lambda x, factor, count: tf.reduce_sum(x) * factor + count)
    scale(np.ones((1, 2)), 0.5, 0)
    built = loop.stats
    for size in range(2, 30):
        assert scale(np.ones((size, 2)), 1 / size, size) == pytest.approx(2 + size, rel=1e-12)
    assert loop.stats == built
    assert built.traces == (0 if loop.mode == "eager" else 1)


def test_a_model_adds_nothing_after_its_first_batch(make_loop):
    model = model_of(layers.Dense(2), layers.BatchNormalization(), layers.Dense(1))
    loop = make_loop(model, "mse", tf.keras.optimizers.Adam(), ["mae"])

    def use(size):
        x = np.random.RandomState(size).rand(size, 1)
        return loop.train_step(x, x), loop.eval_step(x, x), loop.predict(x), loop.stats

    built = use(8)[-1]
    assert [use(size)[-1] for size in (8, 7, 1, 20)] == [built] * 4
    assert built.traces == (0 if loop.mode == "eager" else 3)


def test_another_varying_dimension_costs_one_more_trace(loop):
    total = loop.function(tf.reduce_sum)
    assert [total(np.ones((2, n))) for n in range(1, 20)] == list(range(2, 40, 2))
    assert loop.stats.traces <= 2


def test_booleans_strings_and_none_stay_python(loop):
    kinds = loop.function(lambda value: type(value).__name__)
    values = [True, False, "a", "b", None] * 3
    assert [kinds(value) for value in values] == [type(value).__name__ for value in values]
    assert loop.stats.traces == (0 if loop.mode == "eager" else 5)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_python_number_takes_the_dtype_of_its_partner(loop, dtype):
    mix = loop.function(lambda x, a, n: (1 - a) * x + x * n + n / 2 * x + tf.maximum(x, a))
    result = mix(np.ones(1, dtype), 0.1, 3)
    assert result.dtype == dtype
    assert result == pytest.approx([6.4], rel=4 * float(np.finfo(dtype).eps))


def test_a_python_int_works_as_a_size_and_an_index(loop):
    @loop.function
    def use(x, n):
        steps = 0
        while n > steps:
            steps += 1
        return tf.zeros([n, 1]), tf.reshape(x, (n, -1)), x[:n], x[n], steps, tf.one_hot(1, n)

    shapes = [np.shape(result) for result in use(np.arange(6), 2)]
    assert shapes == [(2, 1), (2, 3), (2,), (), (), (2,)]


def test_static_arguments(loop):
    def pick(x, axis, order=(0, 1)):
        return tf.reduce_sum(tf.transpose(x, order), axis) * [10, 100][axis]

    x = np.array([[1, 2], [3, 4]])
    compiled = loop.function(static=["axis", "order"])(pick)
    assert compiled(x, 0).tolist() == [40, 60]
    assert compiled(x, axis=1, order=[1, 0]).tolist() == [400, 600]
    with pytest.raises(tfbridge.TfBridgeError, match="'axes'"):
        loop.function(pick, static="axes")
    if loop.mode != "eager":
        with pytest.raises(tfbridge.TfBridgeError, match=r"static=\['axis'\]"):
            loop.function(pick)(x, 0)


def test_retracing_gets_one_warning_that_names_the_argument(loop):
    label = loop.function(lambda x, tag: x)
    with warnings_seen() as seen:
        for number in range(12):
            label(np.ones(1), f"batch {number}")
    assert ["'tag'" in message for message in seen] == ([] if loop.mode == "eager" else [True])


def test_code_that_needs_the_batch_size_is_right_and_is_told_the_cost(loop):
    mean = loop.function(lambda rows: tf.reduce_sum(rows) / int(rows.shape[0]))
    with warnings_seen() as seen:
        assert [mean(np.full(size, 3.0)) for size in range(1, 9)] == [3] * 8
    assert ["'rows'" in message for message in seen] == ([] if loop.mode == "eager" else [True])


def test_one_compiled_function_calls_another(loop):
    double = loop.function(lambda x: 2 * x)
    assert loop.function(lambda x: double(x) + 1)(3.0) == 7


def test_a_variable_of_free_length_is_assigned_with_no_growth(loop):
    data = loop.variable(np.zeros((0, 3)), shape=(None, 3))
    total = loop.function(lambda: tf.reduce_sum(data))
    assert (total(), data.trainable, data.dtype) == (0, False, tf.float64)
    built = loop.stats
    for size in range(1, 301):
        loop.assign(data, np.ones((size, 3), np.float32))
        assert total() == 3 * size
    assert loop.stats == built


def test_any_variable_is_assigned_with_no_new_op(make_loop):
    model, plain, loop = model_of(layers.Dense(1, use_bias=False)), tf.Variable(0), make_loop()
    ops = loop.stats.graph_ops
    loop.assign(model.weights[0], [[7]])
    loop.assign(plain, 3)
    assert loop.stats.graph_ops == ops
    assert loop.function(lambda x: (model(x), plain + 0))(column(1)) == ([[7]], 3)


def test_variables_share_no_memory_with_the_caller(loop):
    buffer = np.zeros(2048, np.float32)
    aligned = buffer[-buffer.ctypes.data % 64 // 4 :][:1024]
    first, second = loop.variable(np.ones_like(aligned)), loop.variable(np.ones_like(aligned))
    loop.assign(first, aligned)
    loop.function(lambda x: second.assign(x))(aligned)
    aligned += 5
    for value in loop.run([first, second]):
        value += 5
    assert np.max(loop.run([first, second])) == 0


def test_assign_refuses_what_does_not_fit(loop):
    count = loop.variable([1, 2], name="count")
    for value, message in (([1, 2, 3], r"count.*shape"), ([0.5, 1], r"count.*0\.5")):
        with pytest.raises(tfbridge.TfBridgeError, match=message):
            loop.assign(count, value)
    with pytest.raises(tfbridge.TfBridgeError, match="needs a variable"):
        loop.assign([1, 2], 0)
    assert loop.run(count).tolist() == [1, 2]


def test_a_function_updates_a_plain_variable(loop):
    total = tf.Variable(1.0)

    @loop.function
    def add(amount):
        total.assign_add(amount)

    assert [add(0.5), add(2.0)] == [None, None]
    assert loop.run(total) == close_to(3.5)


def test_a_large_int_is_not_wrapped_to_fit(loop):
    @loop.function
    def add(x, number):
        return x + number

    assert add(np.ones(1, np.int64), 2**33) == [2**33 + 1]
    with pytest.raises(tfbridge.TfBridgeError, match=r"int64.*int32|int32.*int64"):
        add(np.ones(1, np.int32), 2**33)


def test_a_tf_function_inside_takes_its_arguments_as_it_does_outside(loop):
    scalar = tf.TensorSpec(())
    declared = tf.function(lambda d, k=2.0: d["a"] * k.shape.ndims + k, [{"a": scalar}, scalar])
    own_wide = tf.function(lambda x: x, [tf.TensorSpec([None, 5])])

    class Holder:
        @tf.function(input_signature=[scalar])
        def halve(self, x):
            return x / 2

    @tf.function
    def nested(items, function):
        return items[0].shape.ndims, function

    holder = Holder()

    @loop.function
    def call():
        number, text = nested([np.ones(2)], function="text")
        return [declared({"a": 1}), declared({"a": 1}, k=4), holder.halve(1), number, text]

    assert call() == [2, 4, 0.5, 1, b"text"]
    assert loop.function(lambda x: own_wide(x))(np.ones((1, 5), "float32")).shape == (1, 5)
    with pytest.raises(ValueError, match="signature"):
        loop.function(lambda x: own_wide(x))(np.ones((2, 3), "float32"))
