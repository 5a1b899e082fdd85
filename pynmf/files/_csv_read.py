"""Reads CSV as spreadsheets save it.

The file is read a block of lines at a time. The core's parser gets each block first; only one
that it refuses is read cell by cell, which knows more ways to write a number and can name a
bad one.
"""

import re
from collections.abc import Iterable, Iterator
from io import StringIO
from itertools import chain, islice
from pathlib import Path
from typing import TextIO

import numpy as np

from pynmf._core import streaming
from pynmf.files._cells import decimal_marks, number
from pynmf.files._csv_layout import (
    Layout,
    Row,
    commas_are_decimal,
    find_layout,
    find_separator,
    split_rows,
)
from pynmf.files._table import Table

BLOCK_CHARACTERS = 1 << 20
SAMPLE_ROWS, SAMPLE_CELLS = 300, 10_000  # The layout is judged by these, but by 8 rows at least.
_TOTAL = re.compile(r"(grand )?totals?:?|sum:?", re.I)


def read_csv(
    path: Path,
    *,
    encoding: str = "utf-8-sig",
    separator: str | None = None,
    decimal: str | None = None,
    skip: int = 0,
    header: bool | None = None,
    label_columns: int | None = None,
    allow_missing: bool = False,
    threads: int = 0,
) -> Table:
    """See `read_matrix`."""
    if separator is not None and not re.fullmatch(r"[\t -!#-,/:-@^|~]", separator):
        raise ValueError(
            f"the separator must be a tab, a space or one mark, such as ';'; got {separator!r}"
        )
    if decimal not in (None, ".", ","):
        raise ValueError(f"the decimal mark must be '.' or ','; got {decimal!r}")
    try:
        with path.open(encoding=encoding) as file:
            first = 1 + sum(1 for _ in islice(file, skip))
            blocks = _blocks(file)
            head = StringIO(next(blocks, "\n")).readlines()
            while len(head) < 12 and (block := next(blocks, None)):
                head += StringIO(block)
            if stated := re.fullmatch(r'"?sep=(.)"?[,;\s]*', head[0], re.I):
                separator, head[0] = separator or stated[1], "\n"
            single = not separator and commas_are_decimal(head[:SAMPLE_ROWS], first, decimal)
            separator = separator or (";" if single else find_separator(head[:SAMPLE_ROWS]))
            sample, plain = _sample(head, separator, first)
            layout = find_layout(sample, plain, header, label_columns, allow_missing)
            if single is None:
                layout.notes.append("read two columns; pass --decimal , if the commas are decimal")
            body = _Body(layout, separator, decimal, allow_missing, threads)
            body.read(chain(["".join([*head[layout.start - first :], next(blocks, "")])], blocks))
    except UnicodeError as error:
        raise ValueError(
            f"this is not {encoding.removesuffix('-sig')} text: save it as 'CSV UTF-8', "
            "or pass its --encoding, such as cp1252 or utf-16"
        ) from error
    return _without_totals(body.table())


def _blocks(file: TextIO) -> Iterator[str]:
    """Runs of whole lines, which do not end inside a quoted cell. The first is short."""
    size = BLOCK_CHARACTERS // 8 + 1
    while text := file.read(size) + file.readline():
        size = BLOCK_CHARACTERS
        if '"' in text and text.count('"') % 2:
            for line in islice(file, 1000):
                text += line
                if line.count('"') % 2:
                    break
        yield text if text.endswith("\n") else text + "\n"


def _sample(lines: list[str], separator: str, first: int) -> tuple[list[Row], np.ndarray]:
    """The first rows. If all from the third on are plain numbers, most come as an array instead."""
    source = split_rows(lines, separator, first)
    rows = list(islice(source, 4))
    if len(rows) == 4:
        top, width = rows[2].line - first, len(rows[2].cells)
        count = min(SAMPLE_ROWS, max(8, SAMPLE_CELLS // width))
        parsed = streaming.parse_rows(
            "".join(lines[top : top + count]), "n" * width, separator, ".", False
        )
        if parsed and len(parsed[0]) > 2 * width:
            return rows, parsed[0].reshape(-1, width)[2:]
    cells = sum(len(row.cells) for row in rows)
    for row in islice(source, SAMPLE_ROWS - 4):
        rows.append(row)
        cells += len(row.cells)
        if len(rows) >= 8 and cells > SAMPLE_CELLS:
            break
    return rows, np.empty((0, 0))


class _Body:
    """The rows below the header. The decimal mark stays open until a cell shows it."""

    def __init__(
        self, layout: Layout, separator: str, decimal: str | None, allow_missing: bool, threads: int
    ):
        self.layout, self.separator, self.decimal = layout, separator, decimal
        self.allow_missing, self.threads = allow_missing, threads
        kinds = np.full(layout.width, b"e")
        kinds[layout.numeric], kinds[layout.textual] = b"n", b"t"
        self.kinds, self.empty = kinds.tobytes().decode(), np.flatnonzero(kinds == b"e").tolist()
        self.values: list[np.ndarray] = []
        self.labels: list[list[str]] = [[] for _ in layout.textual]

    def read(self, blocks: Iterable[str]) -> None:
        line = self.layout.start
        if series := len(self.layout.numeric) == 1 and not self.layout.textual:
            blocks = list(blocks)
        for text in blocks:
            count = self._read_plain(text)
            if not count and self.decimal is None:
                self.decimal = self._find_decimal(split_rows(StringIO(text), self.separator, line))
                count = self._read_plain(text) if self.decimal else 0
            if not count:
                for row in split_rows(StringIO(text), self.separator, line):
                    self._read_row(row)
            line += count or text.count("\n")
        if series:
            self._keep_gaps("".join(blocks))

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

    def _keep_gaps(self, text: str) -> None:
        """In a single column an empty row is an empty cell. To skip it would shift those below."""
        values, start = np.concatenate(self.values), self.layout.start
        if len(values) > text.rstrip().count("\n"):
            return
        places = np.array([row.line for row in split_rows(StringIO(text), self.separator, 0)])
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

    def _read_plain(self, text: str) -> int:
        """Add a block of plain, valid numbers, and return its count of lines; or else 0."""
        marks = self.separator, self.decimal or "\0"
        rows = streaming.parse_rows(text, self.kinds, *marks, self.allow_missing, self.threads)
        if rows is None:
            return 0
        self.values.append(rows[0].reshape(-1, len(self.layout.numeric)))
        for j, labels in enumerate(self.labels):
            labels += map(str.strip, rows[1][j :: len(self.labels)])
        return rows[2]

    def _find_decimal(self, rows: Iterator[Row]) -> str | None:
        doubt = None
        for row in rows:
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
        if len(cells) <= layout.numeric[-1] or "".join(cells[layout.width :]).strip():
            raise ValueError(
                f"line {row.line} has {len(cells)} cells, where the table has {layout.width}"
            )
        cells += [""] * (layout.width - len(cells))
        for j in self.empty:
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
        if value is None:
            fault = ", which is not a number" + " with a decimal comma" * (self.decimal == ",")
            if row.line == self.layout.start and not self.layout.names:
                return fault + "; if that line names the columns, pass --header"
            return fault + "; if that column labels the rows, pass --label-columns 1" * (j == 0)
        if value == value:
            return ", but NMF needs finite numbers that are not negative"
        return "" if self.allow_missing else ": fill it in, or pass --missing to leave it out"

    def _place(self, row: Row, j: int) -> str:
        name = self.layout.names and self.layout.names[j]
        return f"line {row.line}, column {j + 1}" + (f" ({name[:40]!r})" if name else "")


def _without_totals(table: Table) -> Table:
    """Drop a last row or column that adds up the others."""

    def adds_up(values: np.ndarray, names: list[str]) -> bool:
        if len(values) < 3 or not names or not (given := values[-1] > 0).any():
            return False
        named = any(map(_TOTAL.fullmatch, names))
        if not named and (len(values) < 6 or given.sum() < 3):
            return False
        known = ~np.isnan(values[-1])
        for part in (slice(2), slice(None)):  # Most tables fail on their first columns.
            sums = np.nansum(values[:-1, part], axis=0)[known[part]]
            if not np.allclose(sums, values[-1, part][known[part]], 1e-2 if named else 1e-4, 0):
                return False
        return True

    if adds_up(table.values, [cells[-1] for _, cells in table.labels]):
        table.values = table.values[:-1]
        table.labels = [(name, cells[:-1]) for name, cells in table.labels]
        table.notes.append("left out the last row, which is the total of the others")
    if adds_up(table.values.T, table.columns[-1:]):
        table.values, table.columns = table.values[:, :-1], table.columns[:-1]
        table.notes.append("left out the last column, which is the total of the others")
    return table
