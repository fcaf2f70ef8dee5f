"""Reading tables that people type and spreadsheets save, and writing tables that spreadsheets open safely."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from wild_shared.errors import LabelError

MAX_TABLE_BYTES = 64 << 20
_SEPARATORS = (",", ";", "\t", "|", " ")
_TITLE_LINES = 200
"""How far down the header may stand."""
_SPREADSHEET_ERROR = re.compile(r"#(N/?[AV]|[A-Z/0]+[!?])")
_SYNONYMS = {"width": "w", "height": "h", "start": "start_frame", "end": "end_frame", "file": "video"}


@dataclass(frozen=True)
class Row:
    place: str
    """The file and row, for messages."""
    cells: dict[str, str]
    separator: str = ","

    def error(self, problem: str) -> LabelError:
        return LabelError(f"{self.place}: {problem}")

    def number(self, column: str) -> float:
        text = self.cells.get(column, "").replace("\N{MINUS SIGN}", "-")
        # Where commas separate the cells, a point is a decimal point.
        if re.fullmatch(r"[1-9]\d{0,2},\d{3}" if self.separator == "," else r"[1-9]\d?[.,]\d{3}", text):
            raise self.error(f"{column} is {text!r}, which may be thousands or decimals; write it without a separator")
        if not re.fullmatch(r"[+-]?(\d{1,15}([.,]\d*)?|[.,]\d+)([eE][+-]?\d{1,2})?", text):
            raise self.error(f"{column} is {repr(text) if text else 'empty'}; it should be a plain number")
        return float(text.replace(",", "."))

    def whole_number(self, column: str) -> int:
        value = self.number(column)
        if not value.is_integer():
            raise self.error(f"{column} is {self.cells[column]!r}; it should be a whole number")
        return int(value)


def read_table(
    path: Path, columns: Sequence[str], synonyms: Mapping[str, str] = _SYNONYMS, comment: str = "#"
) -> tuple[list[str], list[Row]]:
    """The header and the rows that are not blank or comments. The header must name `columns`, in any order and case."""
    try:
        if path.stat().st_size > MAX_TABLE_BYTES:
            raise LabelError(f"{path} is over {MAX_TABLE_BYTES >> 20} MiB; split it")
        text = path.read_text(encoding="utf-8-sig", errors="replace")
        for separator in _SEPARATORS:
            rows = _rows(text, separator)
            for line, cells in rows:
                header = [_column_name(cell, synonyms) for cell in cells]
                if set(columns) <= set(header):
                    return header, _body(path, header, rows, synonyms, comment, separator)
                if line >= _TITLE_LINES:
                    break
    except OSError as error:
        raise LabelError(f"cannot read {path} ({error.strerror}); check the path") from error
    except csv.Error as error:
        raise LabelError(f"{path} is not a table ({error}); save it as CSV UTF-8") from error
    raise LabelError(f"{path} has no header row with {', '.join(columns)}; add one, and save the file as CSV UTF-8")


def _rows(text: str, separator: str) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    for cells in reader:
        yield reader.line_num, [cell.strip(" \t\N{NO-BREAK SPACE}\N{ZERO WIDTH SPACE}\ufeff\x1a'") for cell in cells]


def _column_name(cell: str, synonyms: Mapping[str, str]) -> str:
    name = re.sub(r"[\s-]+", "_", cell.lower().lstrip("# "))
    return synonyms.get(name, name)


def _body(
    path: Path,
    header: list[str],
    rows: Iterator[tuple[int, list[str]]],
    synonyms: Mapping[str, str],
    comment: str,
    separator: str,
) -> list[Row]:
    if repeated := [name for name in header if name and header.count(name) > 1]:
        raise LabelError(f"{path} has two columns named {repeated[0]}; rename or delete one")
    body = []
    for line, cells in rows:
        if not any(cells) or [_column_name(cell, synonyms) for cell in cells] == header:
            continue
        if cells[0].startswith(comment) and not _SPREADSHEET_ERROR.fullmatch(cells[0]):
            continue
        row = Row(f"{path} row {line}", dict(zip(header, cells, strict=False)), separator)
        if any(cells[len(header) :]):
            raise row.error(f"it has {len(cells)} values under {len(header)} headings; quote values that hold a comma")
        body.append(row)
    return body


def format_table(columns: Sequence[str], rows: Iterable[Iterable[object]]) -> bytes:
    """CSV in which None is empty, truth is 1 or 0, and no text is a formula."""
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(columns)
    writer.writerows(map(_cell, row) for row in rows)
    # Excel takes a file for UTF-8 only if it is marked, and the mark trips other readers: it is there when needed.
    content = text.getvalue()
    return content.encode("ascii" if content.isascii() else "utf-8-sig", errors="replace")


def _cell(value: object) -> object:
    if isinstance(value, str):
        return f"'{value}" if value.lstrip().startswith(("=", "+", "-", "@")) else value
    return int(value) if isinstance(value, bool) else value
