"""The form of a conversion."""

from __future__ import annotations

from typing import Callable, Mapping, NamedTuple

from tfbridge._port.watching.facts import Seen

# A call that stays a call.
FUNCTION = "function"
# `old(inputs, settings)` becomes `New(settings)(inputs)`. A WEIGHTED one is made only once.
APPLIED, WEIGHTED = "applied", "weighted"
# Classes whose objects have state, and so are made only once.
CELL, OPTIMIZER = "cell", "optimizer"
# Keras's draw the same values at each call, so one that is kept for several uses is wrapped.
INITIALIZER = "initializer"
# As APPLIED, but it can stay a function of the step counter.
SCHEDULE = "schedule"


class Row(NamedTuple):
    """How one function or class of 1.15 is written in TensorFlow 2.

    Attributes:
        old: Its paths below `tf`. Its other paths on 1.15 need not be listed.
        parameters: Its parameters on 1.15, in order. `a>b` is renamed, `-a` is dropped, `!a` has no
            counterpart, and `@a` goes to the call of the new object. Those after the first `/`, `-`
            or `!` are passed by keyword.
        new: The new name, which starts with `tf`, `keras`, `tfbridge`, `absl` or `helpers`. If it
            is empty, the name stays. With `{parameter}` in it, it is the whole expression.
        values: For an old parameter, the expression that replaces its value `{}`.
        defaults: For a new parameter, 1.15's default where the new one differs.
        leading: An argument that comes before all others.
        when: Whether the row fits the arguments that the run saw. The last row of a name has none.
    """

    old: str
    parameters: str
    new: str = ""
    kind: str = FUNCTION
    values: Mapping[str, str] = {}
    defaults: Mapping[str, str] = {}
    leading: str = ""
    when: Callable[[Mapping[str, Seen]], bool] | None = None

    def old_parameters(self) -> list[str]:
        return [
            word.lstrip("-!@").partition(">")[0] for word in self.parameters.split() if word != "/"
        ]
