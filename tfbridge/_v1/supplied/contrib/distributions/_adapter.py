"""Classes of tensorflow-probability that take 1.15's arguments, and mix with `tf.distributions`."""

from __future__ import annotations

import functools
import importlib
import inspect
from typing import Any, Callable, Dict

from tfbridge._v1.supplied._errors import ArgumentTypeError
from tfbridge._v1.upstream import upstream
from tfbridge.errors import MissingNameError, UnsupportedArgumentError

Arguments = Dict[str, Any]

# The properties that fix each of TensorFlow's own distributions.
_PROPERTIES = {
    "Bernoulli": "logits dtype",
    "Beta": "concentration1 concentration0",
    "Categorical": "logits dtype",
    "Dirichlet": "concentration",
    "DirichletMultinomial": "total_count concentration",
    "Exponential": "rate",
    "Gamma": "concentration rate",
    "Laplace": "loc scale",
    "Multinomial": "total_count logits",
    "Normal": "loc scale",
    "StudentT": "df loc scale",
    "Uniform": "low high",
}


def package(needed_for: str) -> Any:
    try:
        return _package()
    except ImportError as error:
        raise MissingNameError(
            f"tf.contrib.distributions.{needed_for} comes from tensorflow-probability, which "
            f"cannot be imported ({error}). Run: pip install tensorflow-probability setuptools"
        ) from error


@functools.lru_cache(maxsize=None)
def _package() -> Any:
    probability = importlib.import_module("tensorflow_probability")
    old, new = upstream("distributions.Distribution"), probability.distributions.Distribution

    def divergence(first: Any, second: Any, name: str | None = None) -> Any:
        return probability.distributions.kl_divergence(_current(first), _current(second), name=name)

    for pair in ((new, new), (old, new), (new, old)):
        upstream("distributions.RegisterKL")(*pair)(divergence)
    return probability


def _current(value: Any) -> Any:
    """An argument, with tensorflow-probability's distributions in place of TensorFlow's."""
    if type(value) in (list, tuple):
        return type(value)(map(_current, value))
    if not isinstance(value, upstream("distributions.Distribution")):
        return value
    if type(value).__module__.startswith("tensorflow."):
        for kind in type(value).__mro__:
            if kind.__name__ in _PROPERTIES:
                given = {name: getattr(value, name) for name in _PROPERTIES[kind.__name__].split()}
                return getattr(_package().distributions, kind.__name__)(**given)
    raise UnsupportedArgumentError(
        f"{type(value).__name__} cannot be a part of a distribution from tensorflow-probability. "
        "Derive it from a class of tensorflow_probability.distributions."
    )


def adapted(
    name: str, base: type, order: str | None, translate: Callable[[Arguments], None] | None = None
) -> type:
    """A subclass of `base` that takes arguments in `order`, which `translate` edits in place."""
    accepted = list(inspect.signature(base.__init__).parameters)[1:]  # type: ignore[misc]
    positions = order.split() if order else accepted

    def __init__(self: Any, *args: Any, **kwargs: Any) -> None:
        given = dict(zip(positions, args))
        if len(args) > len(positions) or given.keys() & kwargs.keys():
            raise ArgumentTypeError(f"{name} takes each of these once: {', '.join(positions)}.")
        given = {key: _current(value) for key, value in {**given, **kwargs}.items()}
        if translate is not None:
            translate(given)
        for key in set(positions).difference(accepted):
            if given.pop(key, None) is not None:
                raise UnsupportedArgumentError(f"{name} does not implement `{key}`. Leave it out.")
        base.__init__(self, **given)  # type: ignore[misc]

    members: Arguments = {"__init__": __init__, "__doc__": base.__doc__}
    if hasattr(base, "logits_parameter"):  # 1.15 has both, whichever of them was given.
        members["logits"] = property(lambda self: self.logits_parameter())
        members["probs"] = property(lambda self: self.probs_parameter())
    return type(base)(name, (base,), members)
