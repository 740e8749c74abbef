"""Finds the steps and evaluations of code that has no session: a `LoopSession`'s, or eager code."""

from __future__ import annotations

import contextlib
import functools
import sys
from typing import TYPE_CHECKING, Any, Callable, Sequence

from tfbridge._base.types import Data
from tfbridge._base.user_code import is_user_file
from tfbridge._executors.function import FunctionExecutor
from tfbridge._run.lifetimes import RECORDING
from tfbridge._tf import private
from tfbridge._tf.environment import tf
from tfbridge._tf.extensions import observing_ops
from tfbridge._tf.keras.layers import is_layer
from tfbridge._tf.patches import Patch
from tfbridge._tracing.compiled import Compiled
from tfbridge._tracing.executor import active_scope
from tfbridge._training import sources
from tfbridge._verify.probes.inputs import Arguments, outputs_in
from tfbridge._verify.stack import library_calls

if TYPE_CHECKING:
    from tfbridge._verify.probes.probe import Call, Probe

_LOOPS = Patch(
    "The calls of a `LoopSession`'s steps and functions, its `jit=True` and its `shuffle=True`",
    RECORDING,
    "To see their inputs and results. XLA cannot compile the ops that hand values to Python.",
)
_EAGER = Patch(
    "Entering a `GradientTape`, a dataset's iterator, and calls of Keras models and `tf.function`s",
    RECORDING,
    "To find where an eager step begins, its batch, and what the script evaluates",
)
MODEL_OUTPUT = "the model's output"
# What eager ops make of a result after the call, such as its softmax or a loss.
FURTHER_RESULT = "a further result"
_MOST_FURTHER_RESULTS = 48
_Method = Callable[..., Any]


class EagerProbe:
    def __init__(self, probe: Probe) -> None:
        self._probe, self._tapes = probe, 0
        self._following = contextlib.ExitStack()
        self._keras_bases: set[type] = set()

    def install(self) -> None:
        _LOOPS.set(Compiled, "call", self._hook(Compiled.call, self._loop_call))
        start = FunctionExecutor.__init__
        _LOOPS.set(FunctionExecutor, "__init__", self._hook(start, _without_xla))
        _LOOPS.set(sources._Arrays, "__init__", self._hook(sources._Arrays.__init__, self._arrays))
        for owner, name, hook in (
            (tf.GradientTape, "__enter__", self._enter_tape),
            (tf.GradientTape, "__exit__", self._exit_tape),
            (private.EagerIterator, "__next__", self._next_batch),
            (private.Function, "__call__", self._function_call),
            (private.ConcreteFunction, "__call__", self._function_call),
        ):
            _EAGER.set(owner, name, self._hook(getattr(owner, name), hook))

    def find_keras(self) -> None:
        """Keras is imported late or never, so it is found by the layers that make variables."""
        for layer in filter(is_layer, (f.f_locals.get("self") for f in library_calls()[0])):
            base = [kind for kind in type(layer).__mro__ if kind.__name__ == "Layer"][-1]
            if base not in self._keras_bases:
                self._keras_bases.add(base)
                kinds: list[type] = type.__subclasses__(base)
                for model in filter(_is_a_model, kinds):
                    for name in ("__call__", "predict", "predict_on_batch"):
                        _EAGER.set(model, name, self._hook(getattr(model, name), self._model_call))

    def _hook(self, original: _Method, hook: _Method) -> _Method:
        @functools.wraps(original)
        def method(*args: Any, **kwargs: Any) -> Any:
            return hook(original, *args, **kwargs)

        vars(method).update({"autograph_info__": None, "__ag_compiled": True})
        return method

    def _is_the_scripts_own(self) -> bool:
        """Asked by a hook: whether the script itself makes this call, eagerly."""
        if self._probe.is_busy() or active_scope() or not tf.executing_eagerly():
            return False
        return is_user_file(sys._getframe(3).f_code.co_filename)

    def _loop_call(
        self, original: _Method, function: Compiled, args: Sequence[Data], kwargs: Any, *more: Any
    ) -> Any:
        probe = self._probe
        if probe.is_busy() or not (function.trains or probe.can_evaluate()):
            return original(function, args, kwargs, *more)
        with probe.calling(function.session, function.trains, is_traced_late=True) as call:
            named = {**dict(zip(function.labels(len(args)), args)), **kwargs}
            arguments = Arguments(named)
            call.begin(arguments.inputs)
            values = arguments.replaced()
            given = tuple(values[: len(args)]), dict(zip(kwargs, values[len(args) :]))
            result = original(function, *given, *more)
            call.end(lambda: outputs_in(function.__name__, _without_extras(result)))
            return result

    def _arrays(self, original: _Method, source: Any, *args: Any, **kwargs: Any) -> None:
        original(source, *args, **kwargs)
        if source.layout["seed"] is not None:
            self._probe.host.shuffles_by.add("LoopSession.train")

    def _enter_tape(self, original: _Method, tape: Any) -> Any:
        if self._is_the_scripts_own():
            self.stop_following()
            self._probe.begin_eager_step()
            self._tapes += 1
        return original(tape)

    def _exit_tape(self, original: _Method, tape: Any, *exception: Any) -> Any:
        if self._is_the_scripts_own() and self._tapes:
            self._tapes -= 1
            self._probe.draws.is_in_step = bool(self._tapes)
        return original(tape, *exception)

    def _next_batch(self, original: _Method, iterator: Any) -> Any:
        is_own, batch = self._is_the_scripts_own(), original(iterator)
        if not is_own:
            return batch
        arguments = Arguments({"batch": batch})
        self._probe.note_eager_batch(iterator, arguments.inputs)
        return arguments.replaced(tf.constant)[0]

    def _function_call(self, original: _Method, function: Any, *args: Any, **kwargs: Any) -> Any:
        if not self._is_the_scripts_own():
            return original(function, *args, **kwargs)
        return self._evaluate(functools.partial(original, function), args, kwargs, "the result")

    def _model_call(self, original: _Method, model: Any, *args: Any, **kwargs: Any) -> Any:
        if not self._is_the_scripts_own():
            return original(model, *args, **kwargs)
        return self._evaluate(functools.partial(original, model), args, kwargs, MODEL_OUTPUT)

    def _evaluate(self, function: _Method, args: Any, kwargs: Any, name: str) -> Any:
        probe = self._probe
        named = {**{f"argument {place + 1}": arg for place, arg in enumerate(args)}, **kwargs}
        inputs = Arguments(named).inputs
        for each in inputs:  # It may have been computed from something else that is in use.
            each.can_be_replaced = False
        if not (self._tapes or probe.can_evaluate()):
            return function(*args, **kwargs)
        with probe.calling(None, bool(self._tapes)) as call:
            call.begin(inputs)
            result = function(*args, **kwargs)
            call.end(lambda: outputs_in(name, result))
        if call.is_compared and not self._tapes and probe.compares:
            self._follow(call, tf.nest.flatten(result))
        return result

    def _follow(self, call: Call, results: list[Any]) -> None:
        """Until the script's next call, each op that takes a result gives a further one."""

        def observe(kind: str, inputs: Any, attributes: Any, outputs: Any) -> None:
            is_open = len(results) < _MOST_FURTHER_RESULTS and not self._probe.is_busy()
            if is_open and any(given is result for given in inputs for result in results):
                results.extend(outputs)
                for output in outputs:
                    call.end(functools.partial(outputs_in, FURTHER_RESULT, output))

        self._following.enter_context(observing_ops(observe))

    def stop_following(self) -> None:
        if self._probe.can_evaluate():  # The callback belongs to the main thread.
            self._following.close()


def _is_a_model(kind: type) -> bool:
    return hasattr(kind, "predict_on_batch")


def _without_xla(original: _Method, executor: Any, jit: bool, *args: Any, **kwargs: Any) -> None:
    original(executor, False, *args, **kwargs)


def _without_extras(result: Data) -> Data:
    if not isinstance(result, dict):
        return result
    return {key: value for key, value in result.items() if not str(key).startswith("tfbridge:")}
