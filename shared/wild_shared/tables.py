"""Reading tables that people type and spreadsheets save, and writing tables that spreadsheets open safely."""

import csv
import io
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain
from operator import eq
from pathlib import Path

from wild_shared.errors import LabelError
from wild_shared.numerals import decimal_mark, readings

MAX_TABLE_BYTES = 64 << 20
_SEPARATORS = (",", ";", "\t", "|", " ")
_TITLE_LINES = 200
"""How far down the header may stand."""
_SPREADSHEET_ERROR = re.compile(r"#(N/?[AV]|[A-Z/0]+[!?])")
_SPACING = re.compile(r"[\s-]+")
_FORMULA = ("=", "+", "-", "@")
"""What a spreadsheet takes for the start of one."""
_COUNTS = ("frame", "start_frame", "end_frame")
_SYNONYMS = {
    "width": "w",
    "height": "h",
    "start": "start_frame",
    "end": "end_frame",
    "file": "video",
    "presence": "present",
}


@dataclass(eq=False)
class _Table:
    path: Path
    separator: str
    numeric: Sequence[str]
    rows: list["Row"] = field(default_factory=list)

    @cached_property
    def decimal_mark(self) -> str | None:
        cells = {column: [row.cells.get(column, "") for row in self.rows] for column in self.numeric}
        counts = (texts for column, texts in cells.items() if column in _COUNTS)
        return decimal_mark(chain(*cells.values()), chain(*counts))


@dataclass(frozen=True, slots=True)
class Row:
    table: _Table
    line: int
    cells: dict[str, str]

    def error(self, problem: str) -> LabelError:
        return LabelError(f"{self.table.path} row {self.line}: {problem}")

    def number(self, column: str, possible: Callable[[float], bool] = lambda _: True) -> float:
        """For 1.067 or 1,067, the table's other numbers decide or, failing them, which reading is `possible`."""
        text = self.cells.get(column, "")
        values = readings(text)
        if not values:
            raise self.error(f"{column} is {repr(text) if text else 'empty'}; it should be a plain number")
        if len(values) == 1:
            return values.popitem()[1]
        # Where commas separate the cells, a point is a decimal point.
        if mark := self.table.decimal_mark or ("." if self.table.separator == "," and "." in text else None):
            return values[mark]
        if len(fitting := list(filter(possible, values.values()))) != 1:
            raise self.error(f"{column} is {text!r}, which may be thousands or decimals; write it without a separator")
        return fitting[0]

    def whole_number(self, column: str) -> int:
        value = self.number(column, float.is_integer)
        if not value.is_integer():
            raise self.error(f"{column} is {self.cells[column]!r}; it should be a whole number")
        return int(value)


def read_table(
    path: Path,
    columns: Sequence[str],
    synonyms: Mapping[str, str] = _SYNONYMS,
    comment: str = "#",
    numeric: Sequence[str] | None = None,
) -> tuple[list[str], list[Row]]:
    """The header and the rows that are not blank or comments. The header must name `columns`, in any order and case.

    `numeric` are the columns that hold numbers, if those are not `columns`.
    """
    try:
        text = read_text(path, MAX_TABLE_BYTES)
        for separator in _SEPARATORS:
            lines = _lines(text, separator)
            for line, cells in lines:
                header = [_column_name(cell, synonyms) for cell in cells]
                if set(columns) <= set(header):
                    table = _Table(path, separator, numeric or columns)
                    table.rows += _body(table, header, lines, synonyms, comment)
                    return header, table.rows
                if line >= _TITLE_LINES:
                    break
    except csv.Error as error:
        raise LabelError(f"{path} is not a table ({error}); save it as CSV UTF-8") from error
    raise LabelError(f"{path} has no header row with {', '.join(columns)}; add one, and save the file as CSV UTF-8")


def read_bytes(path: Path, limit: int) -> bytes:
    """A user's file of at most `limit` bytes. Raises LabelError."""
    try:
        if path.stat().st_size > limit:
            raise LabelError(f"{path} is over {limit >> 20} MiB; split it")
        return path.read_bytes()
    except OSError as error:
        raise LabelError(f"cannot read {path} ({error.strerror}); check the path") from error


def read_text(path: Path, limit: int = MAX_TABLE_BYTES) -> str:
    return read_bytes(path, limit).decode("utf-8-sig", errors="replace")


def _lines(text: str, separator: str) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(text, newline=None), delimiter=separator, skipinitialspace=True)
    for cells in reader:
        yield reader.line_num, [cell.strip(" \t\N{NO-BREAK SPACE}\N{ZERO WIDTH SPACE}\ufeff\x1a'") for cell in cells]


def _column_name(cell: str, synonyms: Mapping[str, str]) -> str:
    name = _SPACING.sub("_", cell.lower().lstrip("# "))
    return synonyms.get(name, name)


def _body(
    table: _Table, header: list[str], lines: Iterator[tuple[int, list[str]]], synonyms: Mapping[str, str], comment: str
) -> Iterator[Row]:
    if repeated := [name for name, count in Counter(header).items() if name and count > 1]:
        raise LabelError(f"{table.path} has two columns named {repeated[0]}; rename or delete one")
    for line, cells in lines:
        names = (_column_name(cell, synonyms) for cell in cells)
        if not any(cells) or (len(cells) == len(header) and all(map(eq, names, header))):
            continue
        if cells[0].startswith(comment) and not _SPREADSHEET_ERROR.fullmatch(cells[0]):
            continue
        row = Row(table, line, dict(zip(header, cells, strict=False)))
        if any(cells[len(header) :]):
            raise row.error(f"it has {len(cells)} values under {len(header)} headings; quote values that hold a comma")
        yield row


def format_table(columns: Sequence[str], rows: Iterable[Iterable[object]]) -> bytes:
    """CSV in which None is empty, truth is 1 or 0, and no text is a formula."""
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(columns)
    writer.writerows(zip(*map(_safe_column, zip(*rows, strict=True)), strict=True))
    # Excel takes a file for UTF-8 only if it is marked, and the mark trips other readers: it is there when needed.
    content = text.getvalue()
    return content.encode("ascii" if content.isascii() else "utf-8-sig", errors="replace")


def _safe_column(values: Sequence[object]) -> Sequence[object]:
    """Most columns need no change, which their distinct values show at once."""
    formulas = {value for value in set(values) if isinstance(value, str) and value.lstrip().startswith(_FORMULA)}
    if not formulas and bool not in map(type, values):
        return values
    return [int(value) if isinstance(value, bool) else f"'{value}" if value in formulas else value for value in values]
