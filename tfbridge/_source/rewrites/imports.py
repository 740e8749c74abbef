"""Points a 1.x file's imports of TensorFlow and Keras at `tfbridge.v1`."""

from __future__ import annotations

import os
import re
from typing import Iterator

import libcst as cst

from tfbridge._source.findings import LEFT, Diagnostic, Edit
from tfbridge._source.rewrites.surroundings import Surroundings, loading_calls, texts_in
from tfbridge._source.tree import Tree, dotted
from tfbridge._v1.availability import path_of
from tfbridge._v1.dialect import is_shadowed

_IN_A_STRING = re.compile(r"(?:^|\b(?:import|from) +)((?:tensorflow|keras)\b(?:\.\w+)*)(?![-/])")


def _new_home(module: str) -> str:
    """Empty if this module stays what it is."""
    top, path = module.partition(".")[0], path_of(module)
    if path is None or top == "tfbridge" or path.startswith("compat.v2"):
        return ""
    path = re.sub(r"^compat\.v1\b\.?", "", path)
    return f"tfbridge.v1.{path}".rstrip(".")


class Imports:
    def __init__(self, tree: Tree, surroundings: Surroundings) -> None:
        self._tree, self._surroundings = tree, surroundings
        # For `keras` and `tensorflow`: the folder in which a module of the user's has that name.
        self._shadows = {
            top: folder
            for top in ("keras", "tensorflow")
            for folder in reversed(surroundings.folders_above(tree.document.path))
            if is_shadowed(top, str(folder / "script.py"))
        }

    def _home(self, module: str) -> str:
        return "" if module.partition(".")[0] in self._shadows else _new_home(module)

    def moved(self) -> list[cst.CSTNode]:
        """The imported names that give something else without `tfbridge run`."""
        return [node for node, _, name in self._tree.imports if self._home(name)]

    def edits(self) -> Iterator[Edit]:
        tree = self._tree
        for statement in tree.all(cst.ImportFrom):
            home = "" if statement.relative else self._home(dotted(statement.module))
            if home:
                yield tree.replace(statement.module, home)
        for statement in tree.all(cst.Import):
            for alias in statement.names:
                module = dotted(alias.name)
                top = module.partition(".")[0]
                if alias.asname and self._home(module):
                    yield tree.replace(alias.name, self._home(module))
                elif not alias.asname and self._home(top):
                    # This binds only the top name, and the namespace loads submodules on first use.
                    yield tree.replace(alias.name, f"{self._home(top)} as {top}")

    def diagnostics(self, is_surely_1x: bool) -> Iterator[Diagnostic]:
        for node in self.moved()[: not is_surely_1x]:
            yield Diagnostic(
                node,
                LEFT,
                "Nothing here shows which TensorFlow this file is for, so it gets 1.15's "
                "behaviour. If it is for TensorFlow 2, keep its imports as they were.",
            )
        yield from self._by_strings()
        yield from self._of_doubtful_packages()

    def _by_strings(self) -> Iterator[Diagnostic]:
        tree = self._tree
        tables = [n for n in tree.all(cst.Attribute) if tree.full_name(n) == "sys.modules"]
        lookups = [tree.parent[node] for node in tables]
        lookups = [tree.parent[n] if isinstance(n, cst.Attribute) else n for n in lookups]
        patches = [call for call in tree.calls if "mock.patch" in tree.full_name(call.func)]
        for node in (*loading_calls(tree), *lookups, *patches):
            named = [name for text in texts_in(tree, node) for name in _IN_A_STRING.findall(text)]
            for home in list(filter(None, map(self._home, named)))[:1]:
                fix = f"Write `importlib.import_module({home!r})`."
                yield Diagnostic(node, LEFT, f"An import by a string is left as it is. {fix}")

    def _of_doubtful_packages(self) -> Iterator[Diagnostic]:
        tree, has_namespace = self._tree, False
        own = self._surroundings.folders_above(tree.document.path)[0]
        for node, _, name in sorted(tree.imports, key=lambda each: tree.order[each[1]]):
            top = name.partition(".")[0]
            has_namespace |= bool(self._home(name)) or name.startswith("tfbridge.v1")
            folder = self._shadows.get(top)
            if folder and (folder != own or os.path.isfile(own / "__init__.py")):
                yield Diagnostic(
                    node,
                    LEFT,
                    f"This import stays: it may mean your own `{top}`, in {folder}. If it means "
                    f"the installed one, import `{_new_home(name)}`.",
                )
            if top == "tensorflow_estimator" and not has_namespace:
                message = "On TensorFlow 2 this works only after `import tfbridge.v1`. Add that."
                yield Diagnostic(node, LEFT, message)

    def kept_in_converted_file(self) -> list[Diagnostic]:
        message = (
            "This file's plain `tf.` names are TensorFlow 2's, so its imports stay. Run it with "
            "`tfbridge run`, which gives it graph mode."
        )
        return [Diagnostic(node, LEFT, message) for node in self.moved()[:1]]
