"""The code cells of a notebook, formats 1 to 4, and where each one's source lies in the JSON."""

from __future__ import annotations

import json
import re
from typing import Iterator, NamedTuple

from tfbridge._source.findings import UnreadableError

_BETWEEN_VALUES = re.compile(r"[\s,:]*")
_PROSE = ("markdown", "raw", "heading", "html", "text", "plaintext")
_DECODER = json.JSONDecoder()


class Cell(NamedTuple):
    number: int | None  # Among all cells, from 1. A script is one cell without a number.
    code: str
    start: int
    end: int


def code_cells(text: str) -> list[Cell]:
    try:
        return list(_code_cells(text))
    except json.JSONDecodeError as error:
        problem = f"{error.msg} at line {error.lineno}"
    except (AttributeError, LookupError, TypeError, ValueError, RecursionError):
        problem = "its cells are missing or malformed"
    raise UnreadableError(f"This is not a whole notebook: {problem}. Save it again from Jupyter.")


def _code_cells(text: str) -> Iterator[Cell]:
    notebook = json.loads(text)
    metadata = notebook.get("metadata", {})
    language = metadata.get("kernelspec", {}).get("language") or "python"
    if not metadata.get("language_info", {}).get("name", language).lower().startswith("python"):
        return
    sheets = [text.index("{")]
    if "worksheets" in notebook:
        sheets = [start for start, _ in _items(text, _members(text, sheets[0])["worksheets"][0])]
    cells = [cell for sheet in sheets for cell in _items(text, _members(text, sheet)["cells"][0])]
    for number, (start, _) in enumerate(cells, start=1):
        members = _members(text, start)
        key = next((key for key in ("source", "input", "code") if key in members), None)
        kind = json.loads(text[slice(*members["cell_type"])])
        if kind != "code" and kind not in _PROSE:
            raise UnreadableError(f"Cell {number} has the unknown type {kind!r}. Correct it.")
        if key and kind == "code":
            source = json.loads(text[slice(*members[key])])
            joint = "\n" if key != "source" and _lacks_line_ends(source) else ""
            yield Cell(number, joint.join(source), *members[key])


def _lacks_line_ends(source: object) -> bool:
    """As format 2 stores lines."""
    return isinstance(source, list) and len(source) > 1 and "\n" not in "".join(source)


def _items(text: str, start: int) -> Iterator[tuple[int, int]]:
    """The span of each value, and of each key, in the list or object that opens at `start`."""
    if text[start] not in "[{":
        raise TypeError
    end = start + 1
    while True:
        start = _BETWEEN_VALUES.match(text, end).end()  # type: ignore[union-attr]
        if text[start] in "]}":
            return
        end = _DECODER.raw_decode(text, start)[1]
        yield start, end


def _members(text: str, start: int) -> dict[str, tuple[int, int]]:
    spans = list(_items(text, start))
    return {json.loads(text[slice(*key)]): value for key, value in zip(spans[::2], spans[1::2])}


def as_stored(code: str, old: str) -> str:
    """The JSON for a cell's new code, laid out as its `old` JSON was."""
    source = json.loads(old)
    if isinstance(source, str):
        return json.dumps(code, ensure_ascii=old.isascii())
    spans = list(_items(old, 0))
    spellings = {line: old[start:end] for line, (start, end) in zip(source, spans)}
    lines = code.split("\n") if _lacks_line_ends(source) else re.findall(r".*\n|.+", code)
    opening, closing = old[: spans[0][0]], old[spans[-1][1] :]
    separator = old[spans[0][1] : spans[1][0]] if spans[1:] else f",{opening[1:]}"
    stored = (spellings.get(line) or json.dumps(line, ensure_ascii=old.isascii()) for line in lines)
    return opening + separator.join(stored) + closing
