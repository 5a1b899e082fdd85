import bz2
import gzip
import lzma
import subprocess
import sys
import warnings
import zipfile

import h5py
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import io, sparse

from pynmf.cli import main
from pynmf.files import read_matrix

X = np.random.default_rng(0).poisson(3, (7, 4)).astype(float)
ROWS, COLUMNS = [f"gene{c}" for c in "ABCDEFG"], ["w", "x", "y", "z"]
FRAME = pd.DataFrame(X, pd.Index(ROWS, name="gene"), COLUMNS)
TEXT = FRAME.to_csv(sep="\t")


def zipped(path):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("data/counts.tsv", TEXT)
        archive.writestr("__MACOSX/data/._counts.tsv", "litter")


def gct(path, version):
    frame = FRAME.copy()
    frame.insert(0, "Description", range(100, 107))
    names, *body = frame.to_csv(sep="\t").splitlines(True)
    top = f"#1.2\t\t\n7\t4\t\n{names}" if version == 2 else f"#1.3\n7\t4\t1\t1\n{names}"
    path.write_text(top + "dose\tna\t1\t2\t3\t4\n" * (version == 3) + "".join(body))


def hdf5(path):
    with h5py.File(path, "w") as file:
        file["run/counts"], file["genes"], file["samples"], file["gain"] = X, ROWS, COLUMNS, 2.0


def matlab(path, values=X):
    names = {"genes": np.array(ROWS, object), "samples": np.array(COLUMNS, object)}
    io.savemat(path, {"data": {"X": values, **names}, "gain": 2.0, "t": np.arange(7.0)})


def matlab_73(path, dense=True):
    with h5py.File(path, "w", userblock_size=512) as file:
        if dense:
            file["X"] = X.T
        else:
            columns = sparse.csc_array(X)
            file["X/data"] = columns.data
            file["X/ir"], file["X/jc"] = columns.indices.astype("u8"), columns.indptr.astype("u8")
            file["X"].attrs["MATLAB_sparse"] = np.uint64(len(X))
        file["X"].attrs["MATLAB_class"] = np.bytes_("double")
        for name, texts in (("genes", ROWS), ("samples", COLUMNS)):
            for text in texts:
                file[f"#refs#/{text}"] = np.array([[ord(c)] for c in text], "u2")
                file[f"#refs#/{text}"].attrs["MATLAB_class"] = np.bytes_("char")
            file[name] = np.array([[file[f"#refs#/{t}"].ref for t in texts]], h5py.ref_dtype)
            file[name].attrs["MATLAB_class"] = np.bytes_("cell")
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM")


def annotated(path, **parts):
    with warnings.catch_warnings(action="ignore"):
        import anndata

        obs, var = (pd.DataFrame(index=pd.Index(names, object)) for names in (ROWS, COLUMNS))
        anndata.AnnData(sparse.csr_matrix(X), obs, var, **parts).write_h5ad(path)


def tenx_folder(path, prefix="", kinds=("Gene Expression",) * 4):
    path.mkdir(exist_ok=True)
    io.mmwrite(path / f"{prefix}matrix.mtx", sparse.coo_array(X.T.astype(int)))
    features = "".join(
        f"E{name}\t{name}\t{kind}\n" for name, kind in zip(COLUMNS, kinds, strict=True)
    )
    (path / f"{prefix}features.tsv.gz").write_bytes(gzip.compress(features.encode()))
    (path / f"{prefix}barcodes.tsv").write_text("\n".join(ROWS))


def tenx_file(path, group="matrix"):
    counts = sparse.csc_array(X.T)
    with h5py.File(path, "w") as file:
        for name in ("data", "indices", "indptr", "shape"):
            file[f"{group}/{name}"] = getattr(counts, name)
        file[f"{group}/barcodes"] = np.array(ROWS, "S")
        if group == "matrix":
            file["matrix/features/name"], file["matrix/features/feature_type"] = COLUMNS, ["G"] * 4
        else:
            file[f"{group}/gene_names"] = COLUMNS


WRITERS = {
    "a.tsv.gz": lambda path: path.write_bytes(gzip.compress(TEXT.encode())),
    "a.CSV.BZ2": lambda path: path.write_bytes(bz2.compress(TEXT.encode())),
    "a.txt.xz": lambda path: path.write_bytes(lzma.compress(TEXT.encode())),
    "a.zip": zipped,
    "two.gct": lambda path: gct(path, 2),
    "three.gct": lambda path: gct(path, 3),
    "a.xlsx": lambda path: FRAME.to_excel(path, startrow=2, startcol=1),
    "a.parquet": FRAME.to_parquet,
    "a.h5": hdf5,
    "a.mat": matlab,
    "sparse.mat": lambda path: matlab(path, sparse.csc_array(X)),
    "new.mat": matlab_73,
    "new_sparse.mat": lambda path: matlab_73(path, dense=False),
    "a.h5ad": annotated,
    "tenx": tenx_folder,
    "geo": lambda path: tenx_folder(path, "GSM1_"),
    "tenx.h5": tenx_file,
    "old_tenx.h5": lambda path: tenx_file(path, "mm10"),
}


def dense(table):
    return table.values.toarray() if sparse.issparse(table.values) else table.values


@pytest.mark.parametrize("name", WRITERS)
def test_each_format_gives_the_matrix_and_its_labels(tmp_path, name):
    WRITERS[name](path := tmp_path / name)
    table = read_matrix(path)
    np.testing.assert_array_equal(dense(table), X)
    assert (table.columns, table.labels[0][1]) == (COLUMNS, ROWS)
    np.testing.assert_array_equal(dense(read_matrix(path, drop="x")), X[:, [0, 2, 3]])
    assert main(["factorize", str(path), "--rank", "2", "--out", str(tmp_path / "out")]) == 0
    written = pd.read_csv(tmp_path / "out/coefficients.csv", sep=table.separator)
    assert written.iloc[:, 0].tolist() == ROWS


@pytest.mark.parametrize("name", [name for name in WRITERS if "." in name])
@pytest.mark.parametrize("share", [0, 0.1, 0.6])
def test_a_cut_file_is_refused(tmp_path, name, share):
    WRITERS[name](path := tmp_path / name)
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(ValueError, match=name):
        read_matrix(path)


def sheets(path):
    with pd.ExcelWriter(path) as book:
        FRAME.to_excel(book, sheet_name="first")
        (2 * FRAME).to_excel(book, sheet_name="second")


@pytest.mark.parametrize(
    ("name", "write", "key", "expected"),
    [
        ("a.xlsx", sheets, "second", 2 * X),
        ("a.mat", lambda path: io.savemat(path, {"A": X, "B": 2 * X}), "B", 2 * X),
        ("tenx", lambda path: tenx_folder(path, kinds="GGAG"), "G", X[:, [0, 1, 3]]),
        ("geo", lambda path: [tenx_folder(path, name) for name in ("a_", "b_")], "b_", X),
    ],
)
def test_a_file_of_several_parts_asks_for_one(tmp_path, name, write, key, expected):
    write(path := tmp_path / name)
    with pytest.raises(ValueError, match=f"--key.*{key}"):
        read_matrix(path)
    np.testing.assert_array_equal(dense(read_matrix(path, key=key)), expected)


def test_a_layer_of_anndata(tmp_path):
    annotated(path := tmp_path / "a.h5ad", layers={"counts": 2 * X})
    assert "counts" in read_matrix(path).notes[0]
    np.testing.assert_array_equal(read_matrix(path, key="counts").values, 2 * X)


def test_parquet_follows_the_rule_of_other_tables(tmp_path):
    frame = FRAME.reset_index(drop=True).assign(Length=np.arange(7) ** 2)
    frame.iloc[2, 1] = np.nan
    frame.to_parquet(path := tmp_path / "a.parquet")
    with pytest.raises(ValueError, match="--drop Length"):
        read_matrix(path)
    with pytest.raises(ValueError, match=r"row 3, column 'x'.*--missing"):
        read_matrix(path, drop="Length")
    table = read_matrix(path, drop="Length", allow_missing=True)
    np.testing.assert_array_equal(table.values, frame[COLUMNS])


def test_a_matlab_stack_is_not_read_along_a_guessed_axis(tmp_path):
    io.savemat(tmp_path / "a.mat", {"movie": np.ones((4, 5, 6))})
    with pytest.raises(ValueError, match="any of its axes may be time"):
        read_matrix(tmp_path / "a.mat")


@pytest.mark.parametrize("compressed", [False, True])
def test_a_damaged_matlab_file_does_not_crash(tmp_path, compressed):
    io.savemat(path := tmp_path / "a.mat", {"X": X}, do_compression=compressed)
    np.testing.assert_array_equal(read_matrix(path).values, X)
    content = bytearray(path.read_bytes())
    content[176] = 200  # Without compression, the type of the numbers.
    path.write_bytes(content)
    with pytest.raises(ValueError, match="damaged"):
        read_matrix(path)


MARKET = "%%MatrixMarket matrix coordinate {} general\n% a note\n2 2 2\n1 1 3\n2 2 {}"


@pytest.mark.parametrize("field", ["real", "integer"])
@pytest.mark.parametrize("end", ["25 ", "25\t", "25\r", "2.5E1", "2.5e+01\n\n", "25"])
def test_matrix_market_may_end_in_any_way(tmp_path, field, end):
    (tmp_path / "a.mtx").write_text(MARKET.format(field, end))
    assert dense(read_matrix(tmp_path / "a.mtx")).tolist() == [[3, 0], [0, 25]]


@pytest.mark.parametrize("end", ["2.5E", "2.5E-", "2,5\n", "2.5D1\n", "2\0\0", ""])
def test_a_broken_number_in_matrix_market_is_refused(tmp_path, end):
    (tmp_path / "a.mtx").write_text(MARKET.format("real", end))
    with pytest.raises(ValueError, match=r"a\.mtx"):
        read_matrix(tmp_path / "a.mtx")


@settings(max_examples=300)
@given(st.text("12 .e-\n\r%", max_size=12))
def test_any_end_of_matrix_market_gives_a_matrix_or_a_message(tmp_path_factory, end):
    (path := tmp_path_factory.getbasetemp() / "any.mtx").write_text(MARKET.format("real", end))
    try:
        outcome = read_matrix(path).values.shape == (2, 2)
    except ValueError as error:
        outcome = "any.mtx" in str(error)
    assert outcome


def test_a_damaged_sparse_file_is_refused(tmp_path):
    damaged = sparse.csr_array(X)
    damaged.indices[3] = 10**8
    sparse.save_npz(tmp_path / "a.npz", damaged)
    with pytest.raises(ValueError, match="damaged sparse matrix"):
        read_matrix(tmp_path / "a.npz")


@pytest.mark.parametrize("content", [b"RDX3\nX\n\0\0\0\3\xff", TEXT.encode()])
def test_an_unknown_file_gets_the_list_of_formats(tmp_path, capsys, content):
    (tmp_path / "a.rds").write_bytes(content)
    assert main(["factorize", str(tmp_path / "a.rds"), "--rank", "2", "--out", str(tmp_path)]) == 1
    message = capsys.readouterr().err
    assert ".h5ad" in message
    assert "not a video" not in message


def test_a_missing_reader_names_its_extra(tmp_path, monkeypatch):
    FRAME.to_excel(tmp_path / "a.xlsx")
    monkeypatch.setitem(sys.modules, "python_calamine", None)
    with pytest.raises(ModuleNotFoundError, match="'formats' extra"):
        read_matrix(tmp_path / "a.xlsx")


def test_the_cases_that_come_with_the_data(data, tmp_path):
    command = [sys.executable, data.parent / "tools/file_cases.py", tmp_path]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
