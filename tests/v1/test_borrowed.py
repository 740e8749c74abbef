"""The parts of contrib that are tf-slim's code, run on top of the namespace."""

import sys
import zlib

import numpy as np
import pytest
from conftest import TF1

import tfbridge.v1 as tf
from tfbridge._v1 import borrowed

slim = tf.contrib.slim
HAS_IT = TF1 or borrowed.is_installed()
needs_it = pytest.mark.skipif(not HAS_IT, reason="tf-slim is not installed; tfkeras runs this")


def wave(*shape):
    return np.sin(np.arange(np.prod(shape)) * 1.7).reshape(shape).astype("float32")


def evaluated(values):
    """With variables that are fed, by their names."""
    feeds = {}
    for variable in tf.global_variables():
        value = wave(*variable.shape.as_list()) / 2 + zlib.crc32(variable.name.encode()) % 5 / 20
        feeds[variable.value()] = np.abs(value) if "variance" in variable.name else value
    with tf.Session() as session:
        return session.run(values, feeds)


@needs_it
def test_a_network_obeys_the_scripts_arg_scope(like_1_15):
    from tfbridge.v1.contrib.slim.nets import resnet_v2
    from tfbridge.v1.contrib.slim.python.slim.nets import resnet_v1

    x, outputs = tf.constant(wave(2, 8, 8, 3)), []
    for net, name in ((resnet_v1, "resnet_v1"), (resnet_v2, "resnet_v2")):
        blocks = [getattr(net, f"{name}_block")("block1", 1, 1, 2)]
        its_own = slim.arg_scope(net.resnet_arg_scope(weight_decay=0.1))
        with its_own, slim.arg_scope([slim.conv2d], activation_fn=tf.tanh):
            y, ends = getattr(net, name)(x, blocks, 3, False, include_root_block=False)
        outputs.append([y, tf.losses.get_regularization_loss(name)])
    variables = [[v.name, v.shape.as_list()] for v in slim.get_model_variables()]
    like_1_15([variables, list(ends), evaluated(outputs)], atol=1e-5)
    assert TF1 or "tf_slim.nets" not in sys.modules


@needs_it
def test_vgg_has_the_variables_of_1_15(like_1_15):
    import tfbridge.v1.contrib.slim.nets as nets

    with slim.arg_scope(nets.vgg.vgg_arg_scope()):
        _, ends = nets.vgg.vgg_a(tf.zeros([1, 224, 224, 3]), 2)
    like_1_15([[[v.name, v.shape.as_list()] for v in tf.global_variables()], list(ends)])
    assert nets.inception.inception_v3.default_image_size == 299


@needs_it
def test_records_through_a_provider_and_an_evaluation(tmp_path):
    file = str(tmp_path / "records")
    with tf.io.TFRecordWriter(file) as writer:
        for number in (3, 4, 5, 8):
            example = tf.train.Example()
            example.features.feature["n"].int64_list.value.append(number)
            writer.write(example.SerializeToString())
    decoder = slim.tfexample_decoder.TFExampleDecoder(
        {"n": tf.FixedLenFeature([], tf.int64)}, {"number": slim.tfexample_decoder.Tensor("n")}
    )
    dataset = slim.dataset.Dataset(file, tf.TFRecordReader, decoder, 4, {})
    (number,) = slim.dataset_data_provider.DatasetDataProvider(dataset, shuffle=False).get(
        ["number"]
    )
    batch = slim.prefetch_queue.prefetch_queue([tf.train.batch([number], 2)]).dequeue()
    mean, update = slim.metrics.streaming_mean(tf.cast(batch, tf.float32) * tf.Variable(2.0))
    slim.get_or_create_global_step()
    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        checkpoint = tf.train.Saver().save(session, str(tmp_path / "model"))
    found = slim.evaluation.evaluate_once(
        "", checkpoint, str(tmp_path), 2, None, None, update, None, mean
    )
    assert found == 10


@needs_it
@pytest.mark.keras
def test_layers_and_losses(like_1_15):
    layers, x = tf.contrib.layers, tf.constant(wave(4, 3, 3, 2))
    rows, labels = tf.reshape(x, [4, -1]), tf.constant([0, 1, 0, 1])
    with slim.arg_scope([layers.conv2d_in_plane], activation_fn=None):
        values = [layers.conv2d_in_plane(x, 2)[0], layers.spatial_softmax(x)]
    values.append(tf.contrib.losses.metric_learning.triplet_semihard_loss(labels, rows))
    values.append(tf.contrib.losses.metric_learning.npairs_loss(labels, rows, -rows))
    like_1_15([[v.name for v in tf.global_variables()], evaluated(values)], atol=1e-5)


@pytest.mark.skipif(HAS_IT, reason="tf-slim is installed")
def test_without_the_package_the_error_gives_the_command():
    assert not hasattr(slim.evaluation, "evaluate_once")
    with pytest.raises(AttributeError, match="pip install tf-slim"):
        slim.nets.vgg.vgg_16(None)
