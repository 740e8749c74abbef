"""Writes docs/reference/api.md from the public docstrings, which are in Google's style.

It reads the source and imports none of it, so it needs no TensorFlow and gives the same text on
every Python.
"""

from __future__ import annotations

import ast
import functools
import re
import textwrap
from pathlib import Path
from typing import Iterator, NamedTuple

ROOT = Path(__file__).resolve().parent.parent
PAGE = ROOT / "docs/reference/api.md"
MODULES = ("tfbridge", "tfbridge.logs", "tfbridge.testing")
# Users are handed the instances of the other classes, whose constructors are not public.
MADE_BY_USERS = ("LoopSession", "Optimizer")
LISTS = ("Args", "Attributes", "Raises")
SECTION = re.compile(r"^(Args|Attributes|Raises|Returns|Yields|Note|Examples?):\n", re.MULTILINE)

INTRODUCTION = """<!-- Written by scripts/generate_api.py. Edit the docstrings. -->

# API

`import tfbridge` does not import TensorFlow. `help()` shows the same text as this page. The
examples assume `import numpy as np`, `import tensorflow as tf`, `import tfbridge` and
`from tfbridge import LoopSession`. Exceptions are under [Errors and warnings](errors.md), and what
a batch may hold is under [Models, batches and results](models-and-batches.md).
"""


class Entry(NamedTuple):
    name: str
    is_member: bool
    # As a signature shows them. It is None for a property, or a class that users do not call.
    parameters: list[str] | None
    docstring: str

    def argument_names(self) -> list[str]:
        names = [parameter.partition("=")[0].lstrip("*") for parameter in self.parameters or []]
        return [name for name in names if name]


@functools.lru_cache(maxsize=None)
def parsed(module: str) -> ast.Module:
    path = ROOT.joinpath(*module.split("."))
    path = path / "__init__.py" if path.is_dir() else path.with_suffix(".py")
    return ast.parse(path.read_text("utf-8"))


def exported(module: str) -> list[str]:
    for node in parsed(module).body:
        if isinstance(node, ast.Assign) and getattr(node.targets[0], "id", "") == "__all__":
            return ast.literal_eval(node.value)
    raise LookupError(f"{module} has no __all__.")


def definition(module: str, name: str) -> tuple[str, ast.ClassDef | ast.FunctionDef] | None:
    """The module and the node that define a name, if that is a class or function of tfbridge."""
    for node in reversed(parsed(module).body):
        if isinstance(node, (ast.ClassDef, ast.FunctionDef)) and node.name == name:
            return module, node
    for node in ast.walk(parsed(module)):
        if isinstance(node, ast.ImportFrom) and node.module.startswith("tfbridge."):
            for alias in node.names:
                if (alias.asname or alias.name) == name:
                    return definition(node.module, alias.name)
    return None


def methods(module: str, node: ast.ClassDef) -> dict[str, ast.FunctionDef]:
    found = {}
    for item in node.body:
        if isinstance(item, ast.FunctionDef) and not decorators(item) & {"setter", "overload"}:
            found[item.name] = item
    for base in node.bases:
        inherited = definition(module, getattr(base, "id", ""))
        for name, method in (methods(*inherited) if inherited else {}).items():
            found.setdefault(name, method)
    return found


def decorators(node: ast.FunctionDef) -> set[str]:
    return {getattr(item, "attr", None) or getattr(item, "id", "") for item in node.decorator_list}


def parameters(node: ast.FunctionDef) -> list[str]:
    def shown(argument: ast.arg, default: ast.expr | None) -> str:
        if default is None:
            return argument.arg
        try:
            return f"{argument.arg}={ast.literal_eval(default)!r}"
        except ValueError:
            return f"{argument.arg}=..."

    given = node.args
    defaults = [None] * (len(given.args) - len(given.defaults)) + given.defaults
    found = list(map(shown, given.args, defaults))
    if given.vararg or given.kwonlyargs:
        found.append(f"*{given.vararg.arg}" if given.vararg else "*")
    found += map(shown, given.kwonlyargs, given.kw_defaults)
    if given.kwarg:
        found.append(f"**{given.kwarg.arg}")
    return found[1:] if found[:1] in (["self"], ["cls"]) else found


def class_entries(name: str, module: str, node: ast.ClassDef) -> Iterator[Entry]:
    members, docstring, arguments = methods(module, node), ast.get_docstring(node) or "", None
    if node.name in MADE_BY_USERS:
        arguments = parameters(members["__init__"])
        docstring = f"{docstring}\n\n{ast.get_docstring(members['__init__']) or ''}".strip()
    yield Entry(name, False, arguments, docstring)
    for member in members.values():
        if not member.name.startswith("_"):
            arguments = None if "property" in decorators(member) else parameters(member)
            text = ast.get_docstring(member) or ""
            yield Entry(f"{name}.{member.name}", True, arguments, text)


def entries() -> Iterator[Entry]:
    for public in MODULES:
        for name in exported(public):
            found = definition(public, name)
            if found is None or found[0] == "tfbridge.errors":
                continue
            module, node = found
            if isinstance(node, ast.ClassDef):
                yield from class_entries(f"{public}.{name}", module, node)
            else:
                text = ast.get_docstring(node) or ""
                yield Entry(f"{public}.{name}", False, parameters(node), text)


def sections(docstring: str) -> list[tuple[str, str]]:
    """Each section's title and its text. Text that is in no section has an empty title."""
    summary, *rest = SECTION.split(docstring + "\n")
    found = [("", summary)]
    for title, text in zip(rest[::2], rest[1::2]):
        indented = re.match(r"(?: .*\n|\n)*", text)[0]
        found += [(title, textwrap.dedent(indented)), ("", text[len(indented) :])]
    return [(title, text.strip()) for title, text in found if text.strip()]


def section_as_markdown(title: str, text: str) -> str:
    if title in LISTS:
        items = (" ".join(item.split()) for item in re.split(r"\n(?=\S)", text))
        lines = [re.sub(r"^([\w*., ]+):", r"`\1`:", item) for item in items]
        return f"**{title}**\n\n" + "\n".join(f"- {line}" for line in lines)
    if title.startswith("Example") and ">>> " not in text:
        text = f"```py\n{text}\n```"
    text = re.sub(r"(?m)^>>> .*(\n.+)*", lambda code: f"```pycon\n{code[0]}\n```", text)
    text = text.replace("```\n\n```pycon\n", "\n")
    if title.startswith("Example"):
        return f"**{title}**\n\n{text}"
    return f"**{title}:** {text}" if title else text


def page() -> str:
    blocks = []
    for entry in entries():
        name = entry.name.partition(".")[2]
        blocks.append(f"{'###' if entry.is_member else '##'} {name}")
        if entry.parameters is not None:
            call = f"{name.rpartition('.')[2]}({', '.join(entry.parameters)})"
            blocks.append(f"```py\n{textwrap.fill(call, 100, subsequent_indent='    ')}\n```")
        blocks += [section_as_markdown(*section) for section in sections(entry.docstring)]
    return INTRODUCTION + "\n" + "\n\n".join(blocks) + "\n"


if __name__ == "__main__":
    PAGE.write_bytes(page().encode())
