"""Whether a dotted name works through `tfbridge.v1`. It walks the catalog as the overlay does."""

from __future__ import annotations

import enum
import functools
import re
from typing import NamedTuple

from tfbridge._v1 import borrowed, catalog, inventory
from tfbridge._v1.name_table import NAMES

KERAS = "standalone_keras"
_ROOT = re.compile(r"(?:tensorflow|tfbridge\.v1)(?:\.|$)|(?=keras(?:\.|$))")
# These have no list of names here, so any name in them passes.
_UNLISTED = re.compile(r"(core|compiler|tools|compat|lite|raw_ops|tpu)\b(?!\.estimator)")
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
    if inventory.is_inner(path) or module.partition(".")[0] == "estimator":
        return _inner_step(path)
    if module.partition(".")[0] in ("lite", "tpu") and _has_gone(path):
        return Kind.MISSING, None
    if _UNLISTED.match(path) or catalog.leads_to_alias(path):
        return Kind.COMMON, path
    if listed or name.startswith("_"):
        return listed or Kind.COMMON, path if path in NAMES else None
    return Kind.MISSING, None


def _inner_step(path: str) -> tuple[Kind, str | None]:
    found = inventory.entry(path)
    source = inventory.source_of(path)
    if source is not None and is_offered(source):
        return Kind.COMMON, catalog.ALIASES.get(source, source)
    if found is not None and _has_a_home(path, found):
        return Kind.COMMON, None
    public = catalog.fallback(path)
    if public is not None and _is_listed(public):
        return Kind.COMMON, path if _is_module(public) else None
    is_there = inventory.is_added(path) or path.rpartition(".")[2].startswith("__")
    return Kind.COMMON if is_there else Kind.MISSING, None


def _has_gone(path: str) -> bool:
    found = inventory.entry(path)
    return found is not None and not found.is_kept


def _works(path: str) -> bool:
    return availability(path).kind in (Kind.COMMON, Kind.ONLY_TF1)


def _is_listed(path: str) -> bool:
    """Whether it works, and not merely by the benefit of the doubt."""
    is_doubtful = path.rpartition(".")[2].startswith("_") or availability(path).path != path
    return catalog.is_supplied(path) or (_works(path) and not is_doubtful)


def _is_module(path: str) -> bool:
    module: str | None = ""
    for name in path.split("."):
        module = None if module is None else _step(module, name)[1]
    return module is not None


def _has_a_home(path: str, found: inventory.Entry) -> bool:
    if found.is_kept or found.constant is not None:
        return True
    return any(map(_is_home, catalog.homes(path)))


def _is_home(path: str) -> bool:
    if borrowed.is_lent(path) or catalog.is_supplied(path):
        return True
    found = inventory.entry(path)
    if found is None:  # A private path that 1.15 lacks is where the object went.
        return inventory.is_private(path)
    return found.is_kept


@functools.lru_cache(maxsize=None)
def is_offered(module: str) -> bool:
    """Whether a module of 1.15 is there: it is, if anything that it was there for is."""
    found, public = inventory.entry(module), catalog.fallback(module)
    if any(
        path in catalog.supplied_modules() or path in catalog.ALIASES for path in (module, public)
    ):
        return True
    if (found and found.is_kept) or (
        public and not inventory.is_inner(public) and _is_listed(public)
    ):
        return True
    for name, member in inventory.members(module).items():
        path = catalog.join(module, name)
        source = inventory.source_of(path)
        if source is None:
            if member.is_own and _has_a_home(path, member):
                return True
        # A package of contrib is judged by its public names, not by what its source has.
        elif name != "python" and (member.is_own or source == path) and is_offered(source):
            return True
    return False
