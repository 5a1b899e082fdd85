"""Reads CSV as spreadsheets save it.

The file is read a block of lines at a time. NumPy gets each block first. One that it refuses is
read cell by cell, which knows more ways to write a number and can name a bad one.
"""

import re
from collections.abc import Iterable, Iterator
from itertools import chain, groupby, islice
from typing import Any

import numpy as np

from pynmf.files._cells import decimal_marks, number
from pynmf.files._columns import Choice, option
from pynmf.files._csv_layout import (
    Layout,
    Row,
    commas_are_decimal,
    find_layout,
    find_separator,
    is_comment,
    split_rows,
)
from pynmf.files._table import Table

BLOCK_CHARACTERS = 1 << 20
SAMPLE_ROWS, SAMPLE_CELLS = 300, 10_000  # The layout is judged by these, but by 12 rows at least.
_SWAP_MARKS = str.maketrans(",.", ".,")


def read_csv(
    lines: Iterator[str],
    *,
    separator: str | None = None,
    decimal: str | None = None,
    skip: int = 0,
    header: bool | None = None,
    allow_missing: bool = False,
    **choice: Any,
) -> Table:
    """See `read_matrix`."""
    if separator is not None and not re.fullmatch(r"[\t -!#-,/:-@^|~]", separator):
        raise ValueError(
            f"the separator must be a tab, a space or one mark, such as ';'; got {separator!r}"
        )
    if decimal not in (None, ".", ","):
        raise ValueError(f"the decimal mark must be '.' or ','; got {decimal!r}")
    first = 1 + sum(1 for _ in islice(lines, skip))
    head = _whole_rows(lines, SAMPLE_ROWS) or ["\n"]
    if stated := re.fullmatch(r'"?sep=(.)"?[,;\s]*', head[0], re.I):
        separator, head[0] = separator or stated[1], "\n"
    single = not separator and commas_are_decimal(head, first, decimal)
    separator = separator or (";" if single else find_separator(head))
    layout = find_layout(_sample(head, separator, first), header, Choice(**choice), allow_missing)
    if single is None:
        layout.notes.append("read two columns; pass --decimal , if the commas are decimal")
    count = 1 + BLOCK_CHARACTERS * len(head) // sum(map(len, head))
    blocks = iter(lambda: _whole_rows(lines, count), [])
    body = _Body(layout, separator, decimal, allow_missing)
    body.read(chain([head[layout.start - first :] + next(blocks, [])], blocks))
    return body.table()


def _whole_rows(lines: Iterator[str], count: int) -> list[str]:
    """So many lines, and more if they end inside a quoted cell."""
    block = list(islice(lines, count))
    if '"' in (text := "".join(block)) and text.count('"') % 2:
        for line in islice(lines, 1000):
            block.append(line)
            if line.count('"') % 2:
                break
    return block


def _sample(lines: list[str], separator: str, first: int) -> list[Row]:
    rows, cells = [], 0
    for row in split_rows(lines, separator, first):
        rows.append(row)
        cells += len(row.cells)
        if len(rows) >= 12 and cells > SAMPLE_CELLS:
            break
    return rows


def _load(lines: list[str], mark: str, dtype: Any, **options: Any) -> np.ndarray:
    options = {"comments": None, "quotechar": '"', "ndmin": 1} | options
    return np.loadtxt(lines, dtype, delimiter=None if mark == " " else mark, **options)


def _fields(rows: np.ndarray, kind: str) -> np.ndarray:
    parts = [rows[name] for name in rows.dtype.names or () if name.startswith(kind)]
    return np.hstack(parts) if parts else np.empty((len(rows), 0))


class _Body:
    """The rows below the header. The decimal mark stays open until a cell shows it."""

    def __init__(self, layout: Layout, separator: str, decimal: str | None, allow_missing: bool):
        self.layout, self.separator, self.decimal = layout, separator, decimal
        self.allow_missing = allow_missing
        kinds = np.full(layout.width, "O", object)
        kinds[layout.numeric] = "f8"
        runs = enumerate(groupby(kinds))
        self.row_type = np.dtype([(f"{kind}{i}", kind, (len([*run]),)) for i, (kind, run) in runs])
        self.others = np.flatnonzero(kinds == "O")
        self.values: list[np.ndarray] = []
        self.labels: list[list[str]] = [[] for _ in layout.textual]

    def read(self, blocks: Iterable[list[str]]) -> None:
        line = self.layout.start
        if series := not self.layout.textual and len(self.layout.empty) == self.layout.width - 1:
            blocks = list(blocks)
        for lines in blocks:
            done = self._read_plain(lines, line)
            if not done and self.decimal is None:
                self.decimal = self._find_decimal(lines, line)
                done = self.decimal == "," and self._read_plain(lines, line)
            for row in () if done else split_rows(lines, self.separator, line):
                self._read_row(row)
            line += len(lines)
        if series:
            self._keep_gaps(list(chain.from_iterable(blocks)))

    def table(self) -> Table:
        layout = self.layout
        names = layout.names or [""] * layout.width
        return Table(
            np.concatenate(self.values),
            [names[j] for j in layout.numeric] if layout.names else [],
            [(names[j], cells) for j, cells in zip(layout.textual, self.labels, strict=True)],
            self.separator,
            self.decimal or ("," if self.separator == ";" else "."),
            layout.notes,
        )

    def _keep_gaps(self, lines: list[str]) -> None:
        """In a single column an empty row is an empty cell. To skip it would shift those below."""
        values, start = np.concatenate(self.values), self.layout.start
        if len(values) > "".join(lines).rstrip().count("\n"):
            return
        places = np.array([row.line for row in split_rows(lines, self.separator, 0)])
        steps = np.diff(places, prepend=-1)
        if (steps == 1).all() or (len(steps) > 3 and (steps[1:] == 2).all()):  # Double spacing.
            return
        if not self.allow_missing:
            raise ValueError(
                f"line {start + (steps > 1).argmax()} is empty, and in a single column that may be "
                "a missing value: pass --missing if it is, or remove the empty rows"
            )
        self.values = [np.full((places[-1] + 1, 1), np.nan)]
        self.values[0][places] = values

    def _read_plain(self, lines: list[str], first: int) -> bool:
        """Add a block of plain, valid numbers, if that is what it is."""
        text = plain = "".join(lines)
        mark = self.separator
        padded = mark != " " and '"' in text and ' "' in text  # NumPy would keep such a quote.
        if padded or text.isspace():
            return False
        if self.decimal == ",":
            plain, mark = plain.translate(_SWAP_MARKS), mark.translate(_SWAP_MARKS)
        if self.allow_missing and mark != " ":
            for gap in ("", "", "NA", "NA"):  # Twice, as neighbours share a separator.
                for before, after in ((mark, mark), (mark, "\n"), ("\n", mark)):
                    plain = plain.replace(before + gap + after, f"{before}nan{after}")
        try:
            rows = _load(lines if plain == text else plain.split("\n"), mark, self.row_type)
            values, cells = _fields(rows, "f8"), _fields(rows, "O")
            if plain != text and cells.size:
                cells = _load(lines, self.separator, object, usecols=self.others, ndmin=2)
        except ValueError:
            return False
        labels, empty = (
            cells[:, np.searchsorted(self.others, columns)]
            for columns in (self.layout.textual, self.layout.empty)
        )
        known = (values >= 0) & (values < np.inf)
        gaps = self.allow_missing and (known | np.isnan(values)).all() and known.any(1).all()
        if not (known.all() or gaps) or "".join(empty.flat).strip():
            return False
        if self.decimal is None and text.count(".") > "".join(cells.flat).count("."):
            self.decimal = self._find_decimal(lines, first)  # A point may mark thousands.
            if self.decimal == ",":
                return False
        self.values.append(values)
        for kept, column in zip(self.labels, labels.T, strict=True):
            kept += map(str.strip, column)
        return True

    def _find_decimal(self, lines: list[str], first: int) -> str | None:
        doubt = None
        for row in split_rows(lines, self.separator, first):
            for j in self.layout.numeric:
                marks = decimal_marks(row.cells[j]) if j < len(row.cells) else ""
                if len(marks) == 1:
                    return marks
                if marks and (not doubt or "," in row.cells[j]):
                    doubt = row, j
        if doubt is None:
            return None
        row, j = doubt
        if self.separator in ", " and "," not in row.cells[j]:
            return "."
        raise ValueError(
            f"{self._place(row, j)} holds {row.cells[j]!r}, and no cell shows whether that marks "
            "decimals or thousands: pass the decimal mark, as --decimal . or --decimal ,"
        )

    def _read_row(self, row: Row) -> None:
        layout, cells, decimal = self.layout, row.cells, self.decimal or "."
        if is_comment(cells, layout.width) and all(number(c, decimal) is None for c in cells[1:]):
            return
        if len(cells) <= layout.numeric[-1] or "".join(cells[layout.width :]).strip():
            raise ValueError(
                f"line {row.line} has {len(cells)} cells, where the table has {layout.width}"
            )
        cells += [""] * (layout.width - len(cells))
        for j in layout.empty:
            if cells[j].strip():
                raise ValueError(
                    f"{self._place(row, j)} holds {cells[j][:40]!r}, but that column starts "
                    "empty: remove it, or name it and pass --missing"
                )
        values = [number(cells[j], decimal) for j in layout.numeric]
        for j, value in zip(layout.numeric, values, strict=True):
            if (value is None or not 0 <= value < np.inf) and (fault := self._fault(row, j, value)):
                found = f"holds {cells[j][:40]!r}" if cells[j].strip() else "is empty"
                raise ValueError(f"{self._place(row, j)} {found}{fault}")
        self.values.append(np.array([values]))
        for j, labels in zip(layout.textual, self.labels, strict=True):
            labels.append(cells[j].strip())

    def _fault(self, row: Row, j: int, value: float | None) -> str:
        if value != value:
            return "" if self.allow_missing else ": fill it in, or pass --missing to leave it out"
        drop = f"; if that column is not data, pass {option('drop', j, self.layout.names)}"
        if value is None:
            fault = ", which is not a number" + " with a decimal comma" * (self.decimal == ",")
            if row.line == self.layout.start and not self.layout.names:
                return fault + "; if that line names the columns, pass --header"
            return fault + drop
        return ", but NMF needs finite numbers that are not negative" + drop

    def _place(self, row: Row, j: int) -> str:
        name = self.layout.names and self.layout.names[j]
        return f"line {row.line}, column {j + 1}" + (f" ({name[:40]!r})" if name else "")
