"""One training loop for TensorFlow 1.15 and TensorFlow 2, with the loss at every batch.

Importing this package does not import TensorFlow, so logging and the Keras flavour can be set
first.
"""

import importlib
from typing import TYPE_CHECKING

from tfbridge._tf.keras.given_rates import watch_keras as _watch_keras
from tfbridge.errors import (
    RetraceWarning,
    TfBridgeError,
    TfBridgeWarning,
    VersionDifferenceWarning,
)

if TYPE_CHECKING:
    from tfbridge import logs
    from tfbridge import mnist as mnist
    from tfbridge import vocabulary as vocabulary
    from tfbridge._checkpoints.report import RestoreReport
    from tfbridge._loop import LoopSession
    from tfbridge._optimizers.named_optimizer import Optimizer
    from tfbridge._steps.result import StepResult
    from tfbridge._steps.step import Step
    from tfbridge._steps.step_function import StepFunction
    from tfbridge._tf.quiet_logs import quiet_logs
    from tfbridge._tracing.executor import Stats

__version__ = "0.1.0"

_watch_keras()

__all__ = [
    "LoopSession",
    "Optimizer",
    "RestoreReport",
    "RetraceWarning",
    "Stats",
    "Step",
    "StepFunction",
    "StepResult",
    "TfBridgeError",
    "TfBridgeWarning",
    "VersionDifferenceWarning",
    "logs",
    "quiet_logs",
]

# These are imported at their first use, so that the command line starts without NumPy.
_HOMES = {
    "LoopSession": "_loop",
    "Optimizer": "_optimizers.named_optimizer",
    "RestoreReport": "_checkpoints.report",
    "Stats": "_tracing.executor",
    "StepFunction": "_steps.step_function",
    "Step": "_steps.step",
    "StepResult": "_steps.result",
    "quiet_logs": "_tf.quiet_logs",
}


def load_ipython_extension(shell: object) -> None:
    """IPython calls this for `%load_ext tfbridge`."""
    importlib.import_module("tfbridge._run.notebooks.live").load(shell)


def unload_ipython_extension(shell: object) -> None:
    """IPython calls this for `%unload_ext tfbridge`."""
    importlib.import_module("tfbridge._run.notebooks.live").unload(shell)


if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name in ("logs", "mnist", "vocabulary"):
            return importlib.import_module(f"tfbridge.{name}")
        if name not in _HOMES:
            raise AttributeError(f"module 'tfbridge' has no attribute {name!r}")
        value = globals()[name] = getattr(importlib.import_module(f"tfbridge.{_HOMES[name]}"), name)
        return value

    def __dir__() -> list:
        return sorted({*globals(), *__all__})
