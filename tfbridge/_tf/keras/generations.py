"""One class for each generation of Keras. `keras_of(value)` gives the one that a value is from."""

from __future__ import annotations

import contextlib
import functools
import sys
from types import ModuleType
from typing import Any, ContextManager

from tfbridge._base.types import Layer, Model, Tensor, Variable
from tfbridge._tf.environment import is_tf1

# The modules that Keras's classes have lived under.
HOMES = ("tensorflow.python.keras.", "keras.", "tf_keras.")


def _keras_3() -> Any:
    """The Keras 3 package if it has been imported, else None."""
    keras = sys.modules.get("keras")
    return keras if hasattr(keras, "StatelessScope") else None


def is_keras_3_variable(value: object) -> bool:
    keras = _keras_3()
    # Before Keras 3.7, `keras.Variable` is a subclass of the class that layers' weights have.
    return keras is not None and isinstance(value, keras.src.backend.Variable)


def keras_2_modules(name: str) -> list[Any]:
    """The submodule `name` of each Keras before version 3 that has been imported."""
    standalone = ("keras", "keras.src") if _keras_3() is None else ()
    packages = ("tensorflow.python.keras", *standalone, "tf_keras.src")
    modules: list[ModuleType | None] = [sys.modules.get(f"{p}.{name}") for p in packages]
    return [module for module in modules if module is not None]


class Keras:
    """The interface, with what most generations do. It also answers for an object of no Keras."""

    is_keras = False

    # Layers and models.
    works_in_sessions = True
    converts_call_with_autograph = True
    # Whether a term from `add_loss` outside a call holds for every later call.
    keeps_losses_between_calls = True
    # Whether the parts of a layer that was made frozen say that they are frozen.
    freezes_parts = False
    # Whether a flat list of metrics means one for each output, rather than all for each.
    pairs_metrics_with_outputs = False
    has_fit_counters = False
    # Whether `BatchNormalization` has `_get_training_value`, which overrules a frozen one's flag.
    has_training_value_method = True
    has_default_l1_l2_factors = True
    losses_follow_float64 = True

    # A model's own `train_step`.
    # Whether `compute_loss` updates the metric "loss", rather than leaving that to the step.
    compute_loss_tracks_it = True
    # Whether `model.metrics` has that metric even before a loss has been computed.
    always_tracks_the_loss = False
    lists_compiled_metrics_as_one = False
    lists_metrics_of_inner_models = True

    # Optimizers.
    # Whether `TFOptimizer` is what `compile` makes of a `tf.train` optimizer, or a base class.
    wraps_train_optimizers = True
    clips_in_apply_gradients = True
    # Whether its optimizers take Keras's own variables, list them, and apply their constraints.
    has_own_variables = False
    calls_rate_functions = False
    adagrad_may_start_at_zero = False
    sums_repeated_rows_first = True
    # The attribute that says whether an optimizer of Keras 2.11 or later has its state.
    built_flag = "_built"

    def name_scope(self, name: str) -> ContextManager[object]:
        """The context that gives an optimizer's new variables their paths."""
        return contextlib.nullcontext()

    def untracked(self) -> ContextManager[object]:
        """The context in which setting an attribute does not list its variables again."""
        return contextlib.nullcontext()

    def own_weights(self, layer: Layer) -> list[Variable]:
        """A layer's weights, without those of the layers in it."""
        return [*layer._trainable_weights, *layer._non_trainable_weights]

    def own_trainable_weights(self, layer: Layer) -> list[Variable]:
        return list(layer._trainable_weights)

    def own_losses(self, layer: Layer) -> list[Tensor]:
        # `layer.losses` counts a layer that two branches share twice on 1.15.
        added = getattr(layer, "_eager_losses", None) or layer._losses
        return [*added, *(regularizer() for regularizer in layer._callable_losses)]

    def regularized_weights(self, layer: Layer) -> list[Variable]:
        """The weights whose regularizers are not among `own_losses`."""
        return []

    def declared_tensors(self, model: Model, side: str) -> list[Tensor] | None:
        """The symbolic "inputs" or "outputs" of a functional or built Sequential model."""
        # A Sequential model that took its shape from a batch accepts other shapes later.
        is_explicit = getattr(model, "_has_explicit_input_shape", True)
        if getattr(model, "_is_graph_network", False) and is_explicit:
            return list(getattr(model, side) or ()) or None
        return None

    def frozen_batchnorm_differs(self, layer: Layer) -> bool:
        """Whether this layer, frozen, would normalize in another way on another version."""
        return True


class Keras1(Keras):
    """The `tf.keras` of TensorFlow 1.15."""

    is_keras = True
    clips_in_apply_gradients = False
    adagrad_may_start_at_zero = True

    def frozen_batchnorm_differs(self, layer: Layer) -> bool:
        return not layer._USE_V2_BEHAVIOR


class Keras2(Keras):
    """The Keras of TensorFlow 2.0 to 2.15, and tf-keras."""

    is_keras = True
    has_fit_counters = True


class Keras3(Keras):
    is_keras = True
    works_in_sessions = False
    converts_call_with_autograph = False
    keeps_losses_between_calls = False
    freezes_parts = True
    pairs_metrics_with_outputs = True
    has_training_value_method = False
    has_default_l1_l2_factors = False
    losses_follow_float64 = False
    compute_loss_tracks_it = False
    always_tracks_the_loss = True
    lists_compiled_metrics_as_one = True
    lists_metrics_of_inner_models = False
    wraps_train_optimizers = False
    has_own_variables = True
    calls_rate_functions = True
    sums_repeated_rows_first = False
    built_flag = "built"

    def name_scope(self, name: str) -> ContextManager[object]:
        return _keras_3().name_scope(name)

    def untracked(self) -> ContextManager[object]:
        return _keras_3().src.utils.tracking.DotNotTrackScope()

    def own_weights(self, layer: Layer) -> list[Variable]:
        return [*layer._trainable_variables, *layer._non_trainable_variables]

    def own_trainable_weights(self, layer: Layer) -> list[Variable]:
        return [weight for weight in self.own_weights(layer) if weight.trainable]

    def own_losses(self, layer: Layer) -> list[Tensor]:
        return list(layer._losses)

    def regularized_weights(self, layer: Layer) -> list[Variable]:
        # `layer.losses` would leave out the regularizers of frozen weights.
        return [w for w in self.own_weights(layer) if getattr(w, "regularizer", None) is not None]

    def declared_tensors(self, model: Model, side: str) -> list[Tensor] | None:
        network = vars(model).get("_functional") or model
        return list(getattr(network, side)) if "Functional" in keras_class_names(network) else None


def keras_of(instance: object) -> Keras:
    return _keras_of_class(type(instance))  # type: ignore[arg-type]


@functools.lru_cache(maxsize=1024)
def _keras_of_class(kind: type) -> Keras:
    for base in kind.__mro__:
        module = str(base.__module__)
        if module.startswith(("tensorflow.python.keras.", "tf_keras.")):
            return Keras1() if is_tf1() else Keras2()
        if module.startswith("keras.") and not is_tf1():
            return Keras2() if _keras_3() is None else Keras3()
    return Keras()


def keras_class_names(instance: object) -> frozenset[str]:
    """The names of the Keras classes that an object is an instance of, whichever Keras it is."""
    return _class_names(type(instance))  # type: ignore[arg-type]


@functools.lru_cache(maxsize=1024)
def _class_names(kind: type) -> frozenset[str]:
    homes = ("tensorflow.", "keras.", "tf_keras.") if _keras_of_class(kind).is_keras else ()
    return frozenset(
        base.__name__ for base in kind.__mro__ if str(base.__module__).startswith(homes)
    )
