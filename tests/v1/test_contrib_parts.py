"""contrib.lookup, image, nn, signal and predictor, and the rest of data and framework."""

import numpy as np
import pytest
from conftest import TF1

import tfbridge.v1 as tf


def evaluated(values):
    with tf.Session() as session:
        session.run(tf.tables_initializer())
        return session.run(values)


def wave(*shape):
    return np.sin(np.arange(np.prod(shape)) * 1.7).reshape(shape).astype("float32")


def test_lookup(like_1_15, tmp_path):
    lookup, known, words = tf.contrib.lookup, ["a", "b"], tf.constant(["b", "z", "a"])
    numbers = tf.constant([1, 5], tf.int64)
    file = tmp_path / "words"
    file.write_text("z\na\n")
    table = lookup.HashTable(lookup.KeyValueTensorInitializer(known, [7, 8]), -1, "shared", "own")
    mutable = lookup.MutableHashTable(tf.string, tf.int64, -2)
    with tf.control_dependencies([mutable.insert(["z"], numbers[:1])]):
        inserted = mutable.lookup(words)
    values = [
        inserted,
        table.lookup(words),
        lookup.index_table_from_tensor(mapping=known, num_oov_buckets=3).lookup(words),
        lookup.index_table_from_file(str(file), default_value=9).lookup(words),
        lookup.string_to_index_table_from_file(str(file), 2).lookup(words),
        lookup.string_to_index_table_from_tensor(known, default_value=4).lookup(words),
        lookup.index_to_string_table_from_tensor(mapping=known).lookup(numbers),
        lookup.string_to_index(words, known, 6),
        lookup.index_to_string(numbers, known, "?"),
    ]
    shared_name = table.resource_handle.op.get_attr("shared_name")
    like_1_15([evaluated(values), table.name, shared_name, table.init is table.initializer])


def test_image(like_1_15):
    image, batch = tf.contrib.image, tf.constant(wave(2, 3, 4, 1))
    turn = image.angles_to_projective_transforms(0.4, 3.0, 4.0)
    move = image.translations_to_projective_transforms([1.0, -0.5])
    values = [
        image.rotate(batch, [0.3, -2.0], "BILINEAR"),
        image.rotate(batch[0, :, :, 0], 1.0),
        image.translate(batch[0], [1, -1]),
        image.transform(batch, image.compose_transforms(turn, move), "bilinear", [2, 5]),
        image.transform(batch[1], [1, 0.2, 0, 0, 1, 0, 0.1, 0]),
    ]
    shapes = [value.shape.as_list() for value in values]
    like_1_15([shapes, evaluated([values, tf.gradients(values[0] ** 2, batch)])], atol=1e-5)
    with pytest.raises(TypeError):
        image.rotate(tf.placeholder(tf.float32), 1.0)


def test_nn(like_1_15):
    nn, x = tf.contrib.nn, tf.constant(wave(2, 3))
    soft = nn.scaled_softplus(x, 0.5, clip=0.8)
    values = [
        nn.alpha_dropout(x, 0.6, seed=1),
        nn.alpha_dropout(x, tf.placeholder_with_default(0.5, []), [2, 1], seed=4),
        nn.alpha_dropout(x, 1.0),
        soft,
        tf.gradients(soft, x),
        nn.deprecated_flipped_sigmoid_cross_entropy_with_logits(x, x * x),
        nn.deprecated_flipped_softmax_cross_entropy_with_logits(x, tf.nn.softmax(-x)),
        nn.deprecated_flipped_sparse_softmax_cross_entropy_with_logits(x, [2, 0]),
        nn.nth_element(x, 1),
        tf.contrib.framework.reduce_sum_n([x, x[0]]),
    ]
    like_1_15(evaluated(values), atol=1e-5)
    with pytest.raises(ValueError, match="keep_prob"):
        nn.alpha_dropout(x, 0.0)


def test_signal(like_1_15):
    signal = tf.contrib.signal
    spectrum = signal.stft(wave(16), 8, 4)
    mel = signal.linear_to_mel_weight_matrix(2, 5)
    like_1_15(evaluated([tf.abs(spectrum), signal.inverse_stft(spectrum, 8, 4), mel]), atol=1e-5)


def test_data_from_records(tmp_path):
    data, file = tf.contrib.data, str(tmp_path / "records")
    with tf.io.TFRecordWriter(file) as writer:
        for number in (3, 4, 5):
            example = tf.train.Example()
            example.features.feature["n"].int64_list.value.append(number)
            writer.write(example.SerializeToString())
    features = {"n": tf.FixedLenFeature([], tf.int64)}
    first = data.read_batch_features(file, 2, features, randomize_input=False)
    dataset = data.make_batched_features_dataset(file, 1, features, num_epochs=1)
    adding = data.Reducer(lambda zero: zero, lambda total, row: total + row["n"][0], lambda x: x)
    batch, total = evaluated([first["n"], data.reduce_dataset(dataset, adding)])
    assert (batch.tolist(), total) == ([3, 4], 12)


def test_predictor(tmp_path):
    x, folder = tf.placeholder(tf.float32, [None], "x"), str(tmp_path / "model")
    y = tf.multiply(x, tf.Variable(3.0), name="y")
    assert tf.contrib.framework.get_placeholders(x.graph) == [x]
    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        tf.saved_model.simple_save(session, folder, {"in": x}, {"out": y})
    load = tf.contrib.predictor.from_saved_model
    assert load(folder)({"in": [1, 2]})["out"].tolist() == [3, 6]
    named = load(folder, input_names={"a": x.name}, output_names={"b": y.name})
    assert named({"a": [2]})["b"].tolist() == [6]
    with pytest.raises(ValueError, match="wrong"):
        named({"wrong": [2]})
    if not TF1:  # 1.15 gives a predictor that has no outputs.
        with pytest.raises(ValueError, match="absent"):
            load(folder, "absent")
