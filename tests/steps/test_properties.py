"""Properties over nesting, dtypes, strides and batch sizes. Every run draws the same examples."""

import collections

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import tfbridge

from support import close_to, layers, model_of, sgd

Pair = collections.namedtuple("Pair", "left right")

INTEGERS = ["int8", "uint8", "int16", "int32", "int64"]
REALS = [*INTEGERS, "float16", "float32", "float64"]


def examples(count):
    # A test's examples share its loop on purpose: a trace made for one must not spoil the next.
    return settings(
        max_examples=count,
        derandomize=True,
        database=None,
        deadline=None,
        suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
    )


def _read_only(array):
    array = array.copy()
    array.flags.writeable = False
    return array


def _misaligned(array):
    return np.frombuffer(b"\0" + array.tobytes(), array.dtype, offset=1).reshape(array.shape)


LAYOUTS = {
    "plain": lambda array: array,
    "fortran": lambda array: array.copy(order="F"),
    "backwards": lambda array: np.flip(np.flip(array).copy()) if array.ndim else array,
    "every other": lambda array: np.stack([array, array + True], axis=-1)[..., 0],
    "byte-swapped": lambda array: array.astype(array.dtype.newbyteorder()),
    "read-only": _read_only,
    "misaligned": lambda array: _misaligned(array) if array.size else array,
}


@st.composite
def arrays(draw, shape=None, dtypes=(*REALS, "bool", "complex64")):
    """Small numbers that every float holds exactly, in any memory layout."""
    if shape is None:
        shape = draw(st.lists(st.integers(0, 3), max_size=3))
    dtype = np.dtype(draw(st.sampled_from(dtypes)))
    random = np.random.RandomState(draw(st.integers(0, 255)))
    values = random.randint(0 if dtype.kind in "ub" else -3, 4, shape)
    values = np.array(values / 4 if dtype.kind in "fc" else values, dtype)
    return LAYOUTS[draw(st.sampled_from(list(LAYOUTS)))](values)


def nests(leaves):
    def wrapped(inner):
        pairs = st.dictionaries(st.sampled_from("bca"), inner, max_size=3)
        return st.one_of(
            st.lists(inner, max_size=3).map(tuple),
            # The array keeps it a structure: a list of plain values is itself data.
            st.tuples(arrays(), inner).map(list),
            st.builds(Pair, inner, inner),
            pairs,
            pairs.map(collections.OrderedDict),
        )

    return st.recursive(leaves, wrapped, max_leaves=5)


def described(value):
    """Everything about a nest that must survive, in a form that `==` can compare."""
    if isinstance(value, (np.ndarray, np.generic)):
        return value.dtype.name, value.shape, value.tolist()
    if isinstance(value, dict):
        return type(value), [(key, described(item)) for key, item in value.items()]
    if isinstance(value, (list, tuple)):
        return type(value), [described(item) for item in value]
    return type(value), value


@pytest.mark.filterwarnings("ignore::tfbridge.RetraceWarning")
def test_a_function_keeps_nesting_dtypes_and_values(loop):
    echo = loop.function(lambda value: value)

    @examples(30)
    @given(nests(st.one_of(arrays(), arrays(), st.sampled_from([None, True, False, "text"]))))
    def check(value):
        assert described(echo(value)) == described(value)

    check()


def test_batch_sizes_layouts_and_python_numbers_share_one_trace(loop):
    @loop.function
    def summary(batch, factor):
        return {"scaled": batch["x"] * factor, "sums": (tf.reduce_sum(batch["ids"], axis=0),)}

    summary({"x": np.ones((2, 3), np.float32), "ids": np.ones((2, 2), np.int64)}, 1.0)
    warm = loop.stats

    @examples(40)
    @given(st.data(), st.integers(0, 40), st.integers(-999, 999))
    def check(data, size, eighths):
        x, ids = data.draw(arrays((size, 3), ["float32"])), data.draw(arrays((size, 2), ["int64"]))
        result = summary({"x": x, "ids": ids}, eighths / 8)
        expected = {"scaled": x * np.float32(eighths / 8), "sums": (ids.sum(0),)}
        assert described(result) == described(expected)
        assert loop.stats == warm

    check()


def test_a_result_shares_no_memory_with_an_argument_or_a_variable(loop):
    kept = loop.variable(np.zeros((1, 4), np.float32), shape=(None, 4))

    @loop.function
    def keep(x):
        kept.assign(x)
        return x, kept

    @examples(15)
    @given(st.integers(1, 40).flatmap(lambda size: arrays((size, 4), ["float32"])))
    def check(x):
        expected = x.tolist()
        results = keep(x)
        for array in (x, *results):
            if array.flags.writeable:
                assert array.tolist() == expected
                array += 1
        assert loop.run(kept).tolist() == expected

    check()


def _two_input_model(dtype):
    inputs = [tf.keras.Input((size,), name=name, dtype=dtype) for name, size in zip("ab", (2, 1))]
    dense = layers.Dense(1, use_bias=False, kernel_initializer="ones", dtype=dtype)
    return tf.keras.Model(inputs, dense(layers.Concatenate(dtype=dtype)(inputs)))


PACKINGS = {
    "tuple": lambda a, b: (a, b),
    "list": lambda a, b: [a, b],
    "dict": lambda a, b: {"b": b, "a": a},
    "Python lists": lambda a, b: (a.tolist(), b.tolist()),
    "a vector for a column": lambda a, b: Pair(a, b[:, 0]),
}


@pytest.mark.parametrize(("dtype", "tolerance"), [("float32", 1e-5), ("float64", 1e-12)])
def test_train_step_is_gradient_descent_however_the_batch_is_given(make_loop, dtype, tolerance):
    model = _two_input_model(dtype)
    loop = make_loop(model, "mse", sgd(0.01))
    kernel, start = model.trainable_weights[0], np.array([[0.3], [-0.7], [1.1]], dtype)

    @examples(20)
    @given(st.data(), st.integers(1, 20), st.sampled_from(list(PACKINGS)))
    def check(data, size, packing):
        a, b = (data.draw(arrays((size, width), [*REALS, "bool"])) for width in (2, 1))
        # Each dtype of labels has its own trace, so two stand for all.
        y = data.draw(arrays((size, 1), ["uint8", "float64"]))
        weights = data.draw(arrays((size,), ["float32"]))
        loop.assign(kernel, start)
        result = loop.train_step(PACKINGS[packing](a, b), y, weights)

        x = np.hstack([a.astype(float), b.astype(float)])
        errors = x @ start - y
        weighted = errors * weights[:, None]
        assert result.loss == close_to(np.mean(weighted * errors), tolerance, tolerance)
        expected = start - 0.01 * 2 * x.T @ weighted / size
        assert loop.run(kernel) == close_to(expected, tolerance, tolerance)

    check()


def test_no_batch_size_or_input_dtype_adds_a_trace_and_a_refused_batch_changes_nothing(make_loop):
    model = model_of(layers.Dense(1), shape=(2,))
    loop = make_loop(model, "mse", "adam")
    steps = [loop.train_step(np.ones((3, 2)), np.ones((3, 1))).step]
    loop.run(model.weights)
    warm = loop.stats

    @examples(25)
    @given(st.data(), st.integers(1, 30), st.sampled_from([0, 0, 1, 2]))
    def check(data, size, extra_labels):
        x, y = data.draw(arrays((size, 2), REALS)), np.ones((size + extra_labels, 1))
        if extra_labels:
            before = described(loop.run(model.weights))
            with pytest.raises(tfbridge.TfBridgeError, match="rows"):
                loop.train_step(x, y)
            assert described(loop.run(model.weights)) == before
        else:
            steps.append(loop.train_step(x, y).step)
            assert steps[-1] == len(steps)
        assert loop.stats == warm

    check()
