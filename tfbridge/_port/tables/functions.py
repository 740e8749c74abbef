"""Functions whose name, arguments or defaults have changed.

One that has only moved, as `tf.log` has, needs no row: its new place is looked up in TensorFlow.
"""

from __future__ import annotations

from typing import Callable, Mapping

from tfbridge._port.tables.row import Row
from tfbridge._port.watching import facts
from tfbridge._port.watching.facts import Seen

_REDUCING = "input_tensor axis keepdims name / reduction_indices>axis keep_dims>keepdims"
_LOSS = "weights -scope -loss_collection !reduction"
_SUMMARIES = "-collections !family"
_SAMPLED = "weights biases labels inputs num_sampled num_classes num_true sampled_values"


def _is_data(name: str) -> Callable[[Mapping[str, Seen]], bool]:
    return lambda seen: not seen[name].has(facts.READS)


def _needs_no_broadcast(seen: Mapping[str, Seen]) -> bool:
    ranks = [seen[name].rank for name in ("condition", "x") if name in seen]
    return len(ranks) == 1 or (ranks[0] is not None and ranks[0] in (0, ranks[1]))


def _has_floats(seen: Mapping[str, Seen]) -> bool:
    return any((each.dtype or each.name).startswith("float") for each in seen.values())


# The members of these modules keep their names, where the new module has them.
MODULES = {
    "app.flags": "absl.flags",
    "data": "tf.data",
    "flags": "absl.flags",
    "image.ResizeMethod": "tf.image.ResizeMethod",
    "keras": "tf.keras",
    "logging": "absl.logging",
    "contrib.learn.preprocessing": "tfbridge.vocabulary",
    "Summary": "helpers.Summary",
    "core.framework.summary_pb2.Summary": "helpers.Summary",
    "examples.tutorials.mnist.input_data": "tfbridge.mnist",
    "contrib.learn.python.learn.datasets.mnist": "tfbridge.mnist",
}

ROWS = [
    Row("reduce_sum reduce_mean reduce_max reduce_min reduce_prod", _REDUCING),
    Row("reduce_all reduce_any reduce_logsumexp", _REDUCING),
    Row(
        "count_nonzero",
        "input_tensor>input axis keepdims dtype name / reduction_indices>axis "
        "keep_dims>keepdims input",
        "tf.math.count_nonzero",
    ),
    Row("argmax argmin", "input axis / name dimension>axis output_type"),
    Row("arg_max", "input dimension>axis output_type name", "tf.argmax"),
    Row("arg_min", "input dimension>axis output_type name", "tf.argmin"),
    Row("norm", "tensor ord axis keepdims name / keep_dims>keepdims"),
    Row("expand_dims", "input axis name / dim>axis"),
    Row("squeeze", "input axis name / squeeze_dims>axis"),
    Row("shape size", "input / name out_type"),
    Row("transpose", "a perm / name conjugate"),
    Row("gather", "params indices -validate_indices name axis batch_dims"),
    Row("gather_nd", "params indices / name batch_dims"),
    Row("boolean_mask", "tensor mask / name axis"),
    Row("pad", "tensor paddings mode / name constant_values"),
    Row(
        "reverse_sequence",
        "input seq_lengths seq_axis batch_axis name / seq_dim>seq_axis batch_dim>batch_axis",
    ),
    Row("ones_like zeros_like", "tensor>input dtype name -optimize"),
    Row("constant", "value dtype shape name -verify_shape"),
    Row("convert_to_tensor", "value dtype / name preferred_dtype>dtype_hint dtype_hint"),
    Row("where", "condition x y name", when=_needs_no_broadcast),
    Row("where", "condition x y -name", "helpers.where_by_rows"),
    Row("where_v2", "condition x y name", "tf.where"),
    Row("div", "x y name", "tf.divide", when=_has_floats),
    Row("div", "x y -name", "helpers.divide"),
    Row("floor_div", "x y name", "tf.math.floordiv"),
    Row("scalar_mul", "scalar x name"),
    Row("lin_space", "start stop num name", "tf.linspace"),
    Row("reverse_v2", "tensor axis name", "tf.reverse"),
    Row("space_to_depth", "input block_size / name data_format", "tf.nn.space_to_depth"),
    Row("depth_to_space", "input block_size / name data_format", "tf.nn.depth_to_space"),
    Row(
        "string_to_number",
        "string_tensor>input out_type name / input",
        "tf.strings.to_number",
    ),
    Row("tuple", "tensors / name control_inputs"),
    Row("to_float", "x -name", "tf.cast({x}, tf.float32)"),
    Row("to_double", "x -name", "tf.cast({x}, tf.float64)"),
    Row("to_int32", "x -name", "tf.cast({x}, tf.int32)"),
    Row("to_int64", "x -name", "tf.cast({x}, tf.int64)"),
    Row(
        "confusion_matrix",
        "labels predictions num_classes / dtype name weights",
        "tf.math.confusion_matrix",
    ),
    Row(
        "multinomial", "logits num_samples / seed name output_dtype>dtype", "tf.random.categorical"
    ),
    Row(
        "verify_tensor_all_finite",
        "t>x msg>message name / x message",
        "tf.debugging.assert_all_finite",
    ),
    Row("py_func", "func inp Tout -stateful name", "tf.numpy_function"),
    Row("name_scope", "name !default_name -values"),
    Row("device", "device_name_or_function>device_name"),
    Row(
        "cond",
        "pred true_fn false_fn !strict name fn1>true_fn fn2>false_fn",
        values={"pred": "tf.convert_to_tensor({})"},
    ),
    Row(
        "while_loop",
        "cond body loop_vars shape_invariants parallel_iterations back_prop swap_memory / name "
        "maximum_iterations -return_same_structure",
    ),
    Row(
        "scan",
        "fn elems initializer parallel_iterations back_prop swap_memory infer_shape reverse name",
    ),
    Row(
        "map_fn",
        "fn elems / dtype>fn_output_signature parallel_iterations back_prop swap_memory "
        "infer_shape name",
    ),
    Row("foldl foldr", "fn elems initializer parallel_iterations back_prop swap_memory name"),
    Row(
        "Variable",
        "initial_value trainable -collections validate_shape -caching_device name !variable_def "
        "dtype -expected_shape !import_scope constraint -use_resource "
        "synchronization aggregation shape",
    ),
    Row("assign", "ref value !validate_shape -use_locking -name", "{ref}.assign({value})"),
    Row("assign_add", "ref value -use_locking -name", "{ref}.assign_add({value})"),
    Row("assign_sub", "ref value -use_locking -name", "{ref}.assign_sub({value})"),
    *(
        Row(
            f"scatter_{change}",
            "ref indices updates -use_locking -name",
            f"{{ref}}.scatter_{change}(tf.IndexedSlices({{updates}}, {{indices}}))",
        )
        for change in ("update", "add", "sub")
    ),
    Row("train.global_step", "-sess global_step_tensor", "int({global_step_tensor}.numpy())"),
    Row("train.checkpoint_exists", "checkpoint_prefix", "helpers.checkpoint_exists"),
    Row("nn.crelu", "features / name axis"),
    Row("nn.softmax nn.log_softmax", "logits axis name / dim>axis"),
    Row("nn.l2_normalize", "x axis epsilon name / dim>axis"),
    Row("nn.moments", "x axes shift / name keep_dims>keepdims keepdims"),
    Row(
        "nn.xw_plus_b",
        "x weights biases -name",
        "tf.nn.bias_add(tf.matmul({x}, {weights}), {biases})",
    ),
    Row("nn.in_top_k", "/ predictions targets k name", "tf.math.in_top_k"),
    Row(
        "nn.dropout",
        "x / keep_prob>rate noise_shape seed name rate",
        values={"keep_prob": "1 - {}"},
    ),
    Row("nn.embedding_lookup", "params ids -partition_strategy name -validate_indices max_norm"),
    Row(
        "nn.conv1d",
        "value>input filters stride padding -use_cudnn_on_gpu data_format name input dilations",
    ),
    Row(
        "nn.conv2d",
        "input filter>filters strides padding -use_cudnn_on_gpu data_format dilations name filters",
    ),
    Row("nn.conv3d", "input filter>filters strides padding data_format dilations name / filters"),
    Row(
        "nn.conv2d_transpose",
        "value>input filter>filters output_shape strides padding data_format / name "
        "input filters dilations",
    ),
    Row(
        "nn.conv3d_transpose",
        "value>input filter>filters output_shape strides padding data_format / name "
        "input filters dilations",
    ),
    Row(
        "nn.convolution",
        "input filter>filters / padding strides dilation_rate>dilations name data_format "
        "filters dilations",
    ),
    Row(
        "nn.separable_conv2d",
        "input depthwise_filter pointwise_filter strides padding / rate>dilations name "
        "data_format dilations",
    ),
    Row(
        "nn.depthwise_conv2d",
        "input filter strides padding / rate>dilations name data_format dilations",
    ),
    Row(
        "nn.max_pool",
        "value>input ksize strides padding data_format name / input",
        "tf.nn.max_pool2d",
    ),
    Row(
        "nn.avg_pool",
        "value>input ksize strides padding data_format name / input",
        "tf.nn.avg_pool2d",
    ),
    Row(
        "nn.softmax_cross_entropy_with_logits",
        "-_sentinel labels logits dim>axis name axis",
        when=_is_data("labels"),
    ),
    Row(
        "nn.softmax_cross_entropy_with_logits",
        "-_sentinel labels logits dim>axis name axis",
        values={"labels": "tf.stop_gradient({})"},
    ),
    Row(
        "nn.softmax_cross_entropy_with_logits_v2",
        "labels logits axis name / dim>axis",
        "tf.nn.softmax_cross_entropy_with_logits",
    ),
    Row(
        "nn.sparse_softmax_cross_entropy_with_logits nn.sigmoid_cross_entropy_with_logits",
        "-_sentinel labels logits name",
    ),
    Row("nn.weighted_cross_entropy_with_logits", "labels logits pos_weight name / targets>labels"),
    Row("nn.nce_loss", f"{_SAMPLED} remove_accidental_hits -partition_strategy name"),
    Row(
        "nn.sampled_softmax_loss",
        f"{_SAMPLED} remove_accidental_hits -partition_strategy name seed",
    ),
    Row(
        "image.resize_nearest_neighbor",
        "/ images size align_corners name half_pixel_centers",
        "tf.raw_ops.ResizeNearestNeighbor",
    ),
    Row(
        "image.resize_bilinear",
        "/ images size align_corners name half_pixel_centers",
        "tf.raw_ops.ResizeBilinear",
    ),
    Row(
        "image.resize_images",
        "images size method align_corners !preserve_aspect_ratio -name",
        "helpers.resize_images",
    ),
    Row(
        "contrib.layers.one_hot_encoding",
        "labels>indices num_classes>depth on_value off_value !outputs_collections -scope",
        "tf.one_hot",
    ),
    Row(
        "contrib.losses.softmax_cross_entropy",
        "/ logits onehot_labels weights label_smoothing -scope",
        "helpers.softmax_cross_entropy",
    ),
    Row("losses.hinge_loss", f"labels logits {_LOSS}", "helpers.hinge_loss"),
    Row("losses.mean_squared_error", f"labels predictions {_LOSS}", "helpers.mean_squared_error"),
    Row("losses.absolute_difference", f"labels predictions {_LOSS}", "helpers.absolute_difference"),
    Row(
        "losses.huber_loss",
        "labels predictions weights delta -scope -loss_collection !reduction",
        "helpers.huber_loss",
    ),
    Row(
        "losses.log_loss",
        "labels predictions weights epsilon -scope -loss_collection !reduction",
        "helpers.log_loss",
    ),
    Row(
        "losses.softmax_cross_entropy",
        "onehot_labels logits weights label_smoothing -scope -loss_collection !reduction",
        "helpers.softmax_cross_entropy",
    ),
    Row(
        "losses.sigmoid_cross_entropy",
        "multi_class_labels logits weights label_smoothing -scope -loss_collection !reduction",
        "helpers.sigmoid_cross_entropy",
    ),
    Row(
        "losses.sparse_softmax_cross_entropy",
        f"labels logits {_LOSS}",
        "helpers.sparse_softmax_cross_entropy",
    ),
    Row(
        "contrib.seq2seq.sequence_loss",
        "logits targets weights !average_across_timesteps !average_across_batch "
        "!sum_over_timesteps !sum_over_batch !softmax_loss_function -name",
        "helpers.sequence_loss",
    ),
    Row(
        "contrib.legacy_seq2seq.sequence_loss_by_example",
        "logits targets weights average_across_timesteps !softmax_loss_function -name",
        "helpers.sequence_loss_by_example",
    ),
    Row("summary.scalar", f"name tensor {_SUMMARIES}", "helpers.scalar_summary"),
    Row("summary.histogram", f"name values {_SUMMARIES}", "helpers.histogram_summary"),
    Row("summary.image", f"name tensor max_outputs {_SUMMARIES}", "helpers.image_summary"),
    Row("summary.merge", "inputs -collections -name", "list({inputs})"),
    Row(
        "summary.FileWriter",
        "logdir -graph max_queue -flush_secs -graph_def filename_suffix -session",
        "tf.summary.create_file_writer",
    ),
    Row("data.make_one_shot_iterator", "dataset", "iter({dataset})"),
    Row("data.make_initializable_iterator", "dataset -shared_name", "iter({dataset})"),
    Row(
        "parse_single_example",
        "serialized features / name example_names",
        "tf.io.parse_single_example",
    ),
    Row("parse_example", "serialized features / name example_names", "tf.io.parse_example"),
    Row(
        "decode_raw",
        "input_bytes out_type little_endian / name bytes>input_bytes",
        "tf.io.decode_raw",
    ),
    Row(
        "decode_csv",
        "records record_defaults field_delim use_quote_delim / name na_value select_cols",
        "tf.io.decode_csv",
    ),
    Row("gfile.Exists", "filename>path", "tf.io.gfile.exists"),
    Row("gfile.IsDirectory", "dirname>path", "tf.io.gfile.isdir"),
    Row("gfile.ListDirectory", "dirname>path", "tf.io.gfile.listdir"),
    Row("gfile.MakeDirs", "dirname>path", "tf.io.gfile.makedirs"),
    Row("gfile.DeleteRecursively", "dirname>path", "tf.io.gfile.rmtree"),
    Row("gfile.Glob", "filename>pattern", "tf.io.gfile.glob"),
    Row("gfile.FastGFile", "name mode", "tf.io.gfile.GFile"),
]
