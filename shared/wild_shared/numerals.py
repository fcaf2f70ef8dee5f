"""Numbers as spreadsheets write them in any country, where a point or a comma marks decimals or groups thousands."""

import re
from collections.abc import Iterable

_PLAIN = re.compile(r"[+-]?(\d{1,15}([.,]\d*)?|[.,]\d+)([eE][+-]?\d{1,2})?")
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}([.,'\N{RIGHT SINGLE QUOTATION MARK}\s])\d{3}(?:\1\d{3}){0,3}(?!\1)([.,]\d*)?")
_OTHER_MARK = {".": ",", ",": "."}


def readings(text: str) -> dict[str, float]:
    """Each value that the text may have, by the decimal mark that it takes; by "" if either will do."""
    text, found = text.replace("\N{MINUS SIGN}", "-"), {}
    if _PLAIN.fullmatch(text):
        found["." if "." in text else "," if "," in text else ""] = float(text.replace(",", "."))
    if grouped := _GROUPED.fullmatch(text):
        mark = grouped[2][0] if grouped[2] else _OTHER_MARK.get(grouped[1], "")
        found[mark] = float(text.replace(grouped[1], "").replace(",", "."))
    return found


def decimal_mark(numbers: Iterable[str], counts: Iterable[str]) -> str | None:
    """The mark of the texts that have one reading, or of `counts` one that is whole. None if they show none or both."""
    found = [[*readings(text)] for text in set(numbers)]
    found += [[mark for mark, value in readings(text).items() if value.is_integer()] for text in set(counts)]
    marks = {only[0] for only in found if len(only) == 1} - {""}
    return marks.pop() if len(marks) == 1 else None
