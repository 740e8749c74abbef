"""cuDNN's flat buffer of parameters, and its conversion to and from the variables of cells.

A pass is one direction of one layer. The buffer holds the matrices of every pass, and then the
biases of every pass. Within a pass, those for the input come before those for the state.
"""

from __future__ import annotations

from typing import NamedTuple, Sequence

from tfbridge._base.types import Tensor
from tfbridge._v1.overlay import module_at
from tfbridge.errors import ConfigurationError, UnsupportedArgumentError

tf = module_at("")


class Pass(NamedTuple):
    """The kernels are `(features, gates * units)`, with the gates in cuDNN's order."""

    input_kernel: Tensor
    state_kernel: Tensor
    input_bias: Tensor
    state_bias: Tensor


def count_directions(direction: str) -> int:
    if direction not in ("unidirectional", "bidirectional"):
        raise ConfigurationError(
            f"direction is {direction!r}. Give 'unidirectional' or 'bidirectional'."
        )
    return 2 if direction == "bidirectional" else 1


def check_input_mode(input_mode: str, is_as_wide_as_state: bool = False) -> None:
    if input_mode not in ("linear_input", "skip_input", "auto_select"):
        raise ConfigurationError(
            f"input_mode is {input_mode!r}. Give 'linear_input'. A cuDNN layer takes no input "
            "size, which it reads from its first input."
        )
    if input_mode == "skip_input" or (input_mode == "auto_select" and is_as_wide_as_state):
        raise UnsupportedArgumentError(
            f"input_mode={input_mode!r} leaves the input unprojected here, which is not supplied. "
            "Use 'linear_input'."
        )


class Converter:
    """The layout of a plain RNN, whose cell has one kernel and one bias."""

    gates = 1
    # For each pass: the cell's scope, and the scopes in it that hold a kernel and a bias.
    cell_name = "basic_rnn_cell"
    parts: tuple[str, ...] = ("",)

    def __init__(
        self,
        num_layers: int,
        num_units: int,
        input_size: int,
        num_proj: int | None = None,
        input_mode: str = "linear_input",
        direction: str = "unidirectional",
    ) -> None:
        if num_proj:
            raise UnsupportedArgumentError(
                f"num_proj={num_proj} is not supplied for cuDNN's parameters. Use an LSTMCell."
            )
        check_input_mode(input_mode, input_size == num_units)
        self._units, self._directions = num_units, count_directions(direction)
        layers = [input_size] + [self._directions * num_units] * (num_layers - 1)
        self._widths = [features for features in layers for _ in range(self._directions)]

    def matrix_shapes(self) -> list[tuple[int, int]]:
        """One for each gate, in the order of the buffer. Each has a bias as long as its rows."""
        return [
            (self._units, columns)
            for features in self._widths
            for columns in [features] * self.gates + [self._units] * self.gates
        ]

    def variable_names(self) -> list[str]:
        """The names of the cells' kernels, and then of their biases."""
        if self._directions == 1:
            scopes = [f"rnn/multi_rnn_cell/cell_{n}" for n in range(len(self._widths))]
        else:
            scopes = [
                f"stack_bidirectional_rnn/cell_{n // 2}/bidirectional_rnn/{('fw', 'bw')[n % 2]}"
                for n in range(len(self._widths))
            ]
        return [
            f"{scope}/{self.cell_name}/{part}{leaf}"
            for leaf in ("kernel", "bias")
            for scope in scopes
            for part in self.parts
        ]

    def passes(self, buffer: Tensor) -> list[Pass]:
        rows = self.gates * self._units
        columns = [size for features in self._widths for size in (features, self._units)]
        pieces = tf.split(buffer, [rows * size for size in columns] + [rows] * len(columns))
        kernels = [tf.transpose(tf.reshape(p, [rows, size])) for p, size in zip(pieces, columns)]
        biases = pieces[len(columns) :]
        return list(map(Pass, kernels[::2], kernels[1::2], biases[::2], biases[1::2]))

    def opaque_to_tf_canonical(self, opaque_param: Tensor) -> tuple[list[Tensor], list[Tensor]]:
        pairs = [pair for one in self.passes(opaque_param) for pair in self._to_cell(one)]
        return [kernel for kernel, _ in pairs], [bias for _, bias in pairs]

    def tf_canonical_to_opaque(
        self, tf_canonicals: Sequence[Tensor], weights_proj: None = None
    ) -> Tensor:
        if weights_proj is not None:
            raise UnsupportedArgumentError("weights_proj is not supplied. Use an LSTMCell.")
        names, each = self.variable_names(), len(self.parts)
        if len(tf_canonicals) != len(names):
            raise ConfigurationError(f"Got {len(tf_canonicals)} tensors. Give these: {names}.")
        pairs = list(zip(tf_canonicals, tf_canonicals[len(names) // 2 :]))
        passes = [
            self._from_cell(pairs[n * each : (n + 1) * each], features)
            for n, features in enumerate(self._widths)
        ]
        matrices = [tf.reshape(tf.transpose(kernel), [-1]) for one in passes for kernel in one[:2]]
        return tf.concat(matrices + [bias for one in passes for bias in one[2:]], 0)

    def _to_cell(self, one: Pass) -> list[tuple[Tensor, Tensor]]:
        return [(tf.concat(one[:2], 0), one.input_bias + one.state_bias)]

    def _from_cell(self, pairs: list[tuple[Tensor, Tensor]], features: int) -> Pass:
        kernel, bias = pairs[0]
        # Only the sum of the two biases has an effect, so each takes half.
        return Pass(kernel[:features], kernel[features:], bias / 2, bias / 2)


class CudnnParamsFormatConverterTanh(Converter):
    pass


class CudnnParamsFormatConverterRelu(Converter):
    pass


def _swap_middle_gates(values: Tensor) -> Tensor:
    """cuDNN puts the forget gate before the candidate, and the cells put it after."""
    first, second, third, fourth = tf.split(values, 4, -1)
    return tf.concat([first, third, second, fourth], -1)


class CudnnParamsFormatConverterLSTM(Converter):
    gates = 4
    cell_name = "cudnn_compatible_lstm_cell"

    def _to_cell(self, one: Pass) -> list[tuple[Tensor, Tensor]]:
        return super()._to_cell(Pass(*map(_swap_middle_gates, one)))

    def _from_cell(self, pairs: list[tuple[Tensor, Tensor]], features: int) -> Pass:
        return Pass(*map(_swap_middle_gates, super()._from_cell(pairs, features)))


class CudnnParamsFormatConverterGRU(Converter):
    gates = 3
    cell_name = "cudnn_compatible_gru_cell"
    parts = ("gates/", "candidate/input_projection/", "candidate/hidden_projection/")

    def _to_cell(self, one: Pass) -> list[tuple[Tensor, Tensor]]:
        gates = Pass(*(values[..., : -self._units] for values in one))
        candidate = Pass(*(values[..., -self._units :] for values in one))
        return [
            *super()._to_cell(gates),
            (candidate.input_kernel, candidate.input_bias),
            (candidate.state_kernel, candidate.state_bias),
        ]

    def _from_cell(self, pairs: list[tuple[Tensor, Tensor]], features: int) -> Pass:
        gates = super()._from_cell(pairs[:1], features)
        kernels, biases = zip(*pairs[1:])
        return Pass(*(tf.concat(both, -1) for both in zip(gates, kernels + biases)))
