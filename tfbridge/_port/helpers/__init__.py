"""The code that a port may need beside it. These modules are read as text, and never imported."""

from __future__ import annotations

import ast
import re
from pathlib import Path
from typing import Collection

import libcst as cst

_HEADER = '"""What this program needs of TensorFlow 1.x, in TensorFlow 2. It is yours to edit."""\n'
_IMPORTS = (
    ("annotations", "from __future__ import annotations\n\n"),
    *(
        (name, f"import {name}\n")
        for name in ("collections", "contextlib", "json", "math", "os", "random", "re", "weakref")
    ),
    ("keras", "import keras\n"),
    ("tf", "import tensorflow as tf\n"),
    ("tfbridge", "import tfbridge\n"),
)
_TYPES = ("Any", "Callable", "ClassVar", "Hashable", "Iterator", "NamedTuple", "Sequence")


def definitions() -> dict[str, str]:
    """The source of each helper, in an order in which they can be defined."""
    found = {}
    for path in sorted(Path(__file__).parent.glob("[a-z]*.py")):
        module = cst.parse_module(path.read_text("utf-8"))
        for statement in module.body:
            code = module.code_for_node(statement).strip("\n")
            named = re.search(r"(?m)^(?:def |class )(\w+)|^(\w+) = ", code)
            if named:
                found[named[1] or named[2]] = code
    return found


def helpers_module(names: Collection[str]) -> str:
    """A module with these helpers, and those that they use."""
    known, wanted = definitions(), list(names)
    for name in wanted:
        wanted += _names_in(known[name]).intersection(known).difference(wanted)
    code = "\n\n\n".join(text for name, text in known.items() if name in wanted)
    used = {"annotations", *_names_in(code)}
    lines = [line for name, line in _IMPORTS if name in used]
    types = ", ".join(name for name in _TYPES if name in used)
    standard = [line for line in lines if not re.search("keras|tf", line)]
    standard += [f"from typing import {types}\n"] * bool(types)
    imports = "".join([*standard, "\n", *(line for line in lines if line not in standard)])
    return re.sub(r"\n{3,}(?=import)", "\n\n", f"{_HEADER}\n{imports}") + f"\n\n{code}\n"


def _names_in(code: str) -> set[str]:
    return {node.id for node in ast.walk(ast.parse(code)) if isinstance(node, ast.Name)}
