"""`LoopSession`: its public methods, each handing its work to the part that does it."""

from __future__ import annotations

import contextlib
import difflib
import functools
import inspect
import os
from typing import (
    TYPE_CHECKING,
    Any,
    Callable,
    Iterable,
    Iterator,
    Mapping,
    Sequence,
    overload,
)

from tfbridge._base.types import (
    AnyOptimizer,
    Data,
    DType,
    Fetches,
    Graph,
    Mode,
    ModeChoice,
    Model,
    NonFinite,
    PathLike,
    Proto,
    Session,
    Variable,
)
from tfbridge._base.user_code import warn
from tfbridge._checkpoints.report import RestoreReport
from tfbridge._checkpoints.tracker import Tracker
from tfbridge._data.class_weights import ClassWeights
from tfbridge._executors.select import make_executor
from tfbridge._serving import exporting, predicting
from tfbridge._steps import assignment, events
from tfbridge._steps.loop_state import LoopState
from tfbridge._steps.model_steps import ModelSteps, resolve_settings
from tfbridge._steps.own_steps.runner import OwnSteps, check_fit_for_own_steps
from tfbridge._steps.result import StepResult
from tfbridge._steps.runner import StepRunner, refuse_inside_a_step
from tfbridge._steps.session_members import SessionMembers
from tfbridge._steps.step_function import StepFunction
from tfbridge._tf import file_systems
from tfbridge._tf.environment import load_tensorflow
from tfbridge._tf.extensions import pass_for_a_session
from tfbridge._tf.keras import models
from tfbridge._tracing.compiled import Compiled
from tfbridge._tracing.executor import Executor, Stats
from tfbridge._training import arguments
from tfbridge._training.display import Display
from tfbridge._training.evaluation import Evaluation
from tfbridge._training.listeners import Log, Logs
from tfbridge._training.parts import Parts
from tfbridge._training.run import Schedule
from tfbridge._training.sources import make_source
from tfbridge._training.trainer import Trainer
from tfbridge.errors import ConfigurationError, TfBridgeWarning

_Function = Callable[..., Any]


class LoopSession(SessionMembers):
    """A training loop that runs on TensorFlow 1.15 and 2, and gives its loss at every batch.

    Whichever of the loss, optimizer and metrics is left out comes from `model.compile`, and
    compiling again takes effect at the next step.

    Args:
        model: A Keras model or layer, or a callable `tf.Module`. Leave it out for custom steps.
        loss: A name, a Keras loss, or a function of `(y_true, y_pred)`; a list or dict of them for
            several outputs. Without one, the model trains on its `add_loss` terms.
        optimizer: A name, a `tfbridge.Optimizer`, a Keras optimizer or a `tf.train` one.
        metrics: A list of names, Keras metrics or functions. They ignore sample weights.
        learning_rate: Sets the optimizer's rate.
        loss_weights: A factor for each output's loss.
        weighted_metrics: Metrics that use the sample weights. A key that `metrics` has taken gets
            the prefix `weighted_`.
        mode: "session", "function" or "eager". "auto" takes a session where there is a graph, and
            `tf.function` otherwise.
        jit: Whether to compile each step with XLA. It needs function mode on TensorFlow 2.
        session: A session to use. The loop does not close it.
        graph: The graph to run, if it is not the default one.
        config: The `ConfigProto` for the session that the loop opens.
        strategy: A `MirroredStrategy` or `MultiWorkerMirroredStrategy`, which splits each batch.
        clip_norm: Limits the global norm of each update's gradients.
        nonfinite: What a NaN or infinite loss or gradient does: "allow", "raise" or "skip".
        use_train_step: Whether to run the model's own `train_step`, `test_step` and `compute_loss`.

    Example:
        >>> model = tf.keras.Sequential([tf.keras.Input((2,)), tf.keras.layers.Dense(1)])
        >>> x, y = np.eye(2), np.ones(2)
        >>> with LoopSession(model, loss="mse", optimizer="sgd") as loop:
        ...     losses = [loop.train_step(x, y).loss for _ in range(2)]
        >>> losses[1] < losses[0]
        True
    """

    # The properties through which a step's code can reach what the loop holds.
    _read_by_steps = ("model", "optimizer")
    _executor: Executor

    def __init__(
        self,
        model: Model = None,
        loss: Any = None,
        optimizer: AnyOptimizer = None,
        metrics: Any = None,
        *,
        learning_rate: float | None = None,
        loss_weights: Data = None,
        weighted_metrics: Any = None,
        mode: ModeChoice = "auto",
        jit: bool = False,
        session: Session = None,
        graph: Graph = None,
        config: Proto = None,
        strategy: Any = None,
        clip_norm: float | None = None,
        nonfinite: NonFinite = "allow",
        use_train_step: bool = False,
    ) -> None:
        load_tensorflow()
        pass_for_a_session(LoopSession)
        if use_train_step:
            check_fit_for_own_steps(model, strategy)
        self._steps_class = OwnSteps if use_train_step else ModelSteps
        given = models.CompileSettings(loss, loss_weights, optimizer, metrics, weighted_metrics)
        settings = resolve_settings(model, given)
        # An optimizer that was named here keeps its state if the model is compiled again.
        self._given = given if optimizer is None else given._replace(optimizer=settings.optimizer)
        self._model = model
        self._state = LoopState(clip_norm, nonfinite)
        if isinstance(session, LoopSession):
            session = session._executor.graph_runner()
        self._executor = make_executor(mode, model, jit, session, graph, config, strategy)
        self._tracker = Tracker(self._executor, self._state, self._own_objects)
        self._trainer = Trainer(self._executor, self._state, self._tracker, self._parts)
        self._contexts = contextlib.ExitStack()
        self._steps: ModelSteps | None = None
        self._rate: assignment.LearningRate | None = None
        self._is_compiled_anew = models.compile_check(None)
        try:
            self._state.fit_to(self._executor)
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
        """Free what the loop built, and any session that it opened. Variables keep their values.

        Leaving a `with` block calls it.

        Example:
            >>> loop = LoopSession()
            >>> loop.close()
        """
        with self._executor.lock:
            self._executor.close()
            self._state.release()
            self._tracker.release()
            self._trainer.release()
            self._model = self._optimizer = self._steps = self._rate = None
            self._given = models.CompileSettings()
            self._is_compiled_anew = models.compile_check(None)

    @property
    def mode(self) -> Mode:
        """The mode in use: "session", "function" or "eager"."""
        return self._executor.mode

    @property
    def session(self) -> Session:
        """The session of an open loop in session mode, else None."""
        return self._executor.session

    @property
    def model(self) -> Model:
        """The constructor's model, or None."""
        return self._model

    @property
    def optimizer(self) -> AnyOptimizer:
        """The constructor's optimizer; a `tfbridge.Optimizer` if it was given by name."""
        self._follow_compile()
        return self._optimizer

    @property
    def stats(self) -> Stats:
        """The traces, graph ops and initializations so far."""
        return self._executor.stats()

    @property
    def history(self) -> list[dict[str, Data]]:
        """One dict for each epoch that `train` has finished. Checkpoints hold it.

        Each has the `epoch`, the mean loss, the metrics over the whole epoch, and the same for the
        validation data under keys that start with `val_`.
        """
        return self._trainer.journal.history

    @property
    def learning_rate(self) -> float:
        """The rate that the loop's optimizer will use next. Unless computed, it can be set."""
        with self._executor.lock:
            return self._learning_rate().get()

    @learning_rate.setter
    def learning_rate(self, value: float) -> None:
        with self._executor.lock:
            self._learning_rate().set(value)

    def train_step(self, x: Data, y: Data = None, sample_weight: Data = None) -> StepResult:
        """Update the model on one batch.

        Args:
            x: The model's input: an array, list, tensor or frame, or a tuple or dict of them.
            y: The labels, in the same forms. Leave them out if the loop has no loss.
            sample_weight: A factor for each sample's loss.

        Returns:
            This batch's loss and metrics, from before the update.

        Example:
            >>> dense = tf.keras.layers.Dense(1, kernel_initializer="zeros")
            >>> loop = LoopSession(tf.keras.Sequential([dense]), "mse", "sgd")
            >>> loop.train_step(np.eye(2), np.array([1.0, 3.0])).loss
            5.0
        """
        return self._model_steps("train_step").run(True, (x, y, sample_weight), {})

    def eval_step(self, x: Data, y: Data = None, sample_weight: Data = None) -> StepResult:
        """Compute the loss and metrics of one batch, with `training=False` and no update.

        Args:
            x: The model's input, as for `train_step`.
            y: The labels.
            sample_weight: A factor for each sample's loss.

        Example:
            >>> dense = tf.keras.layers.Dense(1, kernel_initializer="zeros")
            >>> loop = LoopSession(tf.keras.Sequential([dense]), "mse", metrics=["mae"])
            >>> dict(loop.eval_step(np.eye(2), np.array([1.0, 3.0])))
            {'loss': 5.0, 'mae': 2.0}
        """
        return self._model_steps("eval_step").run(False, (x, y, sample_weight), {})

    def predict(self, x: Data, batch_size: int | None = None, *, steps: int | None = None) -> Data:
        """Compute the model's output, as NumPy.

        Args:
            x: The model's input; or batches, from a `tf.data.Dataset`, a `keras.utils.Sequence` or
                a generator. Of a batch `(x, y)` or `(x, y, sample_weight)`, it takes `x`.
            batch_size: How many rows of the input to compute at a time. None takes all at once.
            steps: The most batches to take.

        Returns:
            The output, nested as the model gives it, with the batches joined in order.

        Example:
            >>> loop = LoopSession(tf.keras.Sequential([tf.keras.layers.Dense(3)]))
            >>> loop.predict(np.eye(2)).shape
            (2, 3)
            >>> loop.predict(np.ones((5, 2)), batch_size=2).shape
            (5, 3)
        """
        refuse_inside_a_step("loop.predict", "Call the model there.")
        return predicting.predict(self._model_steps("predict"), self._model, x, batch_size, steps)

    def train(
        self,
        batches: Data,
        epochs: int | None = 1,
        steps_per_call: int = 1,
        *,
        step: StepFunction | None = None,
        batch_size: int | None = None,
        shuffle: bool = False,
        seed: int = 0,
        until_step: int | None = None,
        accumulate: int = 1,
        progress: bool = False,
        log: Log | Sequence[Log] = (),
        checkpoint: PathLike | None = None,
        save_every: int | None = None,
        keep: int | None = 3,
        save_on_sigterm: bool = False,
        resume: bool = False,
        steps_per_epoch: int | None = None,
        validation_data: Data = None,
        validation_steps: int | None = None,
        validation_batch_size: int | None = None,
        class_weight: Mapping[int, float] | None = None,
        callbacks: Sequence[Any] | None = None,
    ) -> Iterator[StepResult]:
        """Go through the data, and yield one result for each batch. It trains as they are read.

        Args:
            batches: Arrays, with `batch_size`; or a `tf.data.Dataset`, a `keras.utils.Sequence`,
                an iterable of batches, or a function that makes one.
            epochs: How often to go through the data. None sets no limit.
            steps_per_call: How many steps to run in one call of TensorFlow, which is faster for a
                small model. Each still has its own result.
            step: A custom step to run in place of the model's. A tuple or list is its arguments.
            batch_size: How many rows of the arrays make a batch.
            shuffle: Whether each epoch takes the arrays' rows in an order of its own.
            seed: The seed of those orders, which are the same on every version.
            until_step: Stop when the loop has made this many steps in all.
            accumulate: Make one update from the gradients of this many batches.
            progress: Whether to show a bar, or plain lines where there is no terminal.
            log: A function of each result, such as `tfbridge.logs.csv(path)`, or a list of them.
            checkpoint: A folder to save to, and to resume from when the script is run again.
            save_every: Save after this many steps, and not after each epoch.
            keep: How many of the newest checkpoints to keep. None keeps all.
            save_on_sigterm: Whether SIGTERM lets the step finish and saves before it ends the run.
            resume: Go on from the place in the data that the last `restore` gave.
            steps_per_epoch: End an epoch after this many batches. The next goes on with the data.
            validation_data: Data to evaluate after each epoch, in any form that `batches` takes.
                The results are in `history`, under keys that start with `val_`.
            validation_steps: How many of its batches to evaluate.
            validation_batch_size: The batch size for its arrays. The default is `batch_size`,
                or 32.
            class_weight: A factor on the training loss for each class number.
            callbacks: Keras's callbacks, and your own subclasses of them.

        Example:
            >>> loop = LoopSession(tf.keras.Sequential([tf.keras.layers.Dense(1)]), "mse", "sgd")
            >>> data = np.eye(4), np.ones(4)
            >>> [result.step for result in loop.train(data, epochs=2, batch_size=2)]
            [1, 2, 3, 4]
        """
        executor, runner = self._executor, functools.partial(self._runner, step, "train")
        runner()
        source = make_source(executor, batches, batch_size, shuffle, seed)
        schedule = Schedule(
            epochs,
            until_step,
            steps_per_epoch,
            steps_per_call,
            accumulate,
            None if class_weight is None else ClassWeights(class_weight, executor.run),
            arguments.validation_of(
                executor, validation_data, validation_steps, validation_batch_size, batch_size
            ),
        )
        arguments.check_schedule(schedule, source)
        saving = arguments.saving_of(checkpoint, save_every, keep, save_on_sigterm)
        logs = arguments.logs_of(log)
        listeners: list[events.Listener] = [Logs(logs)] if logs and self._state.is_chief else []
        if callbacks:
            from tfbridge._training.callbacks import KerasCallbacks

            metrics = self._given.metrics, self._given.weighted_metrics
            listeners.append(
                KerasCallbacks(
                    callbacks,
                    executor,
                    self._model,
                    lambda: self.optimizer,
                    metrics,
                    steps_per_call,
                )
            )
        if progress and self._state.is_chief:
            listeners.append(Display())
        return self._trainer.train(runner, source, schedule, listeners, saving, resume)

    def evaluate(
        self,
        batches: Data,
        *,
        step: StepFunction | None = None,
        batch_size: int | None = None,
        steps: int | None = None,
    ) -> StepResult:
        """Compute the loss and the metrics over a whole data set, with no update.

        Args:
            batches: The data, in any form that `train` takes.
            step: A custom step to run in place of the model's.
            batch_size: How many rows of the arrays make a batch.
            steps: How many batches to take, if not all.

        Returns:
            The loss as a mean over the samples, and each metric's value over the whole set.

        Example:
            >>> dense = tf.keras.layers.Dense(1, kernel_initializer="zeros")
            >>> loop = LoopSession(tf.keras.Sequential([dense]), "mae")
            >>> loop.evaluate((np.eye(3), np.array([1.0, 2.0, 6.0])), batch_size=2).loss
            3.0
        """
        runner = self._runner(step, "evaluate")
        evaluation = Evaluation(make_source(self._executor, batches, batch_size), steps)
        values = self._trainer.evaluated(functools.partial(evaluation.check("steps").run, runner))
        return StepResult(values, self._state.steps)

    @overload
    def step(self, fn: _Function, *, static: Iterable[str] = ()) -> StepFunction: ...
    @overload
    def step(self, *, static: Iterable[str] = ()) -> Callable[[_Function], StepFunction]: ...
    def step(self, fn: _Function | None = None, *, static: Iterable[str] = ()) -> Any:
        """Make a custom step, which has a `train` and an `eval` form. Use it as a decorator.

        Args:
            fn: A function whose first argument is a `Step`. It returns its loss, or a dict.
            static: The names of arguments that stay Python values. Each value costs a trace.

        Example:
            >>> loop, weight = LoopSession(), tf.Variable(3.0)
            >>> @loop.step
            ... def shrink(step):
            ...     loss = weight * weight
            ...     step.minimize(loss, "sgd", weight)
            ...     return loss
            >>> shrink.train().loss
            9.0
        """
        self._executor.check_open()
        if fn is None:
            return functools.partial(self.step, static=static)
        return StepFunction(self._executor, self._state, fn, static)

    @overload
    def function(self, fn: _Function, *, static: Iterable[str] = ()) -> _Function: ...
    @overload
    def function(self, *, static: Iterable[str] = ()) -> Callable[[_Function], _Function]: ...
    def function(self, fn: _Function | None = None, *, static: Iterable[str] = ()) -> Any:
        """Compile a function that takes data and gives NumPy. Use it as a decorator.

        Args:
            fn: A function of tensors.
            static: The names of arguments that stay Python values. Each value costs a trace.

        Example:
            >>> loop = LoopSession()
            >>> total = loop.function(lambda x, axis: tf.reduce_sum(x, axis), static="axis")
            >>> total(np.ones((2, 3)), axis=1).tolist()
            [3.0, 3.0]
        """
        self._executor.check_open()
        if fn is None:
            return functools.partial(self.function, static=static)
        return Compiled(self._executor, fn, static, around=events.announcing)

    def variable(
        self,
        value: Data,
        shape: Sequence[int | None] | None = None,
        *,
        dtype: DType = None,
        name: str = "variable",
    ) -> Variable:
        """Make a variable that is never trained, for state that steps read or count.

        Args:
            value: Its first value.
            shape: Its shape, with None for a length that can change. It defaults to the value's.
            dtype: Its dtype. Python numbers default to float32 or int32.
            name: Its name.

        Example:
            >>> loop = LoopSession()
            >>> loop.run(loop.variable([1, 2], shape=(None,))).tolist()
            [1, 2]
        """
        refuse_inside_a_step("loop.variable", "Make the variable once, outside.")
        with self._executor.lock:
            self._executor.check_open()
            return assignment.make_variable(self._executor, value, shape, dtype, name)

    def assign(self, variable: Variable, value: Data) -> None:
        """Set any variable, with no new op and no new trace.

        Args:
            variable: A variable of TensorFlow's or of Keras's.
            value: Its new value. One that its dtype cannot hold is refused.

        Example:
            >>> loop = LoopSession()
            >>> temperature = loop.variable(1.0)
            >>> loop.assign(temperature, 0.5)
            >>> float(loop.run(temperature))
            0.5
        """
        with self._executor.lock:
            self._executor.check_open()
            assignment.assign(self._executor, variable, value)

    def track(self, **objects: object) -> None:
        """Have `save` and `restore` cover more than the loop's own model and optimizer.

        Args:
            **objects: Models, layers, modules, variables, optimizers or graphs, or lists and dicts
                of them. Each is stored under its keyword.

        Example:
            >>> loop = LoopSession()
            >>> loop.track(seen=loop.variable(0))
        """
        self._tracker.track(objects)

    def save(self, path: PathLike) -> None:
        """Write all that is tracked, the step and the place in the data, as one file.

        The loop's own model and optimizer are always tracked. Name anything else with `track`.

        Args:
            path: The file. One that is there already is replaced only once the new one is whole.

        Example:
            >>> loop = LoopSession()
            >>> loop.track(seen=loop.variable(0))
            >>> loop.save("run.ckpt")
        """
        refuse_inside_a_step("loop.save", "Save between steps.")
        if self._trainer.has_later_weights and file_systems.exists(file_systems.resolved(path)):
            return  # The run that is being resumed wrote it here, from the right weights.
        self._trainer.note_position()
        self._tracker.save(os.fspath(path))

    def restore(
        self, path: PathLike, partial: bool = False, names: Mapping[str, str] | None = None
    ) -> RestoreReport:
        """Set all that is tracked from a checkpoint, or nothing.

        Args:
            path: What `save`, a `Saver`, a `tf.train.Checkpoint` or Keras's `.h5` saving wrote.
            partial: Whether entries may be left over, in the file or in the loop.
            names: Maps names in the file to the loop's, where they cannot be paired otherwise.

        Returns:
            What was paired with what, and what was left.

        Example:
            >>> loop = LoopSession()
            >>> loop.track(seen=loop.variable(0))
            >>> loop.save("run.ckpt")
            >>> loop.restore("run.ckpt").paired
            {'seen': 'seen'}
        """
        refuse_inside_a_step("loop.restore", "Restore between steps.")
        # On the way back to a checkpoint, a later phase may have written this file since.
        partial = partial or self._trainer.is_replaying
        report = self._tracker.restore(os.fspath(path), partial, names)
        self._trainer.note_restore(report.path)
        return report

    def export(self, path: PathLike, inputs: Data = None, outputs: Fetches = None) -> None:
        """Write the model in inference mode, or a part of a placeholder graph, as a SavedModel.

        It has the current weights and a `serving_default` signature, and loads without tfbridge.

        Args:
            path: A folder that is new or empty, as a path or a URL.
            inputs: For the model, an example batch or `TensorSpec`s. It defaults to what the model
                declares, or the loop has given it. For a graph, dense tensors or their names: one,
                a list, or a dict that names them.
            outputs: For a graph, the tensors to compute, in the same forms.

        Example:
            >>> loop = LoopSession(tf.keras.Sequential([tf.keras.layers.Dense(3)]))
            >>> loop.export("served", tf.TensorSpec([None, 2]))
            >>> with tf.Graph().as_default(), LoopSession() as loop:
            ...     x = tf.compat.v1.placeholder(tf.float32, [None])
            ...     loop.export("doubler", {"x": x}, {"y": 2 * x})
        """
        refuse_inside_a_step("loop.export", "Export outside it.")
        self._executor.check_open()
        if outputs is None:
            exporting.export_model(self._executor, self._state, self._model, path, inputs)
        else:
            self._executor.export(path, inputs, outputs)

    def _use(self, settings: models.CompileSettings) -> None:
        if self._model is not None:
            self._steps = self._steps_class(self._executor, self._state, self._model, settings)
        if settings.optimizer is not None:
            self._rate = assignment.LearningRate(self._executor, settings.optimizer)
        self._optimizer = settings.optimizer
        self._is_compiled_anew = models.compile_check(self._model)

    def _follow_compile(self) -> None:
        if self._is_compiled_anew():
            with self._executor.lock:
                replaced = self._optimizer
                self._use(resolve_settings(self._model, self._given))
                if replaced is not self._optimizer:
                    self._state.forget_updates_by([replaced])

    def _parts(self) -> Parts:
        return Parts(self._model, self.optimizer, self._rate)

    def _own_objects(self) -> dict[str, object]:
        found = {"model": self._model, "optimizer": self.optimizer}
        found.update(self._steps.held_optimizers() if self._steps else {})
        return {name: value for name, value in found.items() if value is not None}

    def _model_steps(self, call: str) -> ModelSteps:
        if self._is_compiled_anew():
            self._follow_compile()
        if self._steps is None:
            self._executor.check_open()
            raise ConfigurationError(
                f"{call} needs a model. Give one, as in LoopSession(model, ...), or use loop.step."
            )
        return self._steps

    def _runner(self, step: StepFunction | None, call: str) -> StepRunner:
        if step is None:
            return self._model_steps(call)
        self._executor.check_open()
        if not isinstance(step, StepFunction) or step._runner.state is not self._state:
            raise ConfigurationError(
                f"step= takes a step of this loop; got {step!r}. Use loop.step."
            )
        return step._runner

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
    settings = list(inspect.signature(LoopSession).parameters)
    meant = difflib.get_close_matches("learning_rate" if name == "lr" else name, settings, 1, 0.8)
    if meant == ["learning_rate"]:
        advice = "Set loop.learning_rate."
    elif type(loop) is not LoopSession:  # A subclass may keep attributes of its own.
        return
    elif meant:
        advice = f"Give {meant[0]}= when you make the loop."
    else:
        advice = "The one setting that can change on a loop is loop.learning_rate."
    warn(f"Setting loop.{name} has no effect on training. {advice}", TfBridgeWarning)
