"""Gives one model, for the time of a step, the members that its own `train_step` may use."""

from __future__ import annotations

import contextlib
import inspect
from typing import Any, Callable, Iterator, Mapping

from tfbridge._base.types import Data, Model
from tfbridge._base.user_code import is_user_defined
from tfbridge._tf import patches
from tfbridge._tf.environment import tf
from tfbridge._tf.patches import Patch
from tfbridge._tf.scope import active

_MEMBERS = Patch(
    "`Model.train_step`, `test_step`, `compute_loss`, `compute_metrics`, `compiled_loss`, "
    "`compiled_metrics`, `metrics`, `optimizer` and `loss`, with `use_train_step=True`",
    patches.STEP,
    "1.15 lacks most of them, and the others must follow the loop's settings",
)
_UNPACK = Patch(
    "`keras.utils.unpack_x_y_sample_weight`, with `use_train_step=True`",
    patches.STEP,
    "1.15 lacks it",
)
_ABSENT: Any = object()


class _Member:
    """A class attribute that is ours for one model inside one step, and otherwise as it was."""

    def __init__(self, model: Model, name: str, get: Callable[[], object], original: Any) -> None:
        self._model, self._name, self._get, self._original = model, name, get, original
        self._scope = active.scope

    def __get__(self, instance: object, owner: type | None = None) -> object:
        if instance is self._model and active.scope is self._scope:
            return self._get()
        original = self._original
        is_own = instance is not None and self._name in vars(instance)
        if is_own and not inspect.isdatadescriptor(original):
            return vars(instance)[self._name]
        if original is _ABSENT:
            raise AttributeError(self._name)
        return original.__get__(instance, owner) if hasattr(original, "__get__") else original

    def __set__(self, instance: object, value: object) -> None:
        if hasattr(self._original, "__set__"):
            self._original.__set__(instance, value)
        else:
            vars(instance)[self._name] = value

    def __delete__(self, instance: object) -> None:
        if vars(instance).pop(self._name, _ABSENT) is _ABSENT:
            raise AttributeError(self._name)


def unpacked(data: Data) -> tuple[Data, Data, Data]:
    """The input, the labels and the sample weights of what a `train_step` is given."""
    parts = tuple(data) if isinstance(data, (tuple, list)) else (data,)
    if not 1 <= len(parts) <= 3:
        raise ValueError(f"Give x, (x, y) or (x, y, sample_weight); got {len(parts)} parts.")
    x, y, weights = (*parts, None, None)[:3]
    return x, y, weights


def own_member(model: Model, name: str) -> Any:
    """The method or property that the user has given the model under this name, or None."""
    if callable(vars(model).get(name)):
        return vars(model)[name]
    owners = [base for base in type(model).__mro__ if name in vars(base)]
    return vars(owners[0])[name] if owners and is_user_defined(owners[0]) else None


@contextlib.contextmanager
def supplying(model: Model, members: Mapping[str, Callable[[], object]]) -> Iterator[None]:
    """Each member is what its function gives. It goes below the user's classes, for `super()`."""
    base = next(kind for kind in type(model).__mro__ if not is_user_defined(kind))
    with patches.BUILD_LOCK, contextlib.ExitStack() as stack:
        for name, get in members.items():
            member = _Member(model, name, get, inspect.getattr_static(base, name, _ABSENT))
            stack.enter_context(_MEMBERS.scoped(base, name, member))
        if not hasattr(tf.keras.utils, "unpack_x_y_sample_weight"):
            stack.enter_context(
                _UNPACK.scoped(tf.keras.utils, "unpack_x_y_sample_weight", unpacked)
            )
        yield
