"""Tells Keras's callbacks of a run's events, as `fit` would."""

from __future__ import annotations

import collections
import contextlib
import numbers
from typing import Any, Callable, Iterator, Mapping

import numpy as np

from tfbridge._base.types import AnyOptimizer, Data, Model
from tfbridge._base.user_code import warn
from tfbridge._optimizers.adapters import adapt_optimizer
from tfbridge._steps.events import Listener, Outline, State
from tfbridge._steps.result import StepResult
from tfbridge._tf.environment import tf
from tfbridge._tf.keras.callbacks import (
    BoardCounter,
    Callback,
    has_own,
    plumbing_of,
    release_files,
    settle_direction,
)
from tfbridge._tf.keras.generations import keras_class_names, keras_of
from tfbridge._tf.keras.lending import lending
from tfbridge._tf.keras.models import compiled_settings
from tfbridge._tf.variables import is_variable
from tfbridge._tracing.executor import Executor
from tfbridge._training.callbacks import checks, files
from tfbridge._training.callbacks.memory import Memory
from tfbridge._training.callbacks.stand_ins import EpochLogs, ModelView, OptimizerView, RateMirror
from tfbridge.errors import ConfigurationError, TfBridgeWarning

# Each method that runs for every batch, with the older one that it calls by default.
_BATCH_METHODS = {
    "on_train_batch_begin": "on_batch_begin",
    "on_train_batch_end": "on_batch_end",
    "on_test_batch_begin": "on_test_batch_begin",
    "on_test_batch_end": "on_test_batch_end",
}


class _Member:
    """A callback, and what the run keeps about it."""

    memory: Memory

    def __init__(self, callback: Callback, key: str) -> None:
        # A checkpoint's state goes to the callback with the same key.
        self.callback, self.key = callback, key
        self.is_board = "TensorBoard" in keras_class_names(callback)
        self.batch_monitor = checks.monitored_key(callback, of_batches=True)
        self.is_restored = False
        self.rows: files.CsvRows | None = None
        self.counter: BoardCounter | None = None


def _members(callbacks: list[Callback]) -> list[_Member]:
    members: list[_Member] = []
    counts: collections.Counter[str] = collections.Counter()
    for callback in callbacks:
        monitor = getattr(callback, "monitor", None)
        kind = type(callback).__name__ + (f" of {monitor}" if isinstance(monitor, str) else "")
        counts[kind] += 1
        members.append(_Member(callback, f"{kind} {counts[kind]}"))
    return members


class KerasCallbacks(Listener):
    def __init__(
        self,
        callbacks: object,
        executor: Executor,
        model: Model,
        optimizer: Callable[[], AnyOptimizer],
        metrics: object = None,
        steps_per_call: int = 1,
    ) -> None:
        """`optimizer` gives the loop's current one. `metrics` holds those that it was given."""
        self._executor, self._get_optimizer, self._metrics = executor, optimizer, metrics
        with executor.building():
            self._graph = None if tf.executing_eagerly() else tf.compat.v1.get_default_graph()
        self._steps_per_call = steps_per_call
        self._logs = EpochLogs()
        self._logs_memory = Memory(executor, self._logs)
        self._is_keras_model = "Model" in keras_class_names(model)
        self._model = model
        if not self._is_keras_model:
            self._model = ModelView(executor, model, self._shown_optimizer, self._logs)
        self._lent = {"optimizer": self._shown_optimizer, "history": lambda: self._logs}
        self._optimizer: AnyOptimizer = None
        self._view: AnyOptimizer = None
        self._mirror: RateMirror | None = None
        self._members = _members(checks.listed(callbacks))
        has_weights = self._is_keras_model or hasattr(model, "variables")
        for member in self._members:
            checks.check_can_work(
                member.callback, model, has_weights, optimizer() is not None, bool(self._graph)
            )
        self._hearing = {
            method: [
                member
                for member in self._members
                if has_own(member.callback, method) or has_own(member.callback, older)
            ]
            for method, older in _BATCH_METHODS.items()
        }
        self._cleanup = contextlib.ExitStack()
        # The callbacks that have heard of the run's start, and not yet of its end.
        self._open: list[_Member] = []
        self._warned: set[str] = set()

    def _follow_optimizer(self) -> None:
        optimizer = self._get_optimizer()
        if optimizer is not self._optimizer:
            self._optimizer = self._view = optimizer
            self._mirror = None if optimizer is None else RateMirror(self._executor, optimizer)
            if keras_of(optimizer).is_keras:
                self._prepare_keras_optimizer(optimizer)
            elif self._mirror is not None:
                self._view = OptimizerView(self._executor, optimizer, self._mirror)

    def _prepare_keras_optimizer(self, optimizer: AnyOptimizer) -> None:
        """A callback may read the rate before any step has run."""
        adapter = adapt_optimizer(optimizer)
        adapter.absorb_settings()
        if self._graph is not None:  # Reading a variable through the loop initializes it.
            held = [adapter.get_rate(), *vars(adapter.inner).values()]
            self._executor.run(list(filter(is_variable, held)))

    def _shown_optimizer(self) -> AnyOptimizer:
        self._follow_optimizer()  # A callback may have compiled the model.
        return self._view

    @contextlib.contextmanager
    def _as_in_fit(self) -> Iterator[None]:
        with contextlib.ExitStack() as stack:
            if self._graph is not None:
                stack.enter_context(self._graph.as_default())
            self._follow_optimizer()
            if self._is_keras_model:
                stack.enter_context(lending(self._model, self._lent))
            if self._mirror is not None:
                self._mirror.refresh()
            yield
            if self._mirror is not None:
                self._mirror.apply()

    @contextlib.contextmanager
    def _keeping_the_rate(self) -> Iterator[None]:
        """For an event that is told a second time. The rate has its effect already."""
        before = self._rate()
        yield
        if self._mirror is not None and before is not None and self._rate() != before:
            self._mirror.set(before)

    def _rate(self) -> float | None:
        self._follow_optimizer()
        with contextlib.suppress(ConfigurationError):  # Some optimizers have no rate.
            return None if self._mirror is None else self._mirror.rate.get()
        return None

    def _tell(self, method: str, *args: Any) -> None:
        with self._as_in_fit():
            for member in self._members:
                if hasattr(member.callback, method):
                    getattr(member.callback, method)(*args)

    def _tell_of_batch(self, method: str, batch: int, result: StepResult | None = None) -> None:
        if not self._hearing[method]:
            return
        logs = dict(result or {})
        if result is not None and "loss" in result:
            logs["loss"] = result.loss
        is_trained = method == "on_train_batch_end"
        rate = self._rate() if self._steps_per_call > 1 else None
        with self._as_in_fit():
            for member in self._hearing[method]:
                shown = _numbers_in(logs) if member.is_board else logs
                if is_trained and member.counter:
                    member.counter.count(shown)
                getattr(member.callback, method)(batch, shown)
                if is_trained and member.batch_monitor:
                    self._check_key(member, member.batch_monitor, logs, "a batch")
        if rate is not None and self._rate() != rate:
            self._warn_once(
                "A callback sets the learning rate for each batch, but the "
                f"{self._steps_per_call} steps of a call all use one rate. Leave steps_per_call "
                "out, or give the optimizer a schedule."
            )

    def _introduce(self) -> None:
        """Give each callback the model, and note its settings."""
        given = [self._metrics, compiled_settings(self._model)[-2:]]
        for member in self._members:
            callback = member.callback
            callback.set_model(self._model)
            settle_direction(callback, tf.nest.flatten(given))
            member.memory = Memory(self._executor, callback, plumbing_of(callback))

    def on_train_begin(self, outline: Outline, state: State | None) -> None:
        self._lend_stop_flag()
        stored = state["callbacks"] if state else {}
        replicas = self._executor.replicas
        for member in self._members:
            if replicas is not None and not replicas.is_chief:
                files.divert(member.callback, self._cleanup)
            if "CSVLogger" in keras_class_names(member.callback):
                member.rows = files.CsvRows(member.callback)
                if member.key in stored:
                    member.rows.resume(stored[member.key]["file"], self._cleanup)
        params = {"epochs": outline.epochs, "steps": outline.steps_per_epoch, "verbose": 0}
        keeping = self._keeping_the_rate() if state else contextlib.nullcontext()
        with keeping, self._as_in_fit():
            for member in self._members:
                member.callback.set_params(params)
            self._introduce()
            for member in self._members:
                if member.is_board and BoardCounter.is_needed_by(member.callback):
                    member.counter = BoardCounter(member.callback)
                member.callback.on_train_begin({})
                self._open.append(member)
                member.memory.note_start()
            if state:
                self._restore(state)
                self._model.stop_training = bool(state["stops"])

    def _lend_stop_flag(self) -> None:
        own = self._model.__dict__
        if "stop_training" in own:
            self._cleanup.callback(own.update, stop_training=own["stop_training"])
        else:
            self._cleanup.callback(own.pop, "stop_training", None)
        own["stop_training"] = False

    def _restore(self, state: State) -> None:
        self._logs_memory.restore(state["logs"])
        for member in self._members:
            if member.key in state["callbacks"]:
                member.memory.restore(state["callbacks"][member.key]["attributes"])
                member.is_restored = True

    def on_passed_over(self, state: State) -> None:
        with self._as_in_fit():
            # TensorBoard would start a file when it is given the model.
            self._members = [member for member in self._members if not member.is_board]
            self._introduce()
            self._restore(state)

    def on_epoch_begin(self, epoch: int, batch: int | None) -> None:
        if batch is None:
            self._tell("on_epoch_begin", epoch, {})
            return
        with self._keeping_the_rate(), self._as_in_fit():
            for member in self._members:
                if not member.is_restored:
                    member.callback.on_epoch_begin(epoch, {})

    def on_batch_begin(self, batch: int) -> None:
        self._tell_of_batch("on_train_batch_begin", batch)

    def on_batch_end(self, batch: int, result: StepResult) -> None:
        self._tell_of_batch("on_train_batch_end", batch, result)

    def on_test_begin(self) -> None:
        self._tell("on_test_begin", {})

    def on_test_batch_begin(self, batch: int) -> None:
        self._tell_of_batch("on_test_batch_begin", batch)

    def on_test_batch_end(self, batch: int, result: StepResult) -> None:
        self._tell_of_batch("on_test_batch_end", batch, result)

    def on_test_end(self, values: Mapping[str, Data]) -> None:
        self._tell("on_test_end", dict(values))

    def on_epoch_end(self, epoch: int, entry: dict[str, Data]) -> None:
        logs = _without_epoch(entry)
        is_whole = not self.wants_to_stop()
        with self._as_in_fit():
            for member in self._members:
                member.callback.on_epoch_end(epoch, logs)
                key = checks.monitored_key(member.callback, of_batches=False)
                if key is not None and is_whole:
                    self._check_key(member, key, logs, "an epoch")
                if member.rows:
                    member.rows.measure()
        entry.update((key, _plain(value)) for key, value in _without_epoch(logs).items())
        self._logs.add(epoch, _without_epoch(entry))

    def _check_key(self, member: _Member, key: str, logs: Mapping[str, Data], of: str) -> None:
        if key not in logs:
            self._warn_once(
                f"{type(member.callback).__name__} monitors {key!r}, but the logs of {of} hold "
                f"only {list(logs)}. Monitor one of those. Keys with 'val_' come at the end of an "
                "epoch, and need validation_data=.",
            )

    def _warn_once(self, message: str) -> None:
        if message not in self._warned:
            self._warned.add(message)
            warn(message, TfBridgeWarning)

    def on_train_end(self, entry: Mapping[str, Data]) -> None:
        logs = _without_epoch(entry)
        with self._as_in_fit():
            while self._open:
                self._open.pop(0).callback.on_train_end(logs)

    def close(self) -> None:
        with self._cleanup:
            while self._open:
                release_files(self._open.pop().callback)

    def wants_to_stop(self) -> bool:
        return bool(vars(self._model).get("stop_training"))

    def state(self) -> State:
        stored = {}
        for member in self._members:
            attributes, lost = member.memory.stored()
            stored[member.key] = {
                "attributes": attributes,
                "file": member.rows and member.rows.state(),
            }
            for name in lost:
                self._warn_once(
                    f"{type(member.callback).__name__}.{name} has changed, and a checkpoint cannot "
                    "hold it, so a resumed run will start it afresh. Keep a callback's state in "
                    "numbers, strings and arrays, or in lists and dicts of them.",
                )
        logs, _ = self._logs_memory.stored()
        return {"callbacks": stored, "logs": logs, "stops": self.wants_to_stop()}


def _without_epoch(entry: Mapping[str, Data]) -> dict[str, Data]:
    return {key: value for key, value in entry.items() if key != "epoch"}


def _numbers_in(logs: Mapping[str, Data]) -> dict[str, Data]:
    return {key: value for key, value in logs.items() if isinstance(value, numbers.Real)}


def _plain(value: Data) -> Data:
    """A single value as a Python number, as the rest of the history has it."""
    if hasattr(value, "numpy") and tf.executing_eagerly():
        value = value.numpy()
    is_single = isinstance(value, (np.generic, np.ndarray)) and not value.shape
    return value.item() if is_single else value
