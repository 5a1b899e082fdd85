"""`read_matrix`: a reader for each kind of file."""

import os
import re
from pathlib import Path
from typing import Any

from pynmf._runtime import thread_count
from pynmf.files import _arrays, _counts, _sheets
from pynmf.files._table import Table

FORMATS = (
    "tables (.csv, .tsv, .tab, .txt, .dat, .gct; also as .gz, .bz2, .xz, .zip), workbooks (.xlsx, "
    ".xlsm, .xlsb, .xls, .ods), .parquet, .npy, .npz, .mtx, .mat, .h5, .hdf5, .h5ad, 10x folders"
)
_TEXT = re.compile(r"\.(csv|tsv|tab|txt|dat|gct|gz|bz2|xz|zip)$")
_WORKBOOK = re.compile(r"\.(xls[xmb]?|ods)$")
_PARQUET = re.compile(r"\.(parquet|pq)$")
_ARRAYS = {
    re.compile(r"\.npy$"): _arrays.read_npy,
    re.compile(r"\.npz$"): _arrays.read_npz,
    re.compile(r"\.mat$"): _arrays.read_matlab,
    re.compile(r"\.(h5|hdf5?)$"): _arrays.read_hdf5,
    re.compile(r"\.h5ad$"): _counts.read_anndata,
    re.compile(r"\.mtx(\.gz|\.bz2|\.xz|\.zip)?$"): _counts.read_market,
}
_BY_NAME = ("columns", "drop", "keep")


def is_matrix_file(path: str | os.PathLike[str]) -> bool:
    """Whether the name is that of an array, a table, a workbook or a 10x folder.

    Examples
    --------
    >>> is_matrix_file("counts.CSV"), is_matrix_file("smile.mp4")
    (True, False)
    """
    if (path := Path(path)).is_dir():
        return bool(_counts.matrices_in(path)) or bool(_PARQUET.search(path.name.lower()))
    return any(kind.search(path.name.lower()) for kind in (_TEXT, _WORKBOOK, _PARQUET, *_ARRAYS))


def read_matrix(
    path: str | os.PathLike[str],
    *,
    key: str | None = None,
    allow_missing: bool = False,
    n_threads: int | None = None,
    **options: Any,
) -> Table:
    """Read a nonnegative matrix, with its labels.

    The name tells the format: ``docs/files.md`` lists them. Any other name is read as CSV.

    Parameters
    ----------
    path : path
        An ``.npy`` file is mapped, not copied, and sparse matrices stay sparse.
    key : str, optional
        Which array, sheet, layer or type of feature to read, if the file holds several.
    allow_missing : bool
        Read the empty cells of a table, and those such as ``NA``, as NaN.
    n_threads : int, optional
        1 keeps the Parquet reader to one thread. The others use one in any case.
    columns : list of str, optional
        Only these are data. Each is a name, a number from 1, or a range such as ``"a:f"``.
    drop, keep : list of str, optional
        Columns that label the rows, and columns that are data, whatever they look like.
    encoding : str, default UTF-8
    separator, decimal : str, optional
    skip : int, default 0
        Lines to pass over.
    header : bool, optional
        Whether the table's first row names its columns.
    label_columns : int, optional
        How many leading columns label the rows, even if they hold numbers.

    Raises
    ------
    ValueError
        If the file is damaged, or can be read in two ways. It names the option that decides.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "rain.csv")
    ...     _ = path.write_text("Rain\\n\\ncity;May;June\\nOslo;5,5;7\\nRome;3;1,25\\n")
    ...     table = read_matrix(path)
    >>> table.values.tolist(), table.columns, table.labels
    ([[5.5, 7.0], [3.0, 1.25]], ['May', 'June'], [('city', ['Oslo', 'Rome'])])
    """
    path, threads = Path(path), thread_count(n_threads)
    options = {name: value for name, value in options.items() if value is not None}
    if not path.is_dir():
        path.open("rb").close()  # Some readers report a missing file as one in another format.
    try:
        return _read(path, key, allow_missing, threads, options)
    except (ValueError, LookupError) as error:  # The second is for an unknown encoding.
        known = "" if is_matrix_file(path) else f". The formats that are read are {FORMATS}"
        raise ValueError(f"{path}: {error}{known}") from error


def _read(path: Path, key: str | None, gaps: bool, threads: int, options: dict[str, Any]) -> Table:
    def only(*allowed: str) -> None:
        if extra := [name for name in options if name not in allowed]:
            raise ValueError(f"--{extra[0].replace('_', '-')} is for text files")

    name = path.name.lower()
    if _PARQUET.search(name):
        only(*_BY_NAME, "label_columns")
        return _sheets.read_parquet(path, key, gaps, threads, options)
    readers = [reader for kind, reader in _ARRAYS.items() if kind.search(name)]
    if path.is_dir() or readers:
        only(*_BY_NAME)
        table = (_counts.read_10x_folder if path.is_dir() else readers[0])(path, key)
        return _arrays.checked(table, **options)
    if _WORKBOOK.search(name):
        only(*_BY_NAME, "label_columns", "header", "skip", "decimal")
        return _sheets.read_workbook(path, key, allow_missing=gaps, **options)
    return _sheets.read_text(path, key, allow_missing=gaps, **options)
