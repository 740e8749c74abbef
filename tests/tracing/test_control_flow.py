"""Python control flow over tensors, and the errors that come from inside a step."""

import linecache
import pickle
import random

import numpy as np
import pytest
import tensorflow as tf

import tfbridge

from support import column


def assert_only_eager_mode_runs(loop, function, arguments, right, *words):
    """Eager mode runs plain Python. On every version a trace refuses, with the line and the fix."""
    if loop.mode == "eager":
        assert np.array(loop.function(function)(*arguments)).tolist() == right
        return
    with pytest.raises(tfbridge.TfBridgeError) as caught:
        loop.function(function)(*arguments)
    assert [word for word in words if word not in str(caught.value)] == []


@pytest.mark.parametrize("given", [5, np.int32(5)], ids=["number", "tensor"])
def test_range_over_a_tensor(loop, given):
    @loop.function
    def total(n):
        result = 0
        for t in range(n):
            result += t
        return result

    assert total(given) == 10


def test_if_break_and_collected_values(loop):
    @loop.function
    def squares_below(n, limit):
        found = tf.TensorArray(tf.int32, size=0, dynamic_size=True)
        for t in tf.range(n):
            if t * t >= limit:
                break
            found = found.write(t, t * t)
        return found.stack()

    assert squares_below(10, 10).tolist() == [0, 1, 4, 9]


def test_equality_compares_values(loop):
    counter = tf.Variable(1)

    @loop.function
    def matches(t):
        hits = 0
        if t == 1:
            hits += 1
        if t != counter:
            hits += 10
        if counter == 1:
            hits += 100
        return hits

    assert [matches(np.int32(t)) for t in (1, 2)] == [101, 110]


def test_control_flow_in_the_call_of_a_users_layer(make_loop):
    class Absolute(tf.keras.layers.Layer):
        def call(self, x):
            if tf.reduce_sum(x) < 0:
                x = -x
            return x

    loop = make_loop(Absolute())
    assert [loop.predict(column(value)).item() for value in (-2, 3)] == [2, 3]


def test_return_in_a_tensor_loop(loop):
    def first_above(n):
        for t in tf.range(n):
            if t > 2:
                return t
        return -1

    assert_only_eager_mode_runs(loop, first_above, [9], 3, __file__, "break")


def test_a_list_appended_to_in_a_tensor_loop(loop):
    def count(n):
        items = []
        for t in tf.range(n):
            items.append(t)
        return len(items)

    def stack(n):
        items = []
        if n > 0:
            items.append(n + 1)
        return tf.stack(items)

    assert_only_eager_mode_runs(loop, count, [3], 3, "items.append(t)", "TensorArray")
    assert_only_eager_mode_runs(loop, stack, [3], [4], "items.append(n + 1)", "TensorArray")


def test_lists_are_fine_in_python_loops_and_within_one_iteration(loop):
    @loop.function
    def total(n):
        terms = []
        for power in range(3):
            part = 0
            for t in tf.range(n):
                inner = []
                inner.append(t**power)
                part += inner[0]
            terms.append(part)
        return terms

    assert total(3) == [3, 3, 5]


def test_a_dropped_tensor_array_write(loop):
    def fill(n):
        array = tf.TensorArray(tf.int32, size=n, element_shape=())
        for t in tf.range(n):
            array.write(t, t + 1)
        return array.stack()

    assert_only_eager_mode_runs(
        loop, fill, [2], [1, 2], "array.write(t, t + 1)", "array = array.write"
    )


SOURCE = "def clip(x):\n    if x > 1:\n        x = x * 0 + 1\n    return x\n"


def defined(source, filename):
    namespace = {"__name__": "__main__"}
    exec(compile(source, filename, "exec"), namespace)
    return namespace


def test_a_function_without_source(loop):
    namespace = defined(SOURCE + "def double(x):\n    return 2 * x\n", "<typed>")
    assert loop.function(namespace["double"])(np.float32(2)) == 4
    assert_only_eager_mode_runs(
        loop, namespace["clip"], [np.float32(5)], 1, '"<typed>", line 2', "source"
    )


def test_a_function_from_a_notebook_cell(loop, monkeypatch):
    # This is how IPython makes a cell's source known.
    cell = f"<ipython-input-1-{loop.mode}>"
    monkeypatch.setitem(linecache.cache, cell, (len(SOURCE), None, SOURCE.splitlines(True), cell))
    assert loop.function(defined(SOURCE, cell)["clip"])(np.float32(5)) == 1


def test_an_error_shows_the_users_line_and_keeps_its_cause(loop):
    def helper(options):
        return options["missing"]

    with pytest.raises(KeyError, match=r'return options\["missing"\]') as caught:
        loop.function(lambda x: x + helper({}))(1.0)
    assert isinstance(caught.value, tfbridge.TfBridgeError)
    assert type(caught.value.__cause__) is KeyError
    assert isinstance(pickle.loads(pickle.dumps(caught.value)), KeyError)


def test_a_run_time_error_shows_the_users_line(loop):
    @loop.function
    def pair_up(x):
        doubled = x * 2
        pairs = tf.reshape(doubled, (-1, 2))
        return pairs + 1

    with pytest.raises(tfbridge.TfBridgeError, match=r"pairs = tf\.reshape") as caught:
        pair_up(np.ones(3))
    assert isinstance(caught.value.__cause__, tf.errors.InvalidArgumentError)
    assert pair_up(np.ones(2)).tolist() == [[3, 3]]


def test_mixed_float_widths_get_the_fix(loop):
    with pytest.raises(tfbridge.TfBridgeError, match=r"(?s)y: float64.*astype"):
        loop.function(lambda x, y: x + y)(np.ones(1, np.float32), np.ones(1))


@pytest.mark.parametrize("source", ["numpy", "generator", "python"])
def test_python_randomness_is_never_frozen(loop, source):
    generator = np.random.RandomState(0)
    draw = {
        "numpy": lambda: np.random.rand(),
        "generator": lambda: generator.rand(),
        "python": lambda: random.random(),
    }[source]
    noisy = loop.function(lambda x: x + draw())
    if loop.mode == "eager":
        assert noisy(0.0) != noisy(0.0)
    else:
        with pytest.raises(tfbridge.TfBridgeError, match="same numbers"):
            noisy(0.0)
