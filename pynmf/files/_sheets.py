"""Tables with a header: text, GCT, workbooks and Parquet."""

import csv
import io
import re
from collections.abc import Iterator
from functools import cache, partial
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np

from pynmf._runtime import require
from pynmf.files._columns import Choice, adds_up, listed, option, sort_columns
from pynmf.files._csv_read import SAMPLE_ROWS, read_csv
from pynmf.files._opening import BAD_PACKING, chosen, reading, refuse_key, unpacked
from pynmf.files._table import Table


def read_text(path: Path, key: str | None, encoding: str = "utf-8-sig", **options: Any) -> Table:
    refuse_key(key)
    try:
        with (
            reading("a table", BAD_PACKING),
            unpacked(path) as raw,
            io.TextIOWrapper(raw, encoding) as file,
        ):
            top = [file.readline(), file.readline()]
            lines = chain(filter(None, top), file)
            if re.fullmatch(r"#1\.[23]\s+(\d+\s+){2,4}", "".join(top)):
                return _read_gct(lines, options)
            return _without_total(read_csv(lines, **options))
    except UnicodeError as error:
        raise ValueError(
            f"this is not {encoding.removesuffix('-sig')} text: save it as 'CSV UTF-8', "
            "or pass its --encoding, such as cp1252 or utf-16"
        ) from error


def _read_gct(lines: Iterator[str], options: dict[str, Any]) -> Table:
    """Line 2 counts the rows and columns, and in version 1.3 those that describe them."""
    _, counts, names = [*islice(lines, 3), ""][:3]
    rows, _, row_facts, column_facts = [*map(int, counts.split()), 1, 0][:4]
    blanks = ["\n" for _ in islice(lines, column_facts)]  # So that errors name the right line.
    layout: dict[str, Any] = {
        "separator": "\t",
        "decimal": ".",
        "header": True,
        "label_columns": 1 + row_facts,
    }
    options = layout | options
    table = read_csv(chain(["\n", "\n", names], blanks, lines), **options)
    if len(table.values) != rows:
        raise ValueError(f"line 2 promises {rows:,} rows, but there are {len(table.values):,}")
    return table


def read_workbook(path: Path, key: str | None, decimal: str = ".", **options: Any) -> Table:
    """A sheet is read as the CSV file that it would be saved as."""

    def as_text(cell: Any) -> Any:
        if isinstance(cell, float):
            return repr(cell).removesuffix(".0").replace(".", decimal)
        return cell

    calamine = require("python_calamine", "formats")
    with reading("a workbook"), path.open("rb") as file:
        book = calamine.CalamineWorkbook.from_filelike(file)
        names = book.sheet_names
        sheet = cache(partial(book.get_sheet_by_name, load_merged_cells=False))
        filled = [name for name in names if key is None and sheet(name).height]
        rows = sheet(chosen(key, names, "sheets", filled)).to_python(skip_empty_area=False)
    text = io.StringIO(newline=None)
    mark = ";" if decimal == "," else ","
    csv.writer(text, delimiter=mark).writerows(map(as_text, row) for row in rows)
    text.seek(0)
    return _without_total(read_csv(text, separator=mark, decimal=decimal, **options))


def read_parquet(
    path: Path, key: str | None, allow_missing: bool, threads: int, choice: dict[str, Any]
) -> Table:
    """Columns that are not numbers, and the index that pandas stored, label the rows."""

    def numbers(frame: Any) -> np.ndarray:
        return np.stack([part.cast("float64", safe=False).to_numpy() for part in frame.columns], 1)

    refuse_key(key)
    types, parquet = require("pyarrow.types", "formats"), require("pyarrow.parquet", "formats")
    with reading("Parquet"):
        frame = parquet.read_table(path, use_threads=threads != 1)
    index = (frame.schema.pandas_metadata or {}).get("index_columns", [])
    kinds = types.is_integer, types.is_floating, types.is_decimal, types.is_boolean
    numeric = np.array(
        [each.name not in index and any(is_(each.type) for is_ in kinds) for each in frame.schema]
    )
    if not (numeric.any() and frame.num_rows):
        raise ValueError("no numbers were found")
    names = [re.sub(r"__index_level_\d+__", "", name) for name in frame.column_names]
    sample = np.full((min(SAMPLE_ROWS, frame.num_rows), len(names)), np.nan)
    sample[:, numeric] = numbers(frame.select(np.flatnonzero(numeric).tolist())[:SAMPLE_ROWS])
    data, labels, notes = sort_columns(sample, names, numeric, ~numeric, Choice(**choice))
    values = numbers(frame.select(data))
    wrong = ~((values >= 0) & (values < np.inf) | (np.isnan(values) & allow_missing))
    if wrong.any():
        i, j = np.argwhere(wrong)[0]
        mend = "--missing" if np.isnan(values[i, j]) else option("drop", data[j], names)
        raise ValueError(
            f"row {i + 1}, column {listed([data[j]], names)} holds {values[i, j]:g}, but NMF "
            f"needs finite numbers that are not negative: mend it, or pass {mend}"
        )
    cells = [
        (names[j], ["" if x is None else str(x) for x in frame[j].to_pylist()]) for j in labels
    ]
    return _without_total(Table(values, [names[j] for j in data], cells, notes=notes))


def _without_total(table: Table) -> Table:
    if adds_up(table.values, [cells[-1] for _, cells in table.labels]):
        table.values = table.values[:-1]
        table.labels = [(name, cells[:-1]) for name, cells in table.labels]
        table.notes.append("left out the last row, which is the total of the others")
    return table
