"""What has to happen before parsing: hiding IPython's syntax, and refusing what nests too deep.

`tokenize` does not serve. From Python 3.12 it raises on the text of a magic, such as a lone quote,
and on 3.7 it alone takes twice as long as the whole check of depth.
"""

from __future__ import annotations

import re

from tfbridge._source.findings import UnreadableError

# LibCST's parser recurses in native code, where too deep a file ends the whole process.
MOST_BRACKETS, MOST_LINKS = 30, 300

_TOKEN = re.compile(
    r"""(?P<comment>\#[^\n]*)
    |(?P<string>'''(?:[^\\]|\\.)*?(?:'''|\\?\Z)|\"\"\"(?:[^\\]|\\.)*?(?:\"\"\"|\\?\Z)
        |'(?:[^\\'\n]|\\.)*'?|"(?:[^\\"\n]|\\.)*"?)
    |(?P<open>[(\[{])|(?P<close>[)\]}])|(?P<comma>[,;])|(?P<joined>\\\n)|(?P<end>\n)
    |(?P<link>[-+*/%@&|^~.]+?|<<|>>|\b(?:and|or|not|if|for|await)\b)
    |(?P<lambda>\blambda\b)|(?P<elif>\belif\b)""",
    re.VERBOSE | re.DOTALL,
)
_INDENT = re.compile(r"[ \t]*(?=[^\s#])")
_MAGIC = re.compile(
    r"([ \t]*)(?:[%!?]|[\w.]+(?:, *[\w.]+)* *= *[%!]|[\w.*]+\?\??[ \t]*$"
    r"|(?:pip3?|conda|cd|ls|cat|mkdir) +[-\w.~/\"'])(?:.*\\\n)*.*",
    re.MULTILINE,
)
_TIMED = re.compile(r"([ \t]*)%time (?!\s*(?:for|while|with|if)\b|\s*[-%!#]|\s*$)", re.MULTILINE)
# What is left of this magic is a comment, since it says which TensorFlow the notebook is for.
VERSION_MAGIC = re.compile(r"% ?tensorflow_version\b *(\d?)")
_CELL_MAGIC = re.compile(r"\s*%%(?!(?:time|timeit|capture|prun)\b)")


def without_magics(code: str) -> str:
    """The same lines, in which the Python that is left keeps its columns."""
    if _CELL_MAGIC.match(code):
        return "\n" * code.count("\n")
    parts, position = [], 0
    while position < len(code):
        timed, magic = _TIMED.match(code, position), _MAGIC.match(code, position)
        if timed:
            parts.append(f"{timed[1]}pass; ")
            position = timed.end()
        elif magic:
            version = VERSION_MAGIC.match(magic[0].lstrip())
            comment = f"  # {version[0].rstrip()}" if version else ""
            parts.append(f"{magic[1]}pass{comment}" + "\n" * magic[0].count("\n"))
            position = magic.end()
        end = _end_of_statement(code, position)
        parts.append(code[position:end])
        position = end
    return "".join(parts)


def _end_of_statement(code: str, start: int) -> int:
    depth = 0
    for token in _TOKEN.finditer(code, start):
        depth += {"open": 1, "close": -1}.get(str(token.lastgroup), 0)
        if token.lastgroup == "end" and depth <= 0:
            return token.end()
    return len(code)


def refuse_deep_nesting(code: str) -> None:
    """A link is whatever makes the tree one level deeper: an operator, a call, an `elif`."""
    blocks: list[list[int]] = [[0, 0]]  # Each open block's indent, and its run of `elif`s.
    links, lambdas = [0], 0
    for token in _TOKEN.finditer(code):
        kind = token.lastgroup
        if kind == "open":
            links[-1] += 1
            links.append(links[-1])
        elif kind == "close" and len(links) > 1:
            links.pop()
        elif kind == "comma":
            links[-1] = links[-2] if len(links) > 1 else 0
        elif kind in ("link", "string"):
            links[-1] += 1
            if kind == "string" and "f" in code[max(token.start() - 2, 0) : token.start()].lower():
                for field in re.findall(r"\{[^}]{30,}", token[0]):
                    _refuse_deep_field(field, code, token.start())
        elif kind == "lambda":
            lambdas += 1
        elif kind == "elif":
            blocks[-1][1] += 1
        elif kind == "end" and len(links) == 1:
            links, lambdas = [0], 0
            _follow_indent(blocks, code, token.end())
        depth = links[-1] + lambdas + blocks[-1][1]
        if max(len(links), len(blocks)) > MOST_BRACKETS + 1 or depth > MOST_LINKS:
            raise _too_deep(code, token.start())


def _refuse_deep_field(field: str, code: str, position: int) -> None:
    """An f-string's field is code too."""
    try:
        refuse_deep_nesting(field)
    except UnreadableError:
        raise _too_deep(code, position) from None


def _follow_indent(blocks: list[list[int]], code: str, start: int) -> None:
    indent = _INDENT.match(code, start)
    if indent is None:
        return
    while blocks[-1][0] > len(indent[0]):
        blocks.pop()
    if blocks[-1][0] < len(indent[0]):
        blocks.append([len(indent[0]), blocks[-1][1]])
    elif not code.startswith(("elif", "else"), indent.end()):
        blocks[-1][1] = blocks[-2][1] if len(blocks) > 1 else 0


def _too_deep(code: str, position: int) -> UnreadableError:
    return UnreadableError(
        f"This nests too deep. The limits are {MOST_BRACKETS} levels of brackets or blocks, and "
        f"{MOST_LINKS} chained operators, calls or `elif`s. Split it up.",
        code.count("\n", 0, position) + 1,
    )
