"""A script or notebook as one piece of Python, and the way from that back to the file's bytes."""

from __future__ import annotations

import contextlib
import itertools
import json
import os
import re
import secrets
import stat
import sys
import tokenize
from typing import IO, Iterable

from tfbridge._base.archive import replacing
from tfbridge._source.files import notebooks
from tfbridge._source.files.lexing import without_magics
from tfbridge._source.findings import Edit, Location, Position, UnreadableError
from tfbridge.errors import FileError

LARGEST_CODE, LARGEST_NOTEBOOK = 500_000, 100_000_000
_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")
_LINE_END = re.compile(r"\r\n|\r|\n")
_STARTS_INDENTED = re.compile(r"(?:[ \t]*(?:#.*)?\n)*[ \t]+[^\s#]")


def is_notebook(path: str) -> bool:
    return path.lower().endswith(".ipynb")


def read_bytes(path: str) -> bytes:
    limit = LARGEST_NOTEBOOK if is_notebook(path) else LARGEST_CODE
    try:
        status = os.stat(path)
        if stat.S_ISDIR(status.st_mode):
            os.listdir(path)  # For the reason that it was not walked.
        if not stat.S_ISREG(status.st_mode):
            raise UnreadableError("This is not a plain file. Give a script, notebook or folder.")
        if status.st_size > limit:
            raise _too_large(limit)
        with open(path, "rb") as file:
            return file.read()
    except OSError as error:
        raise UnreadableError(f"This cannot be read: {error.strerror}.") from None


def write_bytes(path: str, new: bytes, old: bytes) -> None:
    """The file keeps its owner, its permissions and its links. If this fails, it keeps `old`."""
    try:
        # The superuser has access to every file, so the mode is asked too.
        if not os.access(path, os.W_OK) or not os.stat(path).st_mode & 0o222:
            raise UnreadableError("This file is read-only, and is unchanged. Make it writable.")
        if _is_like_a_new_file(path):
            with replacing(path) as file:
                file.write(new)
        else:
            _write_in_place(path, new, old)
    except FileError as error:
        raise UnreadableError(str(error)) from None
    except OSError as error:
        raise UnreadableError(f"Cannot write this, so it is unchanged: {error.strerror}.") from None


def _is_like_a_new_file(path: str) -> bool:
    """Whether a file that took its place would lose nothing. Only Linux shows all of that."""
    if sys.platform != "linux":
        return False
    status, folder = os.stat(path), os.stat(os.path.dirname(os.path.realpath(path)))
    is_ours = status.st_uid == os.geteuid() and status.st_gid == os.getegid() == folder.st_gid
    attributes = []
    with contextlib.suppress(OSError):  # A disk that has none.
        attributes = os.listxattr(path)
    return is_ours and status.st_nlink == 1 and not attributes


def _write_in_place(path: str, new: bytes, old: bytes) -> None:
    """A copy lies beside the file for as long as the file is not whole."""
    copy = f"{os.path.realpath(path)}.{secrets.token_hex(4)}.original"
    with open(path, "r+b", buffering=0) as file:
        is_whole = True
        try:
            with open(copy, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as spare:
                _fill(spare, old)
            is_whole = False
            try:
                _fill(file, new)
            except BaseException:
                _fill(file, old)
                is_whole = True
                raise
            is_whole = True
        except OSError as error:
            if is_whole:
                raise
            raise FileError(
                f"Cannot write this: {error.strerror}. Its text is in {copy}."
            ) from None
        finally:
            if is_whole:
                with contextlib.suppress(OSError):
                    os.remove(copy)


def _fill(file: IO[bytes], data: bytes) -> None:
    file.seek(0)
    while file.tell() < len(data):
        file.write(data[file.tell() :])
    file.truncate()
    os.fsync(file.fileno())


def _too_large(limit: int) -> UnreadableError:
    return UnreadableError(f"This is over the limit of {limit:,} bytes. Split it, or ignore it.")


class Document:
    """`code` has plain line ends and no magics, and its Python is in the file's own columns."""

    def __init__(self, path: str, data: bytes) -> None:
        self.path, self.data, self.is_notebook = path, data, is_notebook(path)
        self._text, self._encoding = _decode(data, self.is_notebook)
        whole = notebooks.Cell(None, self._text, 0, len(self._text))
        self._cells = notebooks.code_cells(self._text) if self.is_notebook else [whole]
        if sum(len(cell.code) for cell in self._cells) > LARGEST_CODE:
            raise _too_large(LARGEST_CODE)
        # For each line of `code`: its cell, its number there, and its offset in the cell.
        self._origins: list[tuple[int, int, int]] = []
        parts = []
        for index, cell in enumerate(self._cells):
            lengths = map(len, _LINE.findall(cell.code))
            code = _LINE_END.sub("\n", cell.code)
            code = code if code.endswith("\n") or not code else f"{code}\n"
            if self.is_notebook:
                code = without_magics(code)
                # IPython lets a whole cell be indented.
                parts.append("if True:\n" if _STARTS_INDENTED.match(code) else "\n")
                self._origins.append((index, 1, 0))
            parts.append(f"{code}\n")
            offsets = [0, *itertools.accumulate(lengths)]
            self._origins.extend((index, n, offset) for n, offset in enumerate(offsets, start=1))
        self.code = "".join(parts)
        self.lines = self.code.split("\n")

    def source(self) -> str:
        """The code as it was written, magics included."""
        return "\n".join(cell.code for cell in self._cells)

    def location(self, point: Position) -> Location:
        index, line, _ = self._origins[min(point[0], len(self._origins)) - 1]
        return Location(self.path, self._cells[index].number, line, point[1] + 1)

    def edited(self, edits: Iterable[Edit]) -> bytes:
        """The file with these edits, and every other byte as it was."""
        by_cell: dict[int, list[tuple[int, int, str]]] = {}
        for start, end, new in edits:
            index, _, offset = self._origins[start[0] - 1]
            span = offset + start[1], self._origins[end[0] - 1][2] + end[1]
            by_cell.setdefault(index, []).append((*span, new))
        changes = []
        for index, spans in by_cell.items():
            cell = self._cells[index]
            code = _spliced(cell.code, [_with_line_ends(cell.code, *span) for span in spans])
            if self.is_notebook:
                code = notebooks.as_stored(code, self._text[cell.start : cell.end])
            changes.append((cell.start, cell.end, code))
        if self._text.encode(self._encoding) != self.data:
            raise UnreadableError(f"Writing {self._encoding} would alter it. Save it as UTF-8.")
        return _spliced(self._text, changes).encode(self._encoding)


def _with_line_ends(code: str, start: int, end: int, new: str) -> tuple[int, int, str]:
    ending = _LINE_END.search(code, start) or _LINE_END.search(code)
    return start, end, new.replace("\n", ending[0] if ending else "\n")


def _spliced(text: str, changes: Iterable[tuple[int, int, str]]) -> str:
    parts, position = [], 0
    for start, end, new in sorted(changes):
        parts += [text[position:start], new]
        position = end
    return "".join([*parts, text[position:]])


def _decode(data: bytes, is_json: bool) -> tuple[str, str]:
    if not is_json and b"\0" in data:
        raise UnreadableError(
            "This is binary or UTF-16, which Python cannot run. Save it as UTF-8."
        )
    encoding: str
    try:
        if is_json:
            encoding = json.detect_encoding(data)
        else:
            # A coding line may itself hold text in the encoding that it names.
            head = [re.sub(rb"[\x80-\xff]", b"?", line) for line in data.splitlines(True)[:2]]
            encoding = tokenize.detect_encoding(iter(head).__next__)[0]
            encoding = "utf-8-sig" if data.startswith(b"\xef\xbb\xbf") else encoding
        return data.decode(encoding), encoding
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        problem = f"Line {line} is not {error.encoding}"
    except (SyntaxError, LookupError, UnicodeError) as error:
        problem = f"Its coding line is wrong ({error})"
    remedy = "" if is_json else ", or name its encoding, as in `# coding: latin-1`"
    raise UnreadableError(f"{problem}. Save it as UTF-8{remedy}.")
