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
from pynmf.files._columns import (
    KEY_WORDS,
    TOTAL,
    Choice,
    evenly_spaced,
    listed,
    ordered,
    sort_columns,
    stand_apart,
    whole,
)

_DIGIT = re.compile(r"\d")


class Row(NamedTuple):
    line: int
    cells: list[str]


@dataclass
class Layout:
    """Where the numbers are. Columns in none of the lists are not wanted."""

    start: int  # The line of the first row of numbers, from 1.
    width: int
    numeric: list[int]
    textual: list[int]
    empty: list[int]
    names: list[str]  # One for each of `width` columns, or none.
    notes: list[str]


def split_rows(lines: Iterable[str], separator: str, first: int) -> Iterator[Row]:
    """The rows that hold anything. `first` is the number of the first line."""
    if separator == " ":
        lines = (line.replace("\t", " ").strip() for line in lines)
        lines = ("#" if line.startswith("# ") else line for line in lines)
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
    lines = [line for line in lines if line[:1] != "#"] or lines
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


def is_comment(cells: list[str], width: int) -> bool:
    """Whether a row starts with # and is not one of the table, as ``#OTU ID`` may be."""
    return cells[0].startswith("#") and (len(cells) != width or cells[0][-1] in "=:")


def find_layout(
    rows: list[Row], header: bool | None, choice: Choice, allow_missing: bool
) -> Layout:
    """Judge by the first rows. `header` and `choice` settle what they leave open."""
    values, words, filled = _classify(rows)
    plain = [row for row in rows if not row.cells[0].startswith("#")] or rows
    for i, row in enumerate(rows):
        if is_comment(row.cells, len(plain[-1].cells)):
            values[i], words[i], filled[i] = np.nan, False, False
    numbers = ~np.isnan(values)
    if not numbers.any():
        raise ValueError("no numbers were found" + (f" up to line {rows[-1].line}" if rows else ""))

    # Rows with plenty of numbers say what each column is. Above them are titles and the header.
    counts = numbers.sum(1)
    body = np.flatnonzero(2 * counts > np.quantile(counts[counts > 0], 0.75))
    width = Counter(len(rows[i].cells) for i in body[::-1]).most_common(1)[0][0]
    values, numbers, words, filled = (part[:, :width] for part in (values, numbers, words, filled))
    textual = 2 * words[body].sum(0) > (numbers | words)[body].sum(0)
    textual[: choice.label_columns or 0] = True
    numeric = (filled & ~words)[body[0] :].any(0) & ~textual
    if not numbers[:, numeric].any():
        raise ValueError("no column of numbers was found")

    wordy = words[:, numeric].sum(1) > numbers[:, numeric].sum(1)
    short = textual[0] & (words.sum(1) == width - 1) & (width > 2)  # R leaves out the corner.
    named = wordy & (short | (2 * filled[:, numeric].sum(1) > numeric.sum()))
    heads = _header_rows(rows[: body[0]], named) if header is not False else []
    if heads:
        first = heads[-1] + 1
        dashes = set("".join(rows[first].cells)) <= set("-\u2013\u2014 ")  # For "no unit".
        if dashes and numeric.sum() > 1 and (textual.any() or not allow_missing):
            first += 1
    else:
        first = int((filled & ~words)[:, numeric].any(1).argmax())
        if header is None:
            header = _numbers_are_header(rows[first], values[first:], numeric, textual)
        if header:
            heads, first = [first], first + 1
    if first == len(rows):
        raise ValueError("there are no rows below the header")

    kept = (filled & ~words).any(1) & [not TOTAL.fullmatch(row.cells[0].strip()) for row in rows]
    values = values[first:][kept[first:]] if kept[first:].any() else values[first:]
    names = _names([rows[i] for i in heads], values, numeric, textual)
    notes = []
    if titles := (heads or [first])[0]:
        notes.append(f"skipped the text up to line {rows[titles - 1].line}")
    if not heads and textual.any():
        notes.append(f"took line {rows[first].line} as data; pass --header if it names the columns")
    if heads and first > heads[0] + 1:
        notes.append(f"took lines {rows[heads[0]].line} to {rows[first - 1].line} as the header")
    last, empty = np.flatnonzero(numeric)[-1], ~(numeric | textual)
    if blank := [j for j in np.flatnonzero(empty).tolist() if (names[j] if names else j < last)]:
        numeric[blank] = allow_missing
        notes += [f"left out the empty column {listed(blank, names)}"] * (not allow_missing)
    data, labels, remarks = sort_columns(values, names, numeric, textual, choice)
    empty &= not choice.columns
    empty[data + labels] = False
    start = rows[first].line
    if heads and width == 1:  # Empty rows below the header are cells of its column.
        start = rows[first - 1].line + rows[first - 1].cells[0].count("\n") + 1
    return Layout(
        start, width, data, labels, np.flatnonzero(empty).tolist(), names, notes + remarks
    )


def _classify(rows: list[Row]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The value of each cell or NaN, whether it is text, and whether it holds anything."""
    shape = len(rows), max((len(row.cells) for row in rows), default=0)
    values, words, filled = np.full(shape, np.nan), np.zeros(shape, bool), np.zeros(shape, bool)
    for i, row in enumerate(rows):
        cells = row.cells
        with suppress(ValueError):  # Most rows are plain numbers, after a label.
            if "_" not in "".join(cells[1:]):
                values[i, 1 : len(cells)], filled[i, 1 : len(cells)] = (
                    [*map(float, cells[1:])],
                    True,
                )
                cells = cells[:1]
        numbers = [any_number(cell) for cell in cells]
        values[i, : len(cells)] = numbers
        words[i, : len(cells)] = [value is None for value in numbers]
        filled[i, : len(cells)] = [bool(cell.strip()) for cell in cells]
    return values, words, filled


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
    table = values[:, numeric][:, int(keyed) :]
    top, others = table[0], table[1:].T
    if not others.size or np.isnan(top).any():
        return False
    counts = np.array_equal(top, np.arange(len(top)))  # The names that pandas gives.
    if keyed and (counts or evenly_spaced(top)) and ordered(values[1:, 0]):
        return True
    distinct = len(set(top)) == len(top) > 1
    rounder = whole(top) and not whole(others).any()
    in_order = distinct and ordered(top)
    if titled or keyed:
        doubt = in_order or (distinct and rounder) or corner.lower() in KEY_WORDS
    else:
        even = (counts and distinct) or (len(top) > 4 and in_order and evenly_spaced(top))
        alone = in_order and len(top) > 7 and 2 * ordered(others).sum() <= len(others.T)
        doubt = alone or (even and not evenly_spaced(others[:, 0])) or (counts and rounder)
    unlike = rounder or top.min() > 10 * np.nan_to_num(others).max()
    if doubt or (distinct and unlike and len(table) > 5):
        raise ValueError(
            f"line {row.line} runs {', '.join(f'{x:g}' for x in top[:2])}, ... and may name the "
            "columns: pass --header if it does, or --no-header if it is data"
        )
    return False


def _names(
    heads: list[Row], values: np.ndarray, numeric: np.ndarray, textual: np.ndarray
) -> list[str]:
    if not heads:
        return []
    columns = zip(*(row.cells for row in heads), strict=True)
    names = [" ".join(filter(None, map(str.strip, cells))) for cells in columns]
    width, needed = len(numeric), np.flatnonzero(numeric | textual)[-1] + 1
    if (
        short := len(names) == int(needed) - 1
    ):  # R leaves out the corner, above names that all differ.
        distinct = numeric[0] and len(set(values[:, 0])) == len(values)
        apart = distinct and (ordered(values[:, 0]) or stand_apart(values[:, numeric], [])[0])
        names = [""] * bool(textual[0] or apart) + names
    if len(names) < needed or any(names[width:]):
        raise ValueError(
            f"line {heads[-1].line} has {len(heads[-1].cells)} names for {needed} columns: pass "
            + "--label-columns 1 if the first column labels the rows, or " * short
            + "--no-header if that line is not the header"
        )
    return (names + [""] * width)[:width]
