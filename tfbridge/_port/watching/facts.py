"""What the run showed. Nodes of the source go by numbers, and variables by their keys."""

from __future__ import annotations

from typing import Any, Iterator, NamedTuple, Sequence

# The kinds of value.
TENSOR, OP, VARIABLE, LAYER, OPTIMIZER = "tensor", "op", "variable", "layer", "optimizer"
SESSION, GRAPH, SAVER, WRITER, ITERATOR = "session", "graph", "saver", "writer", "iterator"
NEST, OBJECT, CLASS, FUNCTION, ARRAY = "nest", "object", "class", "function", "array"
SCOPE, CONFIG, NONE, OTHER = "scope", "config", "none", "other"
# What a tensor or an op is computed from: anything that can change between runs, a variable, a
# variable's assignment, and an optimizer's update.
LIVE, READS, WRITES, TRAINS = 1, 2, 4, 8


class Seen(NamedTuple):
    """One value. `name` is a variable's key, a class's name, a type's name or a boolean."""

    kind: str
    name: str = ""
    dtype: str = ""
    rank: int | None = None
    flags: int = 0
    items: Sequence[Any] = ()

    def leaves(self) -> Iterator[Seen]:
        if self.kind != NEST:
            yield self
        for item in self.items if self.kind == NEST else ():
            yield from item.leaves()

    def has(self, flag: int) -> bool:
        return any(leaf.flags & flag for leaf in self.leaves())

    def is_all(self, *kinds: str) -> bool:
        found = {leaf.kind for leaf in self.leaves()}
        return bool(found) and found <= set(kinds)

    def variables(self) -> list[str]:
        """The keys of the variables that it is or holds."""
        own = [[leaf.name] if leaf.kind == VARIABLE else leaf.items for leaf in self.leaves()]
        return [key for keys in own for key in keys]

    @classmethod
    def from_json(cls, fields: Sequence[Any]) -> Seen:
        seen = cls(*fields)
        return (
            seen._replace(items=list(map(cls.from_json, seen.items))) if seen.kind == NEST else seen
        )


UNKNOWN = Seen("")


class Execution(NamedTuple):
    """One call, while it ran."""

    stack: Sequence[int]  # The calls that it was within, from the outermost.
    arguments: dict[str, Seen]  # By keyword, or by position as text.
    result: Seen
    receiver: Seen  # The object whose method was called.
    callee: Sequence[Any]  # The file and the first line of a function of the user's.
    variables: Sequence[str]  # Those that a function of TensorFlow's made or used.
    owner: int  # Tells apart the objects in whose methods it ran.
    scope: str  # The variable scope.
    name_scope: str
    time: int  # How many calls had ended before it.

    @classmethod
    def from_json(cls, fields: Sequence[Any]) -> Execution:
        raw = cls(*fields)
        return raw._replace(
            arguments={key: Seen.from_json(value) for key, value in raw.arguments.items()},
            result=Seen.from_json(raw.result),
            receiver=Seen.from_json(raw.receiver),
        )


class Facts(NamedTuple):
    calls: dict[int, list[Execution]]
    values: dict[int, list[Seen]]
    reached: set[int]
    # For each loop that was ended early: the rounds that each such run of it had, by its number.
    cuts: dict[int, dict[int, int]]
    # The file and line at which the script failed after a loop was ended early, and the error.
    failure: Sequence[Any]
    trainable: set[str]
    # For each run of the graph: an assignment that it left out, with a call that made it.
    skipped: dict[int, list[tuple[int, int]]]

    @classmethod
    def from_json(cls, fields: Sequence[Any]) -> Facts:
        calls, values, reached, cuts, failure, trainable, skipped = fields
        return cls(
            {int(key): list(map(Execution.from_json, each)) for key, each in calls.items()},
            {int(key): list(map(Seen.from_json, each)) for key, each in values.items()},
            set(reached),
            {int(key): {int(n): at for n, at in each.items()} for key, each in cuts.items()},
            failure,
            set(trainable),
            {int(key): list(map(tuple, pairs)) for key, pairs in skipped.items()},
        )


def name_of(key: str) -> str:
    """A variable's name in its graph."""
    return key.partition(":")[2]


def graph_of(key: str) -> str:
    return key.partition(":")[0]
