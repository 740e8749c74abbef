"""When a loop, which initializes at the first use of a value, starts as the session did."""

from __future__ import annotations

import re
from typing import Any, Iterator

import libcst as cst

from tfbridge._source import idioms
from tfbridge._source.findings import Edit
from tfbridge._source.rewrites.program import PURE_OPS, Place, Program, is_callee, last_word
from tfbridge._source.tree import Tree, argument, dotted, method, receiver, text_of

_INITIALIZERS = (
    "(global_)?variables_initializer|initialize_(all_)?variables|initializer|global_variables"
    "|variables|initialize_or_restore"
)
_LOADS = (
    r"load|restore|\w*from_checkpoint\w*|assign_from_values\w*|warm_start|get_operation_by_name"
)
_EXPORTS = "write_graph|graph_def|export_(scoped_)?meta_graph|SavedModelBuilder|simple_save"
USES_A_SESSION = r"run|eval|save|restore|load|make_callable|start_queue_runners|create_threads"
_OP_NAME = re.compile(r"(.*/)?init(_\d+)?")
_DRAWS = re.compile(r"(random[._](normal|uniform)|(random\.)?truncated_normal)")
_RECIPES = re.compile(r".*[._]initializer(_conv2d)?|initializers\.\w+")
_SHAPED = re.compile(r"zeros|ones|constant|eye")
# The position of the initial value, in each call that makes a variable from one.
_MAKERS = {"Variable": 0, "ResourceVariable": 0, "get_variable": 3, "model_variable": 3}
_DEEPEST = 30


class Start:
    """How the script's one session gets its first values."""

    def __init__(self, program: Program, session: cst.Call) -> None:
        self._program, self._tree = program, program.script
        self._parameters: dict[cst.Param, bool] = {}
        tree = program.script
        self.runs = [run for run in tree.calls if idioms.initializes(tree, run)]
        # The run of the initializer, if that is the first thing that the session does.
        self._first: Any = next(
            (run for run in self.runs[:1] if self._comes_first(session, run)), None
        )
        self._fetches: Any = self._first and idioms.fetched(tree, self._first)
        self._made: Any = self._fetches and tree.value(self._fetches)

    def obstacles(self) -> Iterator[str]:
        """Why a loop might give a variable a value that the session would not have given it."""
        program = self._program
        later = self._first and program.after(self._made)
        if later is not None and not any(program.may_build(later)):
            return  # Every variable has its value before the loop could supply one.
        for place in self._other_initializers():
            yield (
                f"a loop initializes every variable at the first use of one, which may be before "
                f"{program.where(place)} does"
            )
        yield from self._shared_starts()

    def reasons_to_stay(self, run: cst.Call) -> Iterator[str]:
        program, tree = self._program, self._tree
        if run is not self._first:
            yield "it is not surely the session's first call, or does more than initialize"
        for place in self._other_initializers():
            yield f"{program.where(place)} initializes too, and its draws follow from these"
        if isinstance(self._fetches, cst.Name) and len(tree.uses(self._fetches.value)) > 1:
            yield "it may be run again, and its draws then follow from these"
        for place in program.words(_LOADS):
            if isinstance(place[1], cst.Attribute) or program.tf_name(*place):
                yield f"{program.where(place)} may load a value before others have theirs"
        names = (p for p in program.all(cst.SimpleString) if _OP_NAME.fullmatch(text_of(p[1])))
        for place in (*program.words(_EXPORTS), *names):
            yield f"{program.where(place)} may ask for its op by name, or export it for others to"
        yield from self._shared_starts()
        if not _stands_alone(tree, run):
            yield "its line holds more, or is the only one of its block"

    def deletions(self, is_seeded: bool) -> Iterator[Edit]:
        """The first run goes, and so does the line that names its op, if no seed counts that."""
        tree, made = self._tree, self._made
        line = tree.statement(self._first)
        yield _deletion(tree, line)
        holder = tree.parent[made]
        if made is self._fetches or not isinstance(holder, cst.Assign) or len(holder.targets) > 1:
            return
        block, later = tree.parent[tree.statement(made)], self._program.after(made)
        is_all = block is tree.parent[line] and len(block.body) == 2
        is_counted = is_seeded and (later is None or any(self._program.may_build(later)))
        if _stands_alone(tree, made) and not is_all and not is_counted:
            yield _deletion(tree, tree.statement(made))

    def _comes_first(self, session: cst.Call, run: cst.Call) -> bool:
        program, tree = self._program, self._tree
        opening, line = tree.statement(session), tree.statement(run)
        block = opening.body if isinstance(opening, cst.With) else tree.parent[opening]
        if tree.parent[line] is not block or type(tree.parent[run]) is not cst.Expr:
            return False
        fetches = idioms.fetched(tree, run)
        is_unfed = len(run.args) == (0 if fetches is receiver(run) else 1)
        if not is_unfed or not _is_only_initializers(tree, tree.value(fetches)):
            return False
        if isinstance(fetches, cst.Attribute) or tree.order[run] < tree.order[session]:
            return False
        events = program.events(tree.scope[run], tree.order[session], tree.order[run])
        between = [(tree, node) for _, node in events if not tree.holds(session, node)]
        calls = [place for place in between if isinstance(place[1], cst.Call)]
        reached = program.reach(between, program.callers(session) or []) if calls else between
        uses = {node for _, node in program.words(USES_A_SESSION)}
        unknown = (place for place in program.may_build(calls) if not method(place[1]))
        if any(not program.tf_name(*place) for place in unknown):
            return False
        return not any(
            node in uses or program.tf_name(each, node) == "train.global_step"
            for each, node in reached
        )

    def _other_initializers(self) -> Iterator[Place]:
        program = self._program
        for tree, node in program.words(_INITIALIZERS):
            path, word = program.tf_name(tree, node), last_word(node)
            if isinstance(node, cst.Arg):
                is_one = not node.keyword
            elif word == "initializer" and not path:
                made = idioms.makers(tree, node.value) if isinstance(node, cst.Attribute) else None
                is_iterator = made and all("initializable_iterator" in method(m) for m in made)
                is_one = made is not None and not is_iterator
            else:
                is_one = "initial" in (path or word)
            if is_one and not (self._first and tree is self._tree and tree.holds(self._made, node)):
                yield tree, node

    def _shared_starts(self) -> Iterator[str]:
        """A variable that starts from a tensor which others use depends on when it starts."""
        program = self._program
        for tree, call in program.all(cst.Call):
            path = program.tf_name(tree, call).rpartition(".")[2]
            given = [
                arg.value
                for arg in call.args
                if dotted(arg.keyword).endswith(("initializer", "initial_value"))
            ]
            given += [argument(call, "", _MAKERS[path])] if path in _MAKERS else []
            is_hidden = path in _MAKERS and any(arg.star for arg in call.args)
            if is_hidden or not all(self._is_own(tree, v, 0) for v in given if v is not None):
                yield self._shared((tree, call))
        for tree, node in program.all(cst.Name, cst.Attribute):
            is_handed_on = not is_callee(tree, node) and type(tree.parent[node]) is cst.Arg
            if is_handed_on and program.tf_name(tree, node) in _MAKERS:
                yield self._shared((tree, node))

    def _shared(self, place: Place) -> str:
        where = self._program.where(place)
        return f"the variable at {where} may start from another, or from a draw that others share"

    def _is_own(self, tree: Tree, node: Any, depth: int, is_shared: bool = False) -> bool:
        """Whether it is made only of constants, and of draws that nothing else can use."""
        if depth > _DEEPEST or isinstance(node, str):
            return False
        program = self._program

        def are_own(nodes: Any, shared: bool = is_shared) -> bool:
            return all(self._is_own(tree, each, depth + 1, shared) for each in nodes)

        if isinstance(node, (cst.BaseNumber, cst.BaseString, cst.Comparison)):
            return not isinstance(node, cst.Comparison) or are_own([node.left])
        if isinstance(node, (cst.List, cst.Tuple)):
            return are_own(element.value for element in node.elements)
        if isinstance(node, (cst.BinaryOperation, cst.BooleanOperation)):
            return are_own([node.left, node.right])
        if isinstance(node, cst.UnaryOperation):
            return are_own([node.expression])
        if isinstance(node, cst.IfExp):
            return are_own([node.body, node.orelse])
        if isinstance(node, cst.Subscript):
            return are_own([node.value])
        if isinstance(node, cst.Lambda):
            return are_own([node.body], False)
        if isinstance(node, cst.FunctionDef):
            returned = [each.value for each in tree.within(node, cst.Return) if each.value]
            return not node.decorators and are_own(returned)
        if isinstance(node, cst.Param):
            if node not in self._parameters:
                self._parameters[node] = False  # A function may hand it to itself.
                self._parameters[node] = self._is_given_its_own(tree, node, depth)
            return self._parameters[node]
        if not isinstance(node, (cst.Call, cst.Name, cst.Attribute)):
            return False
        path = program.tf_name(tree, node)
        if program.is_inert(tree, node) or program.is_builtin(tree, node):
            return True
        if not isinstance(node, cst.Call):
            if path or last_word(node) == "shape":
                return True
            values = tree.values(node) if isinstance(node, cst.Name) else []
            is_once = len(values) == 1 and _has_one_use(tree, node, values[0])
            return bool(values) and are_own(values, is_shared or not is_once)
        given = [arg.value for arg in node.args if dotted(arg.keyword) not in ("shape", "name")]
        if _DRAWS.fullmatch(path):
            return not is_shared and are_own(given[0 if argument(node, "shape") else 1 :])
        if path:
            is_known = PURE_OPS.fullmatch(path) or _RECIPES.fullmatch(path)
            return bool(_SHAPED.fullmatch(path) or (is_known and are_own(given)))
        if program.is_builtin(tree, node.func):
            return dotted(node.func) in ("int", "float", "len") or are_own(given)
        if method(node) and not program.name(tree, node):
            return are_own([receiver(node)]) and method(node) not in program.definitions
        called = program.called(tree, node)
        return bool(called) and all(self._is_own(t, n, depth + 1, is_shared) for t, n in called)

    def _is_given_its_own(self, tree: Tree, parameter: cst.Param, depth: int) -> bool:
        function, program = tree.scope[parameter], self._program
        if not isinstance(function, cst.FunctionDef) or function.decorators:
            return False
        listed = [*function.params.posonly_params, *function.params.params]
        if type(tree.scope[function]) is cst.ClassDef or parameter not in listed:
            return False
        given = [(tree, parameter.default)]
        for home, use in program.words(re.escape(function.name.value)):
            call = home.parent[use]
            if not is_callee(home, use) or any(arg.star for arg in call.args):
                return False
            given.append((home, argument(call, parameter.name.value, listed.index(parameter))))
        return all(self._is_own(t, n, depth + 5, True) for t, n in given if n is not None)


def _has_one_use(tree: Tree, use: Any, value: Any) -> bool:
    """Whether a name's value is read just once each time that it is made."""
    if isinstance(value, str) or tree.scope[value] is not tree.scope[use]:
        return False
    scope = tree.scope[use]
    uses = [each for each in tree.uses(use.value) if tree.holds(scope, each)]
    blocks = {tree.parent[tree.statement(node)] for node in (use, value)}
    is_repeated = any(isinstance(outer, cst.BaseComp) for outer in tree.around(use))
    return len(uses) == 1 and len(blocks) == 1 and not is_repeated and scope is not tree.module


def _is_only_initializers(tree: Tree, node: cst.CSTNode) -> bool:
    if isinstance(node, (cst.List, cst.Tuple)):
        return all(_is_only_initializers(tree, element.value) for element in node.elements)
    if not isinstance(node, cst.Call):
        return False
    if tree.tf_name(node) == "group":
        return all(_is_only_initializers(tree, arg.value) for arg in node.args)
    is_local = tree.tf_name(node) == "local_variables_initializer"
    return is_local or idioms.is_global_initializer(tree, node)


def _stands_alone(tree: Tree, node: cst.CSTNode) -> bool:
    """Whether its lines can go: they hold nothing else, and are not their block's only ones."""
    line = tree.statement(node)
    if not isinstance(line, cst.SimpleStatementLine) or len(line.body) > 1:
        return False
    (first, _), (last, _) = tree.span(line)
    has_inner_comment = any("#" in text for text in tree.document.lines[first - 1 : last - 1])
    return len(tree.parent[line].body) > 1 and not has_inner_comment


def _deletion(tree: Tree, line: cst.SimpleStatementLine) -> Edit:
    """A comment at the end of the line stays."""
    start, (last, _) = tree.span(line)
    comment = line.trailing_whitespace.comment
    if comment:
        return Edit(start, tree.span(comment)[0], "")
    return Edit((start[0], 0), (last + 1, 0), "")
