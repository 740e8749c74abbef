"""`tf.contrib.rnn`: the core cells and loops under their older names, and its own."""

from tfbridge._v1.overlay import module_at
from tfbridge._v1.supplied.contrib.rnn._base import LayerRNNCell, LSTMStateTuple, RNNCell
from tfbridge._v1.supplied.contrib.rnn._block_cells import (
    GRUBlockCell,
    GRUBlockCellV2,
    LSTMBlockCell,
)
from tfbridge._v1.supplied.contrib.rnn._cells import LayerNormBasicLSTMCell, NASCell
from tfbridge._v1.supplied.contrib.rnn._stacks import (
    stack_bidirectional_dynamic_rnn,
    stack_bidirectional_rnn,
)
from tfbridge._v1.supplied.contrib.rnn._wrappers import (
    AttentionCellWrapper,
    EmbeddingWrapper,
    HighwayWrapper,
    InputProjectionWrapper,
    OutputProjectionWrapper,
)

__all__ = [
    "AttentionCellWrapper",
    "BasicLSTMCell",
    "BasicRNNCell",
    "DeviceWrapper",
    "DropoutWrapper",
    "EmbeddingWrapper",
    "GRUBlockCell",
    "GRUBlockCellV2",
    "GRUCell",
    "HighwayWrapper",
    "InputProjectionWrapper",
    "LSTMBlockCell",
    "LSTMCell",
    "LSTMStateTuple",
    "LayerNormBasicLSTMCell",
    "LayerRNNCell",
    "MultiRNNCell",
    "NASCell",
    "OutputProjectionWrapper",
    "RNNCell",
    "ResidualWrapper",
    "stack_bidirectional_dynamic_rnn",
    "stack_bidirectional_rnn",
    "static_bidirectional_rnn",
    "static_rnn",
    "static_state_saving_rnn",
]

_core_cells = module_at("nn.rnn_cell")
BasicLSTMCell = _core_cells.BasicLSTMCell
BasicRNNCell = _core_cells.BasicRNNCell
DeviceWrapper = _core_cells.DeviceWrapper
DropoutWrapper = _core_cells.DropoutWrapper
GRUCell = _core_cells.GRUCell
LSTMCell = _core_cells.LSTMCell
MultiRNNCell = _core_cells.MultiRNNCell
ResidualWrapper = _core_cells.ResidualWrapper

_nn = module_at("nn")
static_bidirectional_rnn = _nn.static_bidirectional_rnn
static_rnn = _nn.static_rnn
static_state_saving_rnn = _nn.static_state_saving_rnn
