"""Sparse counts: Matrix Market, the output of 10x's Cell Ranger, and AnnData."""

import csv
import io
import re
import warnings
from pathlib import Path
from typing import Any

import numpy as np

from pynmf._input import intact
from pynmf._runtime import require
from pynmf.files._opening import chosen, reading, refuse_key, unpacked
from pynmf.files._table import Table

_MARKET_HEADER = re.compile(rb"(\s*%.*\n)*")
_NUMBER_CHARACTERS = b"0123456789+-.eE \t\r\nnNaA"


def read_market(path: Path, key: str | None = None) -> Table:
    """SciPy reads each value as far as it is valid, ``2,5`` as 2, so the text is checked first."""
    from scipy import io as scipy_io
    from scipy import sparse

    refuse_key(key)
    with reading("Matrix Market"), unpacked(path) as file:
        text = file.read().rstrip() + b"\n"  # SciPy crashes without the end of the last line.
        start = (_MARKET_HEADER.match(text) or [b""])[0]
        body = text[len(start) :]
        if stray := body.translate(None, _NUMBER_CHARACTERS)[:1]:
            line = text.count(b"\n", 0, len(start) + body.index(stray)) + 1
            raise ValueError(f"line {line} holds {stray.decode('latin-1')!r} among its numbers")
        if text[-2:-1] in b"eE+-":
            raise ValueError("the file is cut short within its last number")
        if any(mark in body for mark in b".eE"):
            text = re.sub(rb"(?i)\binteger\b", b"real", start, count=1) + body
        del body
        values = scipy_io.mmread(io.BytesIO(text), spmatrix=False)
    return Table(sparse.csr_array(values) if sparse.issparse(values) else values)


def matrices_in(folder: Path) -> list[Path]:
    return sorted(folder.glob("[!.]*matrix.mtx*")) + sorted(folder.glob("matrix.mtx*"))


def read_10x_folder(folder: Path, key: str | None) -> Table:
    """Archives such as GEO put a sample's name before each of the three file names."""

    def rows_of(*names: str) -> list[list[str]]:
        files = [folder / f"{prefix}{name}.tsv{end}" for name in names for end in ("", ".gz")]
        if not (files := [file for file in files if file.exists()]):
            raise ValueError(f"there is no {prefix}{names[0]}.tsv beside {matrix.name}")
        with reading("a list"), io.TextIOWrapper(unpacked(files[0]), "utf-8-sig") as file:
            return [row for row in csv.reader(file, delimiter="\t") if row]

    samples = {file.name.rpartition("matrix.mtx")[0]: file for file in matrices_in(folder)}
    if not samples:
        raise ValueError("this folder holds no matrix.mtx")
    prefix = next(iter(samples))
    if len(samples) > 1:  # A sample may hold several types of feature: "NAME/TYPE".
        sample, _, kind = (key or "").partition("/")
        prefix, key = chosen(sample, list(samples), "samples"), kind or None
    matrix = samples[prefix]
    features, barcodes = rows_of("features", "genes"), rows_of("barcodes")
    kinds = [row[2] if len(row) > 2 else "" for row in features]
    names = [row[:2][-1] for row in features]
    return _cells(read_market(matrix).values, [row[0] for row in barcodes], names, kinds, key)


def read_10x_groups(file: Any, genomes: list[str], key: str | None) -> Table:
    """Version 3 has one group, of all features. Version 2 has one for each genome."""
    from scipy import sparse

    if "matrix/features" in file:
        group = file["matrix"]
        names, kinds = texts(group["features/name"]), texts(group["features/feature_type"])
    else:
        group, key = file[chosen(key, genomes, "genomes")], None
        names = texts(group["gene_names"])
        kinds = [""] * len(names)
    parts = tuple(group[name][()] for name in ("data", "indices", "indptr"))
    counts = intact("the matrix", sparse.csc_array(parts, tuple(group["shape"][()])))
    return _cells(counts, texts(group["barcodes"]), names, kinds, key)


def _cells(
    counts: Any, barcodes: list[str], names: list[str], kinds: list[str], key: str | None
) -> Table:
    """Features by cells, as cells by the features of one type."""
    from scipy import sparse

    if counts.shape != (len(names), len(barcodes)):
        raise ValueError(
            f"the matrix has shape {counts.shape}, but there are {len(names):,} features "
            f"and {len(barcodes):,} barcodes"
        )
    kind = chosen(key, list(dict.fromkeys(kinds)), "types of feature")
    wanted = np.flatnonzero(np.array(kinds) == kind)
    values = sparse.csr_array(counts.T)
    if len(wanted) < len(names):
        values, names = values[:, wanted], [names[j] for j in wanted]
    return Table(values, names, [("barcode", barcodes)], notes=["each row is a cell"])


def read_anndata(path: Path, key: str | None) -> Table:
    anndata = require("anndata", "formats")
    # It warns of repeated names and of files from its older releases. Neither matters here.
    with reading("AnnData"), warnings.catch_warnings(action="ignore"):
        data = anndata.read_h5ad(path)
    parts = {"X": data.X, **data.layers, "raw": data.raw and data.raw.X}
    names = [name for name, part in parts.items() if name and part is not None]
    key = chosen(key, names, "layers", names[:1] if "X" in names else ())
    others = ", ".join(name for name in names if name != key)
    return Table(
        parts[key],
        texts((data.raw if key == "raw" else data).var_names),
        [(data.obs_names.name or "obs", texts(data.obs_names))],
        notes=[f"read {key}; --key chooses among the other layers: {others}"] * bool(others),
    )


def texts(items: Any) -> list[str]:
    return [(x.decode() if isinstance(x, bytes) else str(x)).strip() for x in items[:]]
