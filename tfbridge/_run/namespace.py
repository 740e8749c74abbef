"""Tells a script that is written for 1.x from one that is written on `LoopSession`."""

from __future__ import annotations

import ast
from pathlib import Path
from typing import Iterator

# What marks graph code. TensorFlow 2 has none of these at its top level.
_ONLY_IN_1X = {
    *("placeholder", "Session", "InteractiveSession", "get_variable", "variable_scope"),
    *("layers", "contrib", "set_random_seed", "random_normal", "truncated_normal", "app"),
}


def needs_v1(script: str) -> bool:
    """False only if it, or a module beside it, imports tfbridge, and none uses a 1.x name."""
    uses_tfbridge = False
    for tree in _modules(Path(script).resolve()):
        imported = set(_imports(tree))
        if "tfbridge.v1" in imported or _uses_1x_names(tree):
            return True
        uses_tfbridge |= "tfbridge" in imported
    return not uses_tfbridge


def _imports(tree: ast.AST) -> Iterator[str]:
    """Each module that may be imported, with its parents. Relative ones keep their dots."""
    for node in ast.walk(tree):
        if isinstance(node, (ast.Import, ast.ImportFrom)):
            dots = "." * getattr(node, "level", 0)
            for alias in node.names:
                parts = ".".join(filter(None, [getattr(node, "module", ""), alias.name])).split(".")
                yield from (dots + ".".join(parts[: end + 1]) for end in range(len(parts)))


def _uses_1x_names(tree: ast.AST) -> bool:
    aliases = {
        alias.asname or alias.name
        for node in ast.walk(tree)
        if isinstance(node, ast.Import)
        for alias in node.names
        if alias.name == "tensorflow"
    }
    return any(
        isinstance(node, ast.Attribute)
        and node.attr in _ONLY_IN_1X
        and getattr(node.value, "id", None) in aliases
        for node in ast.walk(tree)
    )


def _modules(script: Path) -> Iterator[ast.AST]:
    pending, seen = [script], {script}
    while pending:
        path = pending.pop()
        try:
            tree = ast.parse(path.read_bytes())
        except (OSError, SyntaxError, ValueError):  # Running it will say what is wrong.
            continue
        yield tree
        for name in _imports(tree):
            level = len(name) - len(name.lstrip("."))
            if name.startswith("tfbridge") or level > len(path.parents):
                continue
            base = (path.parents[level - 1] if level else script.parent).joinpath(*name.split("."))
            for file in (base.with_suffix(".py"), base / "__init__.py"):
                if file not in seen and file.is_file():
                    seen.add(file)
                    pending.append(file)
