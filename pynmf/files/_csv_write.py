"""Writes a labelled matrix for spreadsheets."""

import os
import re

from pynmf.files._table import Table

_FORMULA = re.compile(r"(?!-\d+([.,]\d+)?\Z)(\s*[-=+@\uff0b\uff0d\uff1d\uff20]|[\t\r])")
_NEEDS_QUOTES = re.compile(r'[\s",;|]')


def inert(text: str) -> str:
    """The text, with a leading apostrophe if a spreadsheet would run it as a formula."""
    return f"'{text}" if _FORMULA.match(text) else text


def _as_text(label: str) -> str:
    label = inert(label)
    return '"' + label.replace('"', '""') + '"' if _NEEDS_QUOTES.search(label) else label


def write_table(table: Table, path: str | os.PathLike[str]) -> None:
    """Write a dense table as CSV, with nine significant digits.

    A label that a spreadsheet would run as a formula gets a leading apostrophe.

    Examples
    --------
    >>> import pathlib, tempfile, numpy as np
    >>> table = Table(np.array([[0.5, 2]]), ["a", "b"], [("name", ["=1+1"])], ";", ",")
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     write_table(table, f"{folder}/table.csv")
    ...     pathlib.Path(folder, "table.csv").read_text().split()
    ['name;a;b', "'=1+1;0,5;2"]
    """
    rows, columns = table.values.shape
    commas = table.decimal == ","
    separator = table.separator if table.separator in ";\t" else ";" if commas else ","
    header = [name for name, _ in table.labels] + table.columns if table.columns else []
    labels = [cells for _, cells in table.labels]
    # Without the byte-order mark, Excel does not take the file for UTF-8.
    plain = all("".join(cells).isascii() for cells in (header, *labels))
    with open(path, "w", encoding="ascii" if plain else "utf-8-sig", newline="") as file:
        if header:
            file.write(separator.join(map(_as_text, header)) + "\n")
        step, row = 1 + 30_000 // columns, separator.join(["%.9g"] * columns) + "\n"
        for first in range(0, rows, step):
            block = table.values[first : first + step]
            text = (row * len(block) % tuple(block.ravel().tolist())).replace(".", table.decimal)
            lines = text.splitlines(keepends=True) if labels else [text]
            starts = (map(_as_text, cells[first : first + step]) for cells in labels)
            file.writelines(map(separator.join, zip(*starts, lines, strict=True)))
