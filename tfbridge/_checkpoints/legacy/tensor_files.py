"""Reads what a `Saver` or a `tf.train.Checkpoint` wrote."""

from __future__ import annotations

import contextlib
import functools
import re
from typing import Iterator, Mapping, Sequence

import numpy as np

from tfbridge._base.types import Array, DType, Proto, Tensor
from tfbridge._checkpoints.contents import Stored
from tfbridge._checkpoints.legacy.evaluation import evaluate
from tfbridge._checkpoints.legacy.found import Found, Weight, natural, optimizer_of, rule_in
from tfbridge._tf import file_systems, private
from tfbridge._tf.environment import tf
from tfbridge.errors import FileError

_OBJECTS = "_CHECKPOINTABLE_OBJECT_GRAPH"
_VALUE = "/.ATTRIBUTES/VARIABLE_VALUE"
_LAYER = re.compile(r"layer_with_weights-\d+")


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
    def tensor(key: str) -> Array:
        with _checked(prefix):
            try:
                value = reader.get_tensor(key)
            except (tf.errors.OpError, RuntimeError):
                if file_systems.is_file(f"{prefix}.index"):
                    raise
                # The reader cannot join a V1 file's partitions, and a Saver's own op can.
                value = evaluate(lambda: _restore_op(prefix, key, dtypes[key]))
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
        objects = private.TrackableObjectGraph.FromString(reader.get_tensor(_OBJECTS))
        return _from_objects(objects.nodes, tensors)


def _restore_op(prefix: str, key: str, dtype: DType) -> Tensor:
    return tf.raw_ops.RestoreV2(
        prefix=prefix, tensor_names=[key], shape_and_slices=[""], dtypes=[dtype]
    )[0]


def _from_objects(nodes: Sequence[Proto], tensors: Mapping[str, Stored]) -> Found:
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
