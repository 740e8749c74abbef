"""Whether a dotted name works through `tfbridge.v1`. It walks the catalog as the overlay does."""

from __future__ import annotations

import functools
import re
from typing import NamedTuple

from tfbridge._source.name_table import NAMES
from tfbridge._v1 import catalog

KERAS = "standalone_keras"
_ROOT = re.compile(r"(?:tensorflow|tfbridge\.v1)(?:\.|$)|(?=keras(?:\.|$))")
# These have no list of names here, so any name in them passes.
_UNLISTED = re.compile(r"(python|core|compiler|tools|compat|lite|raw_ops|tpu)\b(?!\.estimator)")
# `tf.compat.v1` does not have these either, or not with Keras 3.
_ONLY_SUPPLIED = ("contrib", "examples", "layers", "nn.rnn_cell")


class Standing(NamedTuple):
    """`kind` is "common", "1.x", "2.x" or "missing". `path` ends at the last name that counts."""

    kind: str
    path: str


@functools.lru_cache(maxsize=None)
def _members(module: str) -> dict[str, str]:
    kinds = {"-": "1.x", "+": "2.x"}
    return {w.lstrip("-+"): kinds.get(w[0], "common") for w in NAMES.get(module, "").split()}


def path_of(full_name: str) -> str | None:
    """The path in the overlay; None for a name of another package."""
    root = _ROOT.match(full_name)
    if root is None:
        return None
    return full_name[root.end() :] if root.end() else f"standalone_{full_name}"


def has_member(module: str, name: str) -> bool:
    """Whether `from module import *` gives this name."""
    path = path_of(f"{module}.{name}")
    return path is not None and not _UNLISTED.match(path) and standing(path).kind != "missing"


@functools.lru_cache(maxsize=None)
def standing(path: str) -> Standing:
    module = walked = ""
    is_old = is_compat = False
    for name in filter(None, path.split(".")):
        walked = catalog.join(walked, name)
        kind, below = _step(module, name)
        if kind == "missing" or (kind == "2.x" and not is_old and not is_compat):
            return Standing(kind, walked)
        if kind == "2.x":
            return Standing("missing", walked)
        is_old |= below in _ONLY_SUPPLIED or (kind == "1.x" and not is_compat)
        if below is None:
            break
        is_compat |= below == ""
        module = below
    return Standing("1.x" if is_old else "common", walked)


def _step(module: str, name: str) -> tuple[str, str | None]:
    """The kind of one name in a module, and the module that it leads to, if it is one."""
    path = catalog.join(module, name)
    listed = _members(module).get(name)
    if name in catalog.supplied_names(module):
        return listed or ("1.x" if module in ("config", "estimator") else "common"), None
    if path in catalog.supplied_modules():
        return listed or "common", path
    if path in catalog.ALIASES:
        return "common" if module else "1.x", catalog.ALIASES[path]
    if module.startswith(KERAS):
        kind, below = _step(module.replace("standalone_", "", 1), name)
        return kind, below and f"standalone_{below}"
    if _UNLISTED.match(path) or any(alias.startswith(f"{path}.") for alias in catalog.ALIASES):
        return "common", path
    if listed or name.startswith("_"):
        return listed or "common", path if path in NAMES else None
    return "missing", None
