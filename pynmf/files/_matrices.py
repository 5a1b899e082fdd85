"""`read_matrix`: a reader for each kind of file."""

import os
import zipfile
import zlib
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np

from pynmf._runtime import thread_count
from pynmf.files._csv_read import read_csv
from pynmf.files._table import Table

_ARRAYS = (".npy", ".npz", ".mtx", ".mtx.gz")
_TEXT = (".csv", ".tsv", ".tab", ".txt", ".dat")
_WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods", ".numbers")
_DAMAGE = (EOFError, KeyError, OverflowError, TokenError, zipfile.BadZipFile, zlib.error)


def is_matrix_file(path: str | os.PathLike[str]) -> bool:
    """Whether the name is that of an array, a table or a workbook.

    Examples
    --------
    >>> is_matrix_file("counts.CSV"), is_matrix_file("smile.mp4")
    (True, False)
    """
    return os.fspath(path).lower().endswith(_ARRAYS + _TEXT + _WORKBOOKS)


def read_matrix(
    path: str | os.PathLike[str],
    *,
    key: str | None = None,
    allow_missing: bool = False,
    n_threads: int | None = None,
    **text_options: Any,
) -> Table:
    """Read a nonnegative matrix from ``.npy``, ``.npz``, ``.mtx`` or, for any other name, CSV.

    Parameters
    ----------
    path : path
        An ``.npy`` file is mapped, not copied, and sparse matrices stay sparse.
    key : str, optional
        Which array of an ``.npz`` file to read, if it holds several matrices.
    allow_missing : bool
        Read the empty cells of CSV, and those such as ``NA``, as NaN.
    n_threads : int, optional
        The most threads to read CSV with; all cores by default.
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
    path = Path(path)
    name, threads = path.name.lower(), thread_count(n_threads)
    try:
        if name.endswith(_WORKBOOKS):
            raise ValueError("workbooks are not read; save the sheet as 'CSV UTF-8'")
        if key is not None and not name.endswith(".npz"):
            raise ValueError("--key is for .npz files")
        if not name.endswith(_ARRAYS):
            return read_csv(path, allow_missing=allow_missing, threads=threads, **text_options)
        if text_options:
            raise ValueError(f"--{next(iter(text_options)).replace('_', '-')} is for text files")
        values = _read_array(path, key)
        if not _is_matrix(values):
            raise ValueError(
                "expected real numbers in 2 dimensions, or in 3 for a stack of images; "
                f"found {values.dtype} of shape {values.shape}"
            )
        return Table(values)
    except _DAMAGE as error:
        raise ValueError(f"{path}: the file is damaged or cut short ({error})") from error
    except (ValueError, LookupError) as error:  # The second is for an unknown encoding.
        raise ValueError(f"{path}: {error}") from error


def _is_matrix(values: Any) -> bool:
    return values.ndim in (2, 3) and values.dtype.kind in "buif" and 0 not in values.shape


def _read_array(path: Path, key: str | None) -> Any:
    if path.suffix.lower() == ".npy":
        return np.lib.format.open_memmap(path, "r")
    from scipy import io, sparse

    if path.suffix.lower() != ".npz":
        path.open("rb").close()  # SciPy reports a missing file as one in another format.
        values = io.mmread(path)
        return sparse.csr_array(values) if sparse.issparse(values) else values
    with path.open("rb") as file, np.lib.npyio.NpzFile(file) as archive:
        if key is None and {"format", "shape", "data"} <= set(archive):
            values = sparse.load_npz(path)
            if hasattr(values, "check_format"):
                values.check_format()
            return values
        if key is not None and key in archive:
            return np.asarray(archive[key])
        matrices = [name for name in archive if key is None and _holds_matrix(archive, name)]
        if len(matrices) != 1:
            raise ValueError(f"pass --key with one of its arrays: {', '.join(archive) or 'none'}")
        return archive[matrices[0]]


def _holds_matrix(archive: Any, name: str) -> bool:
    try:
        return _is_matrix(np.asarray(archive[name]))
    except ValueError:  # An array of objects, such as labels, which only pickle could read.
        return False
