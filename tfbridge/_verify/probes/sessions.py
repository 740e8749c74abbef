"""Turns a session's runs into parts of steps and into evaluations, with their inputs."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING, Any, Callable, Collection, NamedTuple, Sequence

import numpy as np

from tfbridge._base import nest
from tfbridge._base.cache import BoundedDict
from tfbridge._base.pairing import listing
from tfbridge._base.types import Array, Data, FeedDict, Fetches, Proto, Session, Tensor
from tfbridge._executors.graph_as_functions.graph_functions import GraphFunctions
from tfbridge._run.lifetimes import RECORDING
from tfbridge._run.watching.graphs import RunEffects, variable_behind
from tfbridge._run.watching.session_steps import elements, leaves
from tfbridge._tf import private
from tfbridge._tf.environment import tf
from tfbridge._tf.patches import Patch
from tfbridge._verify.probes.inputs import Input, inputs_in, outputs_in
from tfbridge._verify.probes.races import find_races
from tfbridge._verify.probes.rates import GraphRate, Rate, graph_rates

if TYPE_CHECKING:
    from tfbridge._verify.probes.probe import Probe

_SESSIONS = Patch(
    "`Session.close`, and callables, which go through `Session.run`",
    RECORDING,
    "To read the variables before they are lost, and to replay a batch that the graph reads itself",
)
_WRITERS = ("Assign", "Scatter", "ResourceScatter", "CountUpTo")
QUEUE = "threads fill its queues"
_MOST_PLANS = 256


class _Run(NamedTuple):
    """What one combination of fetches and feeds is to a comparison."""

    is_part_of_a_step: bool
    results: Collection[Tensor]  # The fetches that an evaluation is compared by.
    racing: Sequence[Tensor]
    rates: dict[Tensor, Rate]


class SessionProbe:
    def __init__(self, probe: Probe) -> None:
        self._probe = probe
        self._runs: BoundedDict[int, tuple[_Run, RunEffects]] = BoundedDict(_MOST_PLANS)
        self._rates: dict[Tensor, Rate] = {}

    def install(self) -> None:
        base, probe = private.BaseSession, self._probe
        make = base._make_callable_from_options

        @functools.wraps(make)
        def make_callable(session: Session, options: Proto) -> Any:
            return make(session, options) if probe.is_busy() else _Callable(session, options)

        _SESSIONS.set(base, "_make_callable_from_options", make_callable)
        for kind in (base, GraphFunctions):
            _SESSIONS.set(kind, "close", self._closing(kind.close))

    def _closing(self, close: Callable[[Session], None]) -> Callable[[Session], None]:
        @functools.wraps(close)
        def close_session(session: Session) -> None:
            self._probe.before_close(session)
            close(session)

        return close_session

    def run(
        self,
        session: Session,
        plan: RunEffects,
        fetches: Fetches,
        feed: FeedDict,
        run: Callable[[FeedDict], Any],
    ) -> Any:
        probe = self._probe
        if plan.initialized:
            with probe.busy():
                result = run(feed)
            probe.quietly(probe.starts.note_run, session, plan.ops)
            return result
        kind = None if probe.is_busy() else probe.quietly(self._study, session, plan, fetches)
        if kind is None or not (kind.is_part_of_a_step or (kind.results and probe.can_evaluate())):
            with probe.busy():
                return run(feed)
        with probe.calling(session, kind.is_part_of_a_step, plan.ops) as call:
            feed = dict(feed or {})
            # What the graph reads for itself is read first and fed, so that it can be replaced.
            read = [t for t in (*plan.batch, *kind.racing) if session.graph.is_feedable(t)]
            if read:
                feed.update(zip(read, session.run(read, feed)))
            given = probe.quietly(self._inputs, session, feed, kind) or {}
            call.begin([each for inputs in given.values() for each in inputs], _names(kind.results))
            for key, inputs in given.items():
                if inputs and inputs[0].replacement is not None:
                    feed[key] = inputs[0].replacement
            probe.quietly(self._note_rates, session, kind, feed)
            result = run(feed)
            call.end(lambda: _outputs(session, fetches, result, kind.results))
            return result

    def _study(self, session: Session, plan: RunEffects, fetches: Fetches) -> _Run:
        known = self._runs.get(id(plan))
        if known is not None:
            return known[0]
        writes = any(op.type.startswith(_WRITERS) for op in plan.ops)
        is_part = plan.is_step or bool(plan.handed_out) or (bool(plan.objectives) and writes)
        results = {t for t in elements(session.graph, fetches) if _is_a_result(t, plan)}
        races, rates = find_races(plan.ops, len(plan.objectives) > 1), {}
        racing = races.readings if plan.is_step else []
        if plan.is_step:
            found = graph_rates(plan.ops, self._probe.variables.of_graph(session.graph))
            rates = {tensor: self._rates.setdefault(tensor, rate) for tensor, rate in found.items()}
        if any(op.type.startswith("QueueDequeue") for op in plan.ops) and (is_part or results):
            self._probe.note_chance(QUEUE)
        known_to_race = self._probe.trace.racing
        known_to_race += sorted(races.overwritten.difference(known_to_race))
        if racing:
            names = sorted({variable_behind(tensor).name for tensor in racing})
            self._probe.note(
                f"The order in which a step reads and writes {listing(names, 3)}, which the graph "
                "leaves open. It was given the values from before the step."
            )
        self._runs[id(plan)] = _Run(is_part, results, racing, rates), plan
        return self._runs[id(plan)][0]

    def _inputs(self, session: Session, feed: FeedDict, kind: _Run) -> dict[Any, list[Input]]:
        found: dict[Any, list[Input]] = {}
        racing = set(map(id, kind.racing))
        for key, value in (item for item in feed.items() if id(item[0]) not in racing):
            tensors = list(elements(session.graph, key))
            if len(tensors) != 1:  # A sparse tensor or a tuple of states.
                parts = value if isinstance(key, tuple) else [value]
                named = zip(tensors, nest.leaves(parts, lambda part: not isinstance(part, tuple)))
                found[key] = [e for tensor, part in named for e in inputs_in(_name(tensor), part)]
                for each in found[key]:
                    each.can_be_replaced = False
            else:
                (tensor,) = tensors
                found[key] = inputs_in(_name(tensor), value)
                for each in found[key]:
                    if tensor.dtype.is_floating and tensor.dtype != tf.bfloat16:
                        each.array = np.asarray(each.array, tensor.dtype.as_numpy_dtype)
                    each.shape = None if tensor.shape.ndims is None else tensor.shape.as_list()
                    is_fed = tensor.op.type.startswith("Placeholder")
                    each.is_setting = each.is_setting and is_fed
        return found

    def _note_rates(self, session: Session, kind: _Run, feed: FeedDict) -> None:
        for rate in kind.rates.values():
            assert isinstance(rate, GraphRate)
            rate.fed = feed
            self._probe.note_rate(session, rate)
            rate.fed = {}


class _Callable:
    """Does what `Session._make_callable_from_options` gives would do, through `Session.run`."""

    def __init__(self, session: Session, options: Proto) -> None:
        self._session, self._options = session, options

    def __call__(self, *values: Data, run_metadata: Proto = None) -> list[Array]:
        options = self._options
        feed = dict(zip(options.feed, values))
        sources = [link.from_tensor for link in options.tensor_connection]
        if sources:
            targets = (link.to_tensor for link in options.tensor_connection)
            feed.update(zip(targets, self._session.run(sources, feed)))
        fetches = [list(options.fetch), list(options.target)]
        run_options = options.run_options if options.HasField("run_options") else None
        return list(self._session.run(fetches, feed, run_options, run_metadata)[0])


def _name(tensor: Tensor) -> str:
    return str(tensor.op.name if len(tensor.op.outputs) == 1 else tensor.name)


def _names(tensors: Collection[Tensor]) -> list[str]:
    return sorted(map(_name, tensors))


def _is_a_result(element: Tensor, plan: RunEffects) -> bool:
    """A variable, an assignment or a batch that is only handed on shows nothing of the model."""
    if not isinstance(element, tf.Tensor) or variable_behind(element) is not None:
        return False
    dtype, kind = element.dtype, element.op.type
    is_number = dtype.is_floating or dtype.is_integer or dtype.is_bool or dtype.is_complex
    is_handed_on = any(element is tensor for tensor in plan.batch) or "Queue" in kind
    return is_number and not (is_handed_on or kind.startswith(_WRITERS) or "Initialized" in kind)


def _outputs(
    session: Session, fetches: Fetches, result: Data, wanted: Collection[Tensor]
) -> list[tuple[str, Array]]:
    found: dict[str, Array] = {}
    for fetch, value in _beside(fetches, result):
        for element in elements(session.graph, fetch):
            if isinstance(element, tf.Tensor) and element in wanted:
                found.update(outputs_in(_name(element), value))
                break
    return list(found.items())


def _beside(fetches: Fetches, result: Data) -> list[tuple[Any, Any]]:
    """Each fetch with its value."""
    if isinstance(fetches, (list, tuple)):
        return [pair for part in zip(fetches, result) for pair in _beside(*part)]
    if hasattr(fetches, "items"):
        return [pair for key in fetches for pair in _beside(fetches[key], result[key])]
    if hasattr(fetches, "__attrs_attrs__"):
        return list(zip(leaves(fetches), leaves(result)))
    return [(fetches, getattr(result, "values", result))]
