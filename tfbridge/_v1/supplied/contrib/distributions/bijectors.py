"""`tf.contrib.distributions.bijectors`, from tensorflow-probability.

Its SinhArcsinh and SoftmaxCentered are left out, because they give other numbers than 1.15's.
"""

from __future__ import annotations

from typing import Any

from tfbridge._tf.environment import tf
from tfbridge._v1.supplied.contrib.distributions._adapter import adapted, package
from tfbridge.errors import UnsupportedArgumentError

# ruff: noqa: F822 (`__getattr__` gives the names that are not defined here)
__all__ = [
    "AbsoluteValue",
    "Affine",
    "AffineScalar",
    "Bijector",
    "Chain",
    "CholeskyOuterProduct",
    "Exp",
    "FillTriangular",
    "Identity",
    "Invert",
    "MaskedAutoregressiveFlow",
    "Permute",
    "PowerTransform",
    "RealNVP",
    "Reshape",
    "Sigmoid",
    "Softplus",
    "Softsign",
    "Square",
    "masked_autoregressive_default_template",
    "real_nvp_default_template",
]

_FLOW = "shift_and_log_scale_fn is_constant_jacobian validate_args"
# 1.15's arguments, where tensorflow-probability has them in another order.
_ORDERS = {
    "Chain": "bijectors validate_args name",
    "CholeskyOuterProduct": "validate_args name",
    "Invert": "bijector validate_args name",
    "MaskedAutoregressiveFlow": f"{_FLOW} unroll_loop name",
    "Permute": "permutation validate_args name",
    "PowerTransform": "power validate_args name",
    "RealNVP": f"num_masked {_FLOW} name",
    "Sigmoid": "validate_args name",
    "Softplus": "hinge_softness validate_args name",
}


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(name)
    found = getattr(package(f"bijectors.{name}").bijectors, name)
    globals()[name] = adapted(name, found, _ORDERS[name]) if name in _ORDERS else found
    return globals()[name]


def _scaled_then_shifted(scaling: Any, shift: Any, validate_args: bool, name: str) -> Any:
    bijectors = package("bijectors").bijectors
    shifting = None if shift is None else bijectors.Shift(shift)
    steps = [step for step in (shifting, scaling) if step is not None]
    return bijectors.Chain(steps, validate_args=validate_args, name=name)


def AffineScalar(
    shift: Any = None, scale: Any = None, validate_args: bool = False, name: str = "affine_scalar"
) -> Any:
    bijectors = package("bijectors.AffineScalar").bijectors
    scaling = None if scale is None else bijectors.Scale(scale)
    return _scaled_then_shifted(scaling, shift, validate_args, name)


def Affine(
    shift: Any = None,
    scale_identity_multiplier: Any = None,
    scale_diag: Any = None,
    scale_tril: Any = None,
    scale_perturb_factor: Any = None,
    scale_perturb_diag: Any = None,
    validate_args: bool = False,
    name: str = "affine",
) -> Any:
    """The matrix is the sum of the scales that are given."""
    if scale_perturb_factor is not None or scale_perturb_diag is not None:
        raise UnsupportedArgumentError(
            "Affine does not implement `scale_perturb_factor` or `scale_perturb_diag`. Use "
            "ScaleMatvecLinearOperator of tensorflow_probability.bijectors."
        )
    bijectors = package("bijectors.Affine").bijectors
    terms = [] if scale_diag is None else [tf.convert_to_tensor(scale_diag)]
    if scale_identity_multiplier is not None:
        terms.append(tf.convert_to_tensor(scale_identity_multiplier)[..., None])
    if scale_tril is not None:
        diagonal = sum(terms, tf.linalg.diag_part(scale_tril))
        scaling = bijectors.ScaleMatvecTriL(tf.linalg.set_diag(scale_tril, diagonal))
    elif scale_diag is not None:
        scaling = bijectors.ScaleMatvecDiag(sum(terms))
    else:
        scaling = bijectors.Scale(terms[0]) if terms else None
    return _scaled_then_shifted(scaling, shift, validate_args, name)
