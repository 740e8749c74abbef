"""Gives models a 1.x Keras's reading of `compile`, one model at a time."""

from __future__ import annotations

import contextvars
import functools
import inspect
from typing import Any, Callable, Mapping

import numpy as np

from tfbridge._tf.environment import is_tf1, tf
from tfbridge._tf.patches import OBJECT, Patch
from tfbridge._v1.supplied.keras._lambda_code import checked_lambda
from tfbridge._v1.supplied.keras._stand_in import stand_in
from tfbridge._v1.upstream import keras_source, upstream

_models = upstream("keras.models")
_losses = keras_source("losses")
MODEL_CLASS = Patch(
    "The class of a model that Keras loads or builds for 1.x code",
    OBJECT,
    "To give it 1.15's `compile` and `fit`. It is not undone, because the compiled model depends "
    "on it.",
)
_LOADING = contextvars.ContextVar("loading", default=False)
_CROSSENTROPIES = (
    "binary_crossentropy",
    "categorical_crossentropy",
    "sparse_categorical_crossentropy",
)


class Dialect:
    """Members for a model's class. A subclass says what names mean and how a mask weighs."""

    _optimizer_names: Any
    _functions_by_name: dict[str, Any]
    _loss_wrapper: Any
    _layer_classes: Mapping[str, type] = {}

    @staticmethod
    def _restored(loss: Any) -> Any:
        """This dialect's counterpart of a loss or metric that Keras read from a file."""
        raise NotImplementedError

    @staticmethod
    def _loss_weights_of(mask: Any, sample_weight: Any) -> tuple[Any, Any]:
        """The two factors, either of which may be None, by which the losses are multiplied."""
        return mask, sample_weight

    def _keras(self) -> Any:
        """What `super()` would be, had these members been written in the class that holds them."""
        holders = [kind for kind in type(self).__mro__ if "_functions_by_name" in vars(kind)]
        return super(holders[-1], self)

    def _understood(self, given: Any) -> Any:
        """Losses or metrics, nested in any way, with this dialect's functions for their names."""
        custom = upstream("keras.utils").get_custom_objects()

        def understood(item: Any) -> Any:
            if isinstance(item, str) and item not in custom:
                return self._functions_by_name.get(item, item)
            return self._restored(item) if _LOADING.get() else item

        return tf.nest.map_structure(understood, given)

    def compile(self: Any, optimizer: Any = "rmsprop", *args: Any, **kwargs: Any) -> None:
        compile_ = self._keras().compile
        call = inspect.signature(compile_).bind(optimizer, *args, **kwargs)
        if isinstance(optimizer, (str, dict)):
            call.arguments["optimizer"] = self._optimizer_names.get(optimizer)
        for name in {"loss", "metrics", "weighted_metrics"} & set(call.arguments):
            call.arguments[name] = self._understood(call.arguments[name])
        compile_(*call.args, **call.kwargs)

    def _process_target_tensor_for_compile(self: Any, target_tensors: Any) -> Any:
        # Keras calls this between wrapping the loss functions and first using them.
        self.loss_functions = [self._rewrapped(loss) for loss in self.loss_functions]
        return self._keras()._process_target_tensor_for_compile(target_tensors)

    def _rewrapped(self, loss: Any) -> Any:
        if type(loss) is not _losses.LossFunctionWrapper:
            return loss
        # Keras knows a crossentropy by identity, when it picks the accuracy and the labels' shape.
        known = (name for name in _CROSSENTROPIES if self._functions_by_name[name] is loss.fn)
        function = getattr(_losses, next(known, ""), loss.fn)
        wrapper = self._loss_wrapper(function, loss.reduction, loss.name, **loss._fn_kwargs)
        wrapper.given = loss.fn
        return wrapper

    def _prepare_total_loss(self: Any, masks: Any) -> Any:
        """Masks go in as weights, because later Keras rescales by the share that is unmasked."""
        endpoints = self._training_endpoints
        weights = [endpoint.sample_weight for endpoint in endpoints]
        try:
            for endpoint, mask, weight in zip(endpoints, masks, weights):
                mask = None if mask is None else tf.cast(mask, endpoint.output.dtype)
                endpoint._sample_weight = _product(*self._loss_weights_of(mask, weight))
            return self._keras()._prepare_total_loss([None] * len(endpoints))
        finally:
            for endpoint, weight in zip(endpoints, weights):
                endpoint._sample_weight = weight


def _product(mask: Any, weight: Any) -> Any:
    if mask is None or weight is None:
        return weight if mask is None else mask
    weight = tf.cast(weight, mask.dtype)
    for _ in range(len(mask.shape) - len(weight.shape)):
        weight = weight[..., None]
    return mask * weight


class _Classifier:
    """The two methods that `Sequential` lost in 2.6."""

    def predict_proba(self: Any, x: Any, batch_size: int = 32, verbose: int = 0) -> Any:
        return self.predict(x, batch_size=batch_size, verbose=verbose)

    def predict_classes(self, x: Any, batch_size: int = 32, verbose: int = 0) -> Any:
        scores = self.predict_proba(x, batch_size, verbose)
        is_binary = scores.shape[-1] == 1
        return (scores > 0.5).astype(np.int32) if is_binary else np.argmax(scores, axis=-1)


class ModelFamily:
    """`Model`, `Sequential` and the functions that return models, all speaking one dialect."""

    def __init__(self, dialect: Any, respell: Callable[[Any], Any] = dict) -> None:
        self._dialect = dialect
        self._classes: dict[type, type] = {}
        self.Model, self.Sequential = (
            stand_in(
                real,
                self.adopting(real, respell),
                _new_base=functools.partial(self._subclass, real),
                from_config=self._from_config(real),
            )
            for real in (_models.Model, _models.Sequential)
        )

    def _subclass(self, kind: type) -> type:
        """A new class with the dialect's members. Keras 2.4 cannot rewire a class with a mixin."""
        sources = [*reversed(self._dialect.__mro__[:-1])]
        sources += [_Classifier] if issubclass(kind, _models.Sequential) else []
        members = {
            name: member
            for source in sources
            for name, member in vars(source).items()
            if name[:2] != "__" or name in ("__copy__", "__deepcopy__", "__reduce__")
        }
        # The name goes into saved files, and 1.15 knows no "Functional".
        name = "Model" if kind.__name__ == "Functional" else kind.__name__
        return type(name, (kind,), {**members, "__module__": __name__})

    def adopt(self, model: Any) -> Any:
        kind = type(model)
        if isinstance(model, _models.Model) and not hasattr(kind, "_functions_by_name"):
            if kind not in self._classes:
                self._classes[kind] = self._subclass(kind)
            object.__setattr__(model, "__class__", self._classes[kind])
        return model

    def adopting(self, make: Any, respell: Callable[[Any], Any] = dict) -> Any:
        @functools.wraps(make, updated=())
        def make_and_adopt(*args: Any, **kwargs: Any) -> Any:
            return self.adopt(make(*args, **respell(kwargs)))

        return make_and_adopt

    def _from_config(self, real: Any) -> Any:
        def from_config(config: Any, custom_objects: Any = None) -> Any:
            return self.adopt(real.from_config(config, self._known(custom_objects)))

        return from_config

    def _known(self, custom_objects: Any) -> dict[str, Any]:
        """The classes for the names in a saved model; the user's own come first."""
        known = {"Model": self.Model, "Functional": self.Model, "Sequential": self.Sequential}
        known["Lambda"] = checked_lambda()
        known.update(self._dialect._optimizer_names.classes)
        known["cosine_proximity"] = self._dialect._functions_by_name["cosine_proximity"]
        if not is_tf1():
            from tfbridge._v1.supplied.keras import layers

            known.update((name, getattr(layers, name)) for name in layers.__all__)
        known.update(self._dialect._layer_classes)
        return {**known, **upstream("keras.utils").get_custom_objects(), **(custom_objects or {})}

    def load_model(self, filepath: Any, custom_objects: Any = None, compile: bool = True) -> Any:
        token = _LOADING.set(True)
        try:
            return self.adopt(_models.load_model(filepath, self._known(custom_objects), compile))
        finally:
            _LOADING.reset(token)

    def model_from_config(self, config: Any, custom_objects: Any = None) -> Any:
        return _models.model_from_config(config, self._known(custom_objects))

    def model_from_json(self, json_string: str, custom_objects: Any = None) -> Any:
        return _models.model_from_json(json_string, self._known(custom_objects))
