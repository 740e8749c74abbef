"""Where `tfbridge run`, `record` and `verify` hear of the calls of every loop."""

from __future__ import annotations

import abc
from typing import Any, Mapping, Sequence


class Watcher(abc.ABC):
    @abc.abstractmethod
    def before_call(self, session: Any, trains: bool) -> None:
        """A function has been traced, and is about to run."""

    @abc.abstractmethod
    def extra_results(self, losses: Sequence[Any], result: Mapping[str, Any]) -> Any:
        """What a training step is to return for `after_step`, given the losses it minimized."""

    @abc.abstractmethod
    def after_step(self, session: Any, step: object, arguments: Any, extra: Any) -> None:
        """A training step has run."""


watchers: list[Watcher] = []
