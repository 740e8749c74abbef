"""A CSV file that only grows, and that a spreadsheet may save again between two rows."""

from __future__ import annotations

import codecs
import collections
import csv
import io
import itertools
import re
from typing import IO, Any, Collection, Iterable, Mapping

from tfbridge._base.user_code import warn
from tfbridge._tf import file_systems
from tfbridge.errors import FileError, TfBridgeWarning

_FORMULA = re.compile(r"[\t\r]|\s*[-=+@]")
_LINE_END = re.compile(r"\r\n|\r|\n")
_REMEDY = "Give another file, or save this one as comma-separated UTF-8 with its header first."


class CsvFile:
    """It is open only during `append`, so other programs can read, move or replace it."""

    def __init__(self, path: str) -> None:
        self._path = path
        self.columns: list[str] = []
        self._line_end = "\n"
        self._left_as: tuple[int, int] | None = None
        self._is_known_as_utf8 = self._has_warned = False

    def append(self, row: Mapping[str, Any], optional: Collection[str]) -> None:
        """A file without a column for an `optional` name gets a warning and not an error."""
        try:
            state = self._state()
            start = self._start(row, size=state[0]) if state != self._left_as else ""
            self._left_as = None  # Until the row is whole on the disk.
            text = start + self._line(self._in_order(row, optional))
            if not text.isascii() and state[0]:
                self._require_utf8()
            file_systems.append(self._path, text.encode("utf-8", "backslashreplace"))
            self._left_as = self._state()
        except csv.Error as error:
            raise FileError(f"The log {self._path} is no CSV ({error}). {_REMEDY}") from None
        except FileError:
            raise
        except OSError as error:
            hint = " Is it open in another program?" * isinstance(error, PermissionError)
            raise FileError(f"Cannot write the log {self._path}: {error.strerror}.{hint}") from None

    def _state(self) -> tuple[int, int]:
        try:
            return file_systems.size_and_time(self._path)
        except FileNotFoundError:
            return 0, 0

    def _open_to_read(self) -> IO[str]:
        file = file_systems.open_to_read(self._path)
        return io.TextIOWrapper(file, encoding="utf-8-sig", errors="replace", newline="")

    def _start(self, row: Mapping[str, Any], size: int) -> str:
        """Learn the columns. Gives what must precede the row: a header, or a cut row's end."""
        self._is_known_as_utf8 = False
        self.columns, self._line_end = [], "\n"
        if size:
            with self._open_to_read() as file:
                rows = csv.reader(line.replace("\0", "\ufffd") for line in file)
                self.columns = next(filter(any, rows), [])
                file.seek(0)
                ending = _LINE_END.search(re.sub(r'"[^"]*"', "", file.read(1 << 20)))
            self._line_end = ending[0] if ending else "\n"
        if self.columns:
            return self._missing_end(size)
        self.columns = list(map(escaped, row))
        return self._missing_end(size) + self._line(row)

    def _missing_end(self, size: int) -> str:
        if not size:
            return ""
        with file_systems.open_to_read(self._path) as raw:
            raw.seek(max(size - len(codecs.BOM_UTF8), 0))
            tail = raw.read()
        if tail == codecs.BOM_UTF8 or tail.endswith((b"\n", b"\r")):
            return ""
        with self._open_to_read() as file:
            # An empty line is a row of its own, unless a quote is still open.
            lines = itertools.chain((line.replace("\0", "") for line in file), ["\n"])
            (last,) = collections.deque(csv.reader(lines), maxlen=1)
        return '"' * bool(last) + self._line_end

    def _in_order(self, row: Mapping[str, Any], optional: Collection[str]) -> list[Any]:
        places = _places(row, self.columns)
        missing = [name for name in row if name not in places]
        if not set(missing).issubset(optional):
            raise FileError(
                f"The log {self._path} has the columns {[c[:60] for c in self.columns[:20]]}, and "
                f"this result needs {list(row)}. {_REMEDY}"
            )
        if missing and not self._has_warned:
            self._has_warned = True
            warn(
                f"The log {self._path} has no column for {missing}, so that is left out. Give "
                "another file to keep it.",
                TfBridgeWarning,
            )
        values = {place: row[name] for name, place in places.items()}
        return [values.get(place, "") for place in range(len(self.columns))]

    def _line(self, values: Iterable[Any]) -> str:
        line = io.StringIO()
        # The writer quotes only the line breaks that are part of its own line end.
        csv.writer(line, lineterminator="\r\n").writerow(map(escaped, values))
        return line.getvalue()[:-2] + self._line_end

    def _require_utf8(self) -> None:
        """Two encodings in one file cannot both be read."""
        if not self._is_known_as_utf8:
            try:
                with file_systems.open_to_read(self._path) as file:
                    collections.deque(codecs.iterdecode(file, "utf-8"), maxlen=0)
            except UnicodeDecodeError:
                raise FileError(f"The log {self._path} is not UTF-8. {_REMEDY}") from None
            self._is_known_as_utf8 = True


def escaped(value: Any) -> Any:
    """Text that a spreadsheet does not take for a formula, and that every reader accepts."""
    value = value.decode(errors="replace") if isinstance(value, bytes) else value
    if not isinstance(value, str):
        return value
    return "'" * bool(_FORMULA.match(value)) + value.replace("\0", "\ufffd")


def _places(names: Collection[str], columns: list[str]) -> dict[str, int]:
    """Each name's column: the one spelt as it is written, or else as a spreadsheet leaves it."""
    places: dict[str, int] = {}
    for spelling in (str, _loosely):
        if len(places) == len(names):
            break
        free = collections.defaultdict(list)
        for place in sorted(set(range(len(columns))).difference(places.values())):
            free[spelling(columns[place])].append(place)
        for name in names:
            candidates = free[spelling(escaped(name))]
            if candidates and name not in places:
                places[name] = candidates.pop(0)
    return places


def _loosely(name: str) -> str:
    return " ".join(name.lstrip("'").split())
