"""Shows callbacks the attributes that `compile` and `fit` would have set on a model.

The model's `__dict__` is not touched, for the loop reads it to notice a new `compile`. Keras's own
methods, such as `save` and `predict`, take a model with an optimizer for a compiled one. So only
the user's code and Keras's callbacks see what is lent; all other code sees the model as it is.
"""

from __future__ import annotations

import contextlib
import sys
import threading
from types import FrameType
from typing import Any, Callable, Iterator, Mapping

from tfbridge._base.types import Model
from tfbridge._base.user_code import is_user_file
from tfbridge._tf.keras.generations import HOMES
from tfbridge._tf.patches import Patch

_LENT = Patch(
    "`optimizer` and `history`, on the class of a loop's model",
    "While `loop.train` calls a Keras callback",
    "Callbacks read them from `self.model`, which need not be compiled",
)
_lock = threading.Lock()


def _is_callback_code(frame: FrameType) -> bool:
    module = str(frame.f_globals.get("__name__"))
    is_in_keras_callbacks = module.startswith(HOMES) and ".callbacks" in module
    return is_in_keras_callbacks or is_user_file(frame.f_code.co_filename)


class _LentAttribute:
    """Acts as an ordinary attribute of each instance, except of those in `loans`."""

    def __init__(self, owner: type, name: str) -> None:
        self._name = name
        self.loans: list[tuple[Model, Callable[[], Any]]] = []
        self.installed = contextlib.ExitStack()
        self.installed.enter_context(_LENT.scoped(owner, name, self))

    def __get__(self, model: Model, owner: type | None = None) -> Any:
        if model is None:
            return self
        for borrower, give in reversed(self.loans):
            if borrower is model and _is_callback_code(sys._getframe(1)):
                return give()
        if self._name not in vars(model):
            raise AttributeError(f"{type(model).__name__} has no attribute {self._name!r}.")
        return vars(model)[self._name]

    def __set__(self, model: Model, value: object) -> None:
        model.__dict__[self._name] = value

    def __delete__(self, model: Model) -> None:
        if self._name not in vars(model):
            raise AttributeError(self._name)
        del model.__dict__[self._name]


@contextlib.contextmanager
def lending(model: Model, attributes: Mapping[str, Callable[[], Any]]) -> Iterator[None]:
    """Inside the block, callbacks get each attribute from its function."""
    kind, made = type(model), []
    try:
        with _lock:
            for name, give in attributes.items():
                attribute = getattr(kind, name, None) or _LentAttribute(kind, name)
                if isinstance(attribute, _LentAttribute):  # A class may have its own property.
                    made.append((attribute, (model, give)))
                    attribute.loans = [*attribute.loans, made[-1][1]]
        yield
    finally:
        with _lock:
            for attribute, loan in made:
                attribute.loans = [other for other in attribute.loans if other is not loan]
                if not attribute.loans:
                    attribute.installed.close()
