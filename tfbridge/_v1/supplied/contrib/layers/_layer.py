"""What every layer with variables does: open a scope, get its weights, and finish its output."""

from __future__ import annotations

import contextlib
from dataclasses import dataclass
from typing import Any, Callable, Iterator

from tfbridge._v1.overlay import module_at
from tfbridge._v1.supplied.contrib.framework._variables import add_once, model_variable
from tfbridge._v1.supplied.contrib.layers import utils
from tfbridge.errors import ConfigurationError, UnsupportedArgumentError

tf = module_at("")

_CHANNELS_LAST = {1: "NWC", 2: "NHWC", 3: "NDHWC"}
_CHANNELS_FIRST = {1: "NCW", 2: "NCHW", 3: "NCDHW"}
_SLIM_NAMES = {"kernel": "weights", "bias": "biases"}


@dataclass
class Layout:
    """Where the channels are, among a batch axis and `rank` spatial ones."""

    rank: int
    channels_first: bool

    @classmethod
    def of(cls, inputs: Any, data_format: str | None, rank: int | None = None) -> Layout:
        """`rank` is the number of spatial axes that `inputs` must have, if it matters."""
        formats = [*_CHANNELS_LAST.values(), *_CHANNELS_FIRST.values()]
        if data_format is not None and data_format not in formats:
            raise ConfigurationError(f"data_format must be one of {formats}, not {data_format!r}.")
        axes = inputs.shape.ndims
        if axes is None or rank not in (None, axes - 2):
            wanted = "a known number of" if rank is None else rank + 2
            raise ConfigurationError(
                f"The layer needs an input with {wanted} axes, but its shape is {inputs.shape}. "
                "Use tf.reshape or set_shape."
            )
        return cls(axes - 2, data_format in _CHANNELS_FIRST.values())

    @property
    def data_format(self) -> str:
        return (_CHANNELS_FIRST if self.channels_first else _CHANNELS_LAST)[self.rank]

    @property
    def spatial_axes(self) -> list[int]:
        return [axis + 1 + self.channels_first for axis in range(self.rank)]

    def channels(self, inputs: Any) -> int:
        order = "channels_first" if self.channels_first else "channels_last"
        return utils.channel_dimension(inputs.shape, order)

    def per_axis(self, value: Any) -> list[int]:
        return list(utils.n_positive_integers(self.rank, value))

    def arrange(self, batch: Any, spatial: Any, channels: Any) -> list[Any]:
        return [batch, channels, *spatial] if self.channels_first else [batch, *spatial, channels]

    def window(self, value: Any) -> list[int]:
        return self.arrange(1, self.per_axis(value), 1)

    def spread(self, per_channel: Any) -> Any:
        """Shape a vector so that it broadcasts along the channels."""
        if per_channel is None or not self.channels_first:
            return per_channel
        return tf.reshape(per_channel, self.arrange(1, [1] * self.rank, -1))

    def add_bias(self, outputs: Any, biases: Any) -> Any:
        if self.channels_first and self.rank != 2:
            return outputs + self.spread(biases)
        return tf.nn.bias_add(outputs, biases, "NCHW" if self.channels_first else "NHWC")


def padding_name(padding: Any) -> str:
    if str(padding).upper() not in ("SAME", "VALID"):
        raise UnsupportedArgumentError(
            f"padding={padding!r} is not supported. Use 'SAME', or tf.pad and then 'VALID'."
        )
    return padding.upper()


def _as_model_variable(getter: Callable[..., Any], name: str, **options: Any) -> Any:
    """What a normalizer or an activation creates belongs to the model too, under slim's names."""
    scope, slash, leaf = name.rpartition("/")
    keys = [tf.GraphKeys.GLOBAL_VARIABLES, tf.GraphKeys.MODEL_VARIABLES]
    options["collections"] = list(dict.fromkeys([*(options.get("collections") or ()), *keys]))
    return getter(scope + slash + _SLIM_NAMES.get(leaf, leaf), **options)


@dataclass
class Layer:
    """One call of a layer function. Its fields are the arguments that those functions share."""

    scope: Any
    reuse: Any
    variables_collections: Any
    outputs_collections: Any
    trainable: bool
    activation_fn: Any

    @contextlib.contextmanager
    def open(self, default_name: str, inputs: Any, adopts: bool = False) -> Iterator[Any]:
        """Enter the scope, and give `inputs` as a tensor."""
        getter = _as_model_variable if adopts else None
        with tf.variable_scope(
            self.scope, default_name, [inputs], reuse=self.reuse, custom_getter=getter
        ) as scope:
            tensor = tf.convert_to_tensor(inputs)
            self.name, self.dtype = scope.name, tensor.dtype.base_dtype
            yield tensor

    def variable(
        self,
        name: str,
        shape: Any,
        initializer: Any,
        regularizer: Any = None,
        *,
        kind: str | None = None,
        trainable: bool = True,
    ) -> Any:
        """A variable whose `regularizer` takes the place of its scope's."""
        trainable = trainable and self.trainable
        variable = model_variable(
            name,
            shape=shape,
            dtype=self.dtype,
            initializer=initializer,
            regularizer=regularizer,
            trainable=trainable,
        )
        collect(self.variables_collections, kind or name, variable)
        return variable

    def weight(
        self, name: str, shape: Any, initializer: Any, regularizer: Any, kind: str | None = None
    ) -> Any:
        """A variable whose `regularizer` adds to its scope's, as with tf.layers."""
        known = len(tf.get_collection_ref(tf.GraphKeys.GLOBAL_VARIABLES))
        variable = self.variable(name, shape, initializer, kind=kind)
        created = tf.get_collection_ref(tf.GraphKeys.GLOBAL_VARIABLES)[known:]
        if regularizer and created:
            # A penalty made inside a loop or a branch could not be added to the loss.
            with tf.control_dependencies(None), tf.name_scope(f"{name}/Regularizer"):
                penalties = [regularizer(part) for part in _parts(variable)]
            for penalty in penalties:
                if penalty is not None:
                    tf.add_to_collection(tf.GraphKeys.REGULARIZATION_LOSSES, penalty)
        return variable

    def finish(self, outputs: Any, normalizer_fn: Any = None, normalizer_params: Any = None) -> Any:
        if normalizer_fn is not None:
            outputs = normalizer_fn(outputs, **(normalizer_params or {}))
        if self.activation_fn is not None:
            outputs = self.activation_fn(outputs)
        return utils.collect_named_outputs(self.outputs_collections, self.name, outputs)


def collect(variables_collections: Any, kind: str, variable: Any) -> None:
    for key in utils.get_variable_collections(variables_collections, kind) or ():
        for part in _parts(variable):
            add_once(key, part)


def _parts(variable: Any) -> list[Any]:
    is_partitioned = hasattr(variable, "_get_variable_list")
    return list(variable) if is_partitioned else [variable]
