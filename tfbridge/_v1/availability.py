"""Whether a dotted name works through `tfbridge.v1`. It walks the catalog as the overlay does."""

from __future__ import annotations

import enum
import functools
import re
from typing import NamedTuple

from tfbridge._v1 import catalog
from tfbridge._v1.name_table import NAMES

KERAS = "standalone_keras"
_ROOT = re.compile(r"(?:tensorflow|tfbridge\.v1)(?:\.|$)|(?=keras(?:\.|$))")
# These have no list of names here, so any name in them passes.
_UNLISTED = re.compile(r"(python|core|compiler|tools|compat|lite|raw_ops|tpu)\b(?!\.estimator)")
# `tf.compat.v1` does not have these either, or not with Keras 3.
_ONLY_SUPPLIED = ("contrib", "examples", "layers", "nn.rnn_cell")


class Kind(enum.Enum):
    COMMON = "common"
    ONLY_TF1 = "1.x"
    ONLY_TF2 = "2.x"
    MISSING = "missing"


class Availability(NamedTuple):
    """Which versions have a name. `path` ends at the last part of it that counts."""

    kind: Kind
    path: str


@functools.lru_cache(maxsize=None)
def _members(module: str) -> dict[str, Kind]:
    kinds = {"-": Kind.ONLY_TF1, "+": Kind.ONLY_TF2}
    return {w.lstrip("-+"): kinds.get(w[0], Kind.COMMON) for w in NAMES.get(module, "").split()}


def path_of(full_name: str) -> str | None:
    """The path in the overlay; None for a name of another package."""
    root = _ROOT.match(full_name)
    if root is None:
        return None
    return full_name[root.end() :] if root.end() else f"standalone_{full_name}"


def has_member(module: str, name: str) -> bool:
    """Whether `from module import *` gives this name."""
    path = path_of(f"{module}.{name}")
    return (
        path is not None
        and not _UNLISTED.match(path)
        and availability(path).kind is not Kind.MISSING
    )


@functools.lru_cache(maxsize=None)
def availability(path: str) -> Availability:
    module = walked = ""
    is_old = is_compat = False
    for name in filter(None, path.split(".")):
        walked = catalog.join(walked, name)
        kind, below = _step(module, name)
        if kind is Kind.MISSING or (kind is Kind.ONLY_TF2 and not is_old and not is_compat):
            return Availability(kind, walked)
        if kind is Kind.ONLY_TF2:
            return Availability(Kind.MISSING, walked)
        is_old |= below in _ONLY_SUPPLIED or (kind is Kind.ONLY_TF1 and not is_compat)
        if below is None:
            break
        is_compat |= below == ""
        module = below
    return Availability(Kind.ONLY_TF1 if is_old else Kind.COMMON, walked)


def _step(module: str, name: str) -> tuple[Kind, str | None]:
    """The kind of one name in a module, and the module that it leads to, if it is one."""
    path = catalog.join(module, name)
    listed = _members(module).get(name)
    if name in catalog.supplied_names(module):
        return listed or (Kind.ONLY_TF1 if module in ("config", "estimator") else Kind.COMMON), None
    if path in catalog.supplied_modules():
        return listed or Kind.COMMON, path
    if path in catalog.ALIASES:
        return Kind.COMMON if module else Kind.ONLY_TF1, catalog.ALIASES[path]
    if module.startswith(KERAS):
        kind, below = _step(module.replace("standalone_", "", 1), name)
        return kind, below and f"standalone_{below}"
    if _UNLISTED.match(path) or any(alias.startswith(f"{path}.") for alias in catalog.ALIASES):
        return Kind.COMMON, path
    if listed or name.startswith("_"):
        return listed or Kind.COMMON, path if path in NAMES else None
    return Kind.MISSING, None
