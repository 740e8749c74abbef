"""The calls of `LoopSession` that save and restore."""

from __future__ import annotations

import os
from typing import Any, Mapping

from tfbridge._checkpoints import own_format, sources
from tfbridge._checkpoints.inventory import Inventory, leaves
from tfbridge._checkpoints.renaming import Names
from tfbridge._checkpoints.report import RestoreReport
from tfbridge._checkpoints.restoring import Restoration
from tfbridge._steps.loop_state import LoopState
from tfbridge._steps.step_function import refuse_inside_a_step
from tfbridge._tracing.executor import Executor
from tfbridge.errors import ConfigurationError


class CheckpointCalls:
    _executor: Executor
    _progress: LoopState
    _tracked: dict[str, Any]

    def track(self, **objects: Any) -> None:
        """Have `save` and `restore` cover these, under these names.

        Each is a model, layer, module, variable, optimizer or graph, or a list or dict of them.
        """
        with self._executor.lock:
            self._executor.check_open()
            own = self._own_objects()
            for name, value in objects.items():
                if own.get(name, value) is not value:
                    raise ConfigurationError(
                        f"{name!r} already stands for the loop's own {name}. Use another name."
                    )
            kept = {id(leaf) for item in objects.items() for _, leaf in leaves(*item)}
            earlier = {name: self._tracked[name] for name in objects if name in self._tracked}
            replaced = (leaf for _, leaf in leaves("", earlier) if id(leaf) not in kept)
            self._progress.forget_updates_by(replaced)
            self._tracked.update(objects)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write all that is tracked, the step and the place in the data, as one file."""
        refuse_inside_a_step("loop.save", "Save between steps.")
        with self._executor.lock:
            inventory = self._inventory()
            inventory.refuse_untracked()
            if not inventory.variables:
                raise ConfigurationError(
                    "This loop has no variables to save. Name them with loop.track(...), and call "
                    "a model on one batch so that it is built."
                )
            own_format.write(os.fspath(path), self._executor, self._progress, inventory)

    def restore(
        self,
        path: str | os.PathLike[str],
        partial: bool = False,
        names: Mapping[str, str] | None = None,
    ) -> RestoreReport:
        """Set all that is tracked from a checkpoint, or nothing. Returns what was paired.

        It reads what `save`, a `Saver`, a `tf.train.Checkpoint` or Keras's `.h5` saving wrote.
        `partial` allows entries to be left. `names` maps the file's names to the loop's.
        """
        refuse_inside_a_step("loop.restore", "Restore between steps.")
        with self._executor.lock:
            inventory, path = self._inventory(), os.fspath(path)
            with sources.opened(path, inventory, Names(names), partial) as contents:
                restoration = Restoration(self._executor, self._progress, inventory)
                return restoration.run(path, contents, partial)

    def _own_objects(self) -> dict[str, Any]:
        found = {name: getattr(self, name) for name in ("model", "optimizer")}
        return {name: value for name, value in found.items() if value is not None}

    def _inventory(self) -> Inventory:
        self._executor.check_open()
        return Inventory(self._executor, self._progress, {**self._tracked, **self._own_objects()})
