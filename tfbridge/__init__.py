"""One training loop for TensorFlow 1.15 and TensorFlow 2, with the loss at every batch.

Importing this package does not import TensorFlow, so logging and the Keras flavour can be set
first.
"""

from tfbridge._adapters.named_optimizer import Optimizer
from tfbridge._logs import quiet_logs
from tfbridge._loop import LoopSession
from tfbridge._steps.result import StepResult
from tfbridge._steps.step import Step
from tfbridge.errors import (
    RetraceWarning,
    TfBridgeError,
    TfBridgeWarning,
    VersionDifferenceWarning,
)

__version__ = "0.1.0"

__all__ = [
    "LoopSession",
    "Optimizer",
    "RetraceWarning",
    "Step",
    "StepResult",
    "TfBridgeError",
    "TfBridgeWarning",
    "VersionDifferenceWarning",
    "quiet_logs",
]
