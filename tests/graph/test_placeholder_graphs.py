"""`LoopSession` in a `Session`'s place. A real session on the same graph gives what is expected."""

import collections
import threading

import numpy as np
import pytest
import tensorflow as tf

from tfbridge import LoopSession, TfBridgeError

from support import EAGER, TF1, close_to

v1 = tf.compat.v1
Pair = collections.namedtuple("Pair", "c h")
on_tf2 = pytest.mark.skipif(TF1, reason="graphs run as functions on TF2")
both_kinds = pytest.mark.parametrize("resource", [False, True], ids=["reference", "resource"])


@pytest.fixture(params=["session"] if TF1 else ["session", "function"])
def open_loop(request, graph):
    return lambda: LoopSession(mode=request.param)


@pytest.fixture(params=[False] if TF1 else [False, True], ids=lambda on: f"control_flow_v2={on}")
def control_flow(request):
    before = v1.control_flow_v2_enabled()
    switch = {True: v1.enable_control_flow_v2, False: v1.disable_control_flow_v2}
    switch[request.param]()
    yield
    switch[before]()


def in_a_session(script):
    with v1.Session() as session:
        session.run([v1.global_variables_initializer(), v1.tables_initializer()])
        return script(session)


def assert_like_a_session(open_loop, script):
    expected = in_a_session(script)
    with open_loop() as loop:
        found = script(loop)
    tf.nest.assert_same_structure(found, expected)
    for got, wanted in zip(tf.nest.flatten(found), tf.nest.flatten(expected)):
        np.testing.assert_allclose(got, wanted, rtol=1e-5, atol=1e-6)


def test_every_form_of_fetch_and_feed(open_loop):
    x, text = v1.placeholder(tf.float32, [None], "x"), v1.placeholder(tf.string, [])
    state = (Pair(tf.zeros(2), tf.ones(2)),)
    sparse, ragged = v1.sparse_placeholder(tf.int32), v1.ragged.placeholder(tf.int32, 1, [])
    weight = v1.Variable([[1.0], [2.0]])
    (slices,) = tf.gradients(tf.gather(weight, [1]) * x, weight)
    fetches = collections.OrderedDict(
        pair=Pair(tf.add(x, 1, "sum"), ["sum:0", "sum", tf.no_op(), x, weight]),
        state=state[0].c + state[0].h,
        others=(text + "!", tf.sparse.transpose(sparse, [1, 0]), ragged * 2, slices),
    )
    feed = {
        "x:0": [3],
        text: "hi",
        state: (Pair(np.array([1, 2]), np.array([10, 20])),),
        sparse: v1.SparseTensorValue([[0, 1]], [7], [2, 2]),
        ragged: v1.ragged.constant_value([[1], [2, 3]]),
    }
    with open_loop() as loop:
        found = loop.run(fetches, feed)
        assert loop.run({1: x, "a": []}, {x: [2]}) == {1: [2], "a": []}
        assert loop.make_callable("sum:0", [x])([1]) == [2]
        assert isinstance(loop.run(tf.constant(1.0)), np.float32)
        with pytest.raises(ValueError, match="Cannot feed value of shape"):
            loop.run(x, {x: 1})
        with pytest.raises(tf.errors.InvalidArgumentError, match="feed a value"):
            loop.run("sum:0")
    assert isinstance(found, collections.OrderedDict)
    assert found["pair"].c == [4]
    assert found["pair"].h[:4] == [[4], None, None, [3]]
    assert found["state"].tolist() == [11, 22]
    greeting, transposed, doubled, gradient = found["others"]
    assert greeting == b"hi!"
    assert transposed.indices.tolist() == [[1, 0]]
    assert doubled.to_list() == [[2], [4, 6]]
    assert (gradient.indices.tolist(), gradient.values.tolist()) == ([1], [[3]])


@both_kinds
def test_eval_and_run_need_no_initializer_as_the_graph_grows(open_loop, resource):
    count = v1.Variable(1, use_resource=resource)
    with open_loop() as loop:
        assert v1.get_default_session() is loop
        tf.group(count.assign_add(2)).run()
        late = v1.Variable(count * 10, use_resource=resource)
        assert (late.eval(), count.eval()) == (30, 3)
        assert count.assign_add(1).eval() == 4
        count.load(5)
        assert (count + late).eval(session=loop) == 35
    later = open_loop()
    with later.as_default():
        assert count.eval() == 5
    assert later.run(late) == 30
    later.close()
    assert later.graph is count.graph


@both_kinds
def test_saver_restores_and_nothing_is_initialized_over_it(open_loop, resource, tmp_path):
    weight = v1.Variable(1.0, name="weight", use_resource=resource)
    step = v1.train.get_or_create_global_step()
    with open_loop() as loop:
        loop.run([weight.assign(7.0), step.assign(3)])
        path = v1.train.Saver().save(loop, str(tmp_path / "model"), global_step=step)
        v1.summary.FileWriter(str(tmp_path / "log"), loop.graph).close()
    assert v1.train.load_variable(str(tmp_path / "model-3"), "weight") == 7
    with tf.Graph().as_default(), open_loop() as loop:
        saver = v1.train.import_meta_graph(path + ".meta")
        restored = v1.global_variables()[0]
        derived = v1.Variable(restored * 2)
        saver.restore(loop, path)
        assert loop.run([restored, derived]) == [7, 14]
        assert loop.stats.initializations == 1


def test_the_users_initializer_draws_first_even_after_other_runs(open_loop):
    weight = v1.Variable(v1.random_normal([2], seed=1))
    iterator = v1.data.make_initializable_iterator(tf.data.Dataset.range(3))
    expected = in_a_session(lambda session: session.run(weight))
    with open_loop() as loop:
        loop.run(iterator.initializer)
        loop.run(v1.global_variables_initializer())
        assert loop.run(weight) == close_to(expected)


@both_kinds
def test_a_recurrent_net_with_dropout_and_batch_norm(open_loop, control_flow, resource):
    if v1.control_flow_v2_enabled() and not resource:
        pytest.skip("TensorFlow cannot assign a reference variable in such a branch")
    v1.set_random_seed(3)
    x, training = v1.placeholder(tf.float32, [4, 5, 2]), v1.placeholder_with_default(True, [])
    kernel = v1.Variable(v1.truncated_normal([2, 2]), use_resource=resource)
    average = v1.Variable(tf.zeros(2), trainable=False, use_resource=resource)

    def cell(state, row):
        return tf.tanh(tf.nn.dropout(row, rate=0.3) + state @ kernel)

    last = tf.scan(cell, x, tf.zeros((5, 2)), parallel_iterations=1)[-1]

    def batch_mean():
        mean = tf.reduce_mean(last, 0)
        with tf.control_dependencies([v1.assign_sub(average, 0.1 * (average - mean))]):
            return tf.identity(mean)

    loss = tf.reduce_sum((last - tf.cond(training, batch_mean, lambda: average + 0)) ** 2)
    optimizer = v1.train.AdamOptimizer(0.1)
    gradients = optimizer.compute_gradients(loss)
    with tf.control_dependencies([loss]):
        train = optimizer.apply_gradients(gradients)
    data = np.random.RandomState(0).rand(4, 5, 2)

    def script(session):
        losses = [session.run([loss, train], {x: data})[0] for _ in range(3)]
        return losses, session.run([kernel, average]), session.run(average)

    assert_like_a_session(open_loop, script)


def test_seeded_draws_go_on_whatever_else_is_fetched(open_loop, control_flow):
    v1.set_random_seed(1)
    draws = [
        v1.random_uniform([3]),
        v1.random_uniform([5], 2, 1000, tf.int32),
        v1.random_normal([7], dtype=tf.float64),
        v1.truncated_normal([2, 3]),
        tf.map_fn(lambda x: x + v1.random_normal([]), tf.zeros(3), parallel_iterations=1),
    ]
    one = tf.constant(1)
    assert_like_a_session(open_loop, lambda s: [s.run(f) for f in (draws, [draws, one], draws)])


def test_no_draw_repeats(open_loop):
    draws, one = [v1.random_shuffle(tf.range(20), seed=1), v1.random_normal([4])], tf.constant(1)
    with open_loop() as loop:
        runs = [loop.run(fetches)[0] for fetches in ([draws], [draws, one], [draws])]
    assert [len({run[i].tobytes() for run in runs}) for i in (0, 1)] == [3, 3]


def test_tables_and_iterators_keep_their_state(open_loop):
    table = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(["a"], [3]), -1)
    found = table.lookup(tf.constant(["a", "b"]))
    data = tf.data.Dataset.range(3).map(lambda n: n * 2)
    item = v1.data.make_one_shot_iterator(data).get_next()
    with open_loop() as loop:
        assert loop.run(found).tolist() == [3, -1]
        loop.run(v1.tables_initializer())
        assert [loop.run(item), loop.run([item, found])[0], loop.run(item + 1)] == [0, 2, 5]
        with pytest.raises(tf.errors.OutOfRangeError):
            loop.run(item)


def test_queue_runners_and_python_ops(open_loop):
    numbers = v1.train.range_input_producer(3, num_epochs=2, shuffle=False, capacity=1).dequeue()
    doubled = v1.py_func(lambda n: n + n, [numbers], tf.int32)
    with open_loop() as loop:
        coordinator = tf.train.Coordinator()
        threads = v1.train.start_queue_runners(coord=coordinator)
        assert [loop.run(doubled) for _ in range(4)] == [0, 2, 4, 0]
        coordinator.request_stop()
        coordinator.join(threads)


def test_closing_wakes_a_thread_that_waits_on_a_queue(open_loop):
    queue = tf.queue.FIFOQueue(1, tf.int32)
    put, loop, stopped = queue.enqueue(1), open_loop(), []
    loop.run(put)

    def fill():
        try:
            loop.run(put)
        except (tf.errors.CancelledError, RuntimeError) as error:
            stopped.append(error)

    thread = threading.Thread(target=fill, daemon=True)
    thread.start()
    thread.join(0.1)
    loop.close()
    thread.join(60)
    assert stopped


def test_a_session_takes_options_and_partial_runs(graph):
    x, weight = v1.placeholder(tf.float32, []), v1.Variable(2.0)
    product, metadata = x * weight, v1.RunMetadata()
    config = v1.ConfigProto(allow_soft_placement=False)
    with LoopSession(config=config) as loop, LoopSession(config=config):
        assert loop.partial_run(loop.partial_run_setup(product, x), product, {x: 4}) == 8
        loop.run(product, {x: 1}, v1.RunOptions(trace_level=v1.RunOptions.FULL_TRACE), metadata)
        assert metadata.step_stats.dev_stats
        assert loop.list_devices()[0].device_type == "CPU"
        assert len(loop.graph_def.node) == len(graph.get_operations())


@on_tf2
def test_functions_need_no_session_and_keep_graphs_apart(monkeypatch, tmp_path):
    monkeypatch.delattr(v1.Session, "__init__")
    monkeypatch.delattr(v1.Session.__base__, "__init__")
    parts = []
    for start in (1.0, 10.0):
        with tf.Graph().as_default():
            x = v1.placeholder(tf.float32, [None])
            weight = v1.Variable(start, name="weight", use_resource=False)
            parts.append((x, weight.assign_add(tf.reduce_sum(x)), v1.train.Saver()))
    with LoopSession(mode="function") as loop:
        assert [loop.run(grow, {x: [1]}) for x, grow, _ in parts * 2] == [2, 11, 3, 12]
        built = loop.stats
        x, grow, saver = parts[1]
        assert loop.run(grow, {x: [1, 2, 3]}) == 18
        assert loop.stats == built
        assert tf.executing_eagerly()
        assert loop.session is None
        with loop.as_default():
            path = saver.save(loop, str(tmp_path / "saved"))
        assert v1.train.load_variable(path, "weight") == 18
        loop.export(tmp_path / "model", x, grow)


@on_tf2
def test_what_functions_cannot_do_is_refused(graph):
    one = tf.constant(1.0)
    with LoopSession(mode="function") as loop:
        for reason, call in {
            "keeps a tensor in a Session": lambda: loop.run(v1.get_session_handle(one).op),
            "timeout_in_ms": lambda: loop.run(one, options=v1.RunOptions(timeout_in_ms=9)),
            "partial_run": lambda: loop.partial_run_setup(one),
            "another mode": LoopSession,
            "jit": lambda: LoopSession(mode="function", jit=True),
        }.items():
            with pytest.raises(TfBridgeError, match=reason):
                call()


@on_tf2
def test_values_follow_from_one_mode_to_the_other(graph):
    count = v1.Variable(0)
    grow = count.assign_add(1)
    for expected, mode in enumerate(["session", "function", "session"], 1):
        with LoopSession(mode=mode) as loop:
            assert loop.run(grow) == expected


def served(path, **inputs):
    """What TensorFlow's own loader makes of a SavedModel."""
    if EAGER and not TF1:
        model = tf.saved_model.load(str(path))
        results = model.signatures["serving_default"](**{k: tf.constant(inputs[k]) for k in inputs})
        return {name: result.numpy() for name, result in results.items()}
    with v1.Session(graph=tf.Graph()) as session:
        loaded = v1.saved_model.load(session, ["serve"], str(path))
        signature = loaded.signature_def["serving_default"]
        feed = {signature.inputs[name].name: value for name, value in inputs.items()}
        return session.run({name: info.name for name, info in signature.outputs.items()}, feed)


@both_kinds
@pytest.mark.parametrize("mode", ["session"] if TF1 else ["session", "function"])
def test_export_holds_trained_values_loops_and_vocabularies(mode, resource, control_flow, tmp_path):
    vocabulary = tmp_path / "words.txt"
    vocabulary.write_text("a\nb\n")
    with tf.Graph().as_default() as graph:
        words = v1.placeholder(tf.string, [None], "words")
        lines = tf.lookup.TextFileInitializer(str(vocabulary), tf.string, -2, tf.int64, -1)
        ids = tf.lookup.StaticHashTable(lines, 0).lookup(words)
        weights = v1.Variable([1.0, 2.0], use_resource=resource)
        calls = v1.Variable(0.0, trainable=False, use_resource=resource).assign_add(1)
        totals = tf.scan(tf.add, tf.gather(weights, ids))
        train = v1.train.GradientDescentOptimizer(0.5).minimize(totals[-1])
    with LoopSession(graph=graph, mode=mode) as loop:
        loop.run([train, calls], {words: ["b"]})
        built = loop.stats.graph_ops
        loop.export(tmp_path / "model", words, {"totals": totals, "calls": calls})
        assert loop.stats.graph_ops == built
    vocabulary.unlink()
    results = served(tmp_path / "model", words=["b", "a", "b"])
    assert results["totals"].tolist() == [1.5, 2.5, 4]
    assert results["calls"] == 2


def test_export_refuses_what_would_not_load(open_loop, tmp_path):
    x, other = v1.placeholder(tf.float32, []), v1.placeholder(tf.float32, [], "other")
    item = v1.data.make_one_shot_iterator(tf.data.Dataset.range(3)).get_next()
    with open_loop() as loop:
        for reason, output in {
            "placeholder other": x + other,
            "calls Python": v1.py_func(lambda n: n, [x], tf.float32),
            "cannot be exported": item,
            "dense tensors": 3,
            "int32 reference": v1.Variable(0, use_resource=False).assign_add(1),
        }.items():
            with pytest.raises(TfBridgeError, match=reason):
                loop.export(tmp_path / "model", x, output)
        assert list(tmp_path.iterdir()) == []
        loop.export(tmp_path / "model", x, x * 2)
        with pytest.raises(TfBridgeError, match="already there"):
            loop.export(tmp_path / "model", x, x * 2)
