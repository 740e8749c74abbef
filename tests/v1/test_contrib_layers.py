"""contrib.layers gives 1.15's outputs, gradients, variables and collections."""

import inspect

import numpy as np
import pytest

import tfbridge.v1 as tf
from tfbridge._v1.catalog import ALIASES, supplied_names
from tfbridge.errors import ConfigurationError, UnsupportedArgumentError

layers = tf.contrib.layers
Keys = tf.GraphKeys
L2 = layers.l2_regularizer(0.3)
# Optimizing these graphs takes longer than running them.
UNOPTIMIZED = tf.ConfigProto(graph_options={"rewrite_options": {"disable_meta_optimizer": True}})


def wave(shape, phase=0.0):
    size = int(np.prod(shape))
    return np.sin(np.arange(size) * 1.7 + phase).reshape(shape).astype("float32")


def digest(array):
    """Few numbers, which depend on every element and on its place."""
    array = np.asarray(array, "float64")
    probe = np.cos(np.arange(array.size) ** 2).reshape(array.shape)
    return [list(array.shape), float(np.sum(array * probe)), float(np.sum(array**2))]


def names(collection):
    return " ".join(each.op.name for each in tf.get_collection(collection))


def observe(build, shape, feeds=({},)):
    """Build on an input of any batch size, and take one step with each feed."""
    x = tf.placeholder(tf.float32, [None, *shape[1:]])
    y = build(x)
    variables, trainable = tf.global_variables(), tf.trainable_variables()
    loss = tf.reduce_sum(
        y * tf.reshape(tf.cos(tf.range(tf.cast(tf.size(y), tf.float32))), tf.shape(y))
    )
    penalties = tf.losses.get_regularization_losses()
    fetches = [y, *tf.gradients(tf.add_n([loss, *penalties]), [x, *trainable]), *penalties]
    updates = tf.get_collection(Keys.UPDATE_OPS) + tf.get_collection("my_updates")
    seen = {
        "shape": y.shape.as_list(),
        "variables": names(Keys.GLOBAL_VARIABLES),
        "trainable": [v in trainable for v in variables],
        "in model": [v in tf.model_variables() for v in variables],
        "updates": len(updates),
        "steps": [],
    }
    # Statistics that are divided by, or counted with, have to be positive.
    start = {
        v.initializer.inputs[1]: wave(v.shape.as_list(), phase)
        + 2 * ("variance" in v.name or "step" in v.name)
        for phase, v in enumerate(variables)
    }
    with tf.Session(config=UNOPTIMIZED) as session:
        session.run([v.initializer for v in variables], start)
        for feed in feeds:
            values, _ = session.run([fetches, updates], {x: wave(shape) * 2 + 0.5, **feed})
            state = session.run([v for v in variables if v not in trainable])
            seen["steps"].append([digest(value) for value in values + state])
    return seen


def prelu(x):
    return tf.maximum(x, x * tf.get_variable("alpha", [])) + tf.get_variable("bias", [])


def shared(x):
    with tf.variable_scope("net", regularizer=layers.l1_regularizer(0.1)):
        first = layers.fully_connected(x, 3, weights_regularizer=L2, scope="fc")
        return layers.fully_connected(first, 3, weights_regularizer=L2, scope="fc", reuse=True)


def towers(x):
    options = {"normalizer_fn": layers.batch_norm, "weights_regularizer": L2}
    for reuse in (False, True):
        with tf.variable_scope("tower", reuse=reuse):
            x = layers.conv2d(layers.max_pool2d(layers.conv2d(x, 4, 1, **options), 1, 1), 4, 1)
    return x


def in_a_loop(x):
    return tf.while_loop(lambda y: True, lambda y: layers.linear(y, 3), [x], maximum_iterations=2)


def partitioned(x):
    with tf.variable_scope("net", partitioner=tf.fixed_size_partitioner(2)):
        return layers.fully_connected(x, 4, weights_regularizer=L2)


def in_a_branch(x):
    return tf.cond(tf.size(x) > 0, lambda: layers.linear(x, 3), lambda: x)


ROWS, SERIES, IMAGES, VOLUMES = (4, 3), (2, 5, 3), (2, 5, 6, 4), (2, 3, 4, 3, 2)
CASES = {
    "dense": (ROWS, lambda x: layers.fully_connected(layers.fully_connected(x, 5), 2)),
    "dense_3d": (
        SERIES,
        lambda x: layers.linear(x, 2, weights_regularizer=L2, biases_regularizer=L2),
    ),
    "dense_frozen": (ROWS, lambda x: layers.relu6(x, 2, biases_initializer=None, trainable=False)),
    "dense_normalized": (
        ROWS,
        lambda x: layers.fully_connected(
            x, 2, normalizer_fn=layers.batch_norm, normalizer_params={"scale": True}
        ),
    ),
    "dense_own_activation": (
        ROWS,
        lambda x: layers.fully_connected(x, 2, lambda y: prelu(y), biases_initializer=None),
    ),
    "dense_shared": (ROWS, shared),
    "dense_partitioned": ((3, 4), partitioned),
    "dense_in_a_branch": (ROWS, in_a_branch),
    "dense_in_a_loop": (ROWS, in_a_loop),
    "towers": (IMAGES, towers),
    "bias_add": (IMAGES, lambda x: layers.bias_add(x, tf.tanh, regularizer=L2)),
    "conv1d": (SERIES, lambda x: layers.conv1d(x, 2, 3, stride=2)),
    "conv2d": (
        IMAGES,
        lambda x: layers.conv2d(x, 2, [2, 3], [2, 1], "valid", weights_regularizer=L2),
    ),
    "conv2d_dilated": (IMAGES, lambda x: layers.convolution2d(x, 2, 3, rate=2)),
    "conv2d_normalized": (
        IMAGES,
        lambda x: layers.conv2d(x, 2, 3, normalizer_fn=layers.batch_norm),
    ),
    "conv3d": (VOLUMES, lambda x: layers.conv3d(x, 2, 2)),
    "convolution": (SERIES, lambda x: layers.convolution(x, 2, 2, rate=2, activation_fn=None)),
    "transposed": (IMAGES, lambda x: layers.conv2d_transpose(x, 2, 3, 2)),
    "transposed_valid": (IMAGES, lambda x: layers.conv2d_transpose(x, 2, [3, 1], 2, "VALID")),
    "transposed_3d": (VOLUMES, lambda x: layers.conv3d_transpose(x, 1, 2, 2)),
    "separable": (IMAGES, lambda x: layers.separable_conv2d(x, 3, 3, 2, 2, weights_regularizer=L2)),
    "depthwise": (IMAGES, lambda x: layers.separable_conv2d(x, None, 2, 2, rate=2)),
    "pools": (IMAGES, lambda x: layers.avg_pool2d(layers.max_pool2d(x, 2), 3, 1, "SAME")),
    "global_pool": (IMAGES, lambda x: layers.avg_pool2d(x, x.shape[1:3])),
    "pools_3d": (VOLUMES, lambda x: layers.max_pool3d(layers.avg_pool3d(x, 2, 1), 2)),
    "pool": (SERIES, lambda x: tf.contrib.slim.pool(x, 2, "MAX", dilation_rate=2)),
    "flatten": (IMAGES, layers.flatten),
    "softmax": (SERIES, layers.softmax),
    "unit_norm": (SERIES, lambda x: layers.unit_norm(x, 1)),
    "maxout": (IMAGES, lambda x: layers.maxout(x, 2) * layers.maxout(x, 3, 2)[:, :, :1, :2]),
    "dropout": (SERIES, lambda x: layers.dropout(x, 0.7, [None, 1, 3], seed=3)),
    "dropout_off": (ROWS, lambda x: layers.dropout(x, is_training=False)),
    "layer_norm": (SERIES, layers.layer_norm),
    "layer_norm_axes": (
        IMAGES,
        lambda x: layers.layer_norm(x, False, begin_norm_axis=-1, begin_params_axis=2),
    ),
    "instance_norm": (IMAGES, layers.instance_norm),
    "instance_norm_nchw": (IMAGES, lambda x: layers.instance_norm(x, data_format="NCHW")),
    "group_norm": (IMAGES, lambda x: layers.group_norm(x, 2)),
    "group_norm_nchw": (
        IMAGES,
        lambda x: layers.group_norm(x, 2, 2, (1, -1), mean_close_to_zero=True),
    ),
    "repeat": (
        IMAGES,
        lambda x: layers.repeat(
            layers.repeat(x, 2, layers.conv2d, 2, 1), 2, layers.linear, 2, scope="top"
        ),
    ),
    "stack": (
        IMAGES,
        lambda x: layers.stack(
            layers.stack(x, layers.conv2d, [(3, 1), (2, 2)]), layers.linear, [3, 2]
        ),
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_layer(case, like_1_15):
    tf.set_random_seed(1)
    shape, build = CASES[case]
    like_1_15(observe(build, shape), atol=2e-4)


PENALIZED = {"scale": True, "param_regularizers": {"beta": L2, "gamma": L2}}
BATCH_NORMS = {
    "rows": (ROWS, PENALIZED),
    "rows_unfused": (ROWS, {"fused": False, **PENALIZED}),
    "rows_frozen": (ROWS, {"trainable": False, "center": False, "epsilon": 1e-9}),
    "rows_weighted": (ROWS, {"batch_weights": [1.0, 0.0, 2.0, 1.0]}),
    "series": (SERIES, PENALIZED),
    "series_in_place": (SERIES, {"updates_collections": None, **PENALIZED}),
    "series_nchw": (SERIES, {"data_format": "NCHW", "updates_collections": ["my_updates"]}),
    "images": (IMAGES, PENALIZED),
    "images_frozen": (IMAGES, {"trainable": False}),
    "images_in_place": (
        IMAGES,
        {"updates_collections": None, "activation_fn": tf.tanh, **PENALIZED},
    ),
    "images_debiased": (IMAGES, {"zero_debias_moving_mean": True}),
}


@pytest.mark.parametrize("case", BATCH_NORMS)
def test_batch_norm_follows_a_fed_flag(case, like_1_15):
    shape, options = BATCH_NORMS[case]
    flag = tf.placeholder(tf.bool, [])
    seen = observe(
        lambda x: layers.batch_norm(x, 0.6, is_training=flag, **options),
        shape,
        [{flag: True}, {flag: False}],
    )
    like_1_15(seen, atol=2e-4)


@pytest.mark.parametrize("training", [True, False])
@pytest.mark.parametrize("case", ["series_in_place", "images"])
def test_batch_norm_follows_a_python_flag(case, training, like_1_15):
    shape, options = BATCH_NORMS[case]
    like_1_15(
        observe(lambda x: layers.batch_norm(x, is_training=training, **options), shape), atol=2e-4
    )


def test_initial_values_and_their_random_ops(like_1_15):
    tf.set_random_seed(1)
    x = tf.ones([1, 3, 3, 2])
    x = layers.conv2d(x, 3, 2, weights_initializer=layers.xavier_initializer_conv2d(seed=1))
    x = layers.batch_norm(x, scale=True, param_initializers={"beta": tf.constant_initializer(2.0)})
    layers.layer_norm(layers.instance_norm(layers.group_norm(x, 3)))
    for seed, (shape, mode) in enumerate(
        [((), "FAN_IN"), ((4,), "FAN_AVG"), ((2, 3, 4), "FAN_OUT")]
    ):
        tf.get_variable(
            mode, shape, tf.float64, layers.variance_scaling_initializer(mode=mode, seed=seed)
        )
    tf.get_variable("he", [2, 5], initializer=layers.variance_scaling_initializer(seed=5))
    tf.get_variable("normal", [2, 5], initializer=layers.xavier_initializer(False, seed=6))
    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        values = [digest(value) for value in session.run(tf.global_variables())]
    with tf.Graph().as_default() as graph:
        x = layers.separable_conv2d(layers.conv2d_transpose(tf.ones([1, 2, 2, 2]), 3, 2), 4, 2)
        layers.dropout(layers.fully_connected(x, 5, weights_initializer=None))
        layers.embed_sequence([0], 3, 2)
    drawn = [op for op in graph.get_operations() if "seed2" in op.node_def.attr]
    like_1_15([values, [[op.type, op.outputs[0].shape.as_list()] for op in drawn]])


@pytest.mark.keras
def test_initializers_and_regularizers_serve_other_layers(like_1_15):
    tf.set_random_seed(1)
    x, xavier = tf.ones([1, 3]), layers.xavier_initializer(seed=2)
    outputs = [
        tf.layers.dense(x, 2, kernel_initializer=xavier, kernel_regularizer=L2),
        tf.keras.layers.Dense(2, kernel_initializer=xavier)(x),
    ]
    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        like_1_15(session.run([outputs, tf.losses.get_regularization_losses()]))


def test_tensor_names_and_collections(like_1_15):
    per_kind = {"weights": ["kernels"], "beta": ["shifts"], "moving_mean": ["shifts"]}
    x = tf.placeholder(tf.float32, [None, 4, 4, 2])
    with tf.variable_scope("net"):
        for layer in (layers.conv2d, layers.conv2d_transpose, layers.separable_conv2d):
            x = layer(x, 2, 1, variables_collections=per_kind, outputs_collections="ends")
        x = layers.batch_norm(
            x, activation_fn=tf.nn.relu, variables_collections=per_kind, outputs_collections="ends"
        )
        x = layers.max_pool2d(x, 2, outputs_collections="ends")
        x = layers.avg_pool2d(x, 2, outputs_collections="ends", scope="mean")
        x = layers.flatten(x, "ends")
        x = layers.linear(x, 2, variables_collections=["all"], outputs_collections="ends")
        x = layers.softmax(x, "Predictions")
    ends = tf.contrib.slim.utils.convert_collection_to_dict("ends", clear_collection=True)
    like_1_15(
        [
            [[alias, tensor.name] for alias, tensor in ends.items()],
            x.name,
            [names(key) for key in ("kernels", "shifts", "all", "ends")],
        ]
    )


def test_shapes_with_channels_first_and_unknown_sizes(like_1_15):
    first = tf.placeholder(tf.float32, [None, 3, 7, 8])
    free = tf.placeholder(tf.float32, [2, None, 8, 3])
    outputs = [layers.conv1d(first[..., 0], 2, 3, 2, data_format="NCW"), layers.flatten(free)]
    for x, order in [(first, "NCHW"), (free, "NHWC")]:
        for layer in (layers.conv2d, layers.conv2d_transpose, layers.separable_conv2d):
            outputs.append(layer(x, 5, [3, 2], stride=2, padding="VALID", data_format=order))
        outputs.append(layers.max_pool2d(x, [3, 2], data_format=order))
        outputs.append(layers.batch_norm(x, data_format=order))
    like_1_15([each.shape.as_list() for each in outputs + tf.global_variables()])


def test_half_precision_keeps_statistics_in_float32(like_1_15):
    outputs = [layers.batch_norm(tf.ones(shape, tf.float16)) for shape in (ROWS, SERIES, IMAGES)]
    like_1_15([each.dtype.base_dtype.name for each in outputs + tf.global_variables()])


def test_encodings(like_1_15):
    ids = tf.constant([[2, 0, 2], [1, 1, 0]])
    table = tf.constant_initializer(wave((3, 2)))
    outputs = [
        layers.embed_sequence(ids, 3, 2, initializer=table, regularizer=L2, scope="words"),
        layers.embed_sequence(ids, unique=True, scope="words", reuse=True),
        layers.one_hot_encoding(ids, 3, off_value=-1.0),
    ]
    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        values = session.run(outputs + tf.losses.get_regularization_losses())
        sparse = session.run(layers.dense_to_sparse(ids, eos_token=2))
    like_1_15(
        [values, list(sparse), names(Keys.MODEL_VARIABLES), [y.shape.as_list() for y in outputs]]
    )


def test_regularizers():
    weights = tf.constant([3.0, -4.0])
    tf.add_to_collection(Keys.WEIGHTS, weights)
    penalties = [
        layers.l1_regularizer(0.5)(weights),
        layers.l2_regularizer(tf.constant(2.0))(weights),
        layers.l1_l2_regularizer(1.0, 0.2)(weights),
        layers.l1_l2_regularizer(0.0, 0.2)(weights),
        layers.apply_regularization(layers.l2_regularizer(2.0), [weights, 2 * weights]),
        layers.apply_regularization(layers.l1_regularizer(0.0)),
    ]
    assert layers.l2_regularizer(0.0)(weights) is None
    assert layers.sum_regularizer([None]) is None
    assert tf.losses.get_regularization_losses() == penalties[-2:]
    with tf.Session() as session:
        assert session.run(penalties) == pytest.approx([3.5, 25, 9.5, 2.5, 125, 0])


def test_summary_tags(like_1_15):
    weights = tf.Variable([-1.0, 3.0, 7.0, 8.0], name="w")
    tf.Variable(True, name="flag")
    tf.add_to_collection(Keys.ACTIVATIONS, tf.nn.relu6(weights))
    layers.summarize_activations()
    layers.summarize_collection(Keys.GLOBAL_VARIABLES)
    layers.summarize_tensor(weights[0], "first")
    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        summary = tf.Summary.FromString(session.run(tf.summary.merge_all()))
    like_1_15([[value.tag, value.simple_value, value.histo.sum] for value in summary.value])


def describe(function):
    """The parameters, with the defaults that are plain values."""
    function = (
        getattr(function, "_tf_decorator", None) and function._tf_decorator.decorated_target
    ) or function
    plain = (bool, int, float, str, tuple, type(None))
    parameters = inspect.signature(function).parameters.values()
    return " ".join(
        f"{p.name}={p.default!r}" if isinstance(p.default, plain) else p.name for p in parameters
    )


def test_signatures(like_1_15):
    seen = {}
    for path in (
        "losses",
        "slim.learning",
        "slim.model_analyzer",
        "slim.utils",
        "slim",
    ):
        module = tf.contrib
        for part in path.split("."):
            module = getattr(module, part)
        for name in supplied_names(ALIASES.get(f"contrib.{path}", f"contrib.{path}")):
            function = getattr(module, name)
            if inspect.isfunction(function):
                seen[f"{path}.{name}"] = f"{function.__name__} {describe(function)}"
    like_1_15(seen)


@pytest.mark.parametrize(
    "misuse",
    [
        lambda x: layers.fully_connected(x, 2.0),
        lambda x: layers.fully_connected(tf.placeholder(tf.float32, [2, None]), 2),
        lambda x: layers.conv2d(x[0], 2, 3),
        lambda x: layers.conv2d(x, 2, [3, 3, 3]),
        lambda x: layers.conv2d(x, 2, 3, data_format="channels_last"),
        lambda x: layers.group_norm(x, 3),
        lambda x: layers.layer_norm(x, begin_norm_axis=4),
        lambda x: layers.maxout(x, 3),
        lambda x: layers.stack(x, layers.linear, 3),
        lambda x: layers.embed_sequence([1]),
        lambda x: layers.l2_regularizer(1),
        lambda x: layers.l1_regularizer(-1.0),
        lambda x: layers.apply_regularization(L2),
        lambda x: layers.apply_regularization(tf.abs, [x]),
    ],
)
def test_what_1_15_refuses_is_refused(misuse):
    expected = ValueError if tf.__version__.startswith("1.") else ConfigurationError
    with pytest.raises(expected):
        misuse(tf.ones(IMAGES))


@pytest.mark.overlay
@pytest.mark.parametrize(
    ("argument", "use"),
    [
        ("renorm", lambda x: layers.batch_norm(x, renorm=True)),
        ("adjustment", lambda x: layers.batch_norm(x, adjustment=lambda shape: (1.0, 0.0))),
        ("padding", lambda x: layers.conv1d(x, 2, 2, padding="causal")),
    ],
)
def test_an_argument_that_is_not_implemented_raises(argument, use):
    with pytest.raises(UnsupportedArgumentError, match=argument):
        use(tf.ones(SERIES))
