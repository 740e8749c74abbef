"""contrib.training: buckets, samplers, placement, and the loops that train and evaluate."""

import importlib.util

import numpy as np
import pytest

import tfbridge.v1 as tf

HAS_SLIM = tf.__version__.startswith("1.") or importlib.util.find_spec("tf_slim")


def drain(fetches, limit=50):
    """What `fetches` gives until its queues run dry."""
    results = []
    with tf.train.MonitoredSession() as session:
        while len(results) < limit:
            results.append(session.run(fetches))
    return results


def counter(count):
    return tf.train.range_input_producer(count, num_epochs=1, shuffle=False).dequeue()


def test_sentences_are_batched_by_length(like_1_15):
    length = counter(8) + 1
    words = tf.range(length)
    marks = tf.SparseTensor([[0]], [length], [2])
    lengths, batch = tf.contrib.training.bucket_by_sequence_length(
        length,
        {"words": words, "marks": marks},
        [1, 2, 2],
        [2, 5],
        dynamic_pad=True,
        allow_smaller_final_batch=True,
        keep_input=tf.not_equal(length, 6),
    )
    results = drain([lengths, batch["words"], tf.sparse.to_dense(batch["marks"])])
    results.sort(key=lambda result: result[0][0])
    tags = sorted(summary.op.name for summary in tf.get_collection(tf.GraphKeys.SUMMARIES))
    like_1_15([batch["words"].shape.as_list(), results, tags])


def test_buckets_drop_what_is_left_over_or_has_no_bucket(like_1_15):
    number, training = counter(8), tf.contrib.training
    which, batch = training.bucket([number], number % 3, 2, 2)
    results = sorted(drain([which, batch]), key=lambda result: result[0])
    _, alone = training.bucket_by_sequence_length(number, {"only": number}, 2, [3])
    like_1_15([batch.shape.as_list(), results, type(alone["only"]).__name__])
    with pytest.raises(ValueError, match=r"(?i)bucket"):
        training.bucket_by_sequence_length(number, [number], 2, [3, 3])
    with pytest.raises(ValueError, match="shapes"):
        training.bucket([tf.range(number)], number, 2, 2)


def test_seeded_resampling(like_1_15):
    training, rows = tf.contrib.training, [tf.range(4)]
    weights = tf.constant([0.0, 1.0, 2.0, 5.0])
    results = [
        training.resample_at_rate(rows, weights, seed=3),
        training.weighted_resample(rows, weights, 1.5, mean_decay=0.5, seed=3),
    ]
    like_1_15([[v.name for v in tf.local_variables() + tf.global_variables()], drain(results, 2)])


def test_rejection_keeps_only_what_is_accepted():
    def is_odd(example):
        return tf.cast(example[0] % 2, tf.float32)

    batch = tf.contrib.training.rejection_sample(
        [tf.range(6), tf.zeros([6])], is_odd, 3, enqueue_many=True, runtime_checks=True
    )
    assert drain(batch, 1)[0][0].tolist() == [1, 3, 5]


@pytest.mark.parametrize("found", [None, [0.5, 0.25, 0.25]])
def test_classes_come_in_the_target_shares(found):
    tf.set_random_seed(1)
    labels = tf.constant([0, 0, 1, 2] * 50)
    [values], drawn = tf.contrib.training.stratified_sample(
        [10 * labels], labels, [0.3, 0.7, 0.0], 300, found, enqueue_many=True
    )
    [(values, drawn)] = drain([values, drawn], 1)
    assert (values == 10 * drawn).all()
    assert drawn.max() == 1
    assert drawn.mean() == pytest.approx(0.7, abs=0.12)


def test_placement(like_1_15):
    training, devices = tf.contrib.training, []
    greedy = training.GreedyLoadBalancingStrategy(3, training.byte_size_load_fn)
    for strategy in (greedy, training.RandomStrategy(3, seed=2)):
        with tf.device(tf.train.replica_device_setter(3, ps_strategy=strategy)):
            devices += [tf.Variable(tf.zeros([size])).device for size in (9, 2, 3, 4, 1, 1)]
    like_1_15(devices)


def test_parse_values(like_1_15):
    parse, types = tf.contrib.training.parse_values, {"a": int, "b": float, "c": bool}
    like_1_15(parse("a=[1, 2],b[2]=0.5,z=1,b[0]=1,c=true", types, ignore_unknown=True))
    for text in ("z=1", "a=1,a=2", "a=1,a[0]=2", "a[0]=2,a=1", "a[0]=1,a[0]=2", "a[0]=[1]"):
        with pytest.raises(ValueError, match=r"\b[az]\b"):
            parse(text, types)


@pytest.mark.skipif(not HAS_SLIM, reason="tf-slim is not installed; tfkeras runs this")
def test_training_and_then_evaluation(tmp_path):
    training, folder = tf.contrib.training, str(tmp_path)
    weight = tf.Variable(1.0)
    training.get_or_create_eval_step()  # The first session fixes which variables are initialized.
    total = tf.Variable(0.0, False, [tf.GraphKeys.LOCAL_VARIABLES])
    step = training.create_train_op(
        4 * weight,
        tf.train.GradientDescentOptimizer(0.25),
        transform_grads_fn=training.clip_gradient_norms_fn(1.0),
    )
    training.train(step, folder, hooks=[tf.train.StopAtStepHook(2)], save_summaries_steps=None)
    tf.summary.scalar("total", total)
    work = {"eval_ops": total.assign_add(weight), "final_ops": total}
    [path] = training.checkpoints_iterator(folder, timeout=0)
    assert training.evaluate_once(path, hooks=[training.StopAfterNEvalsHook(3)], **work) == 1.5
    hooks = [training.StopAfterNEvalsHook(4), training.SummaryAtEndHook(f"{folder}/eval")]
    assert (
        training.evaluate_repeatedly(folder, hooks=hooks, max_number_of_evaluations=1, **work) == 2
    )
    [events] = (tmp_path / "eval").iterdir()
    written = [v for event in tf.train.summary_iterator(str(events)) for v in event.summary.value]
    np.testing.assert_equal([(v.tag, v.simple_value) for v in written], [("total", 2)])
