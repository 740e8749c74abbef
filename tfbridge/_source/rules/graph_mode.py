"""TB106: graph code under `tf.compat.v1` in a program that leaves eager execution on."""

from __future__ import annotations

import re
from typing import Callable, Iterator

from tfbridge._source import guards
from tfbridge._source.findings import Diagnostic, Stops
from tfbridge._source.tree import Tree, method

# Each of these raises an error when it is executed eagerly.
_NEEDS_A_GRAPH = re.compile(
    r"tensorflow\.compat\.v1\.(placeholder|sparse[._]placeholder|gradients|summary\.FileWriter"
    r"|train\.(start_queue_runners|\w+_input_producer|Supervisor))"
)
# Within these, code builds a graph whatever the mode.
_OWN_GRAPH = "as_default|wrap_function|function|executing_eagerly|Estimator"
_OF_A_TEST = ("session", "cached_session", "test_session")
TURNS_EAGER_OFF = {"disable_eager_execution", "disable_v2_behavior"}


def diagnostics(tree: Tree, program_has_graph_mode: Callable[[], bool]) -> Iterator[Diagnostic]:
    for call in tree.calls:
        name = tree.full_name(call.func)
        if not _NEEDS_A_GRAPH.fullmatch(name) or guards.is_guarded(tree, call, lambda _: False):
            continue
        # A session's `with` block makes its graph the default one.
        items = [i.item for outer in tree.around(call) for i in getattr(outer, "items", ())]
        if any(tree.tf_name(item) == "Session" or method(item) in _OF_A_TEST for item in items):
            continue
        if not tree.mentions(_OWN_GRAPH) and not program_has_graph_mode():
            yield Diagnostic(
                call,
                "TB106",
                f"tf.{name.partition('.')[2]} fails while eager execution is on, and nothing "
                "turns it off. Call `tf.compat.v1.disable_eager_execution()` first, as `tfbridge "
                "run` does for 1.x code.",
                Stops.WITHOUT_V1,
            )
        return
