"""What a loop tracks, and the saving and restoring of it."""

from __future__ import annotations

from typing import Callable, Mapping

from tfbridge._checkpoints import own_format, sources
from tfbridge._checkpoints.inventory import Inventory, leaves
from tfbridge._checkpoints.renaming import Names
from tfbridge._checkpoints.report import RestoreReport
from tfbridge._checkpoints.restoring import Restoration
from tfbridge._steps.loop_state import LoopState
from tfbridge._tf import file_systems
from tfbridge._tf.variables import is_variable, unwrap
from tfbridge._tracing.executor import Executor
from tfbridge.errors import ConfigurationError


class Tracker:
    def __init__(
        self, executor: Executor, state: LoopState, own_objects: Callable[[], dict[str, object]]
    ) -> None:
        """`own_objects` gives the loop's model and optimizer, which are always tracked."""
        self._executor, self._state, self._own_objects = executor, state, own_objects
        self._tracked: dict[str, object] = {}

    def release(self) -> None:
        self._tracked.clear()

    def track(self, objects: Mapping[str, object]) -> None:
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
            self._state.forget_updates_by(replaced)
            self._tracked.update(objects)

    def save(self, path: str) -> None:
        path = file_systems.resolved(path)
        with self._executor.lock:
            inventory = self._inventory()
            inventory.refuse_untracked()
            if not inventory.variables:
                raise ConfigurationError(
                    "This loop has no variables to save. Name them with loop.track(...), and call "
                    "a model on one batch so that it is built."
                )
            own_format.write(path, self._executor, self._state, inventory)

    def restore(
        self, path: str, partial: bool = False, names: Mapping[str, str] | None = None
    ) -> RestoreReport:
        path = sources.checkpoint_at(path)
        source = file_systems.resolved(path)
        with self._executor.lock:
            inventory = self._inventory()
            with sources.opened(source, inventory, Names(names), partial) as contents:
                restoration = Restoration(self._executor, self._state, inventory)
                return restoration.run(path, contents, partial)

    def restore_weights(self, path: str) -> None:
        """Set those variables that the file has, and no optimizer."""
        with self._executor.lock, own_format.opened(file_systems.resolved(path)) as contents:
            weights = contents._replace(optimizers={}, has_optimizers=False)
            Restoration(self._executor, self._state, self._inventory()).run(path, weights, True)

    def saved_variables(self) -> set[int]:
        """The ids of the variables whose values a checkpoint would hold."""
        with self._executor.lock:
            inventory = self._inventory()
            found = [*inventory.variables.values(), *inventory.structure.seeds.values()]
            for adapter in inventory.optimizers.values():
                with self._executor.building():
                    found += [*adapter.variables(), *filter(is_variable, [adapter.get_rate()])]
            return {id(unwrap(variable)) for variable in found}

    def is_built(self) -> bool:
        with self._executor.lock:
            return not self._inventory().unbuilt()

    def _inventory(self) -> Inventory:
        self._executor.check_open()
        return Inventory(self._executor, self._state, {**self._tracked, **self._own_objects()})
