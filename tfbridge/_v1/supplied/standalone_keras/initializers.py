"""Keras 1's names of the constant initializers."""

from tfbridge._v1.upstream import upstream

__all__ = ["one", "zero"]

one, zero = upstream("keras.initializers.Ones"), upstream("keras.initializers.Zeros")
