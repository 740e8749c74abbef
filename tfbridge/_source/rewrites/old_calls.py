"""The methods and arguments that only `tfbridge run` brings back. None can be rewritten safely.

The source shows of some calls that they need `run`, and of others that they do not. For the rest
it depends on the data.
"""

from __future__ import annotations

import re
from typing import Any, Callable, NamedTuple, Optional

import libcst as cst

from tfbridge._source.findings import LEFT, Diagnostic
from tfbridge._source.rewrites.program import is_callee, last_word
from tfbridge._source.rewrites.surroundings import Surroundings
from tfbridge._source.tree import Tree, argument, dotted, method

# Whether a call needs `run`; None if that depends on the data.
_Test = Callable[[Tree, cst.Call], Optional[bool]]
_SEQUENCES = (cst.List, cst.Tuple)
_PACKAGE = "an installed package ({}) is written for 1.x or an old Python", "Upgrade or migrate it"


class Restored(NamedTuple):
    what: str
    fix: str
    is_needed: _Test


class Doubt(NamedTuple):
    """Whether `name` needs `run`. The question has a place for the names that share it."""

    name: str
    question: str
    fix: str


def _given(tree: Tree, call: cst.Call, keyword: str, position: int | None) -> Any:
    node = argument(call, keyword, position)
    return node and tree.value(node)


def _called(node: object) -> str:
    return last_word(node.func) if isinstance(node, cst.Call) else ""


def _any_of(answers: list[bool | None]) -> bool | None:
    return True if True in answers else None if None in answers else False


def _is_ragged(tree: Tree, node: Any) -> bool | None:
    if isinstance(node, cst.Name):  # A list may be added to after it is made.
        made = tree.value(node)
        answer = None if isinstance(made, cst.Name) else _is_ragged(tree, made)
        return None if isinstance(made, cst.List) and not answer else answer
    if isinstance(node, _SEQUENCES):
        rows = [element.value for element in node.elements]
        lengths = {len(row.elements) for row in rows if isinstance(row, _SEQUENCES)}
        return len(lengths) > 1 or _any_of([_is_ragged(tree, row) for row in rows])
    if isinstance(node, cst.Call):
        is_array = tree.full_name(node.func).startswith("numpy.") and "split" not in _called(node)
        return False if is_array or _called(node) in ("len", "range", "int") else None
    return False if isinstance(node, (cst.BaseNumber, cst.BaseString, cst.UnaryOperation)) else None


def _has_rows(first: int, takes_dtype: bool = False) -> _Test:
    def test(tree: Tree, call: cst.Call) -> bool | None:
        if takes_dtype and argument(call, "dtype", 1) is not None:
            return False
        given = call.args[first:] if first else call.args[:1]
        return _any_of([_is_ragged(tree, arg.value) for arg in given])

    return test


def _is_fraction(tree: Tree, node: Any, depth: int = 0) -> bool | None:
    node = node and tree.value(node)
    if node is None or isinstance(node, cst.Integer) or _called(node) in ("int", "len"):
        return False
    if isinstance(node, cst.Float) or _called(node) == "float":
        return True
    if isinstance(node, cst.UnaryOperation) and depth < 5:
        return _is_fraction(tree, node.expression, depth + 1)
    if isinstance(node, cst.BinaryOperation) and depth < 5:
        sides = [_is_fraction(tree, side, depth + 1) for side in (node.left, node.right)]
        return isinstance(node.operator, cst.Divide) or _any_of(sides)
    return None


def _is_no_sequence(keyword: str, *makers: str) -> _Test:
    def test(tree: Tree, call: cst.Call) -> bool | None:
        node = _given(tree, call, keyword, 0)
        if isinstance(node, (cst.GeneratorExp, cst.Set, cst.SetComp)) or _called(node) in makers:
            return True
        is_sequence = isinstance(node, (*_SEQUENCES, cst.ListComp))
        return False if is_sequence or _called(node) in ("list", "range", "sorted") else None

    return test


def _has_odd_seed(tree: Tree, call: cst.Call) -> bool | None:
    node = _given(tree, call, "a", 0)
    if isinstance(node, cst.Tuple) or _called(node) == "now":
        return True
    return False if node is None or isinstance(node, (cst.BaseNumber, cst.BaseString)) else None


def _has_nan_threshold(tree: Tree, call: cst.Call) -> bool:
    node = _given(tree, call, "threshold", 1)
    return isinstance(node, cst.BaseExpression) and "nan" in tree.source(node).lower()


def _lacks(keyword: str, position: int) -> _Test:
    return lambda _, call: argument(call, keyword, position) is None


def _has(keyword: str, position: int | None = None) -> _Test:
    return lambda _, call: argument(call, keyword, position) is not None


def _each(module: str, names: str, restored: Restored) -> list[tuple[str, Restored]]:
    return [(f"{module}.{name}", restored) for name in names.split()]


_ROWS = "rows of unequal length", "Give it `np.array(rows, dtype=object)`"
FUNCTIONS = [
    *_each("numpy", "array asarray asanyarray", Restored(*_ROWS, _has_rows(0, True))),
    *_each("numpy", "shape random.permutation random.choice", Restored(*_ROWS, _has_rows(0))),
    *_each("numpy", "save savez savez_compressed", Restored(*_ROWS, _has_rows(1))),
    (
        "numpy.array",
        Restored(
            "`copy=False` where a copy is needed",
            "Write `np.asarray`",
            lambda _, call: dotted(argument(call, "copy")) == "False",
        ),
    ),
    ("numpy.reshape", Restored("`newshape=`", "Give the shape by position", _has("newshape"))),
    ("numpy.fromstring", Restored("bytes", "Write `np.frombuffer(...).copy()`", _lacks("sep", 3))),
    (
        "numpy.linspace",
        Restored(
            "a float as its count",
            "Write `int(count)`",
            lambda tree, call: _is_fraction(tree, argument(call, "num", 2)),
        ),
    ),
    ("numpy.set_printoptions", Restored("NaN", "Write `sys.maxsize`", _has_nan_threshold)),
    *_each(
        "numpy",
        "stack hstack vstack dstack column_stack",
        Restored(
            "an iterator",
            "Make a `list` of it",
            _is_no_sequence("arrays", "map", "zip", "filter", "values", "reversed", "iter"),
        ),
    ),
    *_each(
        "random",
        "randint randrange",
        Restored(
            "floats",
            "Write `int(bound)`",
            lambda tree, call: _any_of([_is_fraction(tree, arg.value) for arg in call.args]),
        ),
    ),
    (
        "random.sample",
        Restored(
            "a set",
            "Make a `list` of it",
            _is_no_sequence("population", "set", "frozenset", "keys", "items"),
        ),
    ),
    ("random.seed", Restored("any hashable", "Give a number or a string", _has_odd_seed)),
    ("random.shuffle", Restored("a second argument", "Use a `Random` of yours", _has("random", 1))),
    *_each(
        "pickle",
        "load loads",
        Restored(
            "a `Tokenizer` of the package `keras_preprocessing`",
            "Save it with `to_json` under `tfbridge run`",
            lambda tree, _: None if tree.mentions("Tokenizer|texts_to_\\w+") else False,
        ),
    ),
    ("h5py.File", Restored("no mode as leave to write", 'Give "a" or "r"', _lacks("mode", 1))),
    *_each(
        "yaml",
        "load load_all",
        Restored("no `Loader`", "Add `Loader=yaml.FullLoader`", _lacks("Loader", 1)),
    ),
    *(
        pair
        for module in ("imageio", "skimage.io")
        for pair in _each(
            module,
            "imsave imwrite",
            Restored(
                "an image of floats",
                "Scale it to `uint8`",
                lambda tree, call: False if "uint8" in tree.source(call) else None,
            ),
        )
    ),
]


def _always(tree: Tree, member: cst.Attribute) -> bool:
    return True


def _call_that(test: _Test) -> Callable[[Tree, cst.Attribute], bool]:
    return lambda tree, member: is_callee(tree, member) and bool(test(tree, tree.parent[member]))


def _is_datasets(tree: Tree, member: cst.Attribute) -> bool:
    """TensorFlow's dimensions and summaries have a `value` too."""
    holder = tree.parent[member]
    is_more = is_callee(tree, member) or (last_word(holder) == "add")
    return not is_more and not re.search(r"shape|\bdims?\b", tree.source(member))


# By name: the library that the project has to use, what to write, and whether this is such a use.
MEMBERS: dict[str, tuple[str, str, Callable[[Tree, cst.Attribute], bool]]] = {
    "as_matrix": ("pandas", "`to_numpy()`", _always),
    "get_values": ("pandas", "`to_numpy()`", _always),
    "ix": ("pandas", "`loc` or `iloc`", _always),
    "iteritems": ("pandas", "`items()`", _always),
    "applymap": ("pandas", "`map`", _always),
    # A list's gives nothing to use.
    "append": (
        "pandas",
        "`pd.concat`",
        _call_that(lambda tree, call: type(tree.parent[call]) is not cst.Expr),
    ),
    "drop": ("pandas", "its arguments after the first by keyword", _call_that(_has("", 1))),
    "value": ("h5py", "`[()]`", _is_datasets),
    "A": ("scipy", "`toarray()`", _always),
    "H": ("scipy", "`conj().T`", _always),
    "getsize": ("PIL", "`getbbox`", _always),
    "textsize": ("PIL", "`textbbox`", _always),
    "tostring_rgb": ("matplotlib", "`buffer_rgba()`, which has four channels", _always),
    "set_window_title": (
        "matplotlib",
        "`manager.set_window_title`",
        lambda _, member: last_word(member.value) != "manager",
    ),
    "gca": (
        "matplotlib",
        "`add_subplot`",
        _call_that(lambda _, call: bool(call.args and method(call))),
    ),
    "isAlive": ("threading", "`is_alive`", _always),
}
# In a file that does not import the library, these are far more often something else.
_EVERYDAY_WORDS = ("append", "drop", "value", "A", "H", "iteritems")
_BY_NAME = {name: [restored for n, restored in FUNCTIONS if n == name] for name, _ in FUNCTIONS}


class OldCalls:
    def __init__(self, tree: Tree, surroundings: Surroundings) -> None:
        self._tree, self._surroundings = tree, surroundings
        self.diagnostics: list[Diagnostic] = []
        self.undecided: list[tuple[cst.CSTNode, Doubt]] = []
        for node, _, name in tree.imports:
            if surroundings.is_installed(name, tree.document.path):
                doubt = Doubt(name.partition(".")[0], *_PACKAGE)
                self.undecided.append((node, doubt))
        stars = [
            home for home in surroundings.starred(tree) if home.replace(".", "").isidentifier()
        ]
        for node in sorted(tree.all(cst.Name, cst.Attribute), key=tree.order.__getitem__):
            if node in tree.targets:
                continue
            name = surroundings.name_of(tree, node)
            is_free = stars and not name and not tree.bindings(dotted(node).split(".")[0], node)
            for each in [f"{home}.{dotted(node)}" for home in stars] if is_free else [name]:
                self._judge(node, each)
            # One that is reached from the user's own module may be a table that is kept there.
            is_librarys = name and not surroundings.files_of(name, tree.document.path)
            if isinstance(node, cst.Attribute) and node.attr.value in MEMBERS and not is_librarys:
                self._judge_member(node)

    def _judge(self, node: cst.CSTNode, name: str) -> None:
        tree = self._tree
        call = tree.parent[node] if is_callee(tree, node) else None
        for what, fix, is_needed in _BY_NAME.get(name, ()):
            is_seen = call and not any(arg.star for arg in call.args)
            answer = is_needed(tree, call) if call and is_seen else None
            if not is_seen and (what, fix, is_needed) != _BY_NAME[name][0]:
                continue  # One doubt is enough for a call whose arguments cannot be seen.
            if answer:
                message = f"Only under `tfbridge run` does `{name}` still take {what}. {fix}."
                self.diagnostics.append(Diagnostic(call or node, LEFT, message))
            elif answer is None:
                self.undecided.append((node, Doubt(name, f"{{}} gets {what}", fix)))

    def _judge_member(self, member: cst.Attribute) -> None:
        tree, word = self._tree, member.attr.value
        library, fix, is_meant = MEMBERS[word]
        if not is_meant(tree, member):
            return
        is_own = dotted(member.value) == "self" and (tree.values(member) or is_callee(tree, member))
        used = "matplotlib|pylab" if library == "matplotlib" else library
        pattern = rf"\b(import|from)\b.*\b({used})\b"
        is_here = re.search(pattern, tree.document.code)
        if is_own or not (
            is_here or self._surroundings.files_matching(pattern, tree.document.path)
        ):
            return
        if not is_here and word in _EVERYDAY_WORDS:
            doubt = Doubt(library, f"`.{word}` is {{}}'s", f"Write {fix}")
            self.undecided.append((member, doubt))
            return
        message = (
            f"If this is {library}'s `{word}`, it works like this only under `tfbridge run`. "
            f"Write {fix}."
        )
        self.diagnostics.append(Diagnostic(member, LEFT, message))
