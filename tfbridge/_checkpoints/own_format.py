"""Writes and reads tfbridge's checkpoint file."""

from __future__ import annotations

import contextlib
import functools
import itertools
from typing import Any, Iterator, Mapping

import numpy as np

from tfbridge._base.archive import Archive, Format, Pieces, write_archive
from tfbridge._base.types import Array, Variable
from tfbridge._checkpoints import chunked_read, positions, preprocessing
from tfbridge._checkpoints.contents import Contents, Stored, StoredOptimizer
from tfbridge._checkpoints.inventory import Inventory
from tfbridge._checkpoints.optimizer_values import read_settings
from tfbridge._optimizers.adapters import is_number
from tfbridge._optimizers.named_optimizer import checked_rate
from tfbridge._steps.assignment import LearningRate
from tfbridge._steps.loop_state import LoopState
from tfbridge._tf import file_systems
from tfbridge._tf.keras.layers import keras_class_names
from tfbridge._tf.variables import is_variable, unwrap
from tfbridge._tracing.executor import Executor
from tfbridge.errors import UnsupportedError

FORMAT = Format("checkpoint", 2, "Restore an earlier one, or a file that loop.save wrote.")


def write(path: str, executor: Executor, progress: LoopState, inventory: Inventory) -> None:
    arrays = {f"variables/{key}": value for key, value in inventory.variables.items()}
    arrays.update({f"seeds/{key}": value for key, value in inventory.structure.seeds.items()})
    optimizers = {}
    for key, adapter in inventory.optimizers.items():
        with executor.building():
            counters = adapter.counters()
            slots = {k: adapter.slots(variable) for k, variable in inventory.variables.items()}
        arrays.update({f"counters/{key}/{name}": value for name, value in counters.items()})
        for owner, own in slots.items():
            arrays.update({f"slots/{key}/{owner}/{name}": value for name, value in own.items()})
        rate = adapter.get_rate()
        is_state = is_number(rate) or is_variable(rate)
        optimizers[key] = {
            "rule": adapter.rule,
            "settings": read_settings(executor, adapter),
            "learning_rate": LearningRate(executor, adapter.optimizer).get() if is_state else None,
            "counters": list(counters),
            "slots": {owner: list(own) for owner, own in slots.items() if own},
            **dict(zip(("name", "targets"), inventory.named.get(key, ()))),
        }
    position, attached = positions.packed(progress.position)
    manifest = {
        "steps": progress.steps,
        "position": position,
        "variables": list(inventory.variables),
        "seeds": list(inventory.structure.seeds),
        "optimizers": optimizers,
    }
    values = _values(executor, arrays, _embedding_tables(inventory))
    if progress.is_chief:
        preprocessing.warn_of_unsaved_state(inventory.structure)
        entries = itertools.chain(values, attached.items())
        write_archive(path, FORMAT, manifest, entries, file_systems.replacing)
    else:  # Reading a variable that workers share can take all of them.
        for _ in values:
            pass


def _embedding_tables(inventory: Inventory) -> set[int]:
    """The ids of the `Embedding` layers' weights."""
    layers = [
        v for v in inventory.structure.objects.values() if "Embedding" in keras_class_names(v)
    ]
    return {id(unwrap(weight)) for layer in layers for weight in layer.weights}


def _values(
    executor: Executor, variables: Mapping[str, Variable], tables: set[int]
) -> Iterator[tuple[str, Array | Pieces]]:
    """Small variables are read together, since each new run of a session is slow to set up."""
    keys = list(variables)
    for batch in chunked_read.batches(
        [unwrap(v).shape.num_elements() or 1 for v in variables.values()]
    ):
        names = keys[batch]
        fetches = [unwrap(variables[name]) for name in names]
        if chunked_read.is_read_in_pieces(executor, fetches[0]):
            pieces = chunked_read.pieces(executor, fetches[0], id(fetches[0]) in tables)
            rows = (_storable(names[0], piece) for piece in pieces)
            yield names[0], Pieces(tuple(fetches[0].shape.as_list()), rows)
        else:
            yield from zip(names, map(_storable, names, executor.run(fetches)))


def _storable(name: str, value: Array) -> Array:
    array = np.asarray(value, object if isinstance(value, bytes) else None)
    if array.dtype.name == "bfloat16":
        return array.astype(np.float32)
    if array.dtype == object:
        if any(text.endswith(b"\0") for text in array.flat):
            raise UnsupportedError(f"{name} holds a string that ends in a zero byte. Encode it.")
        return array.astype(bytes)
    return array


@contextlib.contextmanager
def opened(path: str) -> Iterator[Contents]:
    with Archive(path, FORMAT, file_systems.open_to_read) as archive:
        with archive.checked():
            contents = _contents(archive)
        yield contents


def _contents(archive: Archive) -> Contents:
    def stored(folder: str, name: str) -> Stored:
        entry = f"{folder}/{name}"
        return Stored(name, *archive.describe(entry), functools.partial(archive.read, entry))

    def optimizer(key: str, fields: Mapping[str, Any]) -> StoredOptimizer:
        rate = fields["learning_rate"]
        return StoredOptimizer(
            str(fields["rule"]),
            {name: float(value) for name, value in fields["settings"].items()},
            None if rate is None else checked_rate(rate),
            {name: stored("counters", f"{key}/{name}") for name in fields["counters"]},
            {
                owner: {name: stored("slots", f"{key}/{owner}/{name}") for name in names}
                for owner, names in fields["slots"].items()
            },
            str(fields["name"]) if "name" in fields else None,
            [str(target) for target in fields.get("targets", ())],
        )

    manifest = archive.manifest
    steps, position = manifest["steps"], manifest["position"]
    if type(steps) is not int or steps < 0 or not isinstance(position, (dict, type(None))):
        raise ValueError("its step or position is not valid")
    return Contents(
        steps,
        positions.unpacked(position, archive.read),
        {str(key): stored("variables", key) for key in manifest["variables"]},
        {str(key): stored("seeds", key) for key in manifest["seeds"]},
        {key: optimizer(key, fields) for key, fields in manifest["optimizers"].items()},
        is_format_1=manifest["version"] == 1,
    )


def position_in(path: str) -> dict[str, Any]:
    """A file's position without its arrays, which is quick to read."""
    with Archive(path, FORMAT, file_systems.open_to_read) as archive, archive.checked():
        return dict(positions.unpacked(archive.manifest["position"], lambda _: None) or {})
