"""TB104, for what `tfbridge run` does not bring back by itself. It needs an edit or a package."""

from __future__ import annotations

import re
from typing import Iterator

import libcst as cst

from tfbridge._source import guards, idioms
from tfbridge._source.files.lexing import VERSION_MAGIC
from tfbridge._source.findings import Diagnostic, Stops
from tfbridge._source.rules.rare_names import RARE
from tfbridge._source.tree import Tree, argument, dotted, method, receiver, text_of
from tfbridge._v1.library_names import (
    GONE,
    MOVED,
    NUMPY_CAP,
    PACKAGES,
    PARTIAL_MODULES,
    REWRITTEN,
)

_GONE = {**RARE, **GONE}
# 1.15 was the last release for Python 2, and its scripts often parse as Python 3.
_MODULES_OF_PYTHON_2 = {
    "ConfigParser": "configparser",
    "Queue": "queue",
    "Tkinter": "tkinter",
    "StringIO": "io",
    "cStringIO": "io",
    "cPickle": "pickle",
    "__builtin__": "builtins",
    "urllib2": "urllib.request",
    "urlparse": "urllib.parse",
}
_NAMES_OF_PYTHON_2 = {
    "itertools.imap": "map",
    "itertools.ifilter": "filter",
    "itertools.izip": "zip",
    "itertools.izip_longest": "itertools.zip_longest",
    "os.getcwdu": "os.getcwd",
    "string.maketrans": "str.maketrans",
    **{f"string.{name}": f"string.ascii_{name}" for name in ("letters", "lowercase", "uppercase")},
    "sys.maxint": "sys.maxsize",
    **{f"urllib.{name}": f"urllib.request.{name}" for name in ("urlopen", "urlretrieve")},
}
_BUILT_INS_OF_PYTHON_2 = {
    "basestring": "str",
    "unicode": "str",
    "unichr": "chr",
    "raw_input": "input",
    "xrange": "range",
    "reduce": "functools.reduce",
    "reload": "importlib.reload",
}
_DICT_METHODS_OF_PYTHON_2 = {
    "has_key": "key in mapping",
    **{f"iter{name}": name for name in ("items", "keys", "values")},
}
_DICT_MAKERS = re.compile(r"dict|vars|json\.loads?|collections\.(OrderedDict|defaultdict|Counter)")
# It is plain Python, so unlike the other libraries its old releases still install and run.
_OLD_NETWORKX = "networkx<2.4"
# A method is in GONE under its package and class.
_METHOD = re.compile(r"(\w+)\.(ndarray|[A-Z]\w+)\.(\w+)")


def diagnostics(tree: Tree) -> Iterator[Diagnostic]:
    of_python_2 = (*_built_ins(tree), *_dict_methods(tree))
    for found in (*_names(tree), *_methods(tree), *_arguments(tree), *of_python_2):
        if not guards.is_guarded(tree, found.node, lambda _: False):
            yield found
    for node in tree.all(cst.Pass) if tree.document.is_notebook else ():
        line = tree.parent[node]
        comment = getattr(getattr(line, "trailing_whitespace", None), "comment", None)
        if comment and VERSION_MAGIC.search(comment.value):
            yield Diagnostic(
                node,
                "TB104",
                "`%tensorflow_version` was Colab's, and fails in any other kernel. `tfbridge run` "
                "passes over it; otherwise write `%load_ext tfbridge` for 1.x, or delete it.",
            )


def _why_gone(name: str) -> str:
    module = name.rpartition(".")[0]
    is_restored = name in MOVED or name in REWRITTEN or name in PARTIAL_MODULES
    if name in _GONE:
        return f"{name} has been removed. {_GONE[name]}"
    if module in PARTIAL_MODULES and not is_restored:
        return f"{name} has been removed, and `tfbridge run` brings back only part of {module}."
    new = _MODULES_OF_PYTHON_2.get(name) or _NAMES_OF_PYTHON_2.get(name)
    return f"{name} is Python 2's. Use `{new}`." if new else ""


def _names(tree: Tree) -> Iterator[Diagnostic]:
    for alias, _, name in tree.imports:
        words = name.split(".")
        if tree.origin(name, False) is not None or tree.origin(words[0], False) is not None:
            continue  # It is a module of the user's.
        reasons = (_why_gone(".".join(words[:count])) for count in range(1, len(words) + 1))
        reason = next(filter(None, reasons), "")
        if reason:
            yield _gone(alias, name, reason)
        elif words[0] in PACKAGES:
            package = PACKAGES[words[0]]
            message = f"{words[0]} no longer comes with Python or TensorFlow. Install `{package}`."
            yield Diagnostic(alias, "TB104", message, needs=package)
    used = [(node, tree.full_name(node)) for node in tree.all(cst.Attribute)]
    for node, name in (*used, *tree.maybe_starred()):
        is_sure = isinstance(node, cst.Attribute) or name in _GONE
        if is_sure and node not in tree.targets and _why_gone(name):
            yield _gone(node, name, _why_gone(name))


def _gone(node: cst.CSTNode, name: str, reason: str) -> Diagnostic:
    if name.startswith("networkx."):
        return Diagnostic(
            node, "TB104", f"{reason} Or install {_OLD_NETWORKX}.", needs=_OLD_NETWORKX
        )
    return Diagnostic(node, "TB104", reason, Stops.ALWAYS)


def _methods(tree: Tree) -> Iterator[Diagnostic]:
    """A method in GONE counts only where the source shows that its package made the object."""
    members = {(found[1], found[3]): found[0] for found in map(_METHOD.fullmatch, GONE) if found}
    for node in tree.all(cst.Attribute):
        for (package, member), name in members.items():
            if node.attr.value == member and _is_made_by(tree, node.value, package):
                yield _gone(node, name, _why_gone(name))
    for call in tree.calls:
        if method(call) == "tostring" and not call.args and not tree.full_name(receiver(call)):
            message = (
                f"An array's `tostring` needs {NUMPY_CAP}, which the legacy extra installs; "
                "otherwise write `tobytes`."
            )
            yield Diagnostic(call, "TB104", message, needs=NUMPY_CAP)


def _is_made_by(tree: Tree, node: cst.CSTNode, package: str, hops: int = 0) -> bool:
    """Such as `frame` after `frame = pd.read_csv(path).dropna()`."""
    for call in idioms.makers(tree, node) if hops < 3 else ():
        maker = tree.full_name(call.func)
        if maker.partition(".")[0] == package:
            return maker != "numpy.dtype"  # It has kept its own `newbyteorder`.
        if method(call) and _is_made_by(tree, receiver(call), package, hops + 1):
            return True
    return False


def _arguments(tree: Tree) -> Iterator[Diagnostic]:
    for call in tree.calls:
        name = tree.full_name(call.func)
        is_open = name == "io.open" or (dotted(call.func) == "open" and not tree.values(call.func))
        if is_open and "U" in text_of(argument(call, "mode", 1)):
            message = "The mode `U` of `open` has been removed. Leave it out."
            yield Diagnostic(call, "TB104", message, Stops.ALWAYS)
        elif name == "numpy.histogram" and argument(call, "normed") is not None:
            message = "`normed=` of np.histogram has been removed. Write `density=`."
            yield Diagnostic(call, "TB104", message, Stops.ALWAYS)


def _built_ins(tree: Tree) -> Iterator[Diagnostic]:
    """Any other package's `import *` may bring such a name."""
    if all(tree.origin(module, False) is not None for module in tree.starred):
        for old, new in _BUILT_INS_OF_PYTHON_2.items():
            for node in tree.uses(old):
                if not tree.values(node) and tree.from_a_star(old) is None:
                    yield _of_python_2(tree, node, old, new)


def _dict_methods(tree: Tree) -> Iterator[Diagnostic]:
    """pandas and six have such methods too, so the source has to show a dict."""
    for call in tree.calls:
        new = _DICT_METHODS_OF_PYTHON_2.get(method(call))
        if new and all(_is_dict(tree, v) for v in tree.values(receiver(call)) or [receiver(call)]):
            yield _of_python_2(tree, call, f"A dict's `{method(call)}`", new)


def _is_dict(tree: Tree, value: object) -> bool:
    if isinstance(value, cst.Call):
        return bool(_DICT_MAKERS.fullmatch(tree.full_name(value.func) or dotted(value.func)))
    is_keywords = isinstance(value, cst.Param) and value.star == "**"
    return is_keywords or isinstance(value, (cst.Dict, cst.DictComp))


def _of_python_2(tree: Tree, node: cst.CSTNode, old: str, new: str) -> Diagnostic:
    # Code for both versions often keeps them in a branch that Python 3 skips.
    stops = Stops.NEVER if guards.is_in_a_branch(tree, node) else Stops.ALWAYS
    return Diagnostic(node, "TB104", f"{old} is Python 2's. Write `{new}`.", stops)
