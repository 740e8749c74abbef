"""The part of `tf.contrib.distributions` that is another name for TensorFlow's own code."""

from __future__ import annotations

from typing import Any

from tfbridge._v1.catalog import why_missing
from tfbridge._v1.upstream import upstream
from tfbridge.errors import MissingNameError

# ruff: noqa: F822 (`__getattr__` gives the names that are not defined here)
__all__ = [
    "FULLY_REPARAMETERIZED",
    "NOT_REPARAMETERIZED",
    "Bernoulli",
    "Beta",
    "BetaWithSoftplusConcentration",
    "Categorical",
    "Dirichlet",
    "DirichletMultinomial",
    "Distribution",
    "Exponential",
    "ExponentialWithSoftplusRate",
    "Gamma",
    "GammaWithSoftplusConcentrationRate",
    "Laplace",
    "LaplaceWithSoftplusScale",
    "Multinomial",
    "Normal",
    "NormalWithSoftplusScale",
    "RegisterKL",
    "ReparameterizationType",
    "StudentT",
    "StudentTWithAbsDfSoftplusScale",
    "Uniform",
    "fill_triangular",
    "fill_triangular_inverse",
    "kl_divergence",
    "matrix_diag_transform",
    "reduce_weighted_logsumexp",
    "softplus_inverse",
    "tridiag",
]

_PRIVATE_HOMES = ("beta", "exponential", "gamma", "laplace", "normal", "student_t", "util")


def __getattr__(name: str) -> Any:
    if name in __all__:
        for home in ("distributions", *(f"python.ops.distributions.{h}" for h in _PRIVATE_HOMES)):
            value = upstream(f"{home}.{name}")
            if value is not None:
                return value
    raise MissingNameError(why_missing(f"contrib.distributions.{name}"))
