"""What a loop has to save, by key."""

from __future__ import annotations

from typing import Any, Iterator, Mapping, Sequence

from tfbridge._base.pairing import listing
from tfbridge._base.types import AnyOptimizer, Graph, Variable
from tfbridge._checkpoints.reachability import reachable
from tfbridge._checkpoints.structure import Structure, is_generator, items_of, segment, structure_of
from tfbridge._executors.eager_values import graph_of
from tfbridge._optimizers.adapters import OptimizerAdapter, adapt_optimizer, is_optimizer
from tfbridge._steps.loop_state import LoopState, Update
from tfbridge._tf.environment import tf
from tfbridge._tf.keras.layers import is_layer, is_module, keras_class_names
from tfbridge._tf.variables import is_variable, name_of, unwrap
from tfbridge._tracing.executor import Executor
from tfbridge.errors import ConfigurationError


def leaves(key: str, value: object) -> Iterator[tuple[str, Any]]:
    """The things in lists and dicts, each of which must be something that can be saved."""
    if isinstance(value, (dict, list, tuple)):
        for name, item in items_of(value):
            yield from leaves(f"{key}/{name}", item)
    elif "Metric" in keras_class_names(value):
        raise ConfigurationError(f"Cannot track {key}, a metric. Track its .variables instead.")
    elif _is_walked(value) or is_optimizer(value) or _is_graph_or_target(value):
        yield key, value
    else:
        raise ConfigurationError(
            f"Cannot track {key}, which is {value!r}. Track models, layers, modules, variables, "
            "optimizers, graphs, or lists and dicts of them. Keep a number in a loop.variable."
        )


def _is_walked(value: object) -> bool:
    return is_variable(value) or is_module(value) or is_generator(value)


def _is_graph_or_target(value: object) -> bool:
    is_target = hasattr(value, "trainable_variables") and not isinstance(value, type)
    return is_target or isinstance(value, tf.Graph)


def named_key(name: str, targets: Sequence[str]) -> str:
    return f"{name}({','.join(targets)})"


class Inventory:
    def __init__(self, executor: Executor, progress: LoopState, tracked: Mapping[str, Any]) -> None:
        self.structure = Structure()
        self.optimizers: dict[str, OptimizerAdapter] = {}
        # For the optimizers that names stand for: the name, and the keys of the targets.
        self.named: dict[str, tuple[str, list[str]]] = {}
        # The keys of the variables that are known by their names in a graph.
        self.by_name: dict[str, str] = {}
        self._progress = progress
        roots = [leaf for name in sorted(tracked) for leaf in leaves(segment(name), tracked[name])]
        # Variables come last, so that tracking a model's variable too does not change its key.
        for key, value in sorted(roots, key=lambda root: is_variable(root[1])):
            self._add(key, value)
        self._add_named_optimizers()
        graphs = [root for root in roots if isinstance(root[1], tf.Graph)]
        trains = executor.graph.get_collection(tf.compat.v1.GraphKeys.TRAIN_OP)
        if not graphs and (trains or not (roots or progress.updates)):
            graphs = [("graph", executor.graph)]
        for key, graph in graphs:
            self._add_graph(key, graph)
        self.structure.finish()
        self._add_named_optimizers()  # Their targets may only now have keys.

    def _add_named_optimizers(self) -> None:
        for (name, *_), (optimizer, targets) in self._progress.named_optimizers.items():
            keys = [key for key in map(self.structure.key_of, targets) if key is not None]
            if len(keys) == len(targets):
                self._add(named_key(name, keys), optimizer)
                self.named[named_key(name, keys)] = name, keys

    @property
    def variables(self) -> dict[str, Variable]:
        return self.structure.variables

    def _add(self, key: str, value: object) -> None:
        if is_optimizer(value):
            adapter = adapt_optimizer(value)
            if not self._has(adapter.optimizer):
                self.optimizers[key] = adapter
        elif _is_walked(value):
            self.structure.add(key, value)
        elif not isinstance(value, tf.Graph):
            self.structure.add_target(key, value)

    def _has(self, optimizer: AnyOptimizer) -> bool:
        return any(adapter.optimizer is optimizer for adapter in self.optimizers.values())

    def _add_graph(self, key: str, graph: Graph) -> None:
        variables = graph.get_collection(tf.compat.v1.GraphKeys.GLOBAL_VARIABLES)
        owned: set[int] = set()
        with graph.as_default():
            for adapter in self.optimizers.values():
                slots = [s for v in variables for s in adapter.slots(v).values()]
                own = [*slots, *adapter.counters().values(), *adapter.variables()]
                hyperparameters = getattr(adapter.inner, "_hyper", {}).values()
                owned.update(id(unwrap(variable)) for variable in (*own, *hyperparameters))
        for variable in variables:
            if id(variable) not in owned and self.structure.key_of(variable) is None:
                self.structure.add(f"{key}/{name_of(variable)}", variable)
                self.by_name[name_of(variable)] = f"{key}/{name_of(variable)}"

    def unbuilt(self) -> list[str]:
        """The outermost layers and models that have yet to make their variables."""
        found: list[str] = []
        for key, value in self.structure.objects.items():
            is_empty = is_layer(value) and not value.built and not structure_of(value).variables
            if is_empty and not any(key.startswith(f"{outer}/") for outer in found):
                found.append(key)
        return found

    def _untracked_variables(self, update: Update) -> list[Variable]:
        unknown = [target for target in update.targets if self.structure.key_of(target) is None]
        held = structure_of(unknown).variables.values()
        return [v for v in (*update.variables, *held) if self.structure.key_of(v) is None]

    def _is_named(self, optimizer: AnyOptimizer) -> bool:
        return any(named is optimizer for named, _ in self._progress.named_optimizers.values())

    def _forget_discarded(self) -> None:
        """Forget the updates of what the program has let go of, as when a model is made anew."""
        progress = self._progress
        doubtful: dict[Any, list[Any]] = {}
        for key, update in progress.updates.items():
            parts = self._untracked_variables(update)
            if not parts and not self._has(update.optimizer):
                is_named = self._is_named(update.optimizer)
                parts = list(update.targets) if is_named else [update.optimizer]
            elif any(is_variable(t) and graph_of(t) is not None for t in update.targets):
                continue  # A step can find a graph's variables by name, or in a collection.
            if parts:
                doubtful[key] = parts
        if doubtful:
            wanted = [part for parts in doubtful.values() for part in parts]
            in_use = reachable(wanted, not_through=(self, progress, progress.named_optimizers))
            for key, parts in doubtful.items():
                if in_use.isdisjoint(map(id, parts)):
                    del progress.updates[key]

    def refuse_untracked(self) -> None:
        self._forget_discarded()
        lost: dict[str, None] = {}
        for update in self._progress.updates.values():
            untracked = self._untracked_variables(update)
            lost.update(dict.fromkeys(map(name_of, untracked)))
            if self._has(update.optimizer):
                continue
            if not self._is_named(update.optimizer):
                lost[f"the {adapt_optimizer(update.optimizer).rule} optimizer"] = None
            elif not untracked:
                kinds = listing([type(target).__name__ for target in update.targets])
                lost[f"the {kinds} given to minimize"] = None
        if lost:
            raise ConfigurationError(
                f"A step trains state that is not tracked, and a checkpoint would lose it: "
                f"{listing(list(lost))}. Name what holds it, as in "
                "loop.track(critic=critic, critic_optimizer=optimizer)."
            )
