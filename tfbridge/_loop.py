"""`LoopSession`, the facade over the executors and the steps."""

from __future__ import annotations

import contextlib
import difflib
import functools
import inspect
import operator
import os
from typing import TYPE_CHECKING, Any, Callable, Iterable, Mapping, overload

from tfbridge._base.types import Mode, ModeChoice
from tfbridge._base.user_code import warn
from tfbridge._checkpoints.calls import CheckpointCalls
from tfbridge._executors.select import make_executor
from tfbridge._executors.session.session_calls import SessionCalls
from tfbridge._steps import assignment
from tfbridge._steps.loop_state import LoopState
from tfbridge._steps.model_steps import ModelSteps, resolve_settings
from tfbridge._steps.result import StepResult
from tfbridge._steps.step_function import StepFunction, refuse_inside_a_step
from tfbridge._tf.environment import load_tensorflow
from tfbridge._tf.extensions import pass_for_a_session
from tfbridge._tf.keras import models
from tfbridge._tracing.compiled import Compiled
from tfbridge._tracing.executor import Stats
from tfbridge._training.calls import TrainingCalls
from tfbridge.errors import ConfigurationError, TfBridgeWarning

_Function = Callable[..., Any]


class LoopSession(SessionCalls, CheckpointCalls, TrainingCalls):
    """A training loop that runs on TensorFlow 1.15 and 2, and gives its loss at every batch.

    The loss, optimizer and metrics are names, Keras objects or functions; any that is left out is
    taken from a compiled model. `mode` is "auto", "session", "function" or "eager". `session`,
    `graph` and `config` say which session to use or open. `strategy` splits each batch over
    devices. `clip_norm` limits the global norm of each update's gradients, and `nonfinite` is
    "allow", "raise" or "skip".
    """

    # The properties through which a step's code can reach what the loop holds.
    _read_by_steps = ("model", "optimizer")

    def __init__(
        self,
        model: Any = None,
        loss: Any = None,
        optimizer: Any = None,
        metrics: Any = None,
        *,
        learning_rate: float | None = None,
        loss_weights: Any = None,
        weighted_metrics: Any = None,
        mode: ModeChoice = "auto",
        jit: bool = False,
        session: Any = None,
        graph: Any = None,
        config: Any = None,
        strategy: Any = None,
        clip_norm: float | None = None,
        nonfinite: str = "allow",
    ) -> None:
        load_tensorflow()
        pass_for_a_session(LoopSession)
        given = models.CompileSettings(loss, loss_weights, optimizer, metrics, weighted_metrics)
        settings = resolve_settings(model, given)
        # An optimizer that was named here keeps its state if the model is compiled again.
        self._given = given if optimizer is None else given._replace(optimizer=settings.optimizer)
        self._model = model
        self._progress = LoopState(clip_norm, nonfinite)
        self._executor = make_executor(mode, model, jit, session, graph, config, strategy)
        self._tracked = {}
        self._contexts = contextlib.ExitStack()
        self._steps: ModelSteps | None = None
        self._rate: assignment.LearningRate | None = None
        self._compile_marks: list[Any] = []
        try:
            self._progress.fit_to(self._executor)
            self._use(settings)
            if learning_rate is not None:
                self.learning_rate = learning_rate
        except BaseException:
            self.close()
            raise

    if not TYPE_CHECKING:

        def __setattr__(self, name: str, value: object) -> None:
            if not (name.startswith("_") or hasattr(type(self), name) or name in vars(self)):
                _warn_of_unknown_setting(self, name)
            super().__setattr__(name, value)

    def __enter__(self) -> LoopSession:
        self._executor.check_open()
        self._contexts.enter_context(self._executor.as_default(self))
        return self

    def __exit__(self, *exception: object) -> None:
        self._contexts.close()
        self.close()

    def close(self) -> None:
        """Free what the loop built, and any session that it opened. Variables keep their values."""
        with self._executor.lock:
            self._executor.close()
            self._progress.release()
            self._tracked.clear()
            self._model = self._optimizer = self._steps = self._rate = None
            self._given, self._compile_marks = models.CompileSettings(), []

    @property
    def mode(self) -> Mode:
        """The mode in use: "session", "function" or "eager"."""
        return self._executor.mode

    @property
    def session(self) -> Any:
        """The session of an open loop in session mode, else None."""
        return self._executor.session

    @property
    def model(self) -> Any:
        return self._model

    @property
    def optimizer(self) -> Any:
        """The constructor's optimizer; a `tfbridge.Optimizer` if it was given by name."""
        self._follow_compile()
        return self._optimizer

    @property
    def stats(self) -> Stats:
        """The traces, graph ops and initializations so far."""
        return self._executor.stats()

    def train_step(self, x: Any, y: Any = None, sample_weight: Any = None) -> StepResult:
        """Update the model on one batch. The result has the loss from before the update."""
        return self._model_steps("train_step").train(x, y, sample_weight)

    def eval_step(self, x: Any, y: Any = None, sample_weight: Any = None) -> StepResult:
        """The loss and metrics of one batch, with no update."""
        steps = self._model_steps("eval_step")
        return steps.run_one(False, steps.read(x, y, sample_weight))

    def predict(self, x: Any) -> Any:
        """The model's output for one batch, as NumPy."""
        return self._model_steps("predict").predict(x)

    @overload
    def step(self, fn: _Function, *, static: Iterable[str] = ()) -> StepFunction: ...
    @overload
    def step(self, *, static: Iterable[str] = ()) -> Callable[[_Function], StepFunction]: ...
    def step(self, fn: _Function | None = None, *, static: Iterable[str] = ()) -> Any:
        """Make `fn(step, ...)` a step with `train` and `eval`. `static` names Python arguments."""
        self._executor.check_open()
        if fn is None:
            return functools.partial(self.step, static=static)
        return StepFunction(self._executor, self._progress, fn, static=static)

    @overload
    def function(self, fn: _Function, *, static: Iterable[str] = ()) -> _Function: ...
    @overload
    def function(self, *, static: Iterable[str] = ()) -> Callable[[_Function], _Function]: ...
    def function(self, fn: _Function | None = None, *, static: Iterable[str] = ()) -> Any:
        """Compile `fn`: data in, NumPy out. `static` names arguments that stay Python values."""
        self._executor.check_open()
        if fn is None:
            return functools.partial(self.function, static=static)
        return Compiled(self._executor, fn, static)

    def variable(
        self, value: Any, shape: Any = None, *, dtype: Any = None, name: str = "variable"
    ) -> Any:
        """A variable that is never trained. `shape=(None, 3)` lets its length change."""
        refuse_inside_a_step("loop.variable", "Make the variable once, outside.")
        with self._executor.lock:
            self._executor.check_open()
            return assignment.make_variable(self._executor, value, shape, dtype, name)

    def assign(self, variable: Any, value: Any) -> None:
        """Set any variable, with no new op and no new trace."""
        with self._executor.lock:
            self._executor.check_open()
            assignment.assign(self._executor, variable, value)

    @property
    def learning_rate(self) -> float:
        """The rate that the constructor's optimizer will use next. It can be set."""
        with self._executor.lock:
            return self._learning_rate().get()

    @learning_rate.setter
    def learning_rate(self, value: float) -> None:
        with self._executor.lock:
            self._learning_rate().set(value)

    def run(
        self,
        fetches: Any,
        feed_dict: Mapping[Any, Any] | None = None,
        options: Any = None,
        run_metadata: Any = None,
    ) -> Any:
        """What `Session.run` does, with no initializer needed. It reads eager values too."""
        refuse_inside_a_step("loop.run", "Use the tensor itself there.")
        self._executor.check_open()
        if options is None and run_metadata is None:
            return self._executor.run(fetches, feed_dict)
        return self._executor.run(fetches, feed_dict, options=options, run_metadata=run_metadata)

    def export(self, path: str | os.PathLike[str], inputs: Any, outputs: Any) -> None:
        """Write what computes `outputs` from `inputs`, with today's values, as a SavedModel."""
        refuse_inside_a_step("loop.export", "Export outside it.")
        self._executor.check_open()
        self._executor.export(path, inputs, outputs)

    def _use(self, settings: models.CompileSettings) -> None:
        if self._model is not None:
            self._steps = ModelSteps(self._executor, self._progress, self._model, settings)
        if settings.optimizer is not None:
            self._rate = assignment.LearningRate(self._executor, settings.optimizer)
        self._optimizer = settings.optimizer
        self._compile_marks = list(models.compile_marks(self._model))

    def _follow_compile(self) -> None:
        if not all(map(operator.is_, self._compile_marks, models.compile_marks(self._model))):
            with self._executor.lock:
                replaced = self._optimizer
                self._use(resolve_settings(self._model, self._given))
                if replaced is not self._optimizer:
                    self._progress.forget_updates_by([replaced])

    def _model_steps(self, call: str) -> ModelSteps:
        self._follow_compile()
        if self._steps is None:
            self._executor.check_open()
            raise ConfigurationError(
                f"{call} needs a model. Give one, as in LoopSession(model, ...), or use loop.step."
            )
        return self._steps

    def _learning_rate(self) -> assignment.LearningRate:
        refuse_inside_a_step("loop.learning_rate", "Give the rate as an argument.")
        self._executor.check_open()
        self._follow_compile()
        if self._rate is None:
            raise ConfigurationError(
                "This loop has no optimizer, so it has no learning rate. Give optimizer=."
            )
        return self._rate


def _warn_of_unknown_setting(loop: LoopSession, name: str) -> None:
    arguments = list(inspect.signature(LoopSession).parameters)
    meant = difflib.get_close_matches("learning_rate" if name == "lr" else name, arguments, 1, 0.8)
    if meant == ["learning_rate"]:
        advice = "Set loop.learning_rate."
    elif type(loop) is not LoopSession:  # A subclass may keep attributes of its own.
        return
    elif meant:
        advice = f"Give {meant[0]}= when you make the loop."
    else:
        advice = "The one setting that can change on a loop is loop.learning_rate."
    warn(f"Setting loop.{name} has no effect on training. {advice}", TfBridgeWarning)
