"""Reads what a `Saver` or a `tf.train.Checkpoint` wrote."""

from __future__ import annotations

import contextlib
import functools
import importlib
import os
import re
from typing import Any, Iterator, Mapping

import numpy as np

from tfbridge._checkpoints.contents import Stored
from tfbridge._checkpoints.legacy.found import Found, Weight, natural, optimizer_of, rule_in
from tfbridge._environment import tf
from tfbridge.errors import FileError

_OBJECTS = "_CHECKPOINTABLE_OBJECT_GRAPH"
_VALUE = "/.ATTRIBUTES/VARIABLE_VALUE"
_SUFFIX = re.compile(r"\.(index|meta|data-\d+-of-\d+)$")
_LAYER = re.compile(r"layer_with_weights-\d+")
_TABLE_MAGIC = bytes.fromhex("57fb808b247547db")


def prefix_of(path: str) -> str | None:
    """What TensorFlow calls the checkpoint that is at, or newest in, this path."""
    if os.path.isdir(path):
        with _checked(path):
            state = tf.train.get_checkpoint_state(path)
        # The folder may have been moved since its `checkpoint` file was written.
        newest = os.path.basename(state.model_checkpoint_path) if state else "variables/variables"
        path = os.path.join(path, newest)
    if os.path.isfile(path) and not _SUFFIX.search(path):
        return path if _is_single_file(path) else None
    prefix = _SUFFIX.sub("", path)
    return prefix if os.path.isfile(f"{prefix}.index") else None


def _is_single_file(path: str) -> bool:
    """Savers before TensorFlow 0.12 wrote one file."""
    with contextlib.suppress(OSError), open(path, "rb") as file:
        file.seek(-len(_TABLE_MAGIC), os.SEEK_END)
        return file.read() == _TABLE_MAGIC
    return False


@contextlib.contextmanager
def _checked(path: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # Its class depends on the damage and on the version.
        raise FileError(
            f"The checkpoint {path} is truncated or damaged, or lacks one of its files "
            f"({type(error).__name__}: {error}). Restore an earlier one."
        ) from error


def read(prefix: str) -> Found:
    def tensor(key: str) -> Any:
        with _checked(prefix):
            value = reader.get_tensor(key)
        return np.asarray(value, object if isinstance(value, bytes) else None)

    with _checked(prefix):
        reader = tf.compat.v1.train.NewCheckpointReader(prefix)
        dtypes = reader.get_variable_to_dtype_map()
        tensors = {
            key: Stored(
                key.replace(_VALUE, ""),
                tuple(shape),
                np.dtype(dtypes[key].as_numpy_dtype if dtypes[key].is_numpy_compatible else "V"),
                functools.partial(tensor, key),
            )
            for key, shape in reader.get_variable_to_shape_map().items()
        }
        if _OBJECTS not in tensors:
            return Found([Weight(tensors[k], k) for k in sorted(tensors, key=natural)], {}, [])
        protos = importlib.import_module("tensorflow.core.protobuf.trackable_object_graph_pb2")
        objects = protos.TrackableObjectGraph.FromString(reader.get_tensor(_OBJECTS))
        return _from_objects(objects.nodes, tensors)


def _from_objects(nodes: Any, tensors: Mapping[str, Stored]) -> Found:
    values = {
        number: _weight(tensors[attribute.checkpoint_key], attribute.full_name)
        for number, node in enumerate(nodes)
        for attribute in node.attributes
        if attribute.name == "VARIABLE_VALUE"
    }
    names = {child.node_id: child.local_name for node in nodes[::-1] for child in node.children}
    optimizers, used = {}, set()
    for number, node in enumerate(nodes):
        own = {child.local_name: child.node_id for child in node.children}
        if not (node.slot_variables or {"iter", "learning_rate"} <= set(own)):
            continue
        own = {name: child for name, child in own.items() if child in values}
        slots: dict[str, dict[str, Stored]] = {}
        for slot in node.slot_variables:
            owner = values[slot.original_variable_node_id].stored.name
            slots.setdefault(owner, {})[slot.slot_name] = values[slot.slot_variable_node_id].stored
        parts = [*own.values(), *(slot.slot_variable_node_id for slot in node.slot_variables)]
        rule = rule_in(values[part].label for part in parts)
        if "iter" not in own and {name for kept in slots.values() for name in kept} == {"momentum"}:
            rule = "momentum"
        scalars = {name: values[child].stored for name, child in own.items()}
        name = names.get(number, "optimizer")
        optimizers[f"{name}#{number}" if name in optimizers else name] = optimizer_of(
            rule, scalars, slots
        )
        used.update(parts)
    weights = [w for n, w in values.items() if n not in used and w.stored.name != "save_counter"]
    return Found(sorted(weights, key=lambda weight: natural(weight.stored.name)), optimizers, [])


def _weight(stored: Stored, label: str) -> Weight:
    holder, *below = _LAYER.split(stored.name)
    path = "/".join(part.lstrip("_") for part in _LAYER.sub("*", stored.name).split("/"))
    return Weight(stored, label or stored.name, path, holder if below else None)
