"""Compares each optimizer's learning rates: those that were used, and those that lie ahead."""

from __future__ import annotations

import re
import sys
from pathlib import Path
from typing import Iterator

from tfbridge._base.types import Session
from tfbridge._base.user_code import is_project_file
from tfbridge._verify import arrays
from tfbridge._verify.findings import SCHEDULE, Finding
from tfbridge._verify.probes.rates import Rate
from tfbridge._verify.trace import Rates

# The calls with which TensorFlow and Keras let a script set a rate.
_SETS_A_RATE = re.compile(
    rb"(?<!self)\.(learning_rate|lr)\s*([*/-]?=[^=]|\.assign)|set_value\(|\.assign\(\s*\w*(lr|rate)"
    rb"|LearningRateScheduler|ReduceLROnPlateau|_(lr|learning_rate)\s*\*?=[^=]"
)


class RateCheck:
    """Follows one of the script's optimizers beside its recorded counterpart."""

    def __init__(self, recorded: Rates, name: str, rtol: float) -> None:
        self.recorded, self._name, self._rtol = recorded, name, 10 * rtol
        self._used: list[float | None] = []
        self._planned: dict[int, float] = {}
        self._is_a_setting = False

    def note_update(self, session: Session, rate: Rate) -> None:
        self._used.append(rate.now(session))
        self._is_a_setting = rate.is_a_setting
        if len(self._used) == 2 and self.recorded.planned:
            with rate.schedule(session) as rate_at:
                self._planned = {n: rate_at(n) for n in self.recorded.planned} if rate_at else {}

    def _gap(self, old: float | None, new: float | None) -> float:
        if old is None or new is None:
            return 0.0
        # Far down a decay, float32's powers have few digits left.
        least = 1e-3 * max(map(abs, self.recorded.planned.values()), default=0)
        return arrays.share(abs(old - new), max(abs(old), abs(new), least))

    def first_used_difference(self) -> tuple[int, float, float] | None:
        """The step, and the two rates."""
        for (step, old), new in zip(self.recorded.used, self._used):
            if old is not None and new is not None and self._gap(old, new) > self._rtol:
                return step, old, new
        return None

    def is_constant(self) -> bool:
        """Whether each side has one rate throughout."""
        old = [*(rate for _, rate in self.recorded.used), *self.recorded.planned.values()]
        return len(set(old)) == len({*self._used, *self._planned.values()}) == 1

    def findings(self) -> Iterator[Finding]:
        used = self.first_used_difference()
        if used is not None:
            step, old, new = used
            detail = f"The learning rate is {new:.6g} here, and {old:.6g} in the recording."
            yield Finding(SCHEDULE, step, self._name, self._gap(old, new), detail)
            return
        if self.why_not_ahead():
            return
        planned = self.recorded.planned
        gaps = {number: self._gap(planned[number], own) for number, own in self._planned.items()}
        first = min((number for number, gap in gaps.items() if gap > self._rtol), default=None)
        if first is not None:
            steps = [step for step, _ in self.recorded.used]
            step = steps[0] + round(first * (steps[-1] - steps[0]) / (len(steps) - 1))
            detail = (
                f"By then the learning rate will be {self._planned[first]:.6g} here, and "
                f"{planned[first]:.6g} in the recording. "
            )
            detail += "Here it has no schedule." if self._is_a_setting else "Check its schedule."
            yield Finding(SCHEDULE, step, self._name, gaps[first], detail)

    def why_not_ahead(self) -> str | None:
        """Why the rates of later steps cannot be compared, if they cannot."""
        if not self.recorded.planned:
            return "in the recording it is no function of a step counter alone"
        if not self._planned:
            return "here it is no function of a step counter alone"
        if self._is_a_setting and (len(set(self._used)) > 1 or _script_may_set_a_rate()):
            return "the script may set it from Python"
        return None


def _script_may_set_a_rate() -> bool:
    """A doubt here only moves a rate from what is compared to what is said not to be."""
    paths = (
        getattr(module, "__dict__", {}).get("__file__") for module in list(sys.modules.values())
    )
    return any(
        _SETS_A_RATE.search(Path(path).read_bytes())
        for path in paths
        if isinstance(path, str) and is_project_file(path) and Path(path).is_file()
    )
