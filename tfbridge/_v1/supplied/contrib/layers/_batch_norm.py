"""`batch_norm`.

1.15 picks one of three implementations from the arguments. They differ in ways that reach the
numbers and the order of variables; each difference is named here where it is reproduced.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Callable

from tfbridge._v1.overlay import module_at
from tfbridge._v1.supplied.contrib.framework._arg_scope import add_arg_scope
from tfbridge._v1.supplied.contrib.layers._initializers import ONES, ZEROS
from tfbridge._v1.supplied.contrib.layers._layer import Layer, Layout, collect
from tfbridge._v1.supplied.contrib.layers.utils import constant_value, smart_cond
from tfbridge._v1.upstream import upstream
from tfbridge.errors import UnsupportedArgumentError

tf = module_at("")

_DEFAULTS = {"beta": ZEROS, "gamma": ONES, "moving_mean": ZEROS, "moving_variance": ONES}
# 1.15 raises a smaller epsilon to this for the fused kernel.
_LEAST_FUSED_EPSILON = 1.001e-5


@dataclass
class _MovingStatistics:
    mean: Any
    variance: Any
    decay: Any
    debias_mean: bool
    is_training: Any
    collections: Any
    frozen: bool

    def follow(self, mean: Any, variance: Any) -> list[Any]:
        """Move towards a batch's statistics. Gives the updates that no collection will run."""
        known = constant_value(self.is_training)
        if self.frozen or (known is not None and not known):
            return []
        updates = [
            self._update(self.mean, mean, self.debias_mean),
            self._update(self.variance, variance, debias=False),
        ]
        if self.collections is None:
            return updates
        for update in updates:
            tf.add_to_collections(self.collections, update)
        return []

    def _update(self, average: Any, value: Any, debias: bool) -> Any:
        move = upstream("python.training.moving_averages").assign_moving_average
        return smart_cond(
            self.is_training,
            lambda: tf.identity(move(average, value, self.decay, zero_debias=debias)),
            lambda: tf.identity(average),
        )


def _after(updates: list[Any], tensor: Any) -> Any:
    with tf.control_dependencies(updates):
        return tf.identity(tensor) if updates else tensor


def _fused(
    inputs: Any, layout: Layout, moving: _MovingStatistics, beta: Any, gamma: Any, epsilon: float
) -> Any:
    """The moving variance follows the unbiased estimate here, and the biased one otherwise."""
    images = Layout(2, layout.channels_first)
    channels, dtype = layout.channels(inputs), moving.mean.dtype.base_dtype
    batch = inputs if layout.rank == 2 else tf.reshape(inputs, images.arrange(-1, [1, 1], channels))
    gamma = tf.ones([channels], dtype) if gamma is None else gamma
    beta = tf.zeros([channels], dtype) if beta is None else beta

    def normalize(**statistics: Any) -> Any:
        return tf.nn.fused_batch_norm(
            batch,
            gamma,
            beta,
            epsilon=max(epsilon, _LEAST_FUSED_EPSILON),
            data_format=images.data_format,
            is_training=not statistics,
            **statistics,
        )

    outputs, mean, variance = smart_cond(
        moving.is_training, normalize, lambda: normalize(mean=moving.mean, variance=moving.variance)
    )
    outputs = _after(moving.follow(mean, variance), outputs)
    return outputs if layout.rank == 2 else tf.reshape(outputs, tf.shape(inputs))


def _unfused(
    inputs: Any,
    layout: Layout,
    moving: _MovingStatistics,
    beta: Any,
    gamma: Any,
    epsilon: float,
    batch_weights: Any,
) -> Any:
    def of_batch() -> Any:
        values = tf.cast(inputs, moving.mean.dtype.base_dtype)
        axes = [0, *layout.spatial_axes]
        if batch_weights is None:
            return tuple(tf.nn.moments(values, axes))
        weights = tf.reshape(batch_weights, [-1] + [1] * (layout.rank + 1))
        return tuple(tf.nn.weighted_moments(values, axes, weights))

    mean, variance = smart_cond(
        moving.is_training,
        of_batch,
        lambda: (tf.identity(moving.mean), tf.identity(moving.variance)),
    )
    updates = moving.follow(mean, variance)
    terms = [
        None if term is None else layout.spread(tf.cast(term, inputs.dtype.base_dtype))
        for term in (_after(updates, mean), _after(updates, variance), beta, gamma)
    ]
    return tf.nn.batch_normalization(inputs, *terms, epsilon)


@add_arg_scope
def batch_norm(
    inputs: Any,
    decay: Any = 0.999,
    center: bool = True,
    scale: bool = False,
    epsilon: float = 0.001,
    activation_fn: Any = None,
    param_initializers: Any = None,
    param_regularizers: Any = None,
    updates_collections: Any = tf.GraphKeys.UPDATE_OPS,
    is_training: Any = True,
    reuse: Any = None,
    variables_collections: Any = None,
    outputs_collections: Any = None,
    trainable: bool = True,
    batch_weights: Any = None,
    fused: bool | None = None,
    data_format: str = "NHWC",
    zero_debias_moving_mean: bool = False,
    scope: Any = None,
    renorm: bool = False,
    renorm_clipping: Any = None,
    renorm_decay: float = 0.99,
    adjustment: Any = None,
) -> Any:
    """With `updates_collections=None`, computing the output also updates the moving statistics."""
    if renorm or adjustment is not None:
        raise UnsupportedArgumentError(
            f"contrib's batch_norm is supplied without {'renorm' if renorm else 'adjustment'}. "
            "Use tf.layers.batch_normalization, whose variables have the same names."
        )
    layer = Layer(scope, reuse, None, outputs_collections, trainable, activation_fn)
    with layer.open("BatchNorm", inputs) as inputs:
        layout = Layout.of(inputs, data_format)
        fused = fused in (None, True) and batch_weights is None and layout.rank in (0, 2)
        like_tf_layers = (
            updates_collections == tf.GraphKeys.UPDATE_OPS
            and batch_weights is None
            and not zero_debias_moving_mean
            and not (fused and layout.rank == 0)
        )
        if (fused or like_tf_layers) and layer.dtype in (tf.float16, tf.bfloat16):
            layer.dtype = tf.float32
        shape = [layout.channels(inputs)]
        initializers = {**_DEFAULTS, **(param_initializers or {})}
        # The third implementation never applied these, and the loss must stay 1.15's.
        regularizers = (param_regularizers or {}) if fused or like_tf_layers else {}

        get: Callable[..., Any] = layer.weight if like_tf_layers else layer.variable
        wanted = ["beta"] * bool(center) + ["gamma"] * bool(scale)
        learned = {
            name: get(name, shape, initializers[name], regularizers.get(name))
            for name in (reversed(wanted) if like_tf_layers else wanted)
        }
        with tf.variable_scope(tf.get_variable_scope(), auxiliary_name_scope=False) as whole:
            whole.set_partitioner(None)
            mean, variance = (
                layer.variable(name, shape, initializers[name], trainable=False)
                for name in ("moving_mean", "moving_variance")
            )
        statistics = {"moving_mean": mean, "moving_variance": variance}
        order = [*statistics, *wanted] if like_tf_layers else [*wanted, *statistics]
        for name in order:
            collect(variables_collections, name, {**learned, **statistics}[name])
        moving = _MovingStatistics(
            mean,
            variance,
            decay,
            zero_debias_moving_mean,
            is_training,
            updates_collections,
            frozen=like_tf_layers and not trainable,
        )
        beta, gamma = learned.get("beta"), learned.get("gamma")
        if fused:
            outputs = _fused(inputs, layout, moving, beta, gamma, epsilon)
        else:
            outputs = _unfused(inputs, layout, moving, beta, gamma, epsilon, batch_weights)
        outputs.set_shape(inputs.shape)
        return layer.finish(outputs)
