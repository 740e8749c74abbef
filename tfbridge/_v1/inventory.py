"""Every name of real 1.15, and the other places at which its object is found.

scripts/generate_inventory.py writes the file, which is gzipped JSON:

- `modules` gives the members of each module as words of the form `[*][+]name[=target]`. `*` marks
  what the module is there for, as against what it only imports. `+` marks a name that the newest
  TensorFlow still has in the same place. The target is `@` and the path of a module, or an
  index into `homes`.
- `homes` gives the paths of each object, the public ones first.
- `added` gives the names that the newest TensorFlow has added to each private module.
- `constants` gives the values of short constants, by path.
"""

from __future__ import annotations

import functools
import gzip
import json
from pathlib import Path
from typing import Any, NamedTuple

FILE = Path(__file__).with_name("inventory.json.gz")
FORMAT_VERSION = 1
OWN, KEPT = "*", "+"


class Entry(NamedTuple):
    """One name of 1.15. `module` is the path of its source, if it is a module."""

    module: str | None = None
    homes: tuple[str, ...] = ()
    constant: object = None
    is_own: bool = False
    is_kept: bool = False


def is_private(path: str) -> bool:
    return path.partition(".")[0] == "python"


def is_inner(path: str) -> bool:
    """Whether it is in `tensorflow.python` or `tf.contrib`, whose names have moved or gone."""
    return path.partition(".")[0] in ("python", "contrib")


@functools.lru_cache(maxsize=None)
def _content() -> dict[str, Any]:
    return json.loads(gzip.decompress(FILE.read_bytes()))


def modules() -> list[str]:
    return list(_content()["modules"])


@functools.lru_cache(maxsize=None)
def members(path: str) -> dict[str, Entry]:
    """What is in the module at `path`, which may be any of its paths."""
    found = entry(path) if path else None
    # A name may stand for another module than the one at its path: `contrib.eager` for its `tfe`.
    other = found.module if found and found.module != path else None
    return {**({} if other is None else _listed(other)), **_listed(path)}


@functools.lru_cache(maxsize=None)
def _listed(path: str) -> dict[str, Entry]:
    content, listed = _content(), {}
    for word in content["modules"].get(path, "").split():
        marked, _, target = word.partition("=")
        name = marked.lstrip(OWN + KEPT)
        listed[name] = Entry(
            module=target[1:] if target.startswith("@") else None,
            homes=tuple(content["homes"][int(target)].split()) if target.isdigit() else (),
            constant=content["constants"].get(f"{path}.{name}"),
            is_own=OWN in marked,
            is_kept=KEPT in marked,
        )
    return listed


def entry(path: str) -> Entry | None:
    """None for a name that 1.15 lacks."""
    parent, _, name = path.rpartition(".")
    return members(parent).get(name)


def source_of(path: str) -> str | None:
    """The path of the module that a name stands for; None if it stands for anything else."""
    found = entry(path)
    if found is None or found.module is None:
        return None
    # A package may hold another module under the name of one of its own.
    return path if path in _content()["modules"] else found.module


def is_added(path: str) -> bool:
    """Whether the newest TensorFlow has this private name, which 1.15 lacks."""
    module, _, name = path.rpartition(".")
    return name in _content()["added"].get(module, "").split()


def lacks(path: str) -> bool:
    """Whether 1.15 is known to lack it. What is inside a class or another package is unknown."""
    parent = path.rpartition(".")[0]
    if not path or entry(path):
        return False
    return bool(members(parent)) or lacks(parent)
