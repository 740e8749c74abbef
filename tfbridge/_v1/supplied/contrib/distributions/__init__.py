"""`tf.contrib.distributions`: what tensorflow-probability has kept of it.

The names that are also in `tf.distributions` are found there, through the inventory.
"""

from __future__ import annotations

from typing import Any

from tfbridge._tf.environment import tf
from tfbridge._v1.supplied.contrib.distributions._adapter import Arguments, adapted, package

# `__getattr__` gives the names that are not defined here.
__all__ = [
    "BatchReshape",
    "Binomial",
    "Cauchy",
    "Chi2",
    "Deterministic",
    "ExpRelaxedOneHotCategorical",
    "Geometric",
    "HalfNormal",
    "Independent",
    "InverseGamma",
    "Kumaraswamy",
    "Logistic",
    "Mixture",
    "MixtureSameFamily",
    "MultivariateNormalDiag",
    "MultivariateNormalDiagWithSoftplusScale",
    "MultivariateNormalFullCovariance",
    "MultivariateNormalTriL",
    "NegativeBinomial",
    "OneHotCategorical",
    "Poisson",
    "QuantizedDistribution",
    "RelaxedBernoulli",
    "RelaxedOneHotCategorical",
    "SinhArcsinh",
    "TransformedDistribution",
    "VectorDeterministic",
    "percentile",
]

_CHECKS = "validate_args allow_nan_stats name"
# 1.15's arguments, where tensorflow-probability has others or has them in another order.
_ORDERS = {
    "ExpRelaxedOneHotCategorical": f"temperature logits probs dtype {_CHECKS}",
    "Geometric": f"logits probs {_CHECKS}",
    "Independent": "distribution reinterpreted_batch_ndims validate_args name",
    "InverseGamma": f"concentration rate {_CHECKS}",
    "Mixture": "cat components validate_args allow_nan_stats use_static_graph name",
    "MixtureSameFamily": f"mixture_distribution components_distribution {_CHECKS}",
    "MultivariateNormalDiag": f"loc scale_diag scale_identity_multiplier {_CHECKS}",
    "MultivariateNormalDiagWithSoftplusScale": f"loc scale_diag {_CHECKS}",
    "MultivariateNormalTriL": f"loc scale_tril {_CHECKS}",
    "NegativeBinomial": f"total_count logits probs {_CHECKS}",
    "Poisson": f"rate log_rate {_CHECKS}",
    "RelaxedOneHotCategorical": f"temperature logits probs dtype {_CHECKS}",
    "TransformedDistribution": "distribution bijector batch_shape event_shape validate_args name",
}


def _add_multiplier(given: Arguments) -> None:
    multiplier = given.pop("scale_identity_multiplier", None)
    if multiplier is not None:
        diagonal = given.get("scale_diag")
        diagonal = tf.zeros_like(given["loc"]) if diagonal is None else diagonal
        diagonal = tf.convert_to_tensor(diagonal)
        given["scale_diag"] = diagonal + tf.convert_to_tensor(multiplier, diagonal.dtype)[..., None]


def _soften_scale(given: Arguments) -> None:
    given["scale_diag"] = tf.nn.softplus(given["scale_diag"])


def _rename_rate(given: Arguments) -> None:
    if "rate" in given:
        given["scale"] = given.pop("rate")


def _drop_static_graph(given: Arguments) -> None:
    given.pop("use_static_graph", None)  # It chose how samples are drawn, not from what.


def _drop_float32(given: Arguments) -> None:
    if given.get("dtype") == tf.float32:
        del given["dtype"]


def _shape_the_base(given: Arguments) -> None:
    distributions = package("TransformedDistribution").distributions
    batch, event = given.pop("batch_shape", None), given.pop("event_shape", None)
    if batch is not None:
        given["distribution"] = distributions.BatchBroadcast(given["distribution"], to_shape=batch)
    if event is not None:
        given["distribution"] = distributions.Sample(given["distribution"], event)
    if given.get("bijector") is None:
        given["bijector"] = package("TransformedDistribution").bijectors.Identity()


_TRANSLATIONS = {
    "ExpRelaxedOneHotCategorical": _drop_float32,
    "InverseGamma": _rename_rate,
    "Mixture": _drop_static_graph,
    "MultivariateNormalDiag": _add_multiplier,
    "MultivariateNormalDiagWithSoftplusScale": _soften_scale,
    "RelaxedOneHotCategorical": _drop_float32,
    "TransformedDistribution": _shape_the_base,
}


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(name)
    base = getattr(package(name).distributions, name.replace("WithSoftplusScale", ""))
    made = globals()[name] = adapted(name, base, _ORDERS.get(name), _TRANSLATIONS.get(name))
    return made


def percentile(
    x: Any,
    q: Any,
    axis: Any = None,
    interpolation: str | None = None,
    keep_dims: bool = False,
    validate_args: bool = False,
    name: str | None = None,
) -> Any:
    # 1.15 counts from the largest value down, which decides the side that a tie falls to.
    mirrored = {"lower": "higher", "higher": "lower"}.get(str(interpolation), interpolation)
    return -package("percentile").stats.percentile(
        -tf.convert_to_tensor(x),
        100 - tf.cast(q, tf.float64),
        axis,
        mirrored,
        keepdims=keep_dims,
        validate_args=validate_args,
        name=name,
    )
