"""Uses each row of the tables that makes no variable, and saves the results to the given file."""

import sys
import tempfile

import numpy as np
import tensorflow as tf

slim = tf.contrib.slim
random = np.random.RandomState(0)
MATRIX, IMAGES = random.rand(3, 3).astype("f"), random.rand(2, 4, 4, 2).astype("f")
KERNEL = random.rand(2, 2, 2, 2).astype("f")
FEATURES = {"a": tf.FixedLenFeature([], tf.int64, 7)}

x = tf.placeholder(tf.float32, [3, 3])
images = tf.placeholder(tf.float32, [2, 4, 4, 2])
ids = tf.placeholder(tf.int32, [3])
flag = tf.placeholder(tf.bool, [])
count = tf.Variable(3, trainable=False)
table = tf.Variable([1.0, 2.0, 3.0])
steps = images[:, :, 0]
volumes = images[..., None]
labels = tf.one_hot(ids, 3)
samples = [0, 1], [[0.5]] * 3, [0.5, 0.5]
wide_ids = tf.to_int64(ids)[:, None]

results = [
    tf.reduce_sum(x, reduction_indices=1, keep_dims=True),
    tf.reduce_logsumexp(x, 0, True),
    tf.count_nonzero(labels, 1, keep_dims=True),
    tf.argmax(x, dimension=1),
    tf.arg_max(x, 0),
    tf.arg_min(x, dimension=1),
    tf.norm(x, axis=1, keep_dims=True),
    tf.squeeze(tf.expand_dims(x, dim=1), squeeze_dims=[1]),
    tf.shape(x, "shape", tf.int64),
    tf.transpose(images, [0, 2, 1, 3], "turned"),
    tf.gather(x, ids, None, "picked", 1),
    tf.gather_nd(x, ids[:, None], "rows"),
    tf.boolean_mask(x, ids > 0, "kept", 1),
    tf.pad(x, [[1, 0], [0, 1]], "CONSTANT", "padded", 5),
    tf.reverse_sequence(x, ids, seq_dim=1),
    tf.ones_like(tensor=x, optimize=False),
    x
    + tf.constant(1.0, shape=[3], verify_shape=False)
    + tf.convert_to_tensor(1, preferred_dtype=tf.float32),
    tf.where(x > 0.5, x, -x),
    tf.where(ids > 0, x, -x),
    tf.where_v2(ids > 0, x, -x),
    tf.div(x, 2.0),
    tf.div(ids - 3, 2),
    [tf.to_float(ids), tf.to_double(x), tf.to_int32(x * 9)],
    tf.confusion_matrix(ids, ids[::-1], 3, tf.float32),
    tf.multinomial(labels * 1000, 2, output_dtype=tf.int32),
    tf.verify_tensor_all_finite(x, msg="not finite"),
    tf.py_func(np.cumsum, [x], tf.float32, stateful=False),
    tf.cond(flag, fn1=lambda: x, fn2=lambda: -x),
    tf.while_loop(lambda i, y: i < 2, lambda i, y: (i + 1, y * 2), [0, x])[1],
    [tf.scan(tf.add, x), tf.map_fn(tf.argmax, x, tf.int64), tf.foldl(tf.subtract, x)],
    [tf.log(x), tf.nn.leaky_relu(x - 0.5), tf.nn.relu6(x * 9), tf.nn.softplus(x)],
    [tf.floor_div(x, 0.3), tf.scalar_mul(2.0, x), tf.reverse_v2(x, [0]), tf.tuple([x, -x])[1]],
    tf.lin_space(0.0, 1.0, 3) + tf.string_to_number(string_tensor="1.5"),
    tf.depth_to_space(tf.space_to_depth(images, 2, "folded")[..., ::-1], 2),
    tf.nn.crelu(x - 0.5, "both", 0),
    tf.nn.conv3d_transpose(volumes, KERNEL[..., :1, None], [2, 4, 4, 2, 1], [1] * 5),
    tf.nn.convolution(images, KERNEL, "SAME", None, [2, 2]),
    tf.nn.separable_conv2d(images, KERNEL[..., :1], KERNEL[:1, :1], [1] * 4, "SAME", [2, 2]),
    tf.image.resize_images(images, [7, 7]),
    tf.image.resize_images(images[0], [3, 6], tf.image.ResizeMethod.NEAREST_NEIGHBOR, True),
    tf.image.resize_images(images, (5, 5), method=2),
    slim.one_hot_encoding(ids, 4),
    slim.losses.softmax_cross_entropy(x, labels),
    tf.losses.hinge_loss(labels, x),
    tf.contrib.legacy_seq2seq.sequence_loss_by_example([x, -x], [ids, ids], [x[0], x[1]]),
    tf.nn.softmax(x, dim=0),
    tf.nn.l2_normalize(x, dim=0),
    tf.nn.moments(x, [0], None, "moments", True),
    tf.nn.xw_plus_b(x, x, x[0]),
    tf.nn.in_top_k(x, ids, 2),
    tf.nn.dropout(x, 1.0),
    tf.nn.embedding_lookup(x, ids, "mod", "looked_up", max_norm=0.5),
    tf.nn.conv1d(steps, KERNEL[0], 1, "SAME", True),
    tf.nn.conv2d(
        images, filter=KERNEL, strides=[1, 2, 2, 1], padding="SAME", use_cudnn_on_gpu=True
    ),
    tf.nn.conv3d(volumes, KERNEL[:, :, :, None], [1] * 5, "VALID"),
    tf.nn.conv2d_transpose(images, KERNEL, [2, 8, 8, 2], [1, 2, 2, 1]),
    tf.nn.depthwise_conv2d(images, KERNEL, [1] * 4, "SAME", [2, 2]),
    tf.nn.max_pool(value=images, ksize=[1, 3, 3, 1], strides=[1, 2, 2, 1], padding="SAME"),
    tf.nn.avg_pool(images, [1, 3, 3, 1], [1, 2, 2, 1], "SAME"),
    tf.nn.softmax_cross_entropy_with_logits(labels=labels, logits=x, dim=0),
    tf.nn.softmax_cross_entropy_with_logits(labels=labels * tf.to_float(count), logits=x),
    tf.nn.softmax_cross_entropy_with_logits_v2(labels, x),
    tf.nn.sigmoid_cross_entropy_with_logits(None, labels, x),
    tf.nn.weighted_cross_entropy_with_logits(targets=labels, logits=x, pos_weight=2),
    tf.nn.nce_loss(x, x[0], wide_ids, x, 2, 3, sampled_values=samples, partition_strategy="div"),
    tf.nn.sampled_softmax_loss(x, x[0], wide_ids, x, 2, 3, sampled_values=samples),
    tf.image.resize_nearest_neighbor(images, [7, 7]),
    tf.image.resize_bilinear(images, [7, 7]),
    tf.losses.mean_squared_error(labels, x, labels),
    tf.losses.absolute_difference(labels, x, 2.0),
    tf.losses.huber_loss(labels, x, delta=0.3),
    tf.losses.log_loss(labels, x),
    tf.losses.softmax_cross_entropy(labels, x, ids, label_smoothing=0.1),
    tf.losses.sigmoid_cross_entropy(labels, x, label_smoothing=0.1),
    tf.losses.sparse_softmax_cross_entropy(ids[:, None], x),
    tf.contrib.seq2seq.sequence_loss(x[None], ids[None], x[:1]),
    tf.parse_single_example(b"", FEATURES)["a"] + tf.parse_example([b""], FEATURES)["a"],
    tf.decode_raw(bytes=b"ab", out_type=tf.uint8),
    tf.decode_csv("1;2", [[0], [0]], ";"),
    [tf.layers.max_pooling1d(steps, 2, 1), tf.layers.average_pooling1d(steps, 3, 2, "same")],
    [tf.layers.max_pooling2d(images, 3, 2, "SAME"), tf.layers.average_pooling2d(images, 2, 1)],
    [tf.layers.max_pooling3d(volumes, 2, 2), tf.layers.average_pooling3d(volumes, 2, 1)],
    [slim.max_pool2d(images, 2), slim.avg_pool2d(images, 3, 1, "SAME")],
    [tf.layers.flatten(images), slim.flatten(images)],
    [tf.layers.dropout(x, 0.9), slim.dropout(x, 0.1, is_training=False)],
    tf.train.exponential_decay(0.1, count, 2, 0.5, staircase=True),
    tf.train.inverse_time_decay(0.1, count, 2, 0.5),
    tf.train.polynomial_decay(0.1, count, 2, cycle=True),
    tf.train.cosine_decay(0.1, count, 5, 0.1),
    tf.train.cosine_decay_restarts(0.1, count, 2, m_mul=0.5),
    tf.train.piecewise_constant(count, [2, 3], [0.3, 0.2, 0.1]),
]
summary = tf.summary.merge(
    [
        tf.summary.scalar("a", x[0, 0]),
        tf.summary.histogram("b", x),
        tf.summary.image("c", volumes[:, 0], 1),
    ]
)
numbers = tf.data.Dataset.range(5, 9)
first = tf.data.make_one_shot_iterator(numbers)
number = first.get_next()
second = tf.data.make_initializable_iterator(numbers.skip(1))
other_number = second.get_next()


def doubled(value):
    with tf.name_scope("doubled", values=[value]), tf.device("/cpu:0"):
        return value * 2


twice = doubled(x)

with tf.Session() as session, tempfile.TemporaryDirectory() as folder:
    session.run(tf.global_variables_initializer())
    session.run(second.initializer)
    feed = {x: MATRIX, images: IMAGES, ids: [2, 0, 1], flag: False}
    values, events = session.run([results, summary], feed)
    values.append(session.run(twice, {x: MATRIX}))
    values.append([session.run(number), session.run(number), session.run(other_number)])
    values.append(session.run(tf.assign(count, 10)))
    values.append(session.run(tf.assign_add(count, 5)))
    values.append(session.run(tf.assign_sub(count, 1)))
    values.append(tf.train.global_step(session, count))
    values.append(session.run(tf.scatter_update(table, [2], [7.0])))
    values.append(session.run(tf.scatter_add(table, [0, 0], [1.0, 2.0])))
    values.append(session.run(tf.scatter_sub(table, [1], [4.0])))
    values.append(tf.train.checkpoint_exists(folder + "/model"))

    tf.gfile.MakeDirs(folder + "/logs")
    writer = tf.summary.FileWriter(folder + "/logs", session.graph)
    writer.add_summary(events, 4)
    by_hand = tf.Summary()
    by_hand.value.add(tag="d", simple_value=0.25)
    writer.add_summary(by_hand, 5)
    writer.close()
    (path,) = tf.gfile.Glob(folder + "/logs/*")
    with tf.gfile.FastGFile(path, "rb") as file:
        content = file.read()
    values.append([b"\n\x01a\x15" + MATRIX[0, 0].tobytes() in content, b"c/image" in content])
    values.append(b"\n\x01d\x15" + np.float32(0.25).tobytes() in content)
    values.append([tf.gfile.IsDirectory(path), len(tf.gfile.ListDirectory(folder))])
    tf.gfile.DeleteRecursively(folder + "/logs")
    values.append(tf.gfile.Exists(path))

np.savez(sys.argv[1], *tf.nest.flatten(values))
