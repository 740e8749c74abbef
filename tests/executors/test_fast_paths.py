"""The private ways into TensorFlow give what the public ones give, and so do steps in groups."""

import threading

import numpy as np
import pytest
import tensorflow as tf

import tfbridge
from tfbridge._executors import eager_call, inline_policy
from tfbridge._executors.session import callables
from tfbridge._graph.walk import ops_needed
from tfbridge._tf import self_tests
from tfbridge.errors import BatchError, StepError

from support import (
    TF1,
    close_to,
    column,
    layers,
    model_of,
    run_python,
    sgd,
    unit_model,
    warnings_seen,
    weight_of,
)

v1 = tf.compat.v1
ZERO, ONE = column(0), column(1)


@pytest.fixture(params=["fast", "public"])
def path(request, monkeypatch):
    monkeypatch.setenv(self_tests.SWITCH, "1" if request.param == "public" else "0")


def test_the_probes_pass_here_and_a_failing_one_is_reported(monkeypatch):
    monkeypatch.delenv(self_tests.SWITCH, raising=False)
    assert callables.why_not_callables() is None
    assert eager_call.why_not_by_name() is None
    assert "wrong result" in self_tests.why_not(lambda: False)
    assert "ZeroDivisionError" in self_tests.why_not(lambda: 1 / 0)
    monkeypatch.setenv(self_tests.SWITCH, "1")
    assert self_tests.SWITCH in callables.why_not_callables()


def test_steps_and_their_errors_are_the_same_on_both(path, make_loop):
    model = unit_model()
    loop = make_loop(model, "mse", sgd())
    assert [loop.train_step(ONE, ZERO).loss for _ in range(3)] == close_to([1, 0.64, 0.4096])

    @loop.function
    def pick(table, index):
        return tf.gather(table, index)

    assert [pick(np.arange(6)[::2], index) for index in (1, 2)] == [2, 4]
    with pytest.raises(StepError, match=r"(?s)not in \[0, 3\).*return tf.gather"):
        pick(np.arange(3), 7)


def test_checks_of_values_stay_on_for_a_shape_that_has_passed(make_loop):
    model = model_of(layers.Embedding(4, 2), layers.Flatten(), layers.Softmax())
    loop = make_loop(model, "sparse_categorical_crossentropy", "sgd")
    for _ in range(2):
        loop.train_step(ONE, np.array([1]))
        loop.train_step(np.ones((1, 1)), np.array([1]))
    with pytest.raises(BatchError, match=r"holds 0\.5"):
        loop.train_step(column(0.5), np.array([1]))
    with pytest.raises(BatchError, match=r"holds 1e\+300"):
        loop.train_step(np.full((1, 1), 1e300), np.array([1]))
    with pytest.raises(BatchError, match="holds the class 2"):
        loop.train_step(ONE, np.array([2]))


@pytest.mark.filterwarnings("ignore::tfbridge.RetraceWarning")
def test_arguments_that_look_alike_are_told_apart(loop):
    same = loop.function(lambda value: value)
    values = [1, True, 1.0, (1,), [1], {"a": 1}, {"b": 1}, "a", None, np.float32(2), np.float32(3)]
    for value in [*values, *values]:
        assert np.all(same(value) == value)
    assert same(True) is True
    shift = loop.function(lambda x, by: x + by, static=["by"])
    assert [shift(np.ones(1), by) for by in (1, 1, 2, 2)] == [2, 2, 3, 3]


def test_a_short_lived_argument_is_not_taken_for_the_one_before_it(loop):
    class Shift:
        def __init__(self, by):
            self.by = by

        def apply(self, x):
            return x + self.by

    call, shifts = loop.function(lambda method, x: method(x)), [Shift(1), Shift(2)]
    assert [call(shifts[i].apply, 0) for i in (0, 1) * 4] == [1, 2] * 4


@pytest.mark.filterwarnings("ignore:.* is int32 and cannot hold")
def test_a_repeated_run_takes_and_refuses_what_a_session_does(path, graph):
    x, count = v1.placeholder(tf.float32, [None, 2], "x"), v1.placeholder(tf.int32, ())
    total, nothing = tf.reduce_sum(x), tf.no_op()
    checked = tf.debugging.check_numerics(total, "bad")
    with tfbridge.LoopSession() as loop:
        for rows in ([[1, 2]], np.float32([[1, 2]]), np.float64([[2, 1]]), np.eye(2)[::-1] * 1.5):
            assert loop.run([nothing, total, total], {x: rows}) == [None, 3, 3]
            assert loop.run((total, nothing), {"x:0": rows}) == (3, None)
            assert loop.run({"a": [total]}, {x: rows}) == {"a": [3]}
            assert type(loop.run(checked, {x: rows})) is np.float32
        fetches = [total]
        loop.run(fetches, {x: [[1, 2]]})
        fetches.append(nothing)
        assert loop.run(fetches, {x: [[1, 2]]}) == [3, None]
        named = {"a": total, "b": nothing}
        loop.run(named, {x: [[1, 2]]})
        del named["a"]
        assert loop.run({"a": total, "b": nothing}, {x: [[1, 2]]}) == {"a": 3, "b": None}
        with pytest.raises(ValueError, match="Cannot feed value of shape"):
            loop.run(checked, {x: np.ones((2, 3), "float32")})
        with pytest.raises(TypeError, match=r"tf\.Tensor"):
            loop.run(checked, {x: x})
        with pytest.raises(tf.errors.InvalidArgumentError) as caught:
            loop.run(checked, {x: [[np.nan, 1]]})
        assert caught.value.op is checked.op
        following = count + 1
        assert loop.run(following, {count: 1}) == 2
        with pytest.raises((TypeError, OverflowError)):
            loop.run(following, {count: 2**40})


def test_a_graph_that_waits_on_a_queue_is_not_run_in_the_calling_thread(graph):
    queue = v1.FIFOQueue(1, tf.float32, ())
    put, doubled = queue.enqueue(4.0), 2 * queue.dequeue()
    waiting = tf.function(lambda: queue.dequeue())()
    weight = tf.Variable(1.0)
    assert not inline_policy.never_waits(ops_needed([doubled]))
    assert not inline_policy.never_waits(ops_needed([waiting]))
    assert inline_policy.never_waits(ops_needed([weight.assign_add(1.0)]))
    with tfbridge.LoopSession() as loop:
        for _ in range(2):
            filler = threading.Timer(0.02, loop.run, [put])
            filler.start()
            assert loop.run(doubled) == 8
            filler.join()


def test_thread_settings_are_noticed():
    assert inline_policy.has_thread_settings(v1.ConfigProto(inter_op_parallelism_threads=2))
    assert not inline_policy.has_thread_settings(v1.ConfigProto(allow_soft_placement=True))


@pytest.mark.skipif(TF1, reason="tf.summary writes from a function on TF2")
def test_a_summary_is_written_on_both(path, tmp_path):
    writer, loop = tf.summary.create_file_writer(str(tmp_path)), tfbridge.LoopSession()

    @loop.function
    def note(value, step):
        with writer.as_default():
            tf.summary.write("value", value, step)

    for step in range(3):
        note(np.float32([step]), np.array(step, np.int64))
    writer.close()
    (events,) = tmp_path.iterdir()
    assert [e.step for e in v1.train.summary_iterator(str(events)) if e.summary.value] == [0, 1, 2]


def descent(inputs):
    """The losses and last weight of y = weight * x, from 1, under SGD at 0.1 towards y = 0."""
    weight, losses = 1.0, []
    for x in inputs:
        losses.append(np.mean((weight * x) ** 2))
        weight -= 0.1 * np.mean(2 * weight * x**2)
    return losses, weight


def test_groups_give_each_batch_its_own_loss(path, make_loop):
    sizes = [2] * 5 + [3, 3, 1] + [2] * 3
    inputs = [np.full((size, 1), 0.1 * index) for index, size in enumerate(sizes, 1)]
    model = unit_model()
    loop = make_loop(model, "mse", sgd())
    results = list(loop.train([(x, 0 * x) for x in inputs], steps_per_call=4))
    losses, weight = descent(inputs)
    assert [result.step for result in results] == list(range(1, 12))
    assert [result.loss for result in results] == close_to(losses)
    assert weight_of(model) == close_to(weight)
    assert loop.stats.traces == (0 if loop.mode == "eager" else 2)


def test_a_group_copies_a_reused_buffer_and_keeps_uneven_results(loop):
    weight = tf.Variable(1.0)

    @loop.step
    def fit(step, x):
        loss = tf.reduce_mean((weight * x) ** 2)
        step.minimize(loss, optimizer, weight)
        return {"loss": loss, "large": tf.boolean_mask(x, x > 0.6)}

    def batches(buffer):
        for values in inputs:
            buffer[:] = values
            yield buffer

    optimizer, inputs = sgd(), np.float32([[1, 1], [0.5, 1], [0.5, 0.5]])
    results = list(loop.train(batches(np.zeros(2, "float32")), steps_per_call=3, step=fit))
    assert [result.loss for result in results] == close_to(descent(inputs)[0])
    assert [result["large"].tolist() for result in results] == [[1, 1], [1], []]


@pytest.mark.parametrize("bad", [(ONE, np.array([2])), (column(1, 1), np.array([1]))])
def test_a_refused_batch_in_a_group_fails_in_its_turn(make_loop, bad):
    loop = make_loop(model_of(layers.Dense(2, "softmax")), "sparse_categorical_crossentropy", "sgd")
    good = ONE, np.array([1])
    results = loop.train([good, good, bad, good], steps_per_call=4)
    assert [next(results).step, next(results).step] == [1, 2]
    with pytest.raises(BatchError):
        next(results)
    assert loop.train_step(*good).step == 3


def test_the_steps_before_a_failure_in_a_group_are_counted(loop):
    weight, optimizer = tf.Variable(1.0), sgd()

    @loop.step
    def fit(step, x):
        loss = tf.debugging.check_numerics(tf.reduce_mean((weight * x) ** 2), "bad")
        step.minimize(loss, optimizer, weight)
        return loss

    with pytest.raises(StepError, match="bad"):
        list(loop.train([ONE, ONE, ONE * np.nan, ONE], steps_per_call=4, step=fit))
    result = fit.train(ONE)
    assert (result.step, result.loss) == (3, close_to(0.4096))


@pytest.mark.skipif(TF1, reason="jit needs TF2")
def test_jit_runs_groups_and_warns_of_many_shapes():
    inputs = [ONE] * 4 + [np.ones((size, 1), "float32") for size in range(2, 12)]
    with tfbridge.LoopSession(
        unit_model(), "mse", sgd(), jit=True
    ) as loop, warnings_seen() as seen:
        losses = [r.loss for r in loop.train([(x, 0 * x) for x in inputs], steps_per_call=4)]
    assert losses == close_to(descent(inputs)[0])
    assert ["compiled again for each shape" in message for message in seen] == [True]


def test_help_imports_neither_tensorflow_nor_numpy():
    done = run_python("-X", "importtime", "-m", "tfbridge", "--help")
    assert "usage: tfbridge" in done.stdout
    imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert imported & {"tensorflow", "numpy", "libcst"} == set()
