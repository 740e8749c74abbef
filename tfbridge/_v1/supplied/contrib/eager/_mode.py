"""The refusal of the parts of `tfe` that do not work in a graph."""

from tfbridge._tf.environment import eager_is_on
from tfbridge.errors import UnsupportedError


def require_eager(what: str, instead: str) -> None:
    if not eager_is_on():
        raise UnsupportedError(
            f"{what} needs eager execution. Call tf.enable_eager_execution(), or use {instead}."
        )
