"""Says whether a file is written for TensorFlow 1.x or 2. It imports no TensorFlow.

`run`, `record`, `verify`, `check` and `migrate` all ask here. They treat a file as 1.x unless it
shows that it is for TF2, and shows nothing that only graph mode or the old Keras has.
"""

from __future__ import annotations

import enum
import os
import re
from pathlib import Path
from typing import Callable, Iterable, Iterator, NamedTuple

from tfbridge._v1.availability import Kind, availability, path_of
from tfbridge._v1.plain_names import Evidence, Meaning, decide, evidence
from tfbridge._v1.usage import Usage, Use


class Dialect(enum.Enum):
    TF1 = "1.x"
    TF2 = "TF2"
    UNKNOWN = "unknown"  # It is treated as 1.x.


class _Sign(enum.Enum):
    """What a file shows of its version. `_decide` weighs these."""

    SURELY_1X = enum.auto()  # Graph code, or a 1.x name on a line that always runs.
    NAME_OF_1X = enum.auto()  # Any other name that TF2 has removed.
    LOOP_SESSION = enum.auto()
    ENABLES_EAGER = enum.auto()
    DISABLES_EAGER = enum.auto()
    NEEDS_TF2 = enum.auto()  # It fails, or trains nothing, in 1.15's graph mode.
    TAPE = enum.auto()  # It needs TF2 too, unless it is in the graph of an Estimator.
    ESTIMATOR = enum.auto()
    SUGGESTS_TF2 = enum.auto()  # It is usual in TF2 code, but 1.15 has it too.
    ALLOWS_FOR_A_GRAPH = enum.auto()  # It asks whether eager execution is on, or uses old Keras.
    KERAS = enum.auto()
    KERAS_TRAINING = enum.auto()
    SESSION = enum.auto()


_GRAPH_CODE = re.compile(
    r"tfbridge\.v1\b|tensorflow\.(placeholder|(Interactive)?Session|get_variable|variable_scope"
    r"|layers|contrib|set_random_seed|random_normal|truncated_normal|app)\b"
)
_SIGNS_IN_NAMES = {
    _Sign.LOOP_SESSION: r"tfbridge\b(?!\.v1\b)",
    _Sign.ENABLES_EAGER: r"tensorflow\..*\benable_eager_execution$",
    _Sign.DISABLES_EAGER: r"tensorflow\..*\bdisable_(eager_execution|v2_behavior)$",
    _Sign.NEEDS_TF2: r"keras\.(ops|saving|random|config)\b",
    _Sign.TAPE: r"tensorflow\.GradientTape\b",
    _Sign.SUGGESTS_TF2: r"tensorflow\.(function|compat\.v[12])\b",
    _Sign.ALLOWS_FOR_A_GRAPH: (
        r"tensorflow\.executing_eagerly$|keras\.(engine|layers\.(core|convolutional|recurrent))\b"
        r"|.*\bkeras\.backend\.(function|gradients|placeholder|learning_phase|[gs]et_session)$"
    ),
    _Sign.KERAS: r"(tensorflow\.(compat\.v1\.|python\.)?)?keras\b",
}
_NEEDS_A_GRAPH = re.compile(r"tensorflow\.compat\.v1\.(.*Session|placeholder|.*get_session)$")
_ESTIMATOR = re.compile(r"tensorflow\.(compat\.v1\.|python\.)?estimator\b")
_OF_TF2 = {_Sign.NEEDS_TF2, _Sign.TAPE}
_KERAS_TRAINING = {"fit", "fit_generator", "train_on_batch"}
# These give values with `.numpy()` to graph code too.
_OTHER_EAGER_VALUES = re.compile(r"torch\b|tensorflow\.(.*\.)?py_function$")


class _File(NamedTuple):
    signs: frozenset[_Sign]
    imported: list[str]  # The paths of the user's modules that it may import.
    evidence: Evidence


def _decide(signs: frozenset[_Sign]) -> Dialect:
    if _Sign.SURELY_1X in signs:
        return Dialect.TF1
    if _Sign.LOOP_SESSION in signs:  # Such a program may have a branch for each version.
        return Dialect.TF2
    if _Sign.NAME_OF_1X in signs:
        return Dialect.TF1
    if signs & {_Sign.ENABLES_EAGER, _Sign.ALLOWS_FOR_A_GRAPH}:
        return Dialect.UNKNOWN
    if _Sign.NEEDS_TF2 in signs:
        return Dialect.TF2
    if _Sign.ESTIMATOR in signs:  # It builds a graph, and the newest TensorFlow lacks it.
        return Dialect.UNKNOWN
    if _Sign.TAPE in signs:
        return Dialect.TF2
    # Keras 3 has no graph mode, so turning eager execution off serves only code without Keras.
    has_own_graph_mode = _Sign.DISABLES_EAGER in signs and _Sign.KERAS not in signs
    needs_graph_mode = _Sign.SESSION in signs and not has_own_graph_mode
    may_be_1x = needs_graph_mode or {_Sign.KERAS, _Sign.KERAS_TRAINING} <= signs
    return Dialect.TF2 if _Sign.SUGGESTS_TF2 in signs and not may_be_1x else Dialect.UNKNOWN


def _read_file(path: str) -> bytes:
    try:
        return Path(path).read_bytes()
    except OSError:  # Running it will say what is wrong.
        return b""


class Classifier:
    """It reads each file once. `read` gives a file's Python, which for a notebook is its cells'."""

    def __init__(self, read: Callable[[str], str | bytes] = _read_file) -> None:
        self._read = read
        self._files: dict[tuple[str, str], _File] = {}

    def of_program(self, script: str, root: str | None = None, also: Iterable[str] = ()) -> Dialect:
        """Of a script together with the user's modules that it imports. One 1.x file decides.

        For `python -m`, `root` is the folder that holds the top package, and `also` has the
        `__init__.py` files that run first.
        """
        script, also = os.path.realpath(script), list(also)
        root = root or os.path.dirname(script)
        signs = set(self._file(script, root).signs)
        for path in also:
            signs.update(self._file(path, root).signs - _OF_TF2)
        pending, seen = [script, *also], {script, *also}
        while pending and _Sign.SURELY_1X not in signs:
            for path in set(self._file(pending.pop(), root).imported) - seen:
                seen.add(path)
                pending.append(path)
                # The script may never call the part of a module that needs TF2.
                signs.update(
                    _Sign.SUGGESTS_TF2 if sign in _OF_TF2 else sign
                    for sign in self._file(path, root).signs
                )
        return _decide(frozenset(signs))

    def of_file(self, path: str, importers: Iterable[str] = ()) -> Dialect:
        """As `of_program`, with two additions for a file that is one among several.

        A TF2 file stays one although it imports a 1.x module, and a module that shows no version
        is for TF2 if all of its `importers` are.
        """
        path = os.path.realpath(path)
        own = _decide(self._file(path, os.path.dirname(path)).signs)
        whole = self.of_program(path)
        if own is Dialect.TF1 or (own is Dialect.TF2 and whole is Dialect.TF1):
            return own
        if whole is Dialect.UNKNOWN and set(map(self.of_file, importers)) == {Dialect.TF2}:
            return Dialect.TF2
        return whole

    def meaning_of(self, path: str, scripts: Iterable[str] = ()) -> Meaning:
        """Whose plain `tf.` names a file means, in the graph programs that start at `scripts`."""
        return decide(self._evidence(path), self._program_evidence([*scripts, path]))

    def ambiguous_calls(self, path: str) -> list[tuple[int, str]]:
        """The line and the name of each call whose result hangs on that meaning."""
        return self._evidence(path).ambiguous

    def _evidence(self, path: str) -> Evidence:
        path = os.path.realpath(path)
        return self._file(path, os.path.dirname(path)).evidence

    def _program_evidence(self, scripts: Iterable[str]) -> Iterator[Evidence]:
        seen: set[str] = set()
        for script in map(os.path.realpath, scripts):
            pending = [script]
            while pending:
                path = pending.pop()
                if path not in seen:
                    seen.add(path)
                    file = self._file(path, os.path.dirname(script))
                    pending += file.imported
                    yield file.evidence

    def _file(self, path: str, root: str) -> _File:
        if (path, root) not in self._files:
            usage = Usage(self._read(path))
            imported = [file for name in usage.imports for file in _files_of(name, path, root)]
            self._files[path, root] = _File(
                frozenset(_signs(usage, path)), imported, evidence(usage)
            )
        return self._files[path, root]


def needs_v1(script: str) -> bool:
    """Whether the script gets the 1.15 namespace when the command line does not say."""
    return Classifier().of_program(script) is not Dialect.TF2


def is_shadowed(package: str, path: str) -> bool:
    """Whether a module of the user's, beside this file, has the package's name."""
    base = os.path.join(os.path.dirname(path), package)
    return os.path.isfile(f"{base}.py") or os.path.isfile(os.path.join(base, "__init__.py"))


def _signs(usage: Usage, path: str) -> Iterator[_Sign]:
    shadowed = [top for top in ("keras", "tensorflow") if is_shadowed(top, path)]
    own = tuple(f"{name}." for name in (*shadowed, *usage.assigned))
    uses = [
        use
        for use in usage.uses
        if use.name.startswith(("tensorflow", "keras", "tfbridge"))
        and not f"{use.name}.".startswith(own)
    ]
    if any(map(_is_graph_code, uses)):
        yield _Sign.SURELY_1X
        return
    for sign, pattern in _SIGNS_IN_NAMES.items():
        if any(re.match(pattern, use.name) for use in uses):
            yield sign
    for use in uses:
        yield from _signs_of_availability(use)
    if any(_ESTIMATOR.match(use.name) and not use.is_guarded for use in uses):
        yield _Sign.ESTIMATOR
    if "tensorflow.compat.v1" in usage.imports:
        yield _Sign.NAME_OF_1X
    if any(_NEEDS_A_GRAPH.match(name) for name, _ in usage.calls):
        yield _Sign.SESSION
    if usage.methods & _KERAS_TRAINING:
        yield _Sign.KERAS_TRAINING
    if "fit_generator" in usage.methods:
        yield _Sign.ALLOWS_FOR_A_GRAPH
    if "numpy" in usage.methods:
        has_other_source = any(_OTHER_EAGER_VALUES.match(use.name) for use in usage.uses)
        yield _Sign.SUGGESTS_TF2 if has_other_source else _Sign.NEEDS_TF2


def _is_graph_code(use: Use) -> bool:
    counts_if_guarded = use.name.startswith(("tfbridge.", "tensorflow.contrib"))
    return bool(_GRAPH_CODE.match(use.name)) and (counts_if_guarded or not use.is_guarded)


def _signs_of_availability(use: Use) -> Iterator[_Sign]:
    path = path_of(use.name)
    if path is None:
        return
    kind = availability(path).kind
    if use.is_guarded:
        if _GRAPH_CODE.match(use.name):
            yield _Sign.SESSION
    elif kind is Kind.ONLY_TF1:
        yield _Sign.SURELY_1X if use.always_runs else _Sign.NAME_OF_1X
    elif kind is Kind.ONLY_TF2:
        yield _Sign.NEEDS_TF2


def _files_of(name: str, importer: str, root: str) -> Iterator[str]:
    """The user's files that importing `name` may run. `root` is the script's folder."""
    level, parents = len(name) - len(name.lstrip(".")), Path(importer).parents
    if name.partition(".")[0] == "tfbridge" or level > len(parents):
        return
    base = str(parents[level - 1]) if level else root
    for part in name[level:].split("."):
        base = os.path.join(base, part)
        yield from filter(os.path.isfile, (f"{base}.py", os.path.join(base, "__init__.py")))
        if not os.path.isdir(base):
            return
