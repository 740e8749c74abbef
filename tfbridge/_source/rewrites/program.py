"""A script with all the user's modules that it imports, and which of their code can run when.

Calls are followed by their last name alone, which errs towards finding more code.
"""

from __future__ import annotations

import builtins
import os
import re
from collections import defaultdict
from typing import Any, Iterable, Iterator, Tuple

import libcst as cst
import numpy as np

from tfbridge._source.rewrites.surroundings import FRAMEWORKS, Surroundings, inert_packages
from tfbridge._source.tree import Tree, argument, dotted, method, text_of

Place = Tuple[Tree, Any]

_ROOT = re.compile(r"(?:tensorflow|tfbridge\.v1)(?:\.|$)(?:compat\.v[12](?:\.|$))?|(?=keras\b)")
_REPEATS = (cst.For, cst.While, cst.ListComp, cst.SetComp, cst.DictComp, cst.GeneratorExp)
_EVENTS = (cst.Call, cst.Name, cst.Attribute, cst.Import, cst.ImportFrom)
_MOST_CALLERS = 10
_CALL_WHAT_THEY_GET = ("map", "filter", "reduce", "starmap", "vectorize", "apply_along_axis")
_HOLD_NO_LAYERS = ("matplotlib.", "sklearn.", "pandas.", "PIL.", "h5py.", "gym.", "tqdm.")
# With these, code can reach what its source does not name.
_OPAQUE = re.compile(
    r"(exec|eval|__import__|globals|locals|sys\.(path|modules|meta_path|settrace))(\.|$)"
    r"|(importlib|imp|runpy|inspect|gc|site|unittest|pdb|code)(\.|$)"
)
# Ops with no state, whose result follows from their inputs.
PURE_OPS = re.compile(
    r"(math\.|linalg\.|nn\.|dtypes\.)?(abs|add|add_n|arg_?m(ax|in)|cast|clip_by_value|concat"
    r"|constant|convert_to_tensor|div|divide|equal|exp|expand_dims|eye|fill|gather|greater|identity"
    r"|in_top_k|less|linspace|log|matmul|maximum|minimum|multiply|negative|norm|one_hot|ones|pow"
    r"|range|reduce_\w+|relu|reshape|round|shape|sigmoid|slice|softmax|sqrt|square|squeeze|stack"
    r"|subtract|tanh|tile|to_float|to_int32|top_k|transpose|where|zeros|(zeros|ones)_like)"
)
# With those, all that is known to make neither a variable nor a random op.
_OTHER_PLAIN_NAMES = re.compile(
    r"assign(_add|_sub)?|group|no_op|placeholder|Session|ConfigProto|GPUOptions|Summary(\.Value)?"
    r"|RunOptions|RunMetadata|device|name_scope|control_dependencies|get_collection"
    r"|get_default_graph|(trainable|global|local|all)_variables|\w*variables_initializer"
    r"|initialize_\w*variables|initializers\.\w*variables|(summary|logging|gfile|io\.gfile)\..*"
    r"|app\.run|(app\.)?flags\..*|examples\..*|train\.(Saver|Coordinator|start_queue_runners"
    r"|latest_checkpoint|get_checkpoint_state|global_step|write_graph)"
)
_PLAIN_METHODS = {
    *(name for kind in (str, list, dict, set, np.ndarray) for name in dir(kind)),
    *("run", "eval", "save", "restore", "load", "close", "as_default", "finalize", "assign"),
    *("assign_add", "assign_sub", "add_summary", "add_graph", "add_run_metadata", "write", "flush"),
    *("read", "readlines", "next_batch", "should_stop", "request_stop", "get_shape", "as_list"),
    *("get_tensor_by_name", "info", "debug", "warning", "strftime", "add_argument", "parse_args"),
}
# TensorFlow's objects have these too, so one of the user's with the name proves nothing.
_BUILDING_METHODS = {
    *("apply", "call", "build", "sample", "shuffle", "minimize", "apply_gradients", "map"),
    *("add_weight", "add_variable", "__call__"),
}


def last_word(node: object) -> str:
    if isinstance(node, cst.Attribute):
        return node.attr.value
    return node.value if isinstance(node, cst.Name) else ""


def tf_path(name: str) -> str:
    """The part of a full name below `tf`; empty if it is not TensorFlow's."""
    root = _ROOT.match(name)
    return name[root.end() :] if root else ""


def is_callee(tree: Tree, node: cst.CSTNode) -> bool:
    return isinstance(tree.parent[node], cst.Call) and tree.parent[node].func is node


class Program:
    def __init__(self, script: Tree, surroundings: Surroundings) -> None:
        self.script, self._surroundings = script, surroundings
        own = os.path.realpath(script.document.path)
        paths = {
            path for _, _, name in script.imports for path in surroundings.imported(script, name)
        }
        read = {path: surroundings.tree(path) for path in sorted(paths - {own})}
        self.unread = [path for path, tree in read.items() if tree is None]
        self.trees = [script, *filter(None, read.values())]
        self.definitions: dict[str, list[Place]] = defaultdict(list)
        for tree, node in self.all(cst.FunctionDef, cst.ClassDef):
            self.definitions[node.name.value].append((tree, node))
        self.assigned = {last_word(node) for tree in self.trees for node in tree.targets}
        self._names: dict[cst.CSTNode, str] = {}

    def all(self, *kinds: type) -> Iterator[Place]:
        return ((tree, node) for tree in self.trees for node in tree.all(*kinds))

    def name(self, tree: Tree, node: cst.CSTNode) -> str:
        """The full name of an expression, or of what a call calls; else empty."""
        node = node.func if isinstance(node, cst.Call) else node
        if node not in self._names:
            self._names[node] = self._surroundings.name_of(tree, node)
        return self._names[node]

    def tf_name(self, tree: Tree, node: cst.CSTNode) -> str:
        return tf_path(self.name(tree, node))

    def is_inert(self, tree: Tree, node: cst.CSTNode) -> bool:
        """Whether it belongs to a library that has nothing to do with TensorFlow."""
        name = self.name(tree, node)
        is_own = name and self._surroundings.files_of(name, tree.document.path)
        return not is_own and name.partition(".")[0] in inert_packages()

    def is_builtin(self, tree: Tree, node: cst.CSTNode) -> bool:
        if not isinstance(node, cst.Name) or tree.values(node) or self.name(tree, node):
            return False
        is_hidden = tree.starred and (node.value in self.assigned or node.value in self.definitions)
        return not is_hidden and (hasattr(builtins, node.value) or node.value == "xrange")

    def words(self, pattern: str) -> Iterator[Place]:
        """Each name, attribute and keyword that matches, unless it is an inert library's."""
        matches = re.compile(pattern).fullmatch
        for tree, node in self.all(cst.Name, cst.Attribute):
            imported = self.name(tree, node).rpartition(".")[2]
            if (matches(last_word(node)) or matches(imported)) and not self.is_inert(tree, node):
                yield tree, node
        for tree, call in self.all(cst.Call):
            for arg in call.args:
                is_lookup = dotted(call.func) in ("getattr", "setattr", "hasattr")
                word = dotted(arg.keyword) or (text_of(arg.value) if is_lookup else "")
                if word and matches(word) and not self.is_inert(tree, call):
                    yield tree, arg

    def where(self, place: Place) -> str:
        tree, node = place
        line = f"line {tree.document.location(tree.span(node)[0]).line}"
        return line if tree is self.script else f"{line} of {os.path.basename(tree.document.path)}"

    def unseen(self) -> Iterator[str]:
        """The ways in which it may run code that has not been read."""
        for path in self.unread:
            yield f"{os.path.basename(path)} cannot be read"
        for tree in self.trees:
            for _, _, name in tree.imports:
                top = name.lstrip(".").partition(".")[0]
                is_library = top in inert_packages() or top in (*FRAMEWORKS, "keras")
                is_known = is_library and not name.startswith(".")
                if not is_known and not self._surroundings.files_of(name, tree.document.path):
                    yield f"the code of `{top}` has not been read"
        aliases = {
            dotted(alias.asname.name) if getattr(alias, "asname", None) else name.rpartition(".")[2]
            for tree in self.trees
            for alias, _, name in tree.imports
            if name.startswith(FRAMEWORKS)
        }
        for tree, node in self.all(cst.Name, cst.Attribute):
            name = last_word(node) if self.is_builtin(tree, node) else self.name(tree, node)
            holder = tree.parent[node]
            is_lost = (
                not name and tree.starred and dotted(node) in aliases and not tree.values(node)
            )
            is_whole = name in ("tensorflow", "tensorflow.compat.v1", "tfbridge.v1")
            is_handed_on = is_whole and not isinstance(holder, (cst.Attribute, cst.Assign))
            is_looked_into = (
                isinstance(holder, cst.Arg)
                and tf_path(name)
                and (
                    dotted(getattr(tree.parent[holder], "func", None))
                    in ("getattr", "setattr", "vars")
                    and tree.parent[holder].args[0] is holder
                )
            )
            if node not in tree.targets and (
                _OPAQUE.match(name) or is_lost or is_handed_on or is_looked_into
            ):
                yield f"{self.where((tree, node))} may reach code that it does not name"

    def callers(self, node: cst.CSTNode) -> list[cst.CSTNode] | None:
        """This node of the script, and the calls that lead to it. None unless it runs only once."""
        tree, chain = self.script, [node]
        while len(chain) <= _MOST_CALLERS:
            scope = tree.scope[chain[-1]]
            if any(type(outer) in _REPEATS for outer in tree.around(chain[-1])):
                return None
            if scope is tree.module:
                return chain
            if not isinstance(scope, cst.FunctionDef) or scope.decorators:
                return None
            if type(tree.scope[scope]) is cst.ClassDef or tree.within(scope, cst.Yield):
                return None
            uses: list[Any] = list(tree.uses(scope.name.value))
            starts = [call for call in tree.calls if tree.tf_name(call) == "app.run"]
            if scope.name.value == "main":
                uses += [call.func for call in starts if not argument(call, "main", 0)]
            holder = tree.parent[uses[0]] if len(uses) == 1 else None
            call = tree.parent[holder] if isinstance(holder, cst.Arg) else holder
            if not isinstance(call, cst.Call) or not (call is holder or call in starts):
                return None
            chain.append(call)
        return None

    def events(self, scope: cst.CSTNode, start: int, end: float = float("inf")) -> list[Place]:
        """What the script does in one scope, between two positions of its order."""
        tree = self.script
        nodes = (node for node in tree.all(*_EVENTS) if tree.scope[node] is scope)
        return [(tree, node) for node in nodes if start < tree.order[node] < end]

    def after(self, node: cst.CSTNode) -> list[Place] | None:
        """All that may run after this call of the script; None if that cannot be told."""
        tree, chain = self.script, self.callers(node)
        if chain is None:
            return None
        later = []
        for call in chain:
            events = self.events(tree.scope[call], tree.order[call])
            later += [(tree, each) for _, each in events if not tree.holds(call, each)]
            later += [(tree, outer) for outer in tree.around(call) if isinstance(outer, cst.Call)]
        return self.reach(later, chain)

    def reach(self, places: Iterable[Place], chain: Iterable[cst.CSTNode]) -> list[Place]:
        """These places and all that they may call, apart from the functions that hold `chain`."""
        done = {self.script.scope[call] for call in chain}
        found = list(places)
        pending = list(self._called_unseen()) if found else []
        position, seen = 0, {""}
        while pending or position < len(found):
            if pending:
                tree, node = pending.pop()
                if node not in done:
                    done.add(node)
                    found += [(tree, each) for kind in _EVENTS for each in tree.within(node, kind)]
                continue
            tree, node = found[position]
            position += 1
            started = "main" if self.name(tree, node).endswith(".app.run") else ""
            for word in {last_word(node), self._imported_word(tree, node), started} - seen:
                seen.add(word)
                pending += self.definitions.get(word, [])
        return found

    def _imported_word(self, tree: Tree, node: cst.CSTNode) -> str:
        return self.name(tree, node).rpartition(".")[2] if isinstance(node, cst.Name) else ""

    def _called_unseen(self) -> Iterator[Place]:
        """The functions that can run where their name does not stand."""
        yield from self.all(cst.Lambda)
        for _, call in self.all(cst.Call):
            is_lookup = dotted(call.func) == "getattr" and len(call.args) > 1
            if is_lookup:  # A name that is computed may be any.
                word = text_of(call.args[1].value)
                yield from self.definitions.get(word, []) if word else self.all(cst.FunctionDef)
        for tree, node in self.all(cst.FunctionDef):
            is_special = node.name.value.startswith("__") and node.name.value != "__init__"
            if is_special or node.decorators or tree.within(node, cst.Yield):
                yield tree, node
        yield from self.all(cst.GeneratorExp)
        for tree, node in self.all(cst.Name, cst.Attribute):
            if not is_callee(tree, node) and not isinstance(tree.parent[node], cst.Attribute):
                for word in (last_word(node), self._imported_word(tree, node)):
                    yield from self.definitions.get(word, [])

    def may_build(self, places: Iterable[Place]) -> Iterator[Place]:
        """Those that are not known to make neither a variable nor a random op."""
        for tree, node in places:
            if isinstance(node, cst.Call):
                is_plain = self._is_plain_call(tree, node)
            elif isinstance(node, (cst.Import, cst.ImportFrom)):
                names = [name for _, statement, name in tree.imports if statement is node]
                is_plain = not any(
                    self._surroundings.files_of(n, tree.document.path) for n in names
                )
            else:
                continue
            if not is_plain:
                yield tree, node

    def _is_plain_call(self, tree: Tree, call: cst.Call) -> bool:
        path, word = self.tf_name(tree, call), last_word(call.func)
        if path:
            return bool(PURE_OPS.fullmatch(path) or _OTHER_PLAIN_NAMES.fullmatch(path))
        if self.is_inert(tree, call) or self.is_builtin(tree, call.func):
            given = call.args[0].value if call.args and word in _CALL_WHAT_THEY_GET else None
            return (
                given is None
                or isinstance(tree.value(given), (cst.Lambda, cst.FunctionDef))
                or self.is_inert(tree, given)
                or self.is_builtin(tree, given)
            )
        if method(call) and (word in _PLAIN_METHODS or hasattr(np.random.RandomState, word)):
            return word not in _BUILDING_METHODS
        if method(call) and word not in self.definitions and self._is_of_a_library(tree, call):
            return word not in _BUILDING_METHODS
        return bool(self.called(tree, call)) and not (method(call) and word in _BUILDING_METHODS)

    def _is_of_a_library(self, tree: Tree, call: cst.Call) -> bool:
        """Whether it is a method of a figure, a table or the like, which hold no layers."""
        owner: Any = call.func
        while isinstance(owner, (cst.Attribute, cst.Subscript)):
            owner = owner.value
        calls = []
        for value in tree.values(owner) or [owner]:
            if isinstance(value, cst.Element):  # One of several names that are assigned at once.
                value = next((n.value for n in tree.around(value) if type(n) is cst.Assign), None)
            calls.append(value)
        return all(
            isinstance(each, cst.Call) and self.name(tree, each).startswith(_HOLD_NO_LAYERS)
            for each in calls
        )

    def called(self, tree: Tree, call: cst.Call) -> list[Place]:
        """The user's definitions that a call may mean; none if it may mean something else."""
        word = self._imported_word(tree, call.func) or last_word(call.func)
        if isinstance(call.func, cst.Name):
            values = tree.values(call.func)
            if values and all(isinstance(v, (cst.FunctionDef, cst.ClassDef)) for v in values):
                return [(tree, value) for value in values]
            if not all(isinstance(value, str) for value in values):
                return []
        is_other = self.tf_name(tree, call) or self.is_inert(tree, call) or word in self.assigned
        return [] if is_other else self.definitions.get(word, [])
