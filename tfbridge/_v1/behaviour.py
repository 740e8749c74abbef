"""Where 1.15's ops give something else on the newest TensorFlow. It imports no TensorFlow.

tests/v1/test_sweep.py fails on any difference that is not here. `tfbridge check` reports from this
table, and docs/reference/v1-behaviour.md shows it.
"""

from __future__ import annotations

from typing import NamedTuple


class Change(NamedTuple):
    names: str  # Below `tf`, with spaces between them.
    aspects: str  # A pattern for what the sweep observes, such as "nan gradient".
    differs: str
    # What the source must show for `check` to report a call: "call", "non-finite", "bytes",
    # "epsilon", "numbers", "names" or "given name". None if it raises, or the source cannot tell.
    reported: str | None


CHANGES = {
    "extreme-of-nan": Change(
        "reduce_max reduce_min unsorted_segment_max unsorted_segment_min segment_max segment_min "
        "sparse.reduce_max sparse.reduce_max_sparse sparse.maximum sparse.minimum nn.max_pool3d "
        "layers.max_pooling3d nn.top_k nn.max_pool_with_argmax",
        "nan.*",
        "1.15 mostly passes over a NaN, and here it spreads. Replace NaNs first, with tf.where.",
        "non-finite",
    ),
    "sign-of-nan": Change(
        "sign", "nan", "The sign of NaN is 0 on 1.15, and NaN here.", "non-finite"
    ),
    "nan-limit": Change(
        "clip_by_value", "nan", "1.15 ignores a limit that is NaN, and here it gives NaN.", None
    ),
    "gradient-at-nan": Change(
        "abs Tensor.__abs__ maximum minimum nn.elu nn.selu norm math.bessel_i1e "
        "image.total_variation losses.absolute_difference losses.huber_loss nn.moments",
        "(nan|inf) gradient",
        "Where an input is not finite, a gradient may be NaN on one version only. `maximum` and "
        "`minimum` send it to their first argument there, and 1.15 to the second.",
        None,
    ),
    "poles": Change(
        "sqrt rsqrt pow lgamma digamma lbeta igamma igammac zeta polygamma betainc cumprod angle "
        "math.xlogy math.bessel_i0 math.cumulative_logsumexp saturate_cast nn.lrn nn.dropout "
        "layers.dropout image.rgb_to_hsv fft fft2d fft3d ifft ifft2d ifft3d signal.irfft "
        "signal.irfft2d signal.irfft3d signal.rfft signal.rfft2d signal.rfft3d signal.dct "
        "signal.stft signal.inverse_stft signal.mfccs_from_log_mel_spectrograms",
        "(inf|nan|ties|large).*",
        "At a pole, or for an input that is not finite, one version gives NaN and the other a "
        "limit: `sqrt(inf)`, a dropped infinity, or `cumprod`'s gradient at 0.",
        None,
    ),
    "mean-of-nothing": Change(
        "nn.embedding_lookup_sparse nn.weighted_moments nn.compute_average_loss",
        ".*",
        "Where there are no weights to divide by, 1.15 gives NaN and this gives 0.",
        None,
    ),
    "empty-batch": Change(
        "layers.batch_normalization nn.depthwise_conv2d nn.depthwise_conv2d_native "
        "nn.separable_conv2d layers.separable_conv1d layers.separable_conv2d",
        "empty.*",
        "An empty batch can make moving statistics NaN here. A depthwise filter's gradient is "
        "then undefined on both versions.",
        None,
    ),
    "no-segments": Change(
        "sparse.segment_mean sparse.segment_sqrt_n sparse.segment_sum",
        "empty gradient",
        "With no indices, the gradient is zeros of the data's shape here, and not on 1.15.",
        None,
    ),
    "lost-name": Change(
        "scatter_nd_add scatter_nd_sub scatter_nd_update",
        "given name",
        "`name=` does not name the result. Name it with tf.identity.",
        "given name",
    ),
    "angle-of-real": Change(
        "angle", ".*", "The angle of a negative real number is 0 on 1.15, and pi here.", "call"
    ),
    "divided-numbers": Change(
        "divide",
        "types",
        "Of two Python numbers it gives float32 on 1.15, and float64 here. Cast the result.",
        "numbers",
    ),
    "standardized-bytes": Change(
        "image.per_image_standardization",
        "types|ordinary",
        "Of an integer image, 1.15 gives integers. Here it gives floats, as 1.13 did.",
        "bytes",
    ),
    "small-epsilon": Change(
        "nn.fused_batch_norm",
        "ties.*",
        "1.15 raises `epsilon` to 1.001e-5, and here a smaller one counts. Write 1.001e-5.",
        "epsilon",
    ),
    "tied-boxes": Change(
        "image.non_max_suppression image.non_max_suppression_with_scores "
        "image.non_max_suppression_padded",
        "ties|nan",
        "Boxes of equal or NaN scores are taken in another order.",
        None,
    ),
    "uneven-overlaps": Change(
        "image.non_max_suppression_overlaps",
        ".*",
        "Other boxes are kept if the overlaps are not symmetric, or if scores are equal.",
        "call",
    ),
    "formatted-text": Change(
        "strings.format", "ordinary", "1.15 escapes bytes outside ASCII, and this does not.", "call"
    ),
    "known-channels": Change(
        "image.adjust_jpeg_quality", "types", "The number of channels is known here.", None
    ),
    "stricter": Change(
        "bincount unravel_index nn.softmax nn.fractional_avg_pool nn.fractional_max_pool "
        "nn.uniform_candidate_sampler nn.log_uniform_candidate_sampler "
        "nn.sigmoid_cross_entropy_with_logits nn.softmax_cross_entropy_with_logits "
        "nn.sparse_softmax_cross_entropy_with_logits",
        "error",
        "These raise where 1.15 did not: for some empty, non-finite or out-of-range inputs, for "
        "the gradient of `bincount`'s weights, and for a cross entropy given `None` first.",
        None,
    ),
    "op-names": Change(
        "accumulate_n angle batch_gather bincount confusion_matrix divide einsum gather linspace "
        "matrix_triangular_solve parse_example parse_single_example random_uniform "
        "reduce_logsumexp repeat tanh image.decode_image image.per_image_standardization "
        "image.ssim layers.dropout linalg.logdet linalg.normalize math.bessel_i0 math.bessel_i0e "
        "math.bessel_i1 math.bessel_i1e math.xdivy nn.compute_average_loss nn.dropout "
        "nn.embedding_lookup nn.max_pool_v2 signal.dct signal.frame signal.inverse_stft "
        "signal.overlap_and_add sparse.cross strings.bytes_split",
        "names|given name",
        "The result's op has another name, such as `dropout/SelectV2` for `dropout/mul_1`. To "
        "fetch it by name, give it one with tf.identity.",
        "names",
    ),
}
