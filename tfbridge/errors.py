"""The exceptions and warnings. Every error is a `TfBridgeError` and the built-in that fits."""

from __future__ import annotations

import functools
from typing import Any


class TfBridgeError(Exception):
    """The base of every error that tfbridge raises."""


class MissingTensorFlowError(TfBridgeError, ImportError):
    """TensorFlow is not installed, or cannot be imported."""


class MissingKerasError(TfBridgeError, ImportError):
    """1.x code needs tf-keras, which is absent or of another version than TensorFlow."""


class MissingNameError(TfBridgeError, AttributeError):
    """A 1.x name is neither in this TensorFlow nor supplied."""


class MissingModuleError(TfBridgeError, ModuleNotFoundError):
    """A 1.x module is neither in this TensorFlow nor supplied."""


class UnsupportedArgumentError(TfBridgeError, NotImplementedError):
    """A supplied 1.x function was given an argument that it does not implement."""


class ScriptError(TfBridgeError, RuntimeError):
    """A script could not be run, or did not get far enough."""


class FileError(TfBridgeError, OSError):
    """A file cannot be read or written, or is damaged, foreign or newer."""


class ComparisonError(TfBridgeError, RuntimeError):
    """Two runs could not be compared."""


class PairingError(TfBridgeError, ValueError):
    """The variables of two models cannot be paired, or can be in more than one way."""


class UnsupportedError(TfBridgeError, RuntimeError):
    """The request cannot work with this TensorFlow or in this mode."""


class ConfigurationError(TfBridgeError, ValueError):
    """A model, loss, optimizer, metric or option is missing or wrong."""


class BatchError(TfBridgeError, ValueError):
    """An input was refused."""


class NonFiniteError(TfBridgeError, FloatingPointError):
    """A loss or gradient is NaN or infinite, and the update was not made."""


class ClosedLoopError(TfBridgeError, RuntimeError):
    """The loop was used after `close()`."""


class MissingResultError(TfBridgeError, KeyError):
    """A `StepResult` was asked for something that the step did not return."""

    # KeyError would print the message in quotes.
    __str__ = Exception.__str__


class StepError(TfBridgeError, RuntimeError):
    """The code of a step or function failed, or would have given a wrong result."""

    _builtin: type | None = None

    def __reduce__(self) -> Any:
        return step_error, (str(self), self._builtin)


def step_error(message: str, like: type | None = None) -> StepError:
    """A `StepError` that is also caught as the built-in that the class `like` derives from."""
    fitting = (ValueError, TypeError, AttributeError, NameError, ArithmeticError, LookupError)
    for base in like.__mro__ if like else ():
        fits = issubclass(base, fitting) and not issubclass(base, UnicodeError)
        if fits and base.__module__ == "builtins":
            return _step_error_class(base)(message)
    return StepError(message)


@functools.lru_cache(maxsize=None)
def _step_error_class(builtin: Any) -> type[StepError]:
    members = {"_builtin": builtin, "__str__": Exception.__str__, "__module__": __name__}
    return type("StepError", (StepError, builtin), members)


class TfBridgeWarning(UserWarning):
    """The base of every warning that tfbridge gives."""


class RetraceWarning(TfBridgeWarning):
    """A step or function keeps being traced again."""


class VersionDifferenceWarning(TfBridgeWarning):
    """One of the user's objects computes something else on another TensorFlow version."""
