"""slim, and the parts of contrib.framework and contrib.losses that it offers."""

import os
import threading
from pathlib import Path

import numpy as np
import pytest

import tfbridge.v1 as tf
from tfbridge.errors import UnsupportedArgumentError

slim = tf.contrib.slim
CHECKPOINT = str(Path(__file__).parent / "recordings" / "slim_checkpoint" / "model")
# Optimizing these graphs takes longer than running them.
UNOPTIMIZED = tf.ConfigProto(graph_options={"rewrite_options": {"disable_meta_optimizer": True}})


def wave(*shape):
    return np.sin(np.arange(np.prod(shape)) * 1.7).reshape(shape).astype("float32")


def names(variables):
    return [each.op.name for each in variables]


def network(training):
    normalized = {"normalizer_fn": slim.batch_norm, "weights_regularizer": slim.l2_regularizer(0.1)}
    with slim.arg_scope([slim.conv2d, slim.separable_conv2d], **normalized), slim.arg_scope(
        [slim.batch_norm], is_training=training, decay=0.5, scale=True
    ):
        x = slim.repeat(wave(3, 4, 4, 1), 2, slim.conv2d, 2, 2, scope="block")
        x = slim.max_pool2d(slim.separable_conv2d(x, 2, 2), 2)
        x = slim.layer_norm(slim.stack(slim.flatten(x), slim.fully_connected, [4, 3]))
        return slim.fully_connected(x, 2, None, scope="logits")


def train_network():
    slim.losses.softmax_cross_entropy(network(True), slim.one_hot_encoding([0, 1, 1], 2))
    return slim.learning.create_train_op(
        slim.losses.get_total_loss(), tf.train.MomentumOptimizer(0.05, 0.9)
    )


@pytest.fixture(scope="module")
def checkpoint():
    if os.environ.get("TFBRIDGE_RECORD") and tf.__version__.startswith("1."):
        with tf.Graph().as_default(), tf.Session(config=UNOPTIMIZED) as session:
            tf.set_random_seed(1)
            step = train_network()
            session.run(tf.global_variables_initializer())
            for _ in range(3):
                session.run(step)
            tf.train.Saver().save(session, CHECKPOINT, write_meta_graph=False, write_state=False)
    return CHECKPOINT


def test_a_checkpoint_of_1_15_predicts_and_resumes(checkpoint, like_1_15):
    step = train_network()
    with tf.Session(config=UNOPTIMIZED) as session:
        tf.train.Saver().restore(session, checkpoint)
        losses = [session.run(step) for _ in range(3)]
        count = session.run(slim.get_global_step())
    stored = [name for name, _ in tf.contrib.framework.list_variables(checkpoint)]
    assert sorted(names(tf.global_variables())) == stored
    assert tf.get_collection(tf.GraphKeys.TRAIN_OP)[-1] is step
    with tf.Graph().as_default(), tf.Session(config=UNOPTIMIZED) as session:
        logits = network(False)
        slim.assign_from_checkpoint_fn(checkpoint, slim.get_model_variables())(session)
        like_1_15([losses, count, session.run(logits)], atol=1e-5)


def test_restoring_some_variables(checkpoint):
    stored = tf.contrib.framework.load_variable(checkpoint, "logits/weights")
    same = slim.model_variable("logits/weights", [3, 2])
    renamed, flat, new = tf.Variable(tf.zeros([3, 2])), tf.Variable(tf.zeros([6])), tf.Variable(7.0)
    with tf.Session(config=UNOPTIMIZED) as session:
        session.run(tf.global_variables_initializer())
        slim.assign_from_checkpoint_fn(checkpoint, [same, new], ignore_missing_vars=True)(session)
        slim.assign_from_checkpoint_fn(
            checkpoint, {"logits/weights": flat}, reshape_variables=True
        )(session)
        session.run(
            *slim.assign_from_checkpoint(checkpoint, {"logits/weights": renamed, "x": new}, True)
        )
        for value in session.run([same, renamed, flat]):
            np.testing.assert_array_equal(value.ravel(), stored.ravel())
        assert session.run(new) == 7
        slim.assign_from_values_fn({"logits/weights": np.arange(6)})(session)
        assert session.run(same).tolist() == [[0, 1], [2, 3], [4, 5]]
    assert slim.assign_from_checkpoint_fn(checkpoint, [new], ignore_missing_vars=True) is None
    with pytest.raises(ValueError, match=new.op.name):
        slim.assign_from_checkpoint(checkpoint, [new])
    with pytest.raises(ValueError, match="logits/weights"):
        slim.assign_from_checkpoint(checkpoint, {"logits/weights": flat})
    with pytest.raises(ValueError, match="Variable"):
        slim.assign_from_values({"Variable_": np.zeros(6)})


def test_restoring_a_partitioned_variable(checkpoint):
    parts = slim.variable("logits/weights", [3, 2], partitioner=tf.fixed_size_partitioner(2))
    with tf.Session(config=UNOPTIMIZED) as session:
        session.run(*slim.assign_from_checkpoint(checkpoint, list(parts)))
        restored = session.run(tf.convert_to_tensor(parts))
    np.testing.assert_array_equal(restored, tf.train.load_variable(checkpoint, "logits/weights"))


def test_arg_scopes_nest_and_can_be_entered_again():
    @slim.add_arg_scope
    def pair(first=0, second=0):
        return first, second

    with slim.arg_scope([pair], first=1, second=1) as outer:
        with slim.arg_scope([pair], second=2):
            assert [pair(), pair(first=3)] == [(1, 2), (3, 2)]
        with slim.arg_scope({}):
            assert pair() == (0, 0)
        with pytest.raises(KeyError), slim.arg_scope([pair], first=5):
            raise KeyError
        assert pair() == (1, 1)
    assert pair() == (0, 0)
    with tf.contrib.framework.arg_scope(outer):
        assert pair() == (1, 1)
        assert slim.current_arg_scope()[slim.arg_scope_func_key(pair)] == {"first": 1, "second": 1}
    assert slim.arg_scoped_arguments(pair) == ("first", "second")
    assert not slim.has_arg_scope(names)
    with pytest.raises(ValueError, match="add_arg_scope"), slim.arg_scope([names], first=1):
        pass


def test_finding_variables(like_1_15):
    slim.variable("w", [1])
    with tf.variable_scope("a") as scope, slim.arg_scope([slim.model_variable], device="/cpu:0"):
        slim.fully_connected(tf.ones([1, 1]), 1)
        slim.model_variable("w", [1], trainable=False)
        slim.local_variable(0, name="count")
    with tf.variable_scope("ab"):
        slim.add_model_variable(slim.global_variable(0, name="w"))
        slim.add_model_variable(slim.get_unique_variable("ab/w"))
    found = [
        slim.get_variables(scope),
        slim.get_variables("a/", "s"),
        slim.get_model_variables(),
        slim.get_local_variables(),
        slim.get_trainable_variables(suffix="w"),
        slim.get_variables_by_name("w"),
        slim.get_variables_by_name("w", "ab"),
        slim.get_variables_by_suffix("biases"),
        slim.get_variables_to_restore(exclude=["a/f", "w"]),
        slim.get_variables_to_restore(["ab", "w"]),
        slim.filter_variables(slim.get_variables(), ["w"], ["ab"]),
        slim.filter_variables(slim.get_variables(), ["w"], reg_search=False),
    ]
    like_1_15([[names(each) for each in found], [v.device for v in slim.get_variables()]])


def test_losses(like_1_15):
    losses = slim.losses
    logits, grid = tf.constant(wave(3, 4)), tf.constant(wave(3, 4, 2))
    labels, chances = tf.one_hot([0, 3, 1], 4), tf.sigmoid(logits)
    column = tf.placeholder_with_default([[2.0], [0.0], [1.0]], [None, None])
    values = [losses.hinge_loss(logits, labels)]
    for weights in (1.0, 0.0, [2.0, 0.0, 1.0]):
        values += [
            losses.absolute_difference(logits, labels, weights),
            losses.log_loss(chances, labels, weights),
            losses.cosine_distance(logits, labels, 1, weights),
            losses.sigmoid_cross_entropy(logits, labels, weights, 0.2),
            losses.softmax_cross_entropy(logits, labels, weights, 0.2),
            losses.sparse_softmax_cross_entropy(logits, tf.constant([[0], [3], [1]]), weights),
            losses.mean_pairwise_squared_error(logits, labels, weights),
        ]
    for weights in (column, labels, [2.0], [[1.0, 0.0, 2.0, 1.0]]):
        values += [
            losses.mean_squared_error(logits, labels, weights),
            losses.compute_weighted_loss(grid, weights),
        ]
    values.append(losses.softmax_cross_entropy(logits, labels, column))
    with slim.arg_scope([losses.add_loss], loss_collection="aside"):
        values.append(losses.mean_squared_error(logits, labels))
    tf.add_to_collection(tf.GraphKeys.REGULARIZATION_LOSSES, tf.constant(5.0))
    values += [losses.get_total_loss(), losses.get_total_loss(False)]
    with tf.Session(config=UNOPTIMIZED) as session:
        like_1_15(
            [
                session.run([values, tf.gradients(values[-1], [logits, labels, grid])]),
                len(losses.get_losses()),
            ]
        )


def small_problem():
    """A loss with a dense, a sparse and a missing gradient, and an update op."""
    table = tf.get_variable("table", initializer=wave(3, 2), use_resource=True)
    gain = tf.get_variable("gain", initializer=2.0, use_resource=True)
    tf.get_variable("unused", initializer=1.0)
    tf.add_to_collection(
        tf.GraphKeys.UPDATE_OPS, tf.Variable(0, False, name="updates").assign_add(1)
    )
    return tf.reduce_sum(tf.square(tf.gather(table, [0, 2]) * gain - 1))


def two_steps(step):
    summaries = sorted(op.op.name for op in tf.get_collection(tf.GraphKeys.SUMMARIES))
    with tf.Session(config=UNOPTIMIZED) as session:
        session.run(tf.global_variables_initializer())
        losses = [session.run(step) for _ in range(2)]
        return [losses, session.run({v.op.name: v for v in tf.global_variables()}), summaries]


TRAIN_OPS = {
    "transformed": lambda: {
        "clip_gradient_norm": 1.5,
        "gradient_multipliers": {"gain": 0.1, tf.trainable_variables()[0]: 2},
        "summarize_gradients": True,
    },
    "restricted": lambda: {
        "global_step": None,
        "update_ops": [],
        "variables_to_train": tf.trainable_variables("gain"),
    },
}


@pytest.mark.parametrize("case", TRAIN_OPS)
def test_create_train_op(case, like_1_15):
    loss, optimizer = small_problem(), tf.train.GradientDescentOptimizer(0.1)
    like_1_15(two_steps(slim.learning.create_train_op(loss, optimizer, **TRAIN_OPS[case]())))


def test_a_loss_that_is_not_finite_stops_training():
    step = slim.learning.create_train_op(
        small_problem() / 0, tf.train.GradientDescentOptimizer(0.1)
    )
    with pytest.raises(tf.errors.InvalidArgumentError, match="inf or nan"):
        two_steps(step)


OPTIMIZED = {
    "name": {
        "optimizer": "Momentum",
        "clip_gradients": 1.0,
        "summaries": ["gradients", "gradient_norm"],
    },
    "class": {
        "optimizer": tf.train.AdamOptimizer,
        "learning_rate_decay_fn": lambda rate, step: rate / 2,
        "name": "fit",
    },
    "function": {
        "optimizer": lambda rate: tf.train.AdagradOptimizer(rate),
        "gradient_multipliers": {"gain:0": 0.01},
        "gradient_noise_scale": 0.0,
    },
    "instance": {
        "optimizer": tf.train.GradientDescentOptimizer(0.01),
        "increment_global_step": False,
        "update_ops": [],
        "clip_gradients": lambda pairs: pairs[1:],
    },
}


@pytest.mark.parametrize("case", OPTIMIZED)
def test_optimize_loss(case, like_1_15):
    slim.get_or_create_global_step()
    like_1_15(
        two_steps(tf.contrib.layers.optimize_loss(small_problem(), None, 0.1, **OPTIMIZED[case]))
    )


def test_gradient_noise_has_the_scale_asked_for():
    weights = tf.Variable(tf.zeros([4000]))
    step = slim.optimize_loss(
        0 * tf.reduce_sum(weights), None, 1.0, "SGD", gradient_noise_scale=3.0
    )
    with tf.Session(config=UNOPTIMIZED) as session:
        session.run(tf.global_variables_initializer())
        session.run(step)
        # A normal distribution cut at two deviations keeps 0.88 of its spread.
        assert session.run(weights).std() == pytest.approx(3 * 0.88, rel=0.1)


def halving_op():
    """Each step halves a weight of 8, and gives its square from before."""
    weight = tf.Variable(8.0, name="weight", use_resource=True)
    return slim.learning.create_train_op(weight**2, tf.train.GradientDescentOptimizer(0.25))


def test_train_saves_and_resumes(tmp_path):
    def train(steps):
        with tf.Graph().as_default():
            # On 1.15 the thread of timed saves races the last save, so it has a test of its own.
            options = {"number_of_steps": steps, "save_interval_secs": 0}
            return slim.learning.train(halving_op(), str(tmp_path), **options)

    assert [train(2), train(3)] == [16, 4]
    assert tf.train.load_variable(str(tmp_path), "weight") == 1
    assert tf.train.latest_checkpoint(str(tmp_path)).endswith("-3")


def test_train_also_saves_by_the_clock(tmp_path):
    has_saved = threading.Event()

    class Saver(tf.train.Saver):
        def save(self, *args, **kwargs):
            super().save(*args, **kwargs)
            has_saved.set()

    def step_after_a_save(*args):
        assert has_saved.wait(600)
        return slim.learning.train_step(*args)

    step, options = halving_op(), {"number_of_steps": 2, "save_interval_secs": 10**6}
    assert (
        slim.learning.train(step, str(tmp_path), step_after_a_save, saver=Saver(), **options) == 16
    )
    saved = tf.train.get_checkpoint_state(str(tmp_path)).all_model_checkpoint_paths
    assert [tf.train.load_variable(path, "weight") for path in saved] == [8, 2]


def test_train_ends_with_its_input():
    x = tf.data.make_one_shot_iterator(
        tf.data.Dataset.from_tensor_slices([1.0, 2.0, 3.0])
    ).get_next()
    weight = tf.Variable(0.0)
    step = slim.learning.create_train_op(weight * x, tf.train.GradientDescentOptimizer(0.0))
    start = slim.assign_from_values_fn({weight.op.name: np.array(5.0)})
    assert slim.learning.train(step, None, init_fn=start) == 15


@pytest.mark.overlay
@pytest.mark.parametrize(
    "argument", ["sync_optimizer", "startup_delay_steps", "trace_every_n_steps"]
)
def test_train_refuses_what_it_does_not_implement(argument):
    with pytest.raises(UnsupportedArgumentError, match=argument):
        slim.learning.train(tf.constant(0.0), None, **{argument: 1})


def test_model_analyzer(capsys, like_1_15):
    tf.identity(tf.placeholder(tf.float32, [2, 3]))
    tf.placeholder(tf.int32, [None, 3])
    ops = slim.model_analyzer.analyze_ops(tf.get_default_graph(), print_info=True)
    slim.conv2d(tf.ones([1, 3, 3, 2], tf.float64), 4, 3)
    variables = slim.model_analyzer.analyze_vars(tf.trainable_variables(), print_info=True)
    like_1_15([ops, variables, capsys.readouterr().out])


def test_nest():
    nest = tf.contrib.framework.nest
    assert nest.is_sequence((1,))
    assert nest.map_structure_up_to([0, 0], len, ["ab", [1, 2, 3]]) == [2, 3]
    assert nest.pack_sequence_as({"a": 0}, nest.flatten([[4]])) == {"a": 4}


def test_the_inner_import_paths():
    import tfbridge.v1.contrib.slim as imported
    from tfbridge.v1.contrib.framework.python.ops import add_arg_scope, arg_scope, variables
    from tfbridge.v1.contrib.layers.python.layers import batch_norm, initializers, layers, utils
    from tfbridge.v1.contrib.layers.python.layers.layers import conv2d
    from tfbridge.v1.contrib.layers.python.layers.regularizers import l2_regularizer
    from tfbridge.v1.contrib.slim.python.slim import learning

    assert (imported.conv2d, learning.train) == (conv2d, slim.learning.train)
    assert (arg_scope, add_arg_scope) == (slim.arg_scope, slim.add_arg_scope)
    assert (batch_norm, l2_regularizer) == (slim.batch_norm, slim.l2_regularizer)
    assert variables.model_variable is slim.model_variable
    assert initializers.xavier_initializer is slim.xavier_initializer
    assert layers.flatten is slim.layers.flatten
    assert utils.smart_cond is slim.utils.smart_cond
