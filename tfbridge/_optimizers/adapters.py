"""One interface over named optimizers, the three generations of Keras's, and `tf.train`'s."""

from __future__ import annotations

import abc
import contextlib
import functools
import numbers
from typing import Any, Iterator, Sequence

import numpy as np

from tfbridge._optimizers import slot_order
from tfbridge._optimizers.named_optimizer import Optimizer, checked_rate, clipped
from tfbridge._optimizers.update_rules import as_dense
from tfbridge._tf import differences
from tfbridge._tf.environment import keras_3, keras_generation, tf
from tfbridge._tf.keras.given_rates import given_rate
from tfbridge._tf.keras.layers import keras_class_names
from tfbridge._tf.scope import Scope
from tfbridge._tf.variables import (
    constraint_of,
    is_keras_3_variable,
    is_variable,
    new_variable,
    unwrap,
)
from tfbridge.errors import ConfigurationError, UnsupportedError

Pairs = Sequence[Any]


def is_optimizer(value: Any) -> bool:
    kinds = {"OptimizerV2", "_BaseOptimizer", "BaseOptimizer", "TFOptimizer"}
    return isinstance(value, (Optimizer, tf.compat.v1.train.Optimizer)) or bool(
        kinds & keras_class_names(value)
    )


def adapt_optimizer(optimizer: Any) -> OptimizerAdapter:
    kinds = keras_class_names(optimizer)
    if isinstance(optimizer, Optimizer):
        return _Named(optimizer)
    if "TFOptimizer" in kinds and keras_generation(optimizer) < 3:
        # What `compile` makes of a `tf.train` optimizer. Keras 3 uses the name for its own base.
        return adapt_optimizer(optimizer.optimizer)
    if isinstance(optimizer, tf.compat.v1.train.Optimizer):
        return _Train(optimizer)
    if "OptimizerV2" in kinds:
        return _KerasWithSlots(optimizer)
    if kinds & {"_BaseOptimizer", "BaseOptimizer"}:
        return _KerasBuiltOnce(optimizer)
    hint = " Make an instance by calling it." if isinstance(optimizer, type) else ""
    raise ConfigurationError(
        f"{optimizer!r} is not an optimizer.{hint} Give a name such as 'adam', a "
        "tfbridge.Optimizer, a tf.keras optimizer or a tf.compat.v1.train optimizer."
    )


def is_schedule(rate: Any) -> bool:
    return "LearningRateSchedule" in {base.__name__ for base in type(rate).__mro__}


def is_number(value: Any) -> bool:
    return isinstance(value, numbers.Real) or (isinstance(value, np.ndarray) and value.ndim == 0)


class OptimizerAdapter(abc.ABC):
    """It holds no lasting state of its own, so one can be made for each use."""

    def __init__(self, optimizer: Any) -> None:
        self.optimizer = optimizer
        # A loss-scaling optimizer leaves the hyperparameters to the one that it wraps.
        state = getattr(optimizer, "__dict__", {})
        self.inner = state.get("inner_optimizer") or state.get("_optimizer") or optimizer
        # All that the update was asked to train, whether or not it has a gradient.
        self.targets: Sequence[Any] = ()

    @abc.abstractmethod
    def apply(self, scope: Scope, pairs: Pairs) -> None:
        """Update from (gradient, variable) pairs, with clipping and constraints."""

    @abc.abstractmethod
    def rate_location(self) -> tuple[Any, str]:
        """The dict and the key under which the learning rate is kept."""

    def computes_its_own_gradients(self) -> bool:
        """Whether it clips, scales or otherwise changes gradients while it computes them."""
        return False

    def check_fit_for_minimize(self) -> None:
        if self.computes_its_own_gradients():
            raise UnsupportedError(
                f"{type(self.optimizer).__name__} changes the gradients in its own "
                "compute_gradients, which step.minimize would pass over. Give the optimizer that "
                "it wraps, or call its own minimize in a loop.step."
            )

    def get_rate(self) -> Any:
        """A number, variable, tensor, schedule or function; None if there is none."""
        holder, key = self.rate_location()
        return holder.get(key)

    def set_rate(self, value: Any) -> None:
        holder, key = self.rate_location()
        holder[key] = value

    def variables(self) -> list[Any]:
        variables = self.optimizer.variables
        return list(variables if isinstance(variables, list) else variables())

    def iterations(self) -> Any:
        return self.optimizer.iterations

    def absorb_settings(self) -> None:  # noqa: B027
        """Make settings take effect that this optimizer would ignore."""

    def scale_loss(self, loss: Any) -> Any:
        for name in ("scale_loss", "get_scaled_loss"):
            if hasattr(self.optimizer, name):
                return getattr(self.optimizer, name)(loss)
        return loss

    def _unscaled(self, pairs: Pairs) -> Pairs:
        if not hasattr(self.optimizer, "get_unscaled_gradients"):
            return pairs
        gradients = self.optimizer.get_unscaled_gradients([gradient for gradient, _ in pairs])
        return list(zip(gradients, (variable for _, variable in pairs)))

    def has_python_rate(self) -> bool:
        """Whether the rate is a Python number, or a function that gives one."""
        rate = self.get_rate()
        return not is_schedule(rate) and is_number(rate() if callable(rate) else rate)

    def rate_from_host(self, scope: Scope) -> Any:
        """A tensor for a rate that lives in Python, which a trace would freeze; else None."""
        if not self.has_python_rate():
            return None

        def read() -> float:
            rate = self.get_rate()
            return checked_rate(float(rate() if callable(rate) else rate))

        return scope.host_number(self.optimizer, read)

    @contextlib.contextmanager
    def _live_rate(self, scope: Scope) -> Iterator[None]:
        original, tensor = self.get_rate(), self.rate_from_host(scope)
        if tensor is None:
            yield
            return
        self.set_rate(lambda: tf.cast(tensor, tf.float32))
        try:
            yield
        finally:
            self.set_rate(original)


class _Named(OptimizerAdapter):
    def apply(self, scope: Scope, pairs: Pairs) -> None:
        rate = self.rate_from_host(scope)
        if rate is None:
            rate = self.get_rate()
            if is_schedule(rate):
                rate = scope.call(rate, self.iterations())
            elif callable(rate):
                rate = scope.call(rate)
        self.optimizer._apply(scope, tf.convert_to_tensor(unwrap(rate)), pairs)

    def get_rate(self) -> Any:
        return self.optimizer._rate

    def rate_from_host(self, scope: Scope) -> Any:
        if type(self.get_rate()) is not float:
            return super().rate_from_host(scope)
        # It was checked when it was set.
        return scope.host_number(
            self.optimizer, functools.partial(getattr, self.optimizer, "_rate")
        )

    def rate_location(self) -> tuple[Any, str]:
        return {"rate": self.optimizer.learning_rate}, "rate"

    def set_rate(self, value: Any) -> None:
        self.optimizer.learning_rate = value

    def variables(self) -> list[Any]:
        return list(self.optimizer._variables())

    def iterations(self) -> Any:
        return self.optimizer._counter("iterations", 0)


def _for_tensorflow_variables(pairs: Pairs) -> Pairs:
    """Pairs for an optimizer that knows no Keras 3, nor a constraint with a sparse gradient."""
    return [
        (gradient if constraint_of(variable) is None else as_dense(gradient), unwrap(variable))
        for gradient, variable in pairs
    ]


def _constrain_keras_3_variables(pairs: Pairs) -> None:
    for _, variable in pairs:
        if is_keras_3_variable(variable) and variable.constraint is not None:
            variable.assign(variable.constraint(variable))


class _Train(OptimizerAdapter):
    """`tf.compat.v1.train`'s."""

    def computes_its_own_gradients(self) -> bool:
        usual = tf.compat.v1.train.Optimizer.compute_gradients
        return type(self.optimizer).compute_gradients is not usual

    def apply(self, scope: Scope, pairs: Pairs) -> None:
        with self._live_rate(scope):
            self.optimizer.apply_gradients(_for_tensorflow_variables(pairs))
        _constrain_keras_3_variables(pairs)

    def rate_location(self) -> tuple[Any, str]:
        state = vars(self.optimizer)
        return state, "_lr" if "_lr" in state else "_learning_rate"

    @contextlib.contextmanager
    def _live_rate(self, scope: Scope) -> Iterator[None]:
        if not any(value is self.optimizer for value in scope.reached()):
            yield  # It was made inside the step, from values that the trace is guarded by.
            return
        # Not all of these accept a function for a rate, but all accept a tensor.
        original = self.get_rate()
        with super()._live_rate(scope):
            if self.get_rate() is not original:
                self.set_rate(self.get_rate()())
            yield


class _KerasWithSlots(OptimizerAdapter):
    """Keras's up to TensorFlow 2.10, and `optimizers.legacy` after it."""

    def apply(self, scope: Scope, pairs: Pairs) -> None:
        updates = _for_tensorflow_variables(self._unscaled(pairs))
        # 1.15's clips in `fit`, not in `apply_gradients`, and so do those of `tfbridge.v1`.
        is_newer = keras_generation(self.optimizer) != 1
        if not getattr(self.inner, "clips_in_apply_gradients", is_newer):
            limits = {name: vars(self.inner).get(name) for name in ("clipnorm", "clipvalue")}
            gradients = clipped([gradient for gradient, _ in updates], limits)
            updates = list(zip(gradients, (variable for _, variable in updates)))
        count = len(self.inner._weights)
        # A plain number becomes a variable of the optimizer's own.
        with self._live_rate(scope) if callable(self.get_rate()) else contextlib.nullcontext():
            self.optimizer.apply_gradients(updates)
        if len(self.inner._weights) != count:
            variables = [variable for _, variable in pairs]
            model = slot_order.model_trained_by(self.optimizer, variables, scope.reached())
            slot_order.sort_slots(self.inner, model)
        _constrain_keras_3_variables(pairs)

    def rate_location(self) -> tuple[Any, str]:
        return self.inner._hyper, "learning_rate"


class _KerasBuiltOnce(OptimizerAdapter):
    """Keras's from TensorFlow 2.11 on, which accept only the variables of their first update."""

    def apply(self, scope: Scope, pairs: Pairs) -> None:
        scope.before_each_call(self.absorb_settings)
        self.admit([*self.targets, *(variable for _, variable in pairs)], scope.reached())
        if keras_generation(self.optimizer) == 3:
            with self._live_rate(scope):
                self.optimizer.apply_gradients(pairs)
        else:
            self._follow_given_rate(scope)
            self.optimizer.apply_gradients(_for_tensorflow_variables(self._unscaled(pairs)))
            _constrain_keras_3_variables(pairs)

    def rate_location(self) -> tuple[Any, str]:
        return vars(self.inner), "_learning_rate"

    def variables(self) -> list[Any]:
        last_seen = getattr(given_rate(self.get_rate()), "last_seen", None)
        return [*super().variables(), *filter(is_variable, [self.get_rate(), last_seen])]

    def absorb_settings(self) -> None:
        # Keras 3 has no `lr`: setting it only makes an attribute that nothing reads.
        if "lr" in vars(self.optimizer):
            with tf.init_scope():
                self.optimizer.learning_rate = vars(self.optimizer).pop("lr")
        self._absorb_lr_argument()
        self._refuse_unrun_assignment()

    def _absorb_lr_argument(self) -> None:
        rate = self.get_rate()
        given = given_rate(rate)
        if given is None or not given.is_lr_argument or not is_number(given.source):
            return
        with tf.init_scope():
            if tf.executing_eagerly():
                if rate.numpy() == given.start.numpy():  # Else it has been set since.
                    rate.assign(given.source)
                given.source = None

    def _follow_given_rate(self, scope: Scope) -> None:
        """Whenever the variable or function that Keras copied the rate from changes, copy again."""
        rate = self.get_rate()
        given = given_rate(rate)
        if given is None:
            return
        self._absorb_lr_argument()
        source = given.source
        if given.is_lr_argument:
            if source is not None:
                differences.warn_of(scope, "lr-argument")
            return
        is_constant = isinstance(source, tf.Tensor) and tf.get_static_value(source) is not None
        if is_constant or not (callable(source) or tf.is_tensor(source)):
            return
        if scope.replica is not None:  # A replica may not assign a mirrored variable.
            differences.warn_of(scope, "callable-rate")
            return
        if callable(source) and is_number(source()):
            value = scope.host_number(given, lambda: checked_rate(float(source())))
        else:
            value = scope.call(source) if callable(source) else source
        value = tf.cast(tf.convert_to_tensor(value), rate.dtype)
        if given.last_seen is None:
            given.last_seen = new_variable(given.start, "given_rate", local=True)
        # A rate that was set on the optimizer since stands until the source changes.
        rate.assign(tf.where(tf.equal(value, given.last_seen), rate, value), read_value=False)
        given.last_seen.assign(value, read_value=False)

    def _refuse_unrun_assignment(self) -> None:
        """In a graph, setting this optimizer's rate only makes an op, which nothing runs."""
        rate = self.get_rate()
        if not isinstance(rate, tf.Variable) or rate.initializer is None:
            return
        for op in rate.handle.consumers():
            if op.type == "AssignVariableOp" and not hasattr(op, "tfbridge_checked"):
                op.tfbridge_checked = True
                if any(frame[2] == "learning_rate" for frame in op.traceback):
                    raise UnsupportedError(
                        "In a graph, setting the learning rate on this Keras optimizer has no "
                        "effect. Set loop.learning_rate, or use tf.keras.optimizers.legacy."
                    )

    def admit(self, variables: Sequence[Any], objects: Sequence[Any]) -> None:
        """Give the optimizer state for these variables, in the order of their model in `objects`.

        As in `fit`, a model that was compiled with it gets state for all that it can train.
        """
        optimizer, is_keras_3 = self.inner, keras_generation(self.inner) == 3
        model = slot_order.model_trained_by(self.optimizer, variables, objects)
        is_compiled = slot_order.is_compiled_with(model, self.optimizer)
        wanted = [*model.trainable_weights, *variables] if is_compiled else variables
        by_key = {optimizer._var_key(v if is_keras_3 else unwrap(v)): v for v in reversed(wanted)}
        index = slot_order.index_of(optimizer)
        if by_key.keys() <= index.keys():
            listed = model.trainable_weights if is_compiled else []
            places = [index[optimizer._var_key(variable)] for variable in listed]
            if places == sorted(places):
                return
        in_sight = [*wanted, *filter(is_variable, objects), *getattr(model, "weights", ())]
        known = slot_order.known_variables(optimizer, in_sight)
        new = [variable for key, variable in reversed(list(by_key.items())) if key not in index]
        ordered = slot_order.in_order_of(model, known + new)
        if not is_keras_3:
            ordered = list(map(unwrap, ordered))
        if index:
            slot_order.rebuild(optimizer, ordered)
            if is_keras_3 and optimizer is not self.optimizer:
                vars(self.optimizer)["_trainable_variables"] = ordered
                self.optimizer._trainable_variables_indices.update(slot_order.index_of(optimizer))
        elif is_keras_3:
            with keras_3().name_scope(self.optimizer.name):
                self.optimizer.build(ordered)
        else:
            with tf.init_scope():
                optimizer.build(ordered)
