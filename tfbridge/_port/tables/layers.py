"""Layers, cells, initializers and regularizers."""

from __future__ import annotations

from tfbridge._port.tables.row import APPLIED, CELL, INITIALIZER, WEIGHTED, Row

_WEIGHTS = (
    "kernel_initializer bias_initializer kernel_regularizer bias_regularizer !activity_regularizer "
    "kernel_constraint bias_constraint trainable -name -reuse"
)
_CONVOLUTION = "@inputs filters kernel_size strides padding data_format"
_POOLING = "@inputs pool_size strides padding data_format -name"
_NORMALIZATION = (
    "@inputs axis momentum epsilon center scale beta_initializer gamma_initializer "
    "moving_mean_initializer moving_variance_initializer beta_regularizer gamma_regularizer "
    "beta_constraint gamma_constraint / @training trainable -name -reuse !renorm !renorm_clipping "
    "!renorm_momentum !fused !virtual_batch_size !adjustment"
)
# The normalizer, and a bias without an initializer, are dealt with where the layer is made.
_CONTRIB_WEIGHTS = (
    "activation_fn>activation -normalizer_fn -normalizer_params "
    "weights_initializer>kernel_initializer weights_regularizer>kernel_regularizer "
    "biases_initializer>bias_initializer biases_regularizer>bias_regularizer -reuse "
    "!variables_collections !outputs_collections trainable -scope"
)
_CONTRIB_CONVOLUTION = "@inputs num_outputs>filters kernel_size stride>strides padding !data_format"
_CONTRIB_POOLING = (
    "@inputs kernel_size>pool_size stride>strides padding !data_format !outputs_collections -scope"
)
_CELL = "-reuse -name -dtype"
_RECURRENCE = "-parallel_iterations -swap_memory time_major -scope"
_RELU = {"activation": "tf.nn.relu"}
_UNIT_SPREAD = {"stddev": "1.0"}

ROWS = [
    Row(
        "layers.dense",
        f"@inputs units activation use_bias {_WEIGHTS}",
        "keras.layers.Dense",
        WEIGHTED,
    ),
    *(
        Row(
            f"layers.conv{rank}d",
            f"{_CONVOLUTION} dilation_rate / activation use_bias {_WEIGHTS}",
            f"keras.layers.Conv{rank}D",
            WEIGHTED,
        )
        for rank in (1, 2, 3)
    ),
    Row(
        "layers.conv2d_transpose",
        f"{_CONVOLUTION} / activation use_bias {_WEIGHTS}",
        "keras.layers.Conv2DTranspose",
        WEIGHTED,
    ),
    *(
        Row(f"layers.{old}_pooling{rank}d", _POOLING, f"keras.layers.{new}Pooling{rank}D", APPLIED)
        for old, new in (("max", "Max"), ("average", "Average"))
        for rank in (1, 2, 3)
    ),
    Row("layers.flatten", "@inputs -name !data_format", "keras.layers.Flatten", APPLIED),
    Row("layers.dropout", "inputs rate noise_shape seed training -name", "helpers.dropout"),
    Row(
        "layers.batch_normalization",
        _NORMALIZATION,
        "keras.layers.BatchNormalization",
        WEIGHTED,
        when=lambda seen: seen["inputs"].rank not in (4, None),
    ),
    Row("layers.batch_normalization", _NORMALIZATION, "helpers.FusedBatchNormalization", WEIGHTED),
    Row(
        "contrib.layers.fully_connected",
        f"@inputs num_outputs>units {_CONTRIB_WEIGHTS}",
        "keras.layers.Dense",
        WEIGHTED,
        defaults=_RELU,
    ),
    Row(
        "contrib.layers.conv2d",
        f"{_CONTRIB_CONVOLUTION} rate>dilation_rate {_CONTRIB_WEIGHTS}",
        "keras.layers.Conv2D",
        WEIGHTED,
        defaults={"padding": '"same"', **_RELU},
    ),
    Row(
        "contrib.layers.conv2d_transpose",
        f"{_CONTRIB_CONVOLUTION} {_CONTRIB_WEIGHTS}",
        "keras.layers.Conv2DTranspose",
        WEIGHTED,
        defaults={"padding": '"same"', **_RELU},
    ),
    Row(
        "contrib.layers.max_pool2d",
        _CONTRIB_POOLING,
        "keras.layers.MaxPooling2D",
        APPLIED,
        defaults={"strides": "2"},
    ),
    Row(
        "contrib.layers.avg_pool2d",
        _CONTRIB_POOLING,
        "keras.layers.AveragePooling2D",
        APPLIED,
        defaults={"strides": "2"},
    ),
    Row(
        "contrib.layers.flatten",
        "@inputs !outputs_collections -scope",
        "keras.layers.Flatten",
        APPLIED,
    ),
    Row(
        "contrib.layers.dropout",
        "inputs / keep_prob>rate noise_shape is_training>training !outputs_collections -scope seed",
        "helpers.dropout",
        values={"keep_prob": "1 - {}"},
        defaults={"training": "True"},
    ),
    Row(
        "contrib.layers.batch_norm",
        "@inputs / decay>momentum center scale epsilon -activation_fn !param_initializers "
        "!param_regularizers -updates_collections @is_training>training -reuse "
        "!variables_collections !outputs_collections trainable !batch_weights !fused !data_format "
        "!zero_debias_moving_mean -scope !renorm !renorm_clipping !renorm_decay !adjustment",
        "helpers.FusedBatchNormalization",
        WEIGHTED,
        defaults={
            "momentum": "0.999",
            "scale": "False",
            "fused_ranks": "(2, 4)",
            "@training": "True",
        },
    ),
    Row(
        "contrib.layers.layer_norm",
        "@inputs center scale -activation_fn -reuse !variables_collections !outputs_collections "
        "trainable !begin_norm_axis !begin_params_axis -scope",
        "helpers.LayerNorm",
        WEIGHTED,
    ),
    Row(
        "metrics.accuracy",
        "@labels @predictions !weights !metrics_collections !updates_collections -name",
        "helpers.StreamingAccuracy",
        WEIGHTED,
    ),
    Row(
        "nn.rnn_cell.BasicLSTMCell",
        f"num_units forget_bias !state_is_tuple activation {_CELL}",
        "helpers.LSTMCell",
        CELL,
    ),
    Row(
        "nn.rnn_cell.LSTMCell",
        "num_units !use_peepholes cell_clip initializer>kernel_initializer !num_proj !proj_clip "
        f"!num_unit_shards !num_proj_shards forget_bias !state_is_tuple activation {_CELL}",
        "helpers.LSTMCell",
        CELL,
    ),
    Row(
        "nn.rnn_cell.GRUCell",
        "num_units activation -reuse kernel_initializer !bias_initializer -name -dtype",
        "helpers.GRUCell",
        CELL,
    ),
    Row("nn.rnn_cell.BasicRNNCell", f"num_units activation {_CELL}", "helpers.BasicRNNCell", CELL),
    Row("nn.rnn_cell.MultiRNNCell", "cells !state_is_tuple", "helpers.MultiRNNCell"),
    Row(
        "nn.rnn_cell.DropoutWrapper",
        "cell input_keep_prob output_keep_prob !state_keep_prob !variational_recurrent -input_size "
        "-dtype seed !dropout_state_filter_visitor",
        "helpers.DropoutWrapper",
    ),
    Row("nn.rnn_cell.LSTMStateTuple", "c h", "helpers.LSTMStateTuple"),
    Row(
        "nn.dynamic_rnn",
        f"cell inputs sequence_length initial_state dtype {_RECURRENCE}",
        "helpers.dynamic_rnn",
    ),
    Row(
        "nn.bidirectional_dynamic_rnn",
        "cell_fw cell_bw inputs sequence_length initial_state_fw initial_state_bw dtype "
        f"{_RECURRENCE}",
        "helpers.bidirectional_dynamic_rnn",
    ),
    Row(
        "nn.static_rnn",
        "cell inputs initial_state dtype sequence_length -scope",
        "helpers.static_rnn",
    ),
    Row(
        "nn.static_bidirectional_rnn",
        "cell_fw cell_bw inputs initial_state_fw initial_state_bw dtype !sequence_length -scope",
        "helpers.static_bidirectional_rnn",
    ),
    Row("zeros_initializer", "-dtype", "tf.zeros_initializer"),
    Row("ones_initializer", "-dtype", "tf.ones_initializer"),
    Row("constant_initializer", "value -dtype -verify_shape", "tf.constant_initializer"),
    Row(
        "random_normal_initializer",
        "mean stddev seed -dtype",
        "tf.random_normal_initializer",
        defaults=_UNIT_SPREAD,
    ),
    Row(
        "random_uniform_initializer",
        "minval maxval seed -dtype",
        "tf.random_uniform_initializer",
        defaults={"minval": "0.0", "maxval": "1.0"},
    ),
    Row(
        "truncated_normal_initializer",
        "mean stddev seed -dtype",
        "keras.initializers.TruncatedNormal",
        INITIALIZER,
        defaults=_UNIT_SPREAD,
    ),
    Row(
        "glorot_uniform_initializer", "seed -dtype", "keras.initializers.GlorotUniform", INITIALIZER
    ),
    Row("glorot_normal_initializer", "seed -dtype", "keras.initializers.GlorotNormal", INITIALIZER),
    Row("initializers.he_normal", "seed", "keras.initializers.HeNormal", INITIALIZER),
    Row("initializers.he_uniform", "seed", "keras.initializers.HeUniform", INITIALIZER),
    Row("orthogonal_initializer", "gain seed -dtype", "keras.initializers.Orthogonal", INITIALIZER),
    Row(
        "variance_scaling_initializer",
        "scale mode distribution seed -dtype",
        "keras.initializers.VarianceScaling",
        INITIALIZER,
    ),
    Row(
        "contrib.layers.xavier_initializer",
        "-uniform seed -dtype",
        "keras.initializers.GlorotUniform",
        INITIALIZER,
        when=lambda seen: "uniform" not in seen,
    ),
    Row(
        "contrib.layers.xavier_initializer",
        "/ uniform seed -dtype",
        "helpers.variance_scaling",
        defaults={"factor": "1.0", "mode": '"FAN_AVG"', "uniform": "True"},
    ),
    Row(
        "contrib.layers.variance_scaling_initializer",
        "factor mode uniform seed -dtype",
        "helpers.variance_scaling",
    ),
    Row("contrib.layers.l1_regularizer", "scale>l1 -scope", "keras.regularizers.L1"),
    Row(
        "contrib.layers.l2_regularizer",
        "scale>l2 -scope",
        "keras.regularizers.L2",
        values={"scale": "{} / 2"},
    ),
]

# A parameter that has no counterpart may still be given this value, which is its default.
HARMLESS = {
    "state_is_tuple": ("True",),
    "use_peepholes": ("False",),
    "variational_recurrent": ("False",),
    "zero_debias_moving_mean": ("False",),
    "renorm": ("False",),
    "preserve_aspect_ratio": ("False",),
    "fused": ("True",),
    "strict": ("False",),
    "validate_shape": ("True",),
    "average_across_timesteps": ("True",),
    "average_across_batch": ("True",),
    "data_format": ("NHWC", "channels_last"),
}
