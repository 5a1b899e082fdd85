from unittest import mock

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import io as scipy_io
from scipy import sparse

from pynmf.files import Table, _csv_read, read_matrix, write_table

CLEAN = "city,rain,sun,wind\nOslo,5.5,1200,0\nRome,0.25,31,4\nLima,7,2,1.5\n"
VALUES = [[5.5, 1200, 0], [0.25, 31, 4], [7, 2, 1.5]]
CELLS = ["1", "7", "2.5", "2,5", '"3,5"', "1.200", "", "NA", " 4", "nan", '"a,b"', ' "c"', "1e3"]
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("tables") / "table.csv"

    def read(text, **options):
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_matrix(path, **options)

    return read


SAME = {
    "clean": CLEAN,
    "bom and crlf": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last newline": CLEAN.strip(),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", " | "),
    "spaces": CLEAN.replace(",", "   ").replace("\n", " \n "),
    "decimal commas": EUROPEAN,
    "thousands points": EUROPEAN.replace("1200", "1.200"),
    "thousands spaces": EUROPEAN.replace("1200", "1\u00a0200,0"),
    "thousands commas": CLEAN.replace("1200", '"1,200"'),
    "quoted decimal commas": '"' + EUROPEAN.replace(";", '","').replace("\n", '"\n"')[:-1],
    "sep line": "sep=;\n" + EUROPEAN,
    "title": "Weather, by city\n\n" + CLEAN,
    "padded title": "Weather;;;\nYear;2024;;\n;;;\n" + EUROPEAN,
    "empty rows": CLEAN.replace("\nRome", "\n\n,,,\n  \nRome") + ",,,\n\n",
    "trailing separators": CLEAN.replace("\n", ",,\n"),
    "margin": "".join("," + line for line in CLEAN.splitlines(True)),
    "exponent and percent": CLEAN.replace("1200", "1.2E+03").replace("0.25", "25%"),
    "currency": CLEAN.replace("5.5", "$5.50").replace("0.25", "$0.25").replace("7", "7 €"),
    "total row": CLEAN + "Total,12.75,1233,5.5\n",
    "total column": "city,rain,sun,wind,Sum\nOslo,5.5,1200,0,1205.5\nRome,0.25,31,4,35.25\n"
    "Lima,7,2,1.5,10.5\n",
    "empty notes": CLEAN.replace("\n", ",\n").replace("wind,", "wind,notes"),
}


@pytest.mark.parametrize("name", SAME)
@pytest.mark.parametrize("block", [1, 1 << 20])
def test_as_spreadsheets_save_it(read, monkeypatch, name, block):
    monkeypatch.setattr(_csv_read, "BLOCK_CHARACTERS", block)
    table = read(SAME[name])
    assert table.values.tolist() == VALUES
    assert table.columns == ["rain", "sun", "wind"]
    assert table.labels == [("city", ["Oslo", "Rome", "Lima"])]


@pytest.mark.parametrize(
    ("text", "columns", "labels"),
    [
        ("5,1\n2,7\n", [], []),
        ("My data,\n5,1\n2,7\n", [], []),
        ("My data\n5, 1\n2, 7\n", [], []),
        ("# made by hand\n5 1\n2\t7\n", [], []),
        ("a,b\n5,1\n2,7\n", ["a", "b"], []),
        ("a,b\nkg,m\n5,1\n2,7\n", ["a kg", "b m"], []),
        (",0,1\n0,5,1\n1,2,7\n", None, None),
        (",a,b\n0,5,1\n1,2,7\n", ["a", "b"], [("", ["0", "1"])]),
        (",2020,2019\nx,5,1\ny,2,7\n", ["2020", "2019"], [("", ["x", "y"])]),
        ('"a" "b"\n"1" 5 1\n"2" 2 7\n', ["a", "b"], [("", ["1", "2"])]),
        ("a,b,kind\n5,1,x\n2,7,y\n", ["a", "b"], [("kind", ["x", "y"])]),
        ("a,b,User ID\n5,1,07\n2,7,07\n", ["a", "b"], [("User ID", ["07", "07"])]),
        ('n,"a\n""A""",b\n"x,\ny",5,1\nz,2,7\n', ['a\n"A"', "b"], [("n", ["x,\ny", "z"])]),
    ],
)
def test_headers_and_labels(read, text, columns, labels):
    table = read(text, **({"header": True} if columns is None else {}))
    assert table.values.tolist() == [[5, 1], [2, 7]]
    assert columns is None or (table.columns, table.labels) == (columns, labels)


@pytest.mark.parametrize("index", [True, False])
def test_what_pandas_writes_by_default(read, index):
    X = np.random.default_rng(0).random((9, 4))
    text = pd.DataFrame(X).to_csv(index=index)
    if not index:
        with pytest.raises(ValueError, match="--header"):
            read(text)
    np.testing.assert_array_equal(read(text, **({} if index else {"header": True})).values, X)


COUNTED = "n,a,b\n" + "".join(f"{i},{i * i % 5},{i % 3}\n" for i in range(1, 8))


@pytest.mark.parametrize(
    ("text", "cause", "options", "corner"),
    [
        ("kg\n1,5\n2,7\n", "line 2 holds '1,5'.*--decimal ,", {"decimal": ","}, 1.5),
        ("My data\n5,1\n2,7\n", "--separator ,", {"separator": ","}, 5),
        ("1,5\n2\n3,25\n", "decimal comma", {"decimal": ","}, 1.5),
        ("0,5\n0,25\n", "decimal comma", {"decimal": ","}, 0.5),
        ("1,25\n7,5\n" * 50, "decimal comma", {"decimal": ","}, 1.25),
        ("a;b\n1.234;5\n7;2\n", "line 2, column 1.*--decimal", {"decimal": ","}, 1234),
        ('a,b\n"1,234",5\n7,2\n', "'1,234'.*--decimal", {"decimal": "."}, 1234),
        ("land,2019,2020\nx,9,4\ny,7,2\n", "line 1.*--header", {"header": True}, 9),
        ("land,2019,2020\nx,9,4\ny,7,2\n", "--no-header", {"header": False}, 2019),
        ("land,a,1,2\nx,9,4,3\ny,7,2,5\n", "line 1.*--header", {"header": True}, 9),
        (COUNTED, "--label-columns 1", {"label_columns": 1}, 1),
        (COUNTED, "--label-columns 0", {"label_columns": 0}, 1),
        ("a,b,c,d\n3,2\n5,4\n", "4 names for 2 columns", {"skip": 1}, 3),
        ("é,b\n3,2\n".encode("cp1252"), "--encoding", {"encoding": "cp1252"}, 3),
        ("a\tb\n3\t2\n".encode("utf-16"), "--encoding", {"encoding": "utf-16"}, 3),
        ("a,b\n3,\n5,4\n", r"line 2, column 2 \('b'\) is empty", {"allow_missing": True}, 3),
    ],
)
def test_doubt_is_reported_and_an_option_settles_it(read, text, cause, options, corner):
    with pytest.raises(ValueError, match=cause):
        read(text)
    assert read(text, **options).values[0, 0] == corner


@pytest.mark.parametrize(
    ("last", "cause"),
    [
        ("x,1,-2,3", r"column 3 \('sun'\) holds '-2'.*negative"),
        ("x,1,inf,3", "holds 'inf'"),
        ("x,1,1e999,3", "holds '1e999'"),
        ("x,1,2 kg,3", "'2 kg', which is not a number"),
        ("x,1,1_0,3", "not a number"),
        ('x,1,"2,5",3', "not a number"),
        ("x,1,#DIV/0!,3", "--missing"),
        ("x,1,2", "has 3 cells"),
        ("x,1,2,3,4", "has 5 cells"),
    ],
)
def test_a_bad_line_far_down_is_named(read, monkeypatch, last, cause):
    monkeypatch.setattr(_csv_read, "BLOCK_CHARACTERS", 500)
    with pytest.raises(ValueError, match=rf"table.csv: line 505\b.*{cause}"):
        read(CLEAN + "y,1,2,3\n\n" * 250 + last)


def test_the_decimal_mark_may_show_late(read, monkeypatch):
    monkeypatch.setattr(_csv_read, "BLOCK_CHARACTERS", 100)
    assert read("3;1\n" * 500 + "2,5;1\n").values[-2:].tolist() == [[3, 1], [2.5, 1]]


@pytest.mark.parametrize("heading", ["", "weight\n", "Weights, by day\n\nweight\n"])
@pytest.mark.parametrize("pattern", ["%.2f", "%.4f", "%.6g", "%r", "%.3E"])
def test_one_column_with_decimal_commas(read, heading, pattern):
    cells = [pattern % x for x in np.random.default_rng(0).uniform(0, 50, 60).tolist()]
    table = read(heading + "\n".join(cells).replace(".", ","))
    assert table.values.tolist() == [[float(cell)] for cell in cells]
    assert [name[-6:] for name in table.columns] == ["weight"] * bool(heading)


@pytest.mark.parametrize(
    ("text", "line", "expected"),
    [
        ("4\n\n7\n5\n\n", 2, [4, np.nan, 7, 5]),
        ('kg\n4\n7\n""\n \n5\n', 4, [4, 7, np.nan, np.nan, 5]),
        ("Weights\n\nkg\n\n4\n7\n", 4, [np.nan, 4, 7]),
        ("kg;\n1,05;\n;\n2;\n", 3, [1.05, np.nan, 2]),
    ],
)
def test_a_gap_does_not_shift_a_single_column(read, text, line, expected):
    with pytest.raises(ValueError, match=f"line {line} is empty.*--missing"):
        read(text)
    np.testing.assert_array_equal(read(text, allow_missing=True).values[:, 0], expected)


@pytest.mark.parametrize("text", ['\n4\n7\n5\n9\n""\n\n', "kg\n\n4\n\n7\n\n5\n\n9\n\n"])
def test_margins_and_double_spacing_are_not_gaps(read, text):
    for allow in (False, True):
        assert read(text, allow_missing=allow).values.tolist() == [[4], [7], [5], [9]]


def test_whole_numbers_among_decimal_commas(read):
    assert read("kg\n1,5\n2\n1.003,25\n").values.tolist() == [[1.5], [2], [1003.25]]


@pytest.mark.parametrize("heading", ["", "a,b\n"])
@pytest.mark.parametrize("rows", [2, 5, 400])
@pytest.mark.parametrize("top", [5, 100, 10**6])
def test_two_columns_of_whole_numbers_stay_two(read, heading, rows, top):
    X = np.random.default_rng(0).integers(1, top, (rows, 2))
    table = read(heading + "".join(f"{a},{b}\n" for a, b in X))
    np.testing.assert_array_equal(table.values, X)


def test_missing_cells(read):
    table = read("NA,NA,NA\n4,,2\n1,n/a,-\n3,5,#N/A\n", allow_missing=True)
    gaps = [[1, 1, 1], [0, 1, 0], [0, 1, 1], [0, 0, 1]]
    np.testing.assert_array_equal(np.isnan(table.values), gaps)


@pytest.mark.parametrize("text", ["", "\n\n", "a,b\n", b"\x89PNG\r\n\x1a\n\0"])
def test_files_without_numbers(read, text):
    with pytest.raises(ValueError, match=r"no numbers|not utf-8"):
        read(text)


@settings(max_examples=400)
@given(st.lists(st.sampled_from([*'12 ,,;\t\n\n".-a', "3.5", "NA", "id"]), max_size=30), st.data())
def test_any_text_gives_numbers_or_a_message(read, pieces, data):
    options = {
        "header": data.draw(st.sampled_from([None, True, False])),
        "label_columns": data.draw(st.sampled_from([None, 0, 1, 9])),
        "allow_missing": data.draw(st.booleans()),
    }
    try:
        table = read("".join(pieces), **options)
    except ValueError as error:
        assert any(word in str(error) for word in ("line", "column", "number", "rows"))  # noqa: PT017
        return
    assert table.values.size
    assert not (table.values < 0).any()
    assert all(len(cells) == len(table.values) for _, cells in table.labels)


@settings(max_examples=400)
@given(
    st.lists(
        st.lists(st.sampled_from(CELLS), min_size=3, max_size=3) | st.just([]),
        min_size=1,
        max_size=3,
    ),
    st.sampled_from([",.", ";,", "\t.", ",,", " ."]),
    st.booleans(),
)
def test_a_block_reads_as_it_does_cell_by_cell(read, rows, marks, allow_missing):
    def outcome():
        options = {"separator": marks[0], "decimal": marks[1], "label_columns": 1, "header": True}
        try:
            table = read("".join(lines), allow_missing=allow_missing, **options)
        except ValueError as error:
            return str(error)
        return repr(table.values.tolist()), table.labels

    lines = [marks[0].join(row) + "\n" for row in ["nab", "x12", *rows]]
    with mock.patch.object(_csv_read._Body, "_read_plain", return_value=False):
        expected = outcome()
    assert outcome() == expected


@pytest.mark.parametrize(("separator", "decimal"), [",.", ";,", "\t.", ",,"])
def test_written_labels_stay_text(tmp_path, separator, decimal):
    names = ["=1+1", " @x", "+cmd", "-2+3", "a;=b", 'é"\n=c', "-5", "plain"]
    table = Table(np.full((8, 8), 0.5), names, [("=n", names)], separator, decimal)
    write_table(table, tmp_path / "out.csv")
    back = read_matrix(tmp_path / "out.csv")
    safe = ["'=1+1", "' @x", "'+cmd", "'-2+3", *names[4:]]
    assert (back.columns, back.labels) == (safe, [("'=n", safe)])
    np.testing.assert_array_equal(back.values, table.values)
    assert (tmp_path / "out.csv").read_bytes().startswith(b"\xef\xbb\xbf")


def test_arrays(tmp_path):
    X = np.arange(12.0).reshape(3, 4)
    with open(tmp_path / "a.NPY", "wb") as file:
        np.save(file, X)
    np.savez_compressed(tmp_path / "b.npz", X=X, y=np.arange(3), names=np.array([None]))
    scipy_io.mmwrite(tmp_path / "c.mtx", X)
    for name in ("a.NPY", "b.npz", "c.mtx"):
        np.testing.assert_array_equal(read_matrix(tmp_path / name).values, X)
    sparse.save_npz(tmp_path / "d.npz", sparse.csc_array(X))
    sparse.save_npz(tmp_path / "e.npz", sparse.coo_matrix(X))
    scipy_io.mmwrite(tmp_path / "f.mtx", sparse.coo_array(X))
    for name in ("d.npz", "e.npz", "f.mtx"):
        np.testing.assert_array_equal(read_matrix(tmp_path / name).values.toarray(), X)

    for path in list(tmp_path.iterdir()):
        for size in (0, 5, path.stat().st_size - 20):
            cut = tmp_path / f"cut{path.suffix}"
            cut.write_bytes(path.read_bytes()[:size])
            with pytest.raises(ValueError, match=cut.name):
                read_matrix(cut)


def test_arrays_that_are_not_one_matrix(tmp_path):
    np.savez(tmp_path / "two.npz", a=np.ones((2, 2)), b=np.ones((3, 3)))
    assert read_matrix(tmp_path / "two.npz", key="b").values.shape == (3, 3)
    for key in (None, "c"):
        with pytest.raises(ValueError, match=r"--key.*a, b"):
            read_matrix(tmp_path / "two.npz", key=key)
    for array in (np.ones(3), np.ones((2, 2), complex), np.ones((2, 2), object)):
        np.save(tmp_path / "bad.npy", array)
        with pytest.raises(ValueError, match=r"real numbers|Python objects"):
            read_matrix(tmp_path / "bad.npy")


@pytest.mark.parametrize("pattern", ["%d", "%.7f", "%.17g", "%.18e"])
@pytest.mark.parametrize("threads", [1, 3])
def test_a_large_table_is_read_in_pieces(read, pattern, threads):
    numbers = 10 ** np.random.default_rng(0).uniform(-9, 9, (9000, 7))
    lines = [",".join(pattern % number for number in row) + "\n" for row in numbers]
    expected = [list(map(float, line.split(","))) for line in lines]
    assert read("".join(lines), n_threads=threads).values.tolist() == expected


def test_lines_are_counted_across_blocks_and_within_quotes(read, monkeypatch):
    monkeypatch.setattr(_csv_read, "BLOCK_CHARACTERS", 70_000)
    with pytest.raises(ValueError, match="line 60005, column 2"):
        read(CLEAN + '"two\nlines",1,2,3\n' * 10_000 + "y,1,2,3\n\n" * 20_000 + "z,-1,2,3\n")
