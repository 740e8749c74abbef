"""Errors of supplied names, each also the built-in that 1.x scripts would catch."""

from tfbridge.errors import TfBridgeError


class MissingFileError(TfBridgeError, FileNotFoundError):
    """A data file is not where it was looked for."""


class FileFormatError(TfBridgeError, ValueError):
    """A file is damaged, or is not of the expected kind."""


class ArgumentTypeError(TfBridgeError, TypeError):
    """An argument is of a type that the function does not take."""


class MissingPackageError(TfBridgeError, ImportError):
    """A supplied name needs a package that is not installed."""


class UnknownKeyError(TfBridgeError, KeyError):
    """Something was asked for by a name that it does not have."""

    # KeyError would print the message in quotes.
    __str__ = Exception.__str__
