"""What makes a `Saver` write a flat buffer under the variable names of the compatible cells."""

from __future__ import annotations

from typing import Any, Sequence

from tfbridge._base.types import Operation, Tensor, Variable
from tfbridge._v1.supplied.contrib.cudnn_rnn import _parameters
from tfbridge._v1.supplied.contrib.cudnn_rnn._parameters import tf
from tfbridge._v1.upstream import upstream

_saving = upstream("python.training.saving.saveable_object")
_SaveableObject: Any = _saving.SaveableObject


class Saveable(_SaveableObject):
    converter: type[_parameters.Converter]

    def __init__(
        self,
        opaque_params: Variable,
        num_layers: int,
        num_units: int,
        input_size: int,
        input_mode: str = "linear_input",
        direction: str = "unidirectional",
        scope: Any = None,
        name: str = "cudnn_rnn_saveable",
    ) -> None:
        self._buffer = opaque_params
        self.format_converter = self.converter(
            num_layers, num_units, input_size, None, input_mode, direction
        )
        kernels, biases = self.format_converter.opaque_to_tf_canonical(opaque_params)
        prefix = getattr(scope, "name", scope)
        specs = [
            _saving.SaveSpec(tensor, "", f"{prefix}/{key}" if prefix else key)
            for tensor, key in zip(kernels + biases, self.format_converter.variable_names())
        ]
        # A Saver refuses two entries for one op, and the variable is an entry of its own.
        super().__init__(tf.identity(opaque_params), specs, name)

    def restore(self, restored_tensors: Sequence[Tensor], restored_shapes: Any) -> Operation:
        buffer = self.format_converter.tf_canonical_to_opaque(restored_tensors)
        return tf.assign(self._buffer, buffer)


class CudnnLSTMSaveable(Saveable):
    converter = _parameters.CudnnParamsFormatConverterLSTM


class CudnnGRUSaveable(Saveable):
    converter = _parameters.CudnnParamsFormatConverterGRU


class CudnnRNNTanhSaveable(Saveable):
    converter = _parameters.CudnnParamsFormatConverterTanh


class CudnnRNNReluSaveable(Saveable):
    converter = _parameters.CudnnParamsFormatConverterRelu
