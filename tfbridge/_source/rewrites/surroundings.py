"""The user's modules around a file: those that it imports, and those that may import it."""

from __future__ import annotations

import contextlib
import functools
import glob
import os
import pkgutil
import re
import sys
import sysconfig
from pathlib import Path
from typing import Iterator, Sequence

import libcst as cst

from tfbridge._source.files.discovery import discover
from tfbridge._source.files.documents import Document, read_bytes
from tfbridge._source.files.lexing import refuse_deep_nesting
from tfbridge._source.findings import UnreadableError
from tfbridge._source.modules import Modules
from tfbridge._source.tree import Tree, dotted, text_of

FRAMEWORKS = ("tensorflow", "tfbridge")
# These neither import TensorFlow nor build ops. The last are Python 2's.
_INERT = (
    "numpy scipy sklearn skimage pandas matplotlib mpl_toolkits pylab seaborn PIL cv2 imageio h5py "
    "yaml six tqdm absl gym nltk requests joblib librosa progressbar termcolor jieba setuptools "
    "builtins past future cPickle cStringIO StringIO Queue urllib2 imp"
)
_LOADERS = "import_module|__import__|run_path|run_module|load_source|spec_from_file_location|exec"


@functools.lru_cache(maxsize=None)
def inert_packages() -> frozenset[str]:
    """Python's own modules, and the libraries that have nothing to do with TensorFlow."""
    home = sysconfig.get_path("stdlib")
    folders = [home, os.path.join(home, "lib-dynload"), os.path.join(sys.base_prefix, "DLLs")]
    standard = [module.name for module in pkgutil.iter_modules(folders)]
    return frozenset([*standard, *sys.builtin_module_names, *_INERT.split()])


def _top_of(path: str) -> Path:
    """The repository that holds a file; else its folder, or the one that holds its package."""
    folder = Path(path).parent
    for above in (folder, *folder.parents):
        if any(os.path.exists(above / mark) for mark in (".git", ".hg", "setup.py")):
            return above
    while os.path.isfile(folder / "__init__.py") and folder != folder.parent:
        folder = folder.parent
    return folder


def _code(path: str) -> str:
    try:
        code = Document(path, read_bytes(path)).code
        refuse_deep_nesting(code)
    except UnreadableError:
        return ""
    return code


def _source(path: str) -> str:
    """Of a file that Python cannot read either, what can be made out."""
    data = b""
    try:
        data = read_bytes(path)
        return Document(path, data).source()
    except UnreadableError:
        return data.decode("latin-1")


class Surroundings:
    """It reads each file once, and so has to be asked before any is rewritten."""

    def __init__(self, given: Sequence[str]) -> None:
        self._given = [Path(os.path.realpath(path)) for path in given if os.path.isdir(path)]
        self._trees: dict[str, Tree | None] = {}
        self._listed: set[Path] = set()
        self._texts: dict[Path, dict[str, str]] = {}
        self._folders: dict[str, list[Path]] = {}
        self._found: dict[tuple[str, str], list[str]] = {}
        self._finders: dict[Path, Modules] = {}
        self._matches: dict[tuple[str, Path], list[str]] = {}

    def tree(self, path: str) -> Tree | None:
        """None if the file cannot be read."""
        if path not in self._trees:
            self._trees[path] = None
            with contextlib.suppress(UnreadableError):
                origin = functools.partial(self._modules(path).origin, os.path.realpath(path))
                self._trees[path] = Tree(Document(path, read_bytes(path)), origin)
        return self._trees[path]

    def folders_above(self, path: str) -> list[Path]:
        """From the file's own to the top of its project. An import may start at any of them."""
        if path not in self._folders:
            above = list(Path(os.path.realpath(path)).parents)
            tops = [_top_of(os.path.realpath(path)), *(f for f in self._given if f in above)]
            self._folders[path] = above[: max(map(above.index, tops)) + 1]
        return self._folders[path]

    def files_matching(self, pattern: str, near: str) -> list[str]:
        """The files of this one's project whose code may match, to spare parsing the others."""
        key, texts = (pattern, self.folders_above(near)[-1]), self._project(near)
        if key not in self._matches:
            self._matches[key] = [path for path, code in texts.items() if re.search(pattern, code)]
        return self._matches[key]

    def _project(self, near: str) -> dict[str, str]:
        """The code of each file. Those beside this one count even if git ignores them."""
        folder, top = self.folders_above(near)[0], self.folders_above(near)[-1]
        if folder not in self._listed:
            self._listed.add(folder)
            paths = [] if top in self._texts else discover([str(top)])
            paths += glob.glob(os.path.join(glob.escape(str(folder)), "*.py"))
            texts = self._texts.setdefault(top, {})
            for path in sorted(set(map(os.path.realpath, paths)) - set(texts)):
                texts[path] = _source(path)
                self._matches.clear()
        return self._texts[top]

    def _modules(self, near: str) -> Modules:
        top = self.folders_above(near)[-1]
        if top not in self._finders:
            self._finders[top] = Modules(_code, str(top))
        return self._finders[top]

    def files_of(self, name: str, importer: str) -> list[str]:
        """The user's files that an import in `importer` may run, from whichever folder."""
        if (name, importer) not in self._found:
            top, folders = name.partition(".")[0], self.folders_above(importer)
            if top in (*FRAMEWORKS, "keras") or top in inert_packages():
                folders = [] if top in FRAMEWORKS else folders[:1]
            find, real = self._modules(importer).find, os.path.realpath(importer)
            found = (file for folder in folders for file in find(name, real, [str(folder)])[0])
            self._found[name, importer] = list(dict.fromkeys(found))
        return self._found[name, importer]

    def files_like(self, name: str, importer: str) -> list[str]:
        """As `files_of`; or else those that a change of `sys.path` could make it mean."""
        top = name.partition(".")[0]
        found = self.files_of(name, importer)
        if found or not top or top in (*FRAMEWORKS, "keras", *inert_packages()):
            return found
        homes = {Path(path).parent for path in self._project(importer) if Path(path).stem == top}
        return [str(home / f"{top}.py") for home in sorted(homes) if (home / f"{top}.py").is_file()]

    def imported(self, tree: Tree, name: str) -> list[str]:
        """The files that this import of the tree's may run, directly or through one another."""
        found = dict.fromkeys(self.files_like(name, tree.document.path))
        pending = list(found)
        while pending:
            path = pending.pop()
            inner = self.tree(path)
            for _, _, each in inner.imports if inner else ():
                new = [file for file in self.files_like(each, path) if file not in found]
                found.update(dict.fromkeys(new))
                pending += new
        return list(found)

    def is_installed(self, name: str, importer: str) -> bool:
        """Whether it is from a package that is neither the user's nor known to need nothing."""
        top = name.partition(".")[0]
        is_known = top in (*FRAMEWORKS, "keras") or top in inert_packages()
        return bool(top) and not is_known and not self.files_like(name, importer)

    def importers(self, path: str) -> Iterator[str]:
        """The files that may run this one as a part of themselves."""
        whole = Path(os.path.realpath(path))
        name = whole.parent.name if whole.stem == "__init__" else whole.stem
        word = rf"\b{re.escape(name)}\b"
        named = [other for other, code in self._project(path).items() if name in code]
        for other in dict.fromkeys([*named, *self.files_matching(rf"\b({_LOADERS})\(", path)]):
            if other == str(whole):
                continue
            tree, code = self.tree(other), self._project(path)[other]
            line = rf"(?m)^[ \t]*(?:import|from)\b.*{word}" if tree is None else ""
            if re.search(line or rf"%\s*run\b.*{word}", code):
                yield other
            elif tree is not None:
                names = [imported for _, _, imported in tree.imports]
                is_above = Path(other).parent in whole.parents
                if any(re.search(word, each) for each in names) or _loads(tree, word, is_above):
                    yield other

    def name_of(self, tree: Tree, node: cst.CSTNode) -> str:
        """As `Tree.full_name`, but it also sees NumPy in `helpers.np.mat`."""
        name, path = tree.full_name(node), tree.document.path
        if not name or not self.files_of(name, path):
            return name
        words = name.split(".")
        for count in range(2, len(words) + 1):
            start = ".".join(words[:count])
            origin = self._modules(path).origin(os.path.realpath(path), start, False)
            if origin:
                return ".".join([origin, *words[count:]])
        return name

    def binds(self, path: str, name: str) -> bool:
        tree = self.tree(path)
        return tree is not None and bool(tree.bindings(name, tree.module))

    def starred(self, tree: Tree) -> dict[str, cst.CSTNode]:
        """Each library, and each file of the user's, whose names a star brings, with that star."""
        found: dict[str, cst.CSTNode] = {}
        pending = [
            (node, name, tree.document.path)
            for node, _, name in tree.imports
            if isinstance(node, cst.ImportStar)
        ]
        while pending:
            star, name, importer = pending.pop()
            for home in self.files_like(name, importer)[-1:] or [name]:
                inner = self.tree(home) if os.path.isabs(home) and home not in found else None
                found.setdefault(home, star)
                pending += [(star, each, home) for each in (inner.starred if inner else ())]
        return found


def loading_calls(tree: Tree) -> list[cst.Call]:
    """The calls that import or execute code which is named by a string."""
    return [
        call
        for call in tree.calls
        if call.args and re.fullmatch(_LOADERS, dotted(call.func).rpartition(".")[2])
    ]


def texts_in(tree: Tree, node: cst.CSTNode) -> list[str]:
    """The strings in an expression, and in what is assigned to its names."""
    names = tree.within(node, cst.Name)
    parts = [node, *(v for name in names for v in tree.values(name) if not isinstance(v, str))]
    plain = [text_of(s) for part in parts for s in tree.within(part, cst.SimpleString)]
    formatted = [s.value for part in parts for s in tree.within(part, cst.FormattedStringText)]
    return plain + formatted


def _loads(tree: Tree, word: str, is_above: bool) -> bool:
    """A name that is computed may be that of any file below."""
    return any(
        (is_above and not isinstance(call.args[0].value, cst.SimpleString))
        or any(re.search(word, text) for text in texts_in(tree, call))
        for call in loading_calls(tree)
    )
