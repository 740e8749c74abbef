"""The user's modules: where an import finds one, what each part of it refers to, and what it binds.

It uses Python's own parser, since most of these files are only passed through.
"""

from __future__ import annotations

import ast
import itertools
import os
import warnings
from collections import defaultdict
from pathlib import Path
from typing import Callable, Iterable, Iterator, Sequence

from tfbridge._v1.availability import has_member
from tfbridge._v1.usage import Usage

# A file's parts are these two, and the function bodies of each definition at its top, by name.
ON_IMPORT, AS_SCRIPT = "<import>", "<main>"
_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
_IMPORTERS = ("import_module", "__import__", "load_source", "spec_from_file_location")
# Code that calls one of these can reach a definition without naming it.
_REFLECTION = ("globals", "locals", "eval", "exec", "Fire", "getmembers", "__subclasses__")
_FRAMEWORKS = ("tensorflow", "keras", "tfbridge")
_LONGEST_CHAIN = 20


class Part:
    def __init__(self) -> None:
        self.words: set[str] = set()  # Its names, attributes and strings.
        self.imports: set[str] = set()  # Relative ones keep their dots.
        self.computes_imports = False
        self.reflects = False


class Outline:
    """Of source that this Python cannot parse, only the imports are known."""

    def __init__(self, code: str) -> None:
        self.parts: dict[str, Part] = defaultdict(Part, {ON_IMPORT: Part()})
        self.classes: set[str] = set()
        self.starred: list[str] = []
        self.public: list[str] | None = None  # Its `__all__`.
        self.folders: list[str] | None = None  # The strings that it uses to extend `sys.path`.
        self.does_something = False  # Whether it is more than definitions and assignments.
        # For each name at its top: the dotted names bound to it, with "" for any other value.
        self.bound: dict[str, set[str]] = defaultdict(set)
        self._assigned: dict[str, list[ast.AST]] = defaultdict(list)
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                module = ast.parse(code)
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            self.parts[ON_IMPORT].imports = Usage(code).imports
            self.parts[ON_IMPORT].reflects = True
        else:
            self._read(module)

    def _read(self, module: ast.Module) -> None:
        # Each node with its part, and the definition at the top that holds it.
        pending: list[tuple[ast.AST, str, str]] = [(module, ON_IMPORT, "")]
        while pending:
            node, part, owner = pending.pop()
            is_at_top = not owner and part == ON_IMPORT
            self._note(node, self.parts[part])
            if is_at_top:
                self._bind(node)
            if isinstance(node, (*_FUNCTIONS, ast.ClassDef)) and not owner:
                owner = node.name
                if node.decorator_list:  # A decorator may register it.
                    self.parts[part].words.add(owner)
            inner = part
            if isinstance(node, _FUNCTIONS) and part == ON_IMPORT:
                inner = owner
            elif is_at_top and isinstance(node, ast.If) and _is_main_test(node.test):
                inner = AS_SCRIPT
            body = set(getattr(node, "body", ())) if inner != part else ()
            children = list(ast.iter_child_nodes(node))
            pending += [(c, inner if c in body else part, owner) for c in reversed(children)]

    def _note(self, node: ast.AST, part: Part) -> None:
        part.words.add(_last_name(node) or _text(node))
        if isinstance(node, (ast.Import, ast.ImportFrom)):
            part.imports.update(name for name, _, _ in _imported(node))
            part.words.update(alias.name for alias in node.names if alias.asname)
        elif isinstance(node, ast.Assign):
            self._assigned[_dotted(node.targets[0])].append(node.value)
        elif isinstance(node, ast.AugAssign) and _dotted(node.target) == "sys.path":
            self._note_folders(node.value)
        elif isinstance(node, ast.Call):
            name, given = _last_name(node.func), [*map(_text, node.args), "", ""]
            if name in _IMPORTERS:
                part.imports.update(filter(None, given[:1]))
                part.computes_imports |= not given[0]
                part.reflects = True
            is_plain = isinstance(node.func, ast.Name) or name not in ("eval", "exec")
            is_look_up = name == "getattr" and not given[1]
            is_look_up = is_look_up and any(_dotted(owner) != "self" for owner in node.args[:1])
            part.reflects |= (name in _REFLECTION and is_plain) or is_look_up
            if _dotted(node.func).startswith("sys.path."):
                self._note_folders(node)

    def _note_folders(self, node: ast.AST) -> None:
        names = [name.id for name in ast.walk(node) if isinstance(name, ast.Name)]
        values = [value for name in names for value in self._assigned.get(name, ())]
        texts = [_text(each) for value in (*values, node) for each in ast.walk(value)]
        texts = [text.strip("/") for text in texts if text]
        self.folders = [*(self.folders or ()), *texts, "/".join(texts)]

    def _bind(self, node: ast.AST) -> None:
        if isinstance(node, (ast.Import, ast.ImportFrom)):
            for name, bound, meant in _imported(node):
                if bound == "*":
                    self.starred.append(name)
                else:
                    self.bound[bound].add(meant)
        elif isinstance(node, (*_FUNCTIONS, ast.ClassDef)):
            self.bound[node.name].add("")
            self.classes.update([node.name] if isinstance(node, ast.ClassDef) else [])
        elif isinstance(node, ast.Assign):
            self._bind_value(node)
        elif isinstance(node, ast.Expr):
            self.does_something |= isinstance(node.value, ast.Call)

    def _bind_value(self, node: ast.Assign) -> None:
        """Follow `slim = tf.contrib.slim`. `tf = tf.compat.v1` leaves the import's meaning."""
        root, dot, rest = _dotted(node.value).partition(".")
        meant = {name and name + dot + rest for name in self.bound.get(root, {""})}
        for target in node.targets:
            if isinstance(target, ast.Name) and target.id != root:
                self.bound[target.id] |= meant
            for element in getattr(target, "elts", ()):
                self.bound[_dotted(element)].add("")
            if _dotted(target) == "__all__" and isinstance(node.value, (ast.List, ast.Tuple)):
                self.public = list(map(_text, node.value.elts))


def _last_name(node: ast.AST) -> str:
    return getattr(node, "id", None) or getattr(node, "attr", "")


def _text(node: ast.AST) -> str:
    value = vars(node).get("s", vars(node).get("value"))  # Python 3.7 has a node for strings.
    return value if isinstance(value, str) else ""


def _dotted(node: ast.AST) -> str:
    if isinstance(node, ast.Attribute):
        owner = _dotted(node.value)
        return owner and f"{owner}.{node.attr}"
    return getattr(node, "id", "")


def _is_main_test(test: ast.AST) -> bool:
    if not isinstance(test, ast.Compare) or not isinstance(test.ops[0], ast.Eq):
        return False
    sides = {_dotted(side) or _text(side) for side in (test.left, *test.comparators)}
    return sides == {"__name__", "__main__"}


def _imported(node: ast.Import | ast.ImportFrom) -> Iterator[tuple[str, str, str]]:
    """What it imports, the name that it binds, and what that name then means."""
    prefix = ""
    if isinstance(node, ast.ImportFrom):
        prefix = "." * node.level + (f"{node.module}." if node.module else "")
    for alias in node.names:
        top = alias.name.partition(".")[0]
        if top == "*":
            yield prefix[:-1] if prefix.strip(".") else prefix, "*", ""
        else:
            meant = prefix + (alias.name if alias.asname else top)
            yield prefix + alias.name, alias.asname or top, meant


class Modules:
    """All paths are real ones. `read` gives a file's Python, and `top` holds the project."""

    def __init__(self, read: Callable[[str], str], top: str) -> None:
        self._read, self._top = read, Path(top)
        self._outlines: dict[str, Outline] = {}
        self._found: dict[tuple[str, str], tuple[list[str], str] | None] = {}
        self._roots: dict[str, list[str]] = {}
        self._origins: dict[tuple[str, str, bool], str | None] = {}

    def outline(self, path: str) -> Outline:
        if path not in self._outlines:
            self._outlines[path] = Outline(self._read(path))
        return self._outlines[path]

    def roots(self, script: str) -> list[str]:
        """Its own folder, and those above it from which `-m` or PYTHONPATH could start it."""
        folders = Path(script).parents
        above = [str(folder) for folder in folders if self._top in (folder, *folder.parents)]
        packages = itertools.takewhile(lambda f: os.path.isfile(f / "__init__.py"), folders)
        return [str(folders[0]), *above, *(str(package.parent) for package in packages)]

    def added_roots(self, path: str) -> list[str]:
        """The folders that a file may add to `sys.path`."""
        texts = self.outline(path).folders
        if texts is None:
            return []
        bases = [os.path.dirname(path), os.path.dirname(os.path.dirname(path)), str(self._top)]
        named = [os.path.join(base, text) for base in bases for text in texts if text.isprintable()]
        return [os.path.realpath(folder) for folder in (*named, *bases) if os.path.isdir(folder)]

    def find(self, name: str, importer: str, roots: Iterable[str]) -> tuple[list[str], str]:
        """The user's files that importing `name` runs, and the rest of the name after them."""
        level = len(name) - len(name.lstrip("."))
        parents = Path(importer).parents if level else ()
        if name.partition(".")[0] == "tfbridge" or level > len(parents):
            return [], name
        if level:
            package = os.path.join(parents[level - 1], "__init__.py")
            files, rest = self._below(str(parents[level - 1]), name[level:]) or ([], name[level:])
            return [package] * os.path.isfile(package) + files, rest
        return next(filter(None, (self._below(root, name) for root in roots)), ([], name))

    def _below(self, root: str, name: str) -> tuple[list[str], str] | None:
        if (root, name) not in self._found:
            files: list[str] = []
            base, words, used = root, name.split("."), 0
            for count, word in enumerate(itertools.takewhile(str.isidentifier, words), start=1):
                base = os.path.join(base, word)
                candidates = (os.path.join(base, "__init__.py"), f"{base}.py")
                file = next(filter(os.path.isfile, candidates), None)
                if file:
                    files, used = [*files, os.path.realpath(file)], count
                if file == candidates[1] or not os.path.isdir(base):
                    break
            self._found[root, name] = (files, ".".join(words[used:])) if files else None
        return self._found[root, name]

    def origin(self, importer: str, name: str, is_starred: bool, hops: int = 0) -> str | None:
        """What `helpers.np` is called in the package that it comes from.

        It is empty for something of the user's own, and None if no module of theirs has the name.
        """
        key = importer, name, is_starred
        if key not in self._origins and name.partition(".")[0] not in _FRAMEWORKS:
            self._origins[key] = None  # Modules may import each other.
            if hops <= _LONGEST_CHAIN:
                self._origins[key] = self._origin(importer, name, is_starred, hops + 1)
        return self._origins.get(key)

    def _origin(self, importer: str, name: str, is_starred: bool, hops: int) -> str | None:
        files, rest = self.find(name, importer, self._own_roots(importer))
        if not files or not rest:
            return "" if files else None
        home, (member, dot, _) = files[-1], rest.partition(".")
        outline = self.outline(home)
        is_public = member[:1] != "_" if outline.public is None else member in outline.public
        if dot or (is_starred and not is_public):
            return None
        if member in outline.bound:
            meant, *others = outline.bound[member]
            if others or not meant:
                return ""
            further = self.origin(home, meant, False, hops)
            is_foreign = further is None and not self.find(meant, home, self._own_roots(home))[0]
            return meant if is_foreign else further or ""
        for module in reversed(outline.starred):
            whole = f"{module}{member}" if module.endswith(".") else f"{module}.{member}"
            found = whole if has_member(module, member) else self.origin(home, whole, True, hops)
            if found is not None:
                return found
        return None

    def _own_roots(self, path: str) -> Sequence[str]:
        if path not in self._roots:
            self._roots[path] = list(dict.fromkeys([*self.roots(path), *self.added_roots(path)]))
        return self._roots[path]
