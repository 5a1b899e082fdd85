"""Finds the table in the first lines of a text file: its separator, header and label columns."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pynmf.files._cells import any_number, number

_DIGIT = re.compile(r"\d")
_ID = re.compile(r"(.+[ _.])?id", re.I)
_CLOCK = re.compile(
    r"(index|no\.?|#|row|sample|frame|t|time(stamp)?|date|day|year)( ?[(\[_].*)?", re.I
)


class Row(NamedTuple):
    line: int
    cells: list[str]


@dataclass
class Layout:
    """Where the numbers are. Columns in neither list are empty."""

    start: int  # The line of the first row of numbers, from 1.
    width: int
    numeric: list[int]
    textual: list[int]
    names: list[str]  # One for each of `width` columns, or none.
    notes: list[str]


def split_rows(lines: Iterable[str], separator: str, first: int) -> Iterator[Row]:
    """The rows that hold anything. `first` is the number of the first line."""
    if separator == " ":
        lines = (line.replace("\t", " ").strip() for line in lines)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    line = first
    try:
        for cells in reader:
            if any(map(str.strip, cells)):
                yield Row(line, cells)
            line = first + reader.line_num
    except csv.Error as error:
        raise ValueError(f"line {line} is not a row of a table: {error}") from error


def find_separator(lines: list[str]) -> str:
    """The first that splits numbers off most lines. A comma comes late: it may be a decimal one."""
    lines = [line[:2000] for line in lines if _DIGIT.search(line)][-20:]
    counts, text = {",": 0}, "".join(lines)
    present = [mark for mark in "\t;|, " if mark in text or (mark == " " and "\t" in text)]
    if present == [","]:
        return ","
    for separator in present:
        rows = [row.cells for line in lines for row in split_rows([line], separator, 1)]
        split = [len(row) > 1 and any(any_number(c) is not None for c in row if c) for row in rows]
        if 2 * sum(split) > len(rows):
            return separator
        counts[separator] = sum(split) * (separator != " ")
    return max(counts, key=counts.__getitem__)


def commas_are_decimal(lines: list[str], first: int, decimal: str | None) -> bool | None:
    """Whether lines such as ``12,5`` are one column of decimals. None if nothing tells."""
    if lines[-1].count(",") > 1 or len(lines[-1]) > 100:
        return False
    rows = list(split_rows(lines, ";", first))
    numeric = [len(cells) == 1 and number(cells[0], ",") is not None for _, cells in rows]
    top = numeric.index(True) if any(numeric) else len(rows)
    body = [Row(line, cells[0].strip().split(",")) for line, cells in rows[top:]]
    pairs = [row for row in body if len(row.cells) == 2]
    if not pairs or not all(numeric[top:]) or any('"' in lines[row.line - first] for row in pairs):
        return False
    if decimal == ",":
        return True
    heading = rows[top - 1].cells[0] if top else ""
    fractions = [re.split(r"\D", row.cells[1])[0] for row in pairs]
    # Decimals are written to a fixed length, or else with no zero at the end but that of 3,0.
    fixed = len(set(map(len, fractions))) == 1
    trimmed = not any(len(digits) > 1 and digits[-1] == "0" for digits in fractions)
    if "," in heading or not all(fractions) or not (fixed or trimmed):
        return False
    padded = any(len(digits) > 1 and digits[0] == "0" for digits in fractions)
    ragged = len(pairs) < len(body)
    if padded or (heading and ragged):
        return True
    unlikely = trimmed and sum(len(digits) > 1 for digits in fractions) >= 50  # One in 200.
    if heading or ragged or unlikely or {row.cells[0] for row in pairs} == {"0"}:
        line, cells = pairs[0]
        raise ValueError(
            f"line {line} holds {','.join(cells)[:40]!r}, which may be one number with a decimal "
            "comma: pass --decimal , if it is, or --separator , for two columns"
        )
    return None


def find_layout(
    rows: list[Row],
    plain: np.ndarray,
    header: bool | None,
    label_columns: int | None,
    allow_missing: bool,
) -> Layout:
    """Judge by the first rows, and by any `plain` rows of numbers below them.

    `header` and `label_columns` settle what they leave open.
    """
    values, words, filled = _classify(rows, plain)
    widths = [len(row.cells) for row in rows] + [plain.shape[1]] * len(plain)
    numbers = ~np.isnan(values)
    if not numbers.any():
        raise ValueError("no numbers were found" + (f" up to line {rows[-1].line}" if rows else ""))

    # Rows with plenty of numbers say what each column is. Above them are titles and the header.
    counts = numbers.sum(1)
    ranked = np.sort(counts[counts > 0])
    quartile = np.interp(0.75 * (len(ranked) - 1), np.arange(len(ranked)), ranked)
    body = np.flatnonzero(2 * counts > quartile)
    width = Counter(widths[i] for i in body[::-1].tolist()).most_common(1)[0][0]
    textual = 2 * words[body].sum(0) > (numbers | words)[body].sum(0)
    textual[: label_columns or 0] = True
    numeric = (filled & ~words)[body[0] :].any(0) & ~textual
    numeric[width:] = textual[width:] = False
    if not numbers[:, numeric].any():
        raise ValueError("no column of numbers was found")

    wordy = words[:, numeric].sum(1) > numbers[:, numeric].sum(1)
    named = wordy & (2 * filled[:, numeric].sum(1) > numeric.sum())
    named[: len(rows)] &= [
        len(row.cells) == width or not row.cells[0].startswith("#") for row in rows
    ]
    heads = _header_rows(rows[: body[0]], named) if header is not False else []
    if heads:
        first = heads[-1] + 1
    else:
        first = int((filled & ~words)[:, numeric].any(1).argmax())
        if header is None:
            header = _numbers_are_header(rows[first], values[first:], numeric, textual)
        if header:
            heads, first = [first], first + 1
    if first == len(rows):
        raise ValueError("there are no rows below the header")

    keyed = textual[0] or _ordered(values[first:, 0])
    names = _names([rows[i] for i in heads], numeric | textual, keyed, width)
    if label_columns is None:
        keys = _key_columns(values[first:], numeric, names)
        textual[keys], numeric[keys] = True, False

    notes = []
    if titles := (heads or [first])[0]:
        notes.append(f"skipped the text up to line {rows[titles - 1].line}")
    if not heads and textual.any():
        notes.append(f"took line {rows[first].line} as data; pass --header if it names the columns")
    if len(heads) > 1:
        notes.append(f"took lines {rows[heads[0]].line} to {rows[heads[-1]].line} as the header")
    if labels := np.flatnonzero(textual).tolist():
        notes.append(f"rows are labelled by column {_listed(labels, names)}")
    last = np.flatnonzero(numeric)[-1]
    others = np.flatnonzero(~(numeric | textual)[:width]).tolist()
    if blank := [j for j in others if (names[j] if names else j < last)]:
        numeric[blank] = allow_missing
        notes += [f"left out the empty column {_listed(blank, names)}"] * (not allow_missing)
    start = rows[first].line
    if heads and width == 1:  # Empty rows below the header are cells of its column.
        start = rows[first - 1].line + rows[first - 1].cells[0].count("\n") + 1
    return Layout(start, width, np.flatnonzero(numeric).tolist(), labels, names, notes)


def _classify(rows: list[Row], plain: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The value of each cell or NaN, whether it is text, and whether it holds anything."""
    shape = len(rows) + len(plain), max((len(row.cells) for row in rows), default=0)
    values, words, filled = np.full(shape, np.nan), np.zeros(shape, bool), np.zeros(shape, bool)
    below = np.s_[len(rows) :, : plain.shape[1]]
    values[below], filled[below] = plain, True
    for i, row in enumerate(rows):
        if "_" not in "".join(row.cells):
            with suppress(ValueError):  # Most rows are plain numbers.
                values[i, : len(row.cells)] = list(map(float, row.cells))
                filled[i, : len(row.cells)] = True
                continue
        cells = [any_number(cell) for cell in row.cells]
        values[i, : len(cells)] = cells
        words[i, : len(cells)] = [cell is None for cell in cells]
        filled[i, : len(cells)] = [bool(cell.strip()) for cell in row.cells]
    return values, words, filled


def _listed(columns: list[int], names: list[str]) -> str:
    shown = [repr(names[j][:40]) if names and names[j] else str(j + 1) for j in columns[:8]]
    return ", ".join(shown + ["..."] * (len(columns) > 8))


def _key_columns(values: np.ndarray, numeric: np.ndarray, names: list[str]) -> list[int]:
    """The columns of numbers that label the rows: by their names, and by how they run."""

    def is_key(j: int, name: str) -> bool:
        column = values[:, j]
        if _ID.fullmatch(name):
            return len(name) > 2 or len(set(column)) == len(column)
        if _CLOCK.fullmatch(name):
            rises = 0 < column[0] < column[-1] and bool((column[1:] >= column[:-1]).all())
            return rises or _ordered(column)
        return j == 0 and not name

    keys = [j for j, name in enumerate(names) if numeric[j] and is_key(j, name)]
    if len(keys) == numeric.sum():
        return []
    counts = numeric[0] and 0 not in keys and len(values) > 5 and _evenly_spaced(values[:, 0])
    if counts and numeric.sum() > 1 and not _evenly_spaced(values[:, numeric][:, 1]):
        raise ValueError(
            f"the first column runs {values[0, 0]:g}, {values[1, 0]:g}, ... and may label the "
            "rows: pass --label-columns 1 if it does, or --label-columns 0 if it is data"
        )
    return keys


def _header_rows(above: list[Row], named: np.ndarray) -> list[int]:
    """The last run of rows that name most columns: a header, and perhaps its units."""
    heads: list[int] = []
    for i in np.flatnonzero(named[: len(above)]).tolist():
        follows = heads[-1:] == [i - 1] and len(above[i].cells) == len(above[i - 1].cells)
        heads = [*heads, i] if follows else [i]
    return heads


def _numbers_are_header(
    row: Row, values: np.ndarray, numeric: np.ndarray, textual: np.ndarray
) -> bool:
    """Whether a first row of numbers names the columns, as years or wavelengths do."""
    corner = row.cells[0].strip()
    if not corner and textual[0]:
        return len(values) > 1
    titled = any_number(corner) is None  # As in "time,400,410".
    keyed = numeric[0] and (titled or not corner)
    top, *others = values[:, numeric][:, int(keyed) :]
    if len(top) < 2 or not others:
        return False
    whole = titled and _whole(top) and not any(map(_whole, others))  # Such as sample numbers.
    if not _ordered(top) and not whole:
        return False
    if keyed and _evenly_spaced(top) and _ordered(values[1:, 0]):
        return True
    counts = len(top) > 2 and np.array_equal(top, np.arange(len(top)))
    regular = (counts or (len(top) > 4 and _evenly_spaced(top))) and not _evenly_spaced(others[0])
    alone = len(top) > 7 and 2 * sum(map(_ordered, others)) <= len(others)
    if titled or keyed or regular or alone:
        raise ValueError(
            f"line {row.line} runs {top[0]:g}, {top[1]:g}, ... and may name the columns: "
            "pass --header if it does, or --no-header if it is data"
        )
    return False


def _names(heads: list[Row], used: np.ndarray, keyed: bool, width: int) -> list[str]:
    if not heads:
        return []
    columns = zip(*(row.cells for row in heads), strict=True)
    names = [" ".join(filter(None, map(str.strip, cells))) for cells in columns]
    needed = np.flatnonzero(used[:width])[-1] + 1
    if len(names) == needed - 1 and keyed:  # R leaves out the corner.
        names.insert(0, "")
    if len(names) < needed or any(names[width:]):
        raise ValueError(
            f"line {heads[-1].line} has {len(heads[-1].cells)} names for {needed} columns; "
            "if it is not the header, pass --no-header"
        )
    return (names + [""] * width)[:width]


def _whole(values: np.ndarray) -> bool:
    return bool((values == values.round()).all())


def _ordered(values: np.ndarray) -> bool:
    return bool((values[1:] > values[:-1]).all() or (values[1:] < values[:-1]).all())


def _evenly_spaced(values: np.ndarray) -> bool:
    if len(values) < 3 or not (_ordered(values) and np.isfinite(values).all()):
        return False
    steps = np.diff(values)
    return bool(np.allclose(steps, steps[0], rtol=0.05, atol=0))
