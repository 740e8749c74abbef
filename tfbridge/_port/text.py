"""Edits a file node by node, and keeps every character that no edit touches.

An edit may be a function, which is called when the file is rendered. So one edit can use the text
of nodes that other edits change, in whichever order they were made.
"""

from __future__ import annotations

import bisect
import collections
import itertools
import re
from typing import Any, Callable, Iterator, Sequence, Union

import libcst as cst

from tfbridge._source.findings import Edit, UnreadableError
from tfbridge._source.tree import Tree

Text = Union[str, Callable[[], str]]
# Lines that stand for the gap around a definition, and for at least one empty line.
DEFINITION_GAP, GAP = "\1\n", "\2\n"
# Stands for a line end in a string, so that indenting leaves the string alone.
_IN_A_STRING = "\0"
_REMOVED = "\3"
_BLOCKS = (cst.Module, cst.IndentedBlock)
_GAPS = re.compile(r"(?m)^(?:[ \t]*\n)*(?:[\1\2]\n(?:[ \t]*\n)*)+")


def evaluated(text: Text) -> str:
    return text if isinstance(text, str) else text()


def indented(lines: str, indent: str) -> str:
    return re.sub(r"(?m)^(?=[^\n\1\2])", indent, lines)


def has_code(lines: str) -> bool:
    return bool(re.search(r"(?m)^[ \t]*[^\s#\1\2]", lines))


class _StatementEdits:
    def __init__(self) -> None:
        # These two stay where the statement was, and the next two go where it goes.
        self.before: list[Text] = []
        self.after: list[Text] = []
        self.first: list[Text] = []
        self.last: list[Text] = []
        self.comments: Callable[[str], str] = str
        self.code: Callable[[str], str] = str
        self.around: Callable[[str], str] = str
        self.is_removed = False


class Rewriter:
    """A statement's text is whole lines that start in the first column."""

    def __init__(self, tree: Tree) -> None:
        self._tree, lines = tree, tree.document.lines
        if tree.module.code != tree.document.code:
            raise UnreadableError("LibCST loses this file's layout. Format the file first.")
        self._line_starts = [0, *itertools.accumulate(len(line) + 1 for line in lines)]
        characters = list(tree.document.code)
        for node in tree.all(cst.SimpleString, cst.FormattedString):
            start, end = self._offsets(node)
            text = tree.document.code[start:end]
            if not self._moves_with_its_block(node, text):
                characters[start:end] = text.replace("\n", _IN_A_STRING)
        self._code = "".join(characters)
        self._edited: list[int] = []
        self._nodes: dict[int, Any] = {}
        self._replacements: dict[cst.CSTNode, Text] = {}
        self._wrappers: dict[cst.CSTNode, list[Callable[[str], str]]] = collections.defaultdict(
            list
        )
        self._statements: dict[cst.CSTNode, _StatementEdits] = {}
        self.unwrapped: set[cst.With] = set()
        self.indent = tree.module.default_indent
        lengths = sorted(map(len, lines))
        self.width = min(max(lengths[int(0.97 * (len(lengths) - 1))], 79), 100)
        quotes = [node.quote for node in tree.all(cst.SimpleString)]
        self.quote = "'" if quotes.count("'") > quotes.count('"') else '"'

    def replace(self, node: cst.CSTNode, text: Text) -> None:
        self._note(node)
        self._replacements[node] = text

    def is_replaced(self, node: cst.CSTNode) -> bool:
        return node in self._replacements

    def wrap(self, node: cst.CSTNode, change: Callable[[str], str]) -> None:
        self._note(node)
        self._wrappers[node].append(change)

    def edits_of(self, statement: cst.CSTNode) -> _StatementEdits:
        self._note(statement)
        return self._statements.setdefault(statement, _StatementEdits())

    def unwrap(self, statement: cst.With) -> None:
        """Put the body of a `with` in its place."""
        self.edits_of(statement)
        self.replace(statement, lambda: re.sub(r"\A[\n\2]+", "", self.body(statement.body)))
        self.unwrapped.add(statement)

    def hand_comments_down(self, statement: cst.With, heir: cst.CSTNode) -> None:
        """What stood above an unwrapped `with` goes where one of its statements goes."""
        own, theirs = self.edits_of(statement), self.edits_of(heir)
        start, earlier = self._span(statement)[0], theirs.comments
        leading = own.comments(
            re.sub(r"(?m)^[ \t]+", "", self._code[start : self._code_start(statement)])
        )
        own.comments = lambda _: GAP * bool(leading)
        theirs.comments = lambda text: (
            leading + earlier(text).lstrip("\n") if leading else earlier(text)
        )

    def body(self, block: Any) -> str:
        if isinstance(block, cst.SimpleStatementSuite):
            return "".join(f"{self.text(small)}\n" for small in block.body)
        return self.dedented(self._spliced(block), block.body[0])

    def remove_items(self, holder: cst.CSTNode, removed: Sequence[Any]) -> None:
        """Take some of the items out of a list that commas divide, with their commas."""
        for item in removed:
            self.replace(item, _REMOVED)

        def without(text: str) -> str:
            return re.sub(
                rf"{_REMOVED}\s*,\s*|(,\s*)?{_REMOVED}",
                "",
                re.sub(rf"(,\s*{_REMOVED})+(?!\s*,)", "", text),
            )

        if self._is_statement(holder):
            edits = self.edits_of(holder)
            earlier = edits.code
            edits.code = lambda code: without(earlier(code))
        else:
            self.wrap(holder, without)

    def offset(self, node: cst.CSTNode) -> int:
        return self._span(node)[0]

    def text(self, node: cst.CSTNode) -> str:
        """An expression or a small statement, with its parentheses and all edits."""
        if node in self._replacements and not self._is_statement(node):
            pairs = len(getattr(node, "lpar", ()))
            text = f"{'(' * pairs}{evaluated(self._replacements[node])}{')' * pairs}"
        else:
            text = self._spliced(node)
        for change in self._wrappers.get(node, ()):
            text = change(text)
        return text

    def inner(self, node: cst.CSTNode) -> str:
        """Without its own edits and parentheses, but with the edits of what it holds."""
        return self._between(node, *self._offsets(node))

    def original(self, node: cst.CSTNode) -> str:
        return self._code[slice(*self._span(node))]

    def lines(self, statement: cst.CSTNode) -> str:
        """A statement with its comments, wherever it is to stand."""
        edits = self._statements.get(statement) or _StatementEdits()
        start, end = self._span(statement)
        own = self._code_start(statement)
        if statement in self._replacements:
            code = evaluated(self._replacements[statement])
        else:
            code = self.dedented(self._between(statement, own, end), statement)
        code = edits.around(edits.code(code))
        if isinstance(statement, cst.SimpleStatementLine):
            lost = [text for text in self._comments_within(statement) if text not in code]
            code = "".join(f"{text}\n" for text in lost) + code
        leading = edits.comments(re.sub(r"(?m)^[ \t]+", "", self._code[start:own]))
        return "".join([leading, *map(evaluated, edits.first), code, *map(evaluated, edits.last)])

    def comments(self, statement: cst.CSTNode) -> str:
        """Those above a statement and in its lines, each on a line of its own."""
        leading = self._code[self._span(statement)[0] : self._code_start(statement)].split("\n")
        found = [*filter(None, map(str.strip, leading)), *self._comments_within(statement)]
        return "".join(f"{text}\n" for text in found)

    def indent_of(self, node: cst.CSTNode) -> str:
        statement = self._tree.statement(node)
        line = self._tree.document.lines[self._tree.span(statement)[0][0] - 1]
        return line[: len(line) - len(line.lstrip())]

    def bracketed(self, start: str, items: Sequence[str], end: str, indent: str, used: int) -> str:
        """On one line if that fits after `used` columns; else on lines below it."""
        whole, inside = f"{start}{', '.join(items)}{end}", f"\n{indent}{self.indent}"
        if not items or (used + len(whole) <= self.width and "\n" not in whole):
            return whole
        joined = ", ".join(items)
        if len(inside) + len(joined) > self.width or "\n" in joined:
            joined = f",{inside}".join(items) + ","
        return f"{start}{inside}{joined}\n{indent}{end}"

    def rendered(self) -> bytes:
        """The file, in its own encoding and line ends."""
        code = self._between(self._tree.module, 0, len(self._code) - 1)

        def gap(found: re.Match[str]) -> str:
            before, after = code[: found.start()], code[found.end() :]
            if not (before and after) or re.search(r"(?m)^[^#\n]*:[ \t]*(#.*)?\n\Z", before[-400:]):
                return ""
            is_wide = DEFINITION_GAP in found[0] and not after[0].isspace()
            return "\n" * (1 + is_wide)

        code = _GAPS.sub(gap, code).replace(_IN_A_STRING, "\n")
        document = self._tree.document
        return document.edited([Edit((1, 0), (len(document.lines) - 1, 0), code)])

    def _moves_with_its_block(self, string: cst.CSTNode, text: str) -> bool:
        """Whether it is a docstring whose lines are indented as the code is."""
        lines = filter(str.strip, text.split("\n")[1:])
        is_alone = isinstance(self._tree.parent[string], cst.Expr)
        return is_alone and all(line.startswith(self.indent_of(string)) for line in lines)

    def _note(self, node: cst.CSTNode) -> None:
        order = self._tree.order[node]
        if order not in self._nodes:
            self._nodes[order] = node
            bisect.insort(self._edited, order)
        if self._is_statement(node) and self._tree.parent[node] is not self._tree.module:
            self._note(self._tree.parent[node])

    def _is_statement(self, node: cst.CSTNode) -> bool:
        return isinstance(self._tree.parent[node], _BLOCKS)

    def _offsets(self, node: cst.CSTNode) -> tuple[int, int]:
        start, end = (
            self._line_starts[line - 1] + column for line, column in self._tree.span(node)
        )
        return start, end

    def _span(self, node: Any) -> tuple[int, int]:
        if isinstance(node, cst.IndentedBlock):
            end = self._span(node.body[-1])[1]
            for _ in node.footer:
                end = self._code.index("\n", end) + 1
            return self._span(node.body[0])[0], end
        if self._is_statement(node):
            line = self._first_line(node) - len(node.leading_lines)
            return self._line_starts[line - 1], self._end_of_lines(node)
        if getattr(node, "lpar", ()) and isinstance(node, cst.BaseExpression):
            return self._offsets(node.lpar[0])[0], self._offsets(node.rpar[-1])[1]
        return self._offsets(node)

    def _end_of_lines(self, statement: cst.CSTNode) -> int:
        tree = self._tree
        blocks = [b for b in tree.within(statement, cst.IndentedBlock) if b.footer]
        end = self._code.index("\n", self._offsets(statement)[1]) + 1
        return max([end, *(self._span(block)[1] for block in blocks)])

    def _first_line(self, statement: Any) -> int:
        return self._tree.span([*getattr(statement, "decorators", ()), statement][0])[0][0]

    def _code_start(self, statement: cst.CSTNode) -> int:
        return self._line_starts[self._first_line(statement) - 1]

    def _comments_within(self, statement: cst.CSTNode) -> list[str]:
        start = self._code_start(statement)
        characters = list(self._code[start : self._span(statement)[1]])
        for kind in (cst.SimpleString, cst.FormattedString):
            for first, last in map(self._offsets, self._tree.within(statement, kind)):
                characters[first - start : last - start] = " " * (last - first)
        found = re.finditer("#.*", "".join(characters))
        return [self._code[start + each.start() : start + each.end()].rstrip() for each in found]

    def dedented(self, lines: str, statement: cst.CSTNode) -> str:
        return re.sub(rf"(?m)^[ \t]{{0,{len(self.indent_of(statement))}}}", "", lines)

    def _spliced(self, node: cst.CSTNode) -> str:
        return self._between(node, *self._span(node))

    def _outermost_edits(self, node: cst.CSTNode) -> Iterator[Any]:
        tree, outer = self._tree, None
        for index in range(bisect.bisect_right(self._edited, tree.order[node]), len(self._edited)):
            inner = self._nodes[self._edited[index]]
            if not tree.holds(node, inner):
                return
            if outer is None or not tree.holds(outer, inner):
                outer = inner
                yield inner

    def _between(self, node: cst.CSTNode, position: int, end: int) -> str:
        parts = []
        for inner in sorted(self._outermost_edits(node), key=self._span):
            start, stop = self._span(inner)
            parts += [self._code[position:start], self._in_place(inner)]
            position = stop
        return "".join([*parts, self._code[position:end]])

    def _in_place(self, node: cst.CSTNode) -> str:
        if isinstance(node, cst.IndentedBlock):
            text = self._spliced(node)
            return text if has_code(text) else f"{text}{self.indent_of(node.body[0])}pass\n"
        if not self._is_statement(node):
            return self.text(node)
        edits = self._statements.get(node) or _StatementEdits()
        before, after = ("".join(map(evaluated, side)) for side in (edits.before, edits.after))
        own = "" if edits.is_removed else self.lines(node)
        leading = self._code[self._span(node)[0] : self._code_start(node)]
        blank = len(re.findall(r"(?m)^[ \t]*\n", leading)) if before or edits.is_removed else 0
        gap = (
            DEFINITION_GAP if blank > 1 and self._follows_a_definition(node) else GAP * bool(blank)
        )
        own = own.lstrip("\n") if blank else own
        return indented(f"{gap}{before}{own}{after}", self.indent_of(node))

    def _follows_a_definition(self, statement: cst.CSTNode) -> bool:
        body = self._tree.parent[statement].body
        return isinstance(body[body.index(statement) - 1], (cst.FunctionDef, cst.ClassDef))
