"""`tf.contrib.rnn`: the core cells and loops under their older names, and its own."""

from tfbridge._v1.overlay import module_at
from tfbridge._v1.supplied.contrib.rnn._base import LayerRNNCell, LSTMStateTuple, RNNCell
from tfbridge._v1.supplied.contrib.rnn._block_cells import (
    GRUBlockCell,
    GRUBlockCellV2,
    LSTMBlockCell,
)
from tfbridge._v1.supplied.contrib.rnn._cells import LayerNormBasicLSTMCell, NASCell
from tfbridge._v1.supplied.contrib.rnn._conv_cells import (
    Conv1DLSTMCell,
    Conv2DLSTMCell,
    Conv3DLSTMCell,
    ConvLSTMCell,
)
from tfbridge._v1.supplied.contrib.rnn._frequency_cells import (
    BidirectionalGridLSTMCell,
    GridLSTMCell,
    TimeFreqLSTMCell,
)
from tfbridge._v1.supplied.contrib.rnn._fused import (
    FusedRNNCell,
    FusedRNNCellAdaptor,
    LSTMBlockFusedCell,
    LSTMBlockWrapper,
    TimeReversedFusedRNN,
)
from tfbridge._v1.supplied.contrib.rnn._independent_cells import (
    IndRNNCell,
    IndyGRUCell,
    IndyLSTMCell,
    SRUCell,
)
from tfbridge._v1.supplied.contrib.rnn._lstm_variants import (
    CoupledInputForgetGateLSTMCell,
    GLSTMCell,
    PhasedLSTMCell,
)
from tfbridge._v1.supplied.contrib.rnn._stacks import (
    stack_bidirectional_dynamic_rnn,
    stack_bidirectional_rnn,
)
from tfbridge._v1.supplied.contrib.rnn._update_gate_cells import IntersectionRNNCell, UGRNNCell
from tfbridge._v1.supplied.contrib.rnn._wrappers import (
    AttentionCellWrapper,
    CompiledWrapper,
    EmbeddingWrapper,
    HighwayWrapper,
    InputProjectionWrapper,
    OutputProjectionWrapper,
)
from tfbridge._v1.upstream import upstream

__all__ = [
    "AttentionCellWrapper",
    "BasicLSTMCell",
    "BasicRNNCell",
    "BidirectionalGridLSTMCell",
    "CompiledWrapper",
    "Conv1DLSTMCell",
    "Conv2DLSTMCell",
    "Conv3DLSTMCell",
    "ConvLSTMCell",
    "CoupledInputForgetGateLSTMCell",
    "DeviceWrapper",
    "DropoutWrapper",
    "EmbeddingWrapper",
    "FusedRNNCell",
    "FusedRNNCellAdaptor",
    "GLSTMCell",
    "GRUBlockCell",
    "GRUBlockCellV2",
    "GRUCell",
    "GridLSTMCell",
    "HighwayWrapper",
    "IndRNNCell",
    "IndyGRUCell",
    "IndyLSTMCell",
    "InputProjectionWrapper",
    "IntersectionRNNCell",
    "LSTMBlockCell",
    "LSTMBlockFusedCell",
    "LSTMBlockWrapper",
    "LSTMCell",
    "LSTMStateTuple",
    "LayerNormBasicLSTMCell",
    "LayerRNNCell",
    "MultiRNNCell",
    "NASCell",
    "OutputProjectionWrapper",
    "PhasedLSTMCell",
    "RNNCell",
    "ResidualWrapper",
    "SRUCell",
    "TimeFreqLSTMCell",
    "TimeReversedFusedRNN",
    "UGRNNCell",
    "best_effort_input_batch_size",
    "stack_bidirectional_dynamic_rnn",
    "stack_bidirectional_rnn",
    "static_bidirectional_rnn",
    "static_rnn",
    "static_state_saving_rnn",
    "transpose_batch_time",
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

_loops = upstream("python.ops.rnn")
best_effort_input_batch_size = _loops._best_effort_input_batch_size
transpose_batch_time = _loops._transpose_batch_time
