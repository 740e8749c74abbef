"""The observer behind `record` and `verify`. It tells its subclass of each link of each step."""

from __future__ import annotations

import contextlib
import os
import threading
from typing import Any, Callable, Collection, Hashable, Iterator, Sequence, TypeVar

from tfbridge._base.types import (
    Array,
    FeedDict,
    Fetches,
    Gradient,
    Graph,
    Operation,
    Session,
    Tensor,
)
from tfbridge._run.watching.graphs import RunEffects
from tfbridge._run.watching.observer import Observer, TrainingStep
from tfbridge._tf.environment import tf
from tfbridge._tf.variables import unwrap
from tfbridge._tracing.executor import active_scope
from tfbridge._verify import environment
from tfbridge._verify.probes import gradients, taps
from tfbridge._verify.probes.draws import Draws, is_continuous
from tfbridge._verify.probes.eager import EagerProbe
from tfbridge._verify.probes.events import Events, Outputs
from tfbridge._verify.probes.gradients import OwnGradient
from tfbridge._verify.probes.host_random import HostRandom, script_holds_a_generator
from tfbridge._verify.probes.inputs import Input
from tfbridge._verify.probes.rates import OptimizerRate, Rate
from tfbridge._verify.probes.sessions import SessionProbe
from tfbridge._verify.probes.starts import Starts
from tfbridge._verify.probes.variables import Tracked, Variables, plain
from tfbridge._verify.seeds import OpSeeds
from tfbridge._verify.trace import OpSeed, Trace
from tfbridge.errors import ComparisonError, TfBridgeError

_Result = TypeVar("_Result")
SHUFFLE = "a Dataset shuffles them"
RANDOM_PIPELINE = "their pipeline has random ops"
HIDDEN_TRAINING = "Gradients are taken inside a tf.function of the script's own, which is not seen."


class Call:
    """One run or call of the script's: a part of a step, or an evaluation."""

    def __init__(self, probe: Probe, session: Session, trains: bool, is_traced_late: bool) -> None:
        self._probe, self._session, self.trains = probe, session, trains
        self._is_traced_late, self._has_state = is_traced_late, False
        self._evaluation: Any = None

    def begin(self, inputs: Sequence[Input], results: Sequence[str] = ()) -> None:
        """It may give the inputs replacements. `results` has the names that are known by now."""
        probe = self._probe
        if self.trains:
            probe.quietly(probe.begin_step, inputs)
        else:
            self._evaluation = probe.quietly(probe.begin_evaluation, inputs, results)
        if not self._is_traced_late:  # Tracing may make variables, so it has to come first.
            probe.quietly(self.take_state)

    def take_state(self) -> None:
        if self.trains:
            self._probe.take_step_state(self._session)
        elif not self._has_state:
            self._has_state = True
            self._probe.on_evaluation_state(self._session, self._evaluation)

    @property
    def is_compared(self) -> bool:
        return self._evaluation is not None

    def end(self, outputs: Callable[[], Outputs]) -> None:
        if self._evaluation is not None:
            self._probe.quietly(lambda: self._probe.on_outputs(self._evaluation, outputs()))


class Probe(Observer, Events):
    """`trace` gains what is known of this run as a whole. The events are the subclass's to keep."""

    wants_losses = wants_details = True
    compares = False

    def __init__(self, trace: Trace, seeds: Sequence[OpSeed] = ()) -> None:
        self.trace, self._seeds = trace, seeds
        self.steps = self.updates = 0
        self.is_done = self.is_step_open = False
        # Kept, not raised: the script could catch it and go on.
        self.failure: TfBridgeError | None = None
        self.host = HostRandom(trace.seed, self.on_host_state)
        self.variables = Variables(self._on_creation)
        self.starts = Starts(self.variables, self.host)
        self.draws = Draws(trace.seed, self.attempt)
        self.training_graphs: set[Graph] = set()
        self._sessions, self._eager = SessionProbe(self), EagerProbe(self)
        self._process, self._local = os.getpid(), threading.local()
        self._one_call, self._one_gradient = threading.RLock(), threading.Lock()
        self._call: Call | None = None
        self._has_state = False
        # The session of the latest step, until the state after that step has been taken.
        self._unsettled: list[Session] = []
        self._with_gradients: set[Tracked] = set()
        self._rates: dict[Hashable, Rate] = {}
        # The latest batch from an eager iterator, and the iterators whose batches led to no step.
        self._eager_batch: tuple[Any, Sequence[Input]] | None = None
        self._other_iterators: list[Any] = []

    # What the watchers tell an observer.

    def on_tensorflow(self) -> None:
        OpSeeds(self.trace.seed, self.trace.op_seeds, self._seeds).install()
        taps.keep_taps_out_of_saved_graphs()
        for part in (self.variables, self.draws, self._sessions, self._eager):
            part.install()
        self.prepare_step()
        environment.prepare(self.trace.environment, self.trace.differences)

    def on_fault(self, fault: str) -> None:
        """A recording with a hole in it is worth nothing, so the script stops at its next call."""
        if not self.is_done:
            self.fail(
                ComparisonError(
                    f"tfbridge could not watch the script after {self.steps} steps ({fault}), so "
                    "nothing was recorded or compared. Please report this."
                )
            )

    def loss_value(self, values: Sequence[Array], is_summed: bool) -> float:
        if not is_summed:
            return super().loss_value(values, is_summed)
        return sum(float(plain(value).sum(dtype=float)) for value in values)

    def around_run(
        self,
        session: Session,
        plan: RunEffects,
        fetches: Fetches,
        feed: FeedDict,
        run: Callable[[FeedDict], Any],
    ) -> Any:
        return self._sessions.run(session, plan, fetches, feed, run)

    def on_gradients(
        self, sources: Sequence[Tensor], found: Sequence[Gradient]
    ) -> Sequence[Gradient]:
        owners = gradients.owners(self.variables, sources)
        if not any(owners) or os.getpid() != self._process:
            return found
        self.training_graphs.update(each.graph for each in owners if each)
        if not taps.can_tap():
            self.note(HIDDEN_TRAINING)
            return found
        is_eager = tf.executing_eagerly()
        return gradients.tapped(owners, found, lambda own: self._on_tap(own, is_eager))

    def before_use(self, session: Session) -> None:
        if self._call is not None and not self._call.trains:
            self._guarded(self._call.take_state)

    def before_step(self, session: Session) -> None:
        self._guarded(self.begin_step, ())
        self._guarded(self.take_step_state, session)
        self._stop_if_over()

    def after_step(self, session: Session, step: TrainingStep) -> None:
        if self.is_step_open and not (self.is_done or self.failure):
            self._guarded(self._end_step, session, step)

    # What the probes of sessions and of eager code call.

    def fail(self, error: TfBridgeError) -> None:
        self.failure = self.failure or error

    def note(self, text: str) -> None:
        if text not in self.trace.not_recorded:
            self.trace.not_recorded.append(text)

    def note_chance(self, cause: str) -> None:
        if cause not in self.trace.chance:
            self.trace.chance.append(cause)

    def attempt(self, watch: Callable[..., _Result], *arguments: object) -> _Result | None:
        """Call code that only watches, and that runs no session."""
        return self.shield.attempt(self._guarded, watch, *arguments)

    def quietly(self, watch: Callable[..., _Result], *arguments: object) -> _Result | None:
        """The same for code that may run a session, whose runs are then not watched."""
        if self.shield.is_own_call():
            return self._guarded(watch, *arguments)
        results = []
        self.shield.tell(lambda: results.append(self._guarded(watch, *arguments)))
        return results[0] if results else None

    def _guarded(self, watch: Callable[..., _Result], *arguments: object) -> _Result | None:
        if self.is_done or self.failure:
            return None
        try:
            return watch(*arguments)
        except TfBridgeError as error:
            self.fail(error)
            return None

    def is_busy(self) -> bool:
        """Whether this thread is inside a call that is being watched, or is the watcher's own."""
        is_inside = vars(self._local).get("is_busy") or self.shield.is_own_call()
        return bool(is_inside or os.getpid() != self._process)

    @contextlib.contextmanager
    def busy(self) -> Iterator[None]:
        before, self._local.is_busy = self.is_busy(), True
        try:
            yield
        finally:
            self._local.is_busy = before

    def can_evaluate(self) -> bool:
        """Another thread may be what fills the queue that a step is waiting for."""
        return threading.current_thread() is threading.main_thread()

    @contextlib.contextmanager
    def calling(
        self,
        session: Session,
        trains: bool,
        ops: Collection[Operation] = (),
        is_traced_late: bool = False,
    ) -> Iterator[Call]:
        draws = self.draws
        self._eager.stop_following()
        with self._one_call, self.busy():
            if trains and not self.is_step_open:
                self.quietly(self._end_if_enough)
            if trains or self.failure:
                self._stop_if_over()
            self._call, was_in_step = Call(self, session, trains, is_traced_late), draws.is_in_step
            draws.running, draws.is_in_step, draws.is_in_evaluation = ops, trains, not trains
            try:
                yield self._call
            finally:
                draws.running, draws.is_in_step, draws.is_in_evaluation = (), was_in_step, False
                draws.end_evaluation()
                self._call = None

    def begin_eager_step(self) -> None:
        """A tape is entered, and what it records may lead to an update."""
        batch, self._eager_batch = self._eager_batch, None
        self.quietly(self.begin_step, batch[1] if batch else ())
        self.quietly(self.take_step_state, None)
        self._stop_if_over()
        self.draws.is_in_step = True

    def note_eager_batch(self, iterator: Any, inputs: Sequence[Input]) -> None:
        if self._eager_batch is not None:
            if self._eager_batch[0] is not iterator:  # One step may read from several.
                inputs, own = [*self._eager_batch[1], *inputs], inputs
                self._eager_batch = iterator, inputs
                self.quietly(self.on_upcoming_inputs, own)
                return
            self._other_iterators = [*self._other_iterators[-7:], iterator]
        self._eager_batch = iterator, inputs
        if not any(iterator is other for other in self._other_iterators):
            self.quietly(self.on_upcoming_inputs, inputs)

    def begin_step(self, inputs: Sequence[Input]) -> None:
        if not self.is_step_open:
            self._end_if_enough()
            if self.is_done:
                return
            self.is_step_open, self._has_state = True, False
            self.on_step_begin()
        self.on_inputs(inputs)

    def take_step_state(self, session: Session) -> None:
        if self.is_step_open and not self._has_state:
            self._has_state, self._unsettled = True, []
            self.on_step_state(session)

    def before_close(self, session: Session) -> None:
        if any(session is each for each in self._unsettled) and os.getpid() == self._process:
            self.quietly(self._settle)

    def finish(self) -> None:
        """The script has ended, or has been stopped."""
        if hasattr(self, "shield"):  # Without it, TensorFlow was never imported.
            self.quietly(self._settle)
        self.is_done = True

    def _settle(self) -> None:
        if any(seed.kind.startswith("dataset") for seed in self.trace.op_seeds):
            self.note_chance(SHUFFLE)
        self.trace.shuffles |= bool(self.trace.chance) or bool(self.host.shuffles_by)
        self.trace.shuffles_by = sorted(self.host.shuffles_by)
        if self.draws.has_untapped:
            self.note_chance(RANDOM_PIPELINE)
        if self._unsettled:
            self.on_end_state(self._unsettled.pop())

    def _end_if_enough(self) -> None:
        if not self.wants_a_step():
            self._settle()
            self.is_done = True

    def _stop_if_over(self) -> None:
        if self.is_done or self.failure:
            self.stop()

    def _on_creation(self, tracked: Tracked) -> None:
        self.quietly(self._note_variable, tracked)

    def _note_variable(self, tracked: Tracked) -> None:
        is_drawn = self.draws.note_variable(tracked.size)
        if tracked.graph is not None:
            return
        self._eager.find_keras()
        if is_drawn:
            self.starts.note_eager_draw(tracked)
        is_in_a_call = self.draws.is_in_step or self.draws.is_in_evaluation
        if is_in_a_call and not _is_tracing():
            self.on_late_variable(tracked)

    def _on_tap(self, own: Sequence[OwnGradient], is_eager: bool) -> Sequence[Array] | None:
        if not (self.is_step_open and (is_eager or self.draws.is_in_step)):
            return None
        with self._one_gradient:
            self._with_gradients.update(each.variable for each in own)
            return self.attempt(self.on_own_gradients, own)

    def _end_step(self, session: Session, step: TrainingStep) -> None:
        for optimizer, trained in step.optimizers:
            owners = gradients.owners(self.variables, list(map(unwrap, trained)))
            tracked = list(filter(None, owners))
            if self._with_gradients.intersection(tracked):
                key = id(optimizer), tracked[0]
                if key not in self._rates:
                    self._rates[key] = OptimizerRate(tracked, optimizer)
                self.note_rate(session, self._rates[key])
        self.on_step_end(step.losses)
        draws = self.draws.of_step()
        self.trace.shuffles |= not all(map(is_continuous, draws))
        self.trace.shuffles |= not self.steps and script_holds_a_generator()
        self.steps, self.updates = self.steps + 1, self.updates + len(step.losses)
        self.is_step_open, self._unsettled, self.host.keeps_arrays = False, [session], False
        self._with_gradients, self._eager_batch = set(), None
        self.prepare_step()


def _is_tracing() -> bool:
    scope = active_scope()
    return scope is not None and scope.executor.makes_traces
