"""What the instrumented original calls while it is recorded."""

from __future__ import annotations

import builtins
import collections
import io
import itertools
import signal
import sys
import threading
import traceback
from typing import Any, Callable, Iterable, Iterator

from tfbridge._base.user_code import is_project_file
from tfbridge._port.scratch import SaveGuard
from tfbridge._port.watching import facts
from tfbridge._port.watching.assignments import Assignments, is_name_of_an_assignment
from tfbridge._port.watching.describing import Describer
from tfbridge._port.watching.facts import Execution, Seen
from tfbridge._run.launch import Launch
from tfbridge._run.lifetimes import RECORDING
from tfbridge._tf.environment import tf
from tfbridge._tf.patches import Patch
from tfbridge._verify import child
from tfbridge.errors import ScriptError

NAME = "_tfbridge"
_MOST_KEPT, _MOST_VALUES = 400, 8
# After the last step, a loop that does not train is ended when it has made this many runs.
_MOST_RUNS = 500
# Loops that come later get one round each, and a round may make several steps.
_SPARE_STEPS = 100
# What follows the training may wait for ever, as for a key to be pressed.
_SECONDS_FOR_THE_REST = 30
_PORTING = Patch(
    "`builtins`, `sys.excepthook`, `sys.stdin` and the alarm signal, under `port`",
    RECORDING,
    "To let the copy of the script report to its watcher, and not wait for input",
)


class Watcher:
    def __init__(self, count_steps: Callable[[], int], steps: int, saves: SaveGuard) -> None:
        self._saves = saves
        self._count_steps, self._most_steps = count_steps, steps
        self._describer, self._local = Describer(), threading.local()
        self._assignments = Assignments(self._describer)
        self._calls: dict[int, list[Execution]] = collections.defaultdict(list)
        self._values: dict[int, list[Seen]] = collections.defaultdict(list)
        self._reached: set[int] = set()
        self._owners: list[object] = []
        self._runs, self._clock = 0, itertools.count()
        self._loops: collections.Counter[int] = collections.Counter()
        self.cuts: dict[int, dict[int, int]] = {}
        self.failure: list[Any] = []
        self.at = self._reached.add

    def note(self, node: int, value: Any) -> Any:
        if len(self._values[node]) < _MOST_VALUES:
            self._values[node].append(self._describer.describe(value))
        return value

    def call(self, node: int, function: Any, is_tensorflows: bool = False) -> Any:
        """What to call in the place of `function`."""
        self._runs += getattr(function, "__name__", "") in ("run", "eval")
        if len(self._calls[node]) >= _MOST_KEPT or _is_of_a_data_library(function):
            return function
        owner = sys._getframe(1).f_locals.get("self")
        if not any(owner is known for known in self._owners):
            self._owners.append(owner)
        number = next(n for n, known in enumerate(self._owners) if known is owner)

        def watched(*args: Any, **kwargs: Any) -> Any:
            return self._watched(node, function, is_tensorflows, number, args, kwargs)

        return watched

    def rounds(self, node: int, items: Iterable[Any]) -> Iterator[Any]:
        """The items of a loop, until the script has made enough steps."""
        self._loops[node] += 1
        number, steps, runs = self._loops[node], self._count_steps(), self._runs
        for count, item in enumerate(items, start=1):
            yield item
            now = self._count_steps()
            if now >= self._most_steps and (now > steps or self._runs - runs > _MOST_RUNS):
                if not self.cuts and hasattr(signal, "alarm"):
                    signal.alarm(_SECONDS_FOR_THE_REST)
                self.cuts.setdefault(node, {})[number] = count
                return

    def note_failure(self, kind: type, error: BaseException, stack: Any) -> None:
        frames = [frame for frame in traceback.extract_tb(stack) if is_project_file(frame.filename)]
        if frames:
            self.failure = [
                frames[-1].filename,
                frames[-1].lineno,
                f"{kind.__name__}: {error}".splitlines()[0],
            ]

    def report(self) -> list[Any]:
        trainable, reached = self._describer.finish(), sorted(self._reached)
        skipped = self._assignments.skipped
        return [self._calls, self._values, reached, self.cuts, self.failure, trainable, skipped]

    def _watched(
        self, node: int, function: Any, is_tensorflows: bool, owner: int, args: Any, kwargs: Any
    ) -> Any:
        describer, stack = self._describer, vars(self._local).setdefault("stack", [])
        given = {**{str(position): value for position, value in enumerate(args)}, **kwargs}
        arguments = {key: describer.describe(value) for key, value in given.items()}
        receiver = describer.describe(getattr(function, "__self__", None))
        if receiver.kind == facts.SAVER and function.__name__ == "save":
            self._saves.check(given.get("1", given.get("save_path", "")))
        is_tensorflows = is_tensorflows or receiver.kind == facts.OPTIMIZER
        graph, scopes = None, ("", "")
        if "tensorflow" in sys.modules and not tf.executing_eagerly():
            graph = tf.compat.v1.get_default_graph()
            scopes = tf.compat.v1.get_variable_scope().name, graph.get_name_scope()
        start = len(describer.ops_of(graph)) if graph and is_tensorflows else None
        name = getattr(function, "__name__", "")
        may_assign = is_tensorflows or receiver.kind == facts.VARIABLE
        is_assignment = may_assign and is_name_of_an_assignment(name)
        if name == "run" and receiver.kind == facts.SESSION:
            self._assignments.note_run(node, given.get("0", given.get("fetches")))
        elif name in ("run", "eval") and receiver.kind in (facts.TENSOR, facts.OP):
            self._assignments.note_run(node, function.__self__)
        stack.append(node)
        try:
            with self._assignments.during(node, graph, is_assignment):
                result = function(*args, **kwargs)
        finally:
            stack.pop()
        used = [] if start is None else describer.variables_used_by(describer.ops_of(graph)[start:])
        seen = describer.describe(result)
        how = (_place(function), used, owner, *scopes, next(self._clock))
        self._calls[node].append(Execution(stack[:], arguments, seen, receiver, *how))
        return result


def _is_of_a_data_library(function: Any) -> bool:
    """`run` restores their old behaviour only for calls that come straight from the user's code."""
    owner = getattr(function, "__self__", None)
    module = getattr(function if owner is None else type(owner), "__module__", None)
    is_named_as_a_run = getattr(function, "__name__", "") in ("run", "eval")
    return str(module).partition(".")[0] in ("pandas", "scipy") and not is_named_as_a_run


def _place(function: Any) -> list[Any]:
    function = vars(function).get("__init__") if isinstance(function, type) else function
    code = getattr(function, "__code__", None)
    is_users = code is not None and is_project_file(code.co_filename)
    return [code.co_filename, code.co_firstlineno] if code and is_users else []


def _give_up(*_: object) -> None:
    raise TimeoutError(f"it had not ended {_SECONDS_FOR_THE_REST} seconds after its training")


def watch(launch: Launch, path: str, steps: int, most_bytes: int, copy: str) -> tuple[Any, Any]:
    """A task for `run_child`. It records to `path`, and gives the facts.

    If the script would save over a checkpoint that is not within `copy`, it gives that folder.
    """
    recorder, conclude = child.record(launch, path, path, steps + _SPARE_STEPS, 0, most_bytes)
    saves = SaveGuard(copy)
    watcher = Watcher(lambda: recorder.steps, steps, saves)
    _PORTING.set(builtins, NAME, watcher)
    _PORTING.set(sys, "excepthook", watcher.note_failure)
    _PORTING.set(sys, "stdin", io.StringIO())
    if hasattr(signal, "alarm"):
        signal.signal(signal.SIGALRM, _give_up)

    def report(status: int) -> list[Any] | str:
        if hasattr(signal, "alarm"):
            signal.alarm(0)
        if saves.refused:
            return saves.refused
        # What follows a loop may count on all its rounds, as a plot of each epoch's loss does.
        try:
            conclude(0 if watcher.cuts and watcher.failure else status)
        except ScriptError as error:
            cause = "".join(
                f" Line {n} raised {text}" for _, n, text in filter(None, [watcher.failure])
            )
            raise ScriptError(f"{error}{cause}") from None
        return watcher.report()

    return recorder, report
