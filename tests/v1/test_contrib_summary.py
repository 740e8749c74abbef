"""`tf.contrib.summary`, `tensorboard` and `memory_stats`."""

import importlib.util

import numpy as np
import pytest
from tensorflow.python.eager.context import eager_mode

import tfbridge.v1 as tf


def events_in(folder):
    return [
        [event.step, value.tag, value.WhichOneof("value"), value.simple_value]
        for path in sorted(folder.glob("events.*"))
        for event in tf.train.summary_iterator(str(path))
        for value in event.summary.value
    ]


def write_one_of_each(value):
    summary = tf.contrib.summary
    summary.scalar("unasked", value)
    with summary.record_summaries_every_n_global_steps(2), tf.name_scope("train"):
        summary.scalar("cost", value)
        summary.histogram("spread", [value, 2 * value], family="weights")
        summary.image("picture", np.zeros((1, 2, 2, 3), np.uint8))
    with summary.never_record_summaries():
        summary.scalar("never", value)
    with summary.always_record_summaries():
        summary.scalar("always", value, step=7)


def test_summaries_in_a_graph(tmp_path, like_1_15):
    summary, step = tf.contrib.summary, tf.train.get_or_create_global_step()
    value, advance = tf.placeholder(tf.float32, []), tf.assign_add(step, 1)
    writer = summary.create_file_writer(str(tmp_path))
    with writer.as_default(), tf.Session() as session:
        write_one_of_each(value)
        session.run(step.initializer)
        summary.initialize(graph=tf.get_default_graph())
        for number in range(3):
            session.run(summary.all_summary_ops(), {value: number + 0.5})
            session.run(advance)
        session.run(writer.close())
    like_1_15(sorted(events_in(tmp_path)))


def test_eager_summaries(tmp_path, like_1_15):
    summary = tf.contrib.summary
    with eager_mode():
        step = tf.train.get_or_create_global_step()
        writer = summary.create_file_writer(str(tmp_path))
        with writer.as_default():
            for number in range(3):
                write_one_of_each(tf.constant(number + 0.5))
                step.assign_add(1)
            is_on = [bool(summary.should_record_summaries())]
        with summary.always_record_summaries():
            is_on.append(bool(summary.should_record_summaries()))
        writer.close()
    like_1_15([is_on, events_in(tmp_path)])


def test_the_projector_writes_its_settings_or_names_its_package(tmp_path):
    from tfbridge.v1.contrib.tensorboard.plugins import projector

    if importlib.util.find_spec("tensorboard") is None:
        with pytest.raises(ImportError, match="pip install tensorboard"):
            projector.ProjectorConfig()
        return
    config = projector.ProjectorConfig()
    config.embeddings.add().tensor_name = "words"
    with tf.summary.FileWriter(str(tmp_path)) as writer:
        projector.visualize_embeddings(writer, config)
    assert 'tensor_name: "words"' in (tmp_path / "projector_config.pbtxt").read_text()


@pytest.mark.overlay
def test_no_gpu_memory_is_used_on_the_cpu():
    stats = tf.contrib.memory_stats
    with tf.device("/cpu:0"):
        gauges = [stats.BytesInUse(), stats.MaxBytesInUse(), stats.BytesLimit()]
    assert all(gauge.dtype == tf.int64 and gauge.shape == [] for gauge in gauges)
    with tf.Session() as session:
        assert session.run(gauges) == [0, 0, 0]
