"""Reads the weights, and any optimizer state, of a Keras `.h5` file. Its model is not built."""

from __future__ import annotations

import contextlib
import functools
import importlib
import json
from typing import Any, Iterator, NamedTuple

import numpy as np

from tfbridge._base.installation import command_to_add
from tfbridge._base.pairing import distinct
from tfbridge._base.types import Array
from tfbridge._checkpoints.contents import Stored
from tfbridge._checkpoints.legacy.by_name import sort_out
from tfbridge._checkpoints.legacy.found import Found, Weight
from tfbridge._optimizers.base import SETTINGS
from tfbridge._tf import file_systems
from tfbridge._tf.capabilities import h5py_requirement
from tfbridge._tf.environment import tf
from tfbridge.errors import FileError, TfBridgeError

_MAGIC = b"\x89HDF\r\n\x1a\n"

# A file, group or dataset of h5py, which need not be installed.
Node = Any


class Origin(NamedTuple):
    """What a file says about the model that it was saved from."""

    backend: str
    hard_sigmoid_slope: float  # In the Keras that wrote the file.
    model: Any  # Its config. A file of weights alone has None.
    layer_of: dict[str, str]  # For each weight, the name of the model's layer that held it.


def is_h5(path: str) -> bool:
    with contextlib.suppress(OSError), file_systems.open_to_read(path) as file:
        return file.read(len(_MAGIC)) == _MAGIC
    return False


@contextlib.contextmanager
def _checked(path: str) -> Iterator[None]:
    try:
        yield
    except TfBridgeError:
        raise
    except Exception as error:  # Its class depends on the damage and on h5py's version.
        raise FileError(
            f"The .h5 file {path} is truncated or damaged ({type(error).__name__}: {error}). "
            "Restore an earlier one."
        ) from error


@contextlib.contextmanager
def opened(path: str) -> Iterator[tuple[Found, Origin]]:
    try:
        h5py = importlib.import_module("h5py")
    except ImportError as error:
        command = command_to_add(h5py_requirement())
        raise FileError(f"Reading {path} needs h5py. Run: {command}") from error
    with contextlib.ExitStack() as files:
        with _checked(path):
            is_url = file_systems.is_url(path)
            source = files.enter_context(file_systems.open_to_read(path)) if is_url else path
            file = files.enter_context(h5py.File(source, "r"))
            found = _read(path, file)
            origin = _origin(file, found)
        yield found, origin


def _root(file: Node) -> Node:
    return _member(file, "model_weights") if "model_weights" in file else file


def _layer_names(root: Node) -> list[str]:
    layers = _names(root, "layer_names")
    return layers + [name for name in ["top_level_model_weights"] if name in root]


def _origin(file: Node, found: Found) -> Origin:
    root = _root(file)

    def text(name: str) -> str:
        return str(tf.compat.as_text(root.attrs.get(name, file.attrs.get(name, ""))))

    holders = [n for n in _layer_names(root) for _ in _names(_member(root, n), "weight_names")]
    return Origin(
        text("backend"),
        1 / 6 if text("keras_version").startswith("3.") else 0.2,
        json.loads(text("model_config") or "null"),
        {weight.stored.name: holder for weight, holder in zip(found.weights, holders)},
    )


def _read(path: str, file: Node) -> Found:
    root = _root(file)
    if not {"layer_names", "layer_names0"} & set(root.attrs):
        raise FileError(
            f"{path} is not an .h5 file of Keras 1 or 2. Load Keras 3's own .weights.h5 with "
            "model.load_weights."
        )
    weights = _weights(path, [_member(root, layer) for layer in _layer_names(root)])
    if "optimizer_weights" not in file:
        return Found(weights, {}, [])
    state = _weights(path, [_member(file, "optimizer_weights")])
    found = sort_out([*weights, *state])
    if len(found.weights) != len(weights) or len(found.optimizers) != 1:
        return Found(weights, {}, [str(part.stored) for part in state])
    ((name, optimizer),) = found.optimizers.items()
    training = json.loads(tf.compat.as_text(file.attrs.get("training_config", "{}")))
    config = training.get("optimizer_config", {}).get("config", {})
    numbers = {k: float(v) for k, v in config.items() if isinstance(v, (int, float))}
    optimizer = optimizer._replace(
        settings={key: value for key, value in numbers.items() if key in SETTINGS},
        learning_rate=numbers.get("learning_rate", numbers.get("lr")),
    )
    return Found(weights, {name: optimizer}, found.strays)


def _names(group: Node, attribute: str) -> list[str]:
    """Keras splits a long list over numbered attributes."""
    keys = [attribute] if attribute in group.attrs else []
    while attribute not in keys and f"{attribute}{len(keys)}" in group.attrs:
        keys.append(f"{attribute}{len(keys)}")
    return [tf.compat.as_text(name) for key in keys for name in group.attrs[key]]


def _member(group: Node, name: str) -> Node:
    """HDF5 can point into other files, which a checkpoint has no business reading."""
    for part in filter(None, name.split("/")):
        if type(group.get(part, getlink=True)).__name__ != "HardLink":
            raise ValueError(f"{name} is absent, or is a link")
        group = group[part]
    if getattr(group, "external", None) or getattr(group, "is_virtual", False):
        raise ValueError(f"{name} is kept in another file")
    return group


def _weights(path: str, groups: list[Node]) -> list[Weight]:
    def read(data: Node) -> Array:
        with _checked(path):
            return np.asarray(data[()])

    listed = [(group, name) for group in groups for name in _names(group, "weight_names")]
    labels = distinct([name.split(":")[0] for _, name in listed])
    arrays = [_member(group, name) for group, name in listed]
    return [
        Weight(Stored(label, data.shape, data.dtype, functools.partial(read, data)), label, "", "")
        for label, data in zip(labels, arrays)
    ]
