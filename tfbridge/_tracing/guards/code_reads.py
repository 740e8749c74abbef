"""Finds, without running a function, the names through which it can read Python values."""

from __future__ import annotations

import ast
import dis
import functools
import linecache
import types
from typing import Iterator, NamedTuple, Sequence

_VARIABLE_LOADS = ("LOAD_GLOBAL", "LOAD_NAME", "LOAD_DEREF")
_ATTRIBUTE_LOADS = ("LOAD_ATTR", "LOAD_METHOD", "LOAD_SUPER_ATTR", "IMPORT_FROM")
_CALLS = ("CALL_FUNCTION", "PRECALL", "CALL")
_ARRAY_METADATA = ("shape", "ndim", "size", "dtype")
# With these, code can ask for an attribute that does not exist yet.
_OPTIONAL_READS = frozenset({"getattr", "hasattr", "AttributeError", "Exception", "globals", "dir"})
# These read every attribute of an object.
_WHOLE_READS = frozenset({"vars", "__dict__", "asdict", "astuple"})


class Reads(NamedTuple):
    """What a function and the functions nested in it can read."""

    global_names: tuple[str, ...]
    # It includes `strings`, since one of those may be given to `getattr`.
    attributes: frozenset[str]
    strings: frozenset[str]
    # The variables and attributes of which more than the length or shape is used.
    contents: frozenset[str]
    imports: tuple[str, ...]
    has_optional_reads: bool
    has_computed_names: bool


def _code_objects(code: types.CodeType) -> Iterator[types.CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _code_objects(constant)


def _strings_in(constants: Sequence[object]) -> Iterator[str]:
    for constant in constants:
        if isinstance(constant, tuple):
            yield from _strings_in(constant)
        elif isinstance(constant, str) and constant.isidentifier():
            yield constant


def _is_only_measured(instructions: Sequence[dis.Instruction], index: int) -> bool:
    """Whether the value loaded here goes straight to `len(...)`, `.shape` or the like."""
    following = instructions[index + 1]
    if following.opname == "LOAD_ATTR":
        return following.argval in _ARRAY_METADATA
    while instructions[index].opname == "LOAD_ATTR":
        index -= 1
    callee = instructions[index - 1]
    is_len = (callee.opname, callee.argval) == ("LOAD_GLOBAL", "len")
    return is_len and following.opname in _CALLS and following.arg == 1


def _computes_a_name(code: types.CodeType) -> bool:
    """Whether `getattr` is given anything but a literal. Without the source, it may be."""
    try:
        tree = ast.parse("".join(linecache.getlines(code.co_filename)))
    except (SyntaxError, ValueError):
        return True
    lines = {line for inner in _code_objects(code) for _, line in dis.findlinestarts(inner)}
    names = [
        node.args[1]
        for node in ast.walk(tree)
        if isinstance(node, ast.Call) and node.lineno in lines and node.args[1:]
        if getattr(node.func, "id", None) == "getattr"
    ]
    return not names or any(type(name).__name__ not in ("Constant", "Str") for name in names)


@functools.lru_cache(maxsize=1024)
def reads_of(code: types.CodeType) -> Reads:
    global_names: dict[str, None] = {}
    attributes: set[str] = set()
    strings: set[str] = set()
    contents: set[str] = set()
    imports: list[str] = []
    for inner in _code_objects(code):
        instructions = list(dis.get_instructions(inner))
        for index, instruction in enumerate(instructions):
            if instruction.opname in _ATTRIBUTE_LOADS:
                attributes.add(instruction.argval)
            elif instruction.opname not in _VARIABLE_LOADS:
                continue
            elif instruction.opname != "LOAD_DEREF":
                global_names[instruction.argval] = None
            if not _is_only_measured(instructions, index):
                contents.add(instruction.argval)
        imports += [each.argval for each in instructions if each.opname == "IMPORT_NAME"]
        strings.update(_strings_in(inner.co_consts))
    used = attributes.union(global_names)
    return Reads(
        tuple(global_names),
        frozenset(attributes | strings),
        frozenset(strings),
        frozenset(contents | strings),
        tuple(imports),
        has_optional_reads=bool(used & (_OPTIONAL_READS | _WHOLE_READS)),
        has_computed_names=bool(used & _WHOLE_READS)
        or ("getattr" in global_names and _computes_a_name(code)),
    )
