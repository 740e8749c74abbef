"""Keras 1's names of the constraints."""

from tfbridge._v1.upstream import upstream

__all__ = ["maxnorm", "nonneg", "unitnorm"]

_real = upstream("keras.constraints")
maxnorm, nonneg, unitnorm = _real.MaxNorm, _real.NonNeg, _real.UnitNorm
