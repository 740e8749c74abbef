"""Taps the gradients of variables, where they leave `tf.gradients` or a tape."""

from __future__ import annotations

from typing import Callable, NamedTuple, Sequence

from tfbridge._base.types import Array, Gradient, Tensor
from tfbridge._run.watching.graphs import variable_behind
from tfbridge._tf.environment import tf
from tfbridge._verify.probes.taps import tap
from tfbridge._verify.probes.variables import Tracked, Variables


class OwnGradient(NamedTuple):
    variable: Tracked
    values: Array
    rows: Array | None  # The indices of a sparse one.


# It gives the values to use for each gradient, or None to leave them all as they are.
OnGradients = Callable[[Sequence[OwnGradient]], "Sequence[Array] | None"]


def owners(variables: Variables, sources: Sequence[Tensor]) -> list[Tracked | None]:
    """The variable that each source stands for: itself, its handle or a reading of it."""
    known: dict[int, Tracked] = {}
    for tracked in variables.made:
        variable = tracked.get()
        if variable is not None:
            op = None if tracked.graph is None else variable_behind(variable)
            views = variable, getattr(variable, "handle", None), op
            known.update((id(view), tracked) for view in views if view is not None)

    def owner(source: Tensor) -> Tracked | None:
        is_symbolic = isinstance(source, tf.Tensor) and not hasattr(source, "numpy")
        return known.get(id(source)) or (
            known.get(id(variable_behind(source))) if is_symbolic else None
        )

    return list(map(owner, sources))


def tapped(
    variables: Sequence[Tracked | None], gradients: Sequence[Gradient], on_gradients: OnGradients
) -> list[Gradient]:
    """One tap takes them all, so no weight is updated while another's gradient still reads it."""
    chosen = [
        (place, variable, gradient)
        for place, (variable, gradient) in enumerate(zip(variables, gradients))
        if variable is not None and gradient is not None and gradient.dtype != tf.bfloat16
    ]
    results = list(gradients)
    if not chosen:
        return results
    values = [getattr(gradient, "values", gradient) for _, _, gradient in chosen]
    indices = [g.indices for _, _, g in chosen if isinstance(g, tf.IndexedSlices)]
    owned = [(variable, isinstance(g, tf.IndexedSlices)) for _, variable, g in chosen]

    def replace(arrays: Sequence[Array]) -> Sequence[Array]:
        rows = iter(arrays[len(owned) :])
        own = [
            OwnGradient(variable, array, next(rows) if is_sparse else None)
            for (variable, is_sparse), array in zip(owned, arrays)
        ]
        replaced = on_gradients(own)
        return arrays if replaced is None else [*replaced, *arrays[len(owned) :]]

    for (place, _, gradient), own, new in zip(chosen, values, tap(replace, values + indices)):
        # It has the new value and the old derivative, which a gradient of a gradient needs.
        new = tf.stop_gradient(new) + _zero_with_the_derivative_of(own)
        if isinstance(gradient, tf.IndexedSlices):
            new = tf.IndexedSlices(new, gradient.indices, gradient.dense_shape)
        results[place] = new
    return results


def _zero_with_the_derivative_of(tensor: Tensor) -> Tensor:
    return tensor - tf.stop_gradient(tensor)
