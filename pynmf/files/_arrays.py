"""Files of named arrays: NumPy's, MATLAB's and HDF5."""

import struct
import zlib
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from pynmf._input import intact
from pynmf._runtime import require
from pynmf.files import _counts
from pynmf.files._columns import find, listed
from pynmf.files._opening import chosen, reading, refuse_key
from pynmf.files._table import Table

_MATLAB_NUMBERS, _MATLAB_ARRAY, _MATLAB_COMPRESSED = {*range(1, 8), 9, 12, 13, 16, 17, 18}, 14, 15


def checked(
    table: Table, columns: Sequence[str] = (), drop: Sequence[str] = (), keep: Sequence[str] = ()
) -> Table:
    """The table with the wanted columns, if it is a matrix."""
    values = table.values = intact("the matrix", table.values)
    if not _is_matrix(values):
        raise ValueError(
            "expected real numbers in 2 dimensions, or in 3 for a stack of images; "
            f"found {values.dtype} of shape {values.shape}"
        )
    only, drop_, keep_ = (
        find(part, table.columns, values.shape[1]) for part in (columns, drop, keep)
    )
    if only.any() or drop_.any():
        wanted = np.flatnonzero((only | keep_ | ~only.any()) & ~drop_)
        if values.ndim != 2 or not wanted.size:
            raise ValueError(f"no matrix is left of the columns {listed(wanted, table.columns)}")
        table.values = (values.tocsr() if hasattr(values, "tocsr") else values)[:, wanted]
        table.columns = [table.columns[j] for j in wanted if table.columns]
    return table


def read_npy(path: Path, key: str | None) -> Table:
    refuse_key(key)
    with reading("an array"):
        return Table(np.lib.format.open_memmap(path, "r"))


def read_npz(path: Path, key: str | None) -> Table:
    from scipy import sparse

    def holds_matrix(name: str) -> bool:
        try:
            return _is_matrix(np.asarray(archive[name]))
        except ValueError:  # An array of objects, such as labels, which only pickle could read.
            return False

    with reading("an .npz file"), path.open("rb") as file, np.lib.npyio.NpzFile(file) as archive:
        if key is None and {"format", "shape", "data"} <= set(archive):
            return Table(sparse.load_npz(path))
        likely = [name for name in archive if key is None and holds_matrix(name)]
        return Table(np.asarray(archive[chosen(key, list(archive), "arrays", likely)]))


def read_matlab(path: Path, key: str | None) -> Table:
    from scipy.io import matlab

    def flat(variables: dict[str, Any], prefix: str) -> Iterator[tuple[str, Any]]:
        for name, value in variables.items():
            if isinstance(value, dict):
                yield from flat(value, f"{prefix}{name}.")
            elif hasattr(value, "shape") and not name.startswith("__"):
                yield prefix + name, value

    with reading("a MATLAB file"), path.open("rb") as file:
        if (version := matlab.matfile_version(file)[0]) == 1:
            content = memoryview(path.read_bytes())
            _check_tags(content[128:], "<" if content[126:128] == b"IM" else ">")
            del content
        if version == 2:  # Version 7.3 is HDF5.
            table = read_hdf5(path, key)
        else:
            variables = matlab.loadmat(file, simplify_cells=True, spmatrix=False)
            table = _labelled(dict(flat(variables, "")), key)
    if table.values.ndim > 2:
        raise ValueError(
            f"the array has shape {table.values.shape}, and any of its axes may be time; "
            "save it as a matrix with a row for each frame"
        )
    if table.values.dtype.kind in "iu":  # MATLAB stores whole doubles as small integers.
        table.values = intact("the matrix", table.values).astype(np.float64)
    return table


def _check_tags(elements: memoryview, order: str) -> None:
    """SciPy crashes on an element of a MATLAB file whose type is unknown."""
    while len(elements) >= 8:
        kind, size = struct.unpack_from(f"{order}II", elements)
        kind, size = (
            (kind & 0xFFFF, 0) if kind >> 16 else (kind, size)
        )  # Small ones fit in the tag.
        body, packed = elements[8 : 8 + size], kind == _MATLAB_COMPRESSED
        if packed or kind == _MATLAB_ARRAY:
            _check_tags(memoryview(zlib.decompress(body)) if packed else body, order)
        elif kind not in _MATLAB_NUMBERS:
            raise ValueError(f"the file is damaged: it has an element of the unknown type {kind}")
        elements = elements[8 + size + (0 if packed else -size % 8) :]


def read_hdf5(path: Path, key: str | None) -> Table:
    from scipy import sparse

    def visit(name: str, item: Any) -> None:
        kind = item.attrs.get("MATLAB_class")
        if "pandas_type" in item.attrs:
            raise ValueError("pandas spreads a table over several arrays; save it with to_parquet")
        if name.startswith("#") or kind == b"char":
            return
        if "MATLAB_sparse" in item.attrs and "data" in item:
            shape = int(item.attrs["MATLAB_sparse"]), len(item["jc"]) - 1
            arrays[name] = sparse.csc_array(tuple(item[k][()] for k in ("data", "ir", "jc")), shape)
        elif kind == b"cell" and 1 in item.shape:
            cells = [file[reference] for reference in item[()].ravel()]
            if all(cell.attrs.get("MATLAB_class") == b"char" for cell in cells):
                arrays[name] = np.array([cell[()].tobytes().decode("utf-16-le") for cell in cells])
        elif isinstance(item, h5py.Dataset) and item.shape:
            arrays[name] = item

    h5py = require("h5py", "formats")
    arrays: dict[str, Any] = {}
    with reading("HDF5"), h5py.File(path, "r") as file:
        if "obs" in file and "var" in file:
            return _counts.read_anndata(path, key)
        if genomes := [name for name in file if f"{name}/barcodes" in file]:
            return _counts.read_10x_groups(file, genomes, key)
        file.visititems(visit)
        return _labelled(arrays, key and key.lstrip("/"))


def _is_matrix(values: Any) -> bool:
    return values.ndim in (2, 3) and values.dtype.kind in "buif" and 0 not in values.shape


def _labelled(arrays: Mapping[str, Any], key: str | None) -> Table:
    """The matrix among them. Lists of text label the one axis whose length they have."""
    matrices = [name for name, array in arrays.items() if _is_matrix(array)]
    likely = [name for name in matrices if min(arrays[name].shape) > 1]
    values = arrays[chosen(key, matrices, "matrices", likely)]
    if hasattr(values, "attrs"):  # A dataset of HDF5, in which MATLAB reverses the axes.
        values = values[()].T if "MATLAB_class" in values.attrs else values[()]
    rows, columns = values.shape[:2]
    lists: dict[int, list[tuple[str, list[str]]]] = {rows: [], columns: []}
    for name, array in arrays.items():
        listing = array.ndim == 1 and array.dtype.kind in "OSU" and array.shape[0] in lists
        if listing and rows != columns and all(isinstance(x, str | bytes) for x in array[()]):
            lists[len(array)].append((name, _counts.texts(array)))
    names = lists[columns][0][1] if len(lists[columns]) == 1 and values.ndim == 2 else []
    return Table(values, names, lists[rows])
