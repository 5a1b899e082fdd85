"""What the text of one cell means."""

import math
import re

# Spreadsheets write their errors with a leading #.
_MISSING = re.compile(r"|n/?a|nan|null|[-?.\u2013\u2014]|#(n/a|nv|[\w/]+[!?])", re.I)
_PLAIN = str.maketrans("\u2212\u00a0\u202f\u2009\u2019'\uff0e\uff0c", "-     .,")
_NUMBER = {
    mark: re.compile(
        rf"[-+]?(?=[{mark}]?\d)"
        rf"(\d*|[1-9]\d{{0,2}}(?P<group>[ {other}])\d{{3}}((?P=group)\d{{3}})*(?!.*[eE]))"
        rf"([{mark}]\d*)?([eE][-+]?\d+)?(?P<percent> ?%)?"
    )
    for mark, other in (".,", ",.")
}


def number(cell: str, decimal: str) -> float | None:
    """The value of a cell under this decimal mark: NaN if it is missing, None if it is text."""
    if "_" not in cell and (decimal == "." or "." not in cell):
        try:
            return float(cell.replace(decimal, ".") or "nan")
        except ValueError:
            pass
    cell = cell.strip().translate(_PLAIN)
    if _MISSING.fullmatch(cell):
        return math.nan
    cell = cell.strip("$€£¥₹ ")
    if not (match := _NUMBER[decimal].fullmatch(cell)):
        return None
    value = float(cell.rstrip(" %").replace(match["group"] or " ", "").replace(decimal, "."))
    return value / 100 if match["percent"] else value


def any_number(cell: str) -> float | None:
    """As `number`, under whichever decimal mark fits."""
    value = number(cell, ".")
    return number(cell, ",") if value is None else value


def decimal_marks(cell: str) -> str:
    """The marks under which the cell is a number, or none if the mark makes no difference."""
    if "." not in cell and "," not in cell:
        return ""
    values = {mark: number(cell, mark) for mark in ".,"}
    return "".join(m for m, value in values.items() if value is not None and not math.isnan(value))
