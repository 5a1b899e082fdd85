import re
import shlex

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import datasets

from pynmf.cli import main
from pynmf.files import read_matrix

RNG = np.random.default_rng(1)
ROWS = 24
COUNTS = RNG.poisson(RNG.gamma(2, 4, (ROWS, 2)) @ RNG.gamma(2, 2, (2, 5)))
VALUES = (COUNTS / 137 + RNG.random(COUNTS.shape) / 100).round(4)
TISSUES = ["liver", "kidney", "heart", "lung", "brain"]
NUMBERED = [f"s{j}" for j in range(5)]
IDS = RNG.integers(9000, 10**6, ROWS)
STEPS = np.arange(ROWS)


@pytest.fixture(scope="module")
def save(tmp_path_factory):
    path = tmp_path_factory.mktemp("columns") / "table.csv"

    def save(frame, **options):
        path.write_text(frame if isinstance(frame, str) else frame.to_csv(index=False, **options))
        return path

    return save


def frame_with(values, names, before=(), after=()):
    return pd.DataFrame(dict(before) | dict(zip(names, values.T, strict=True)) | dict(after))


def advice(path):
    """The options that the message offers, for a label and then for data, as keywords."""
    with pytest.raises(ValueError, match="may describe the rows") as caught:
        read_matrix(path)
    offers = re.search(r"pass (.*) if it does, or (.*) if it is data", str(caught.value))
    for offer in offers.groups():
        ways = [shlex.split(way) for way in offer.removesuffix(")").split(" (or ")]
        yield [
            {"label_columns": int(way[1])} if "-columns" in way[0] else {way[0][2:]: way[1::2]}
            for way in ways
        ]


@pytest.mark.parametrize(
    ("name", "column"),
    [
        ("GeneID", IDS),
        ("Geneid", IDS),
        ("user_id", IDS % 3),
        ("Unnamed: 0", IDS),
        ("time", np.tile(np.arange(1, 7), 4)),
        ("Time (s)", STEPS / 2 - 3),
        ("time_ms", STEPS * 40),
        ("Wavelength [nm]", 700 - 2.5 * STEPS),
    ],
)
def test_a_column_is_a_label_if_its_heading_and_values_agree(save, name, column):
    table = read_matrix(save(frame_with(VALUES, TISSUES, {name: column})))
    np.testing.assert_array_equal(table.values, VALUES)
    assert table.labels == [(name, list(map(str, column.tolist())))]


@pytest.mark.parametrize(
    ("values", "names", "before", "after"),
    [
        (COUNTS, TISSUES, {"Entrez": IDS}, {}),
        (COUNTS, TISSUES, {"Start": IDS, "End": IDS + 900, "Length": IDS % 90}, {}),
        (COUNTS, TISSUES, {"m/z": np.sort(RNG.uniform(50, 90, ROWS))}, {}),
        (COUNTS, TISSUES, {}, {"label": IDS % 2}),
        (COUNTS, NUMBERED, {"octane": IDS % 50}, {}),
        (COUNTS, [f"{400 + 2 * j} nm" for j in range(5)], {}, {"fat": IDS % 50}),
        (VALUES, TISSUES, {"Raman shift": 200 + 150 * STEPS - 1.5 * STEPS**2}, {}),
        (VALUES, TISSUES, {"depth": np.sort(RNG.random(ROWS))}, {}),
        (VALUES, TISSUES, {"Versuch": STEPS // 6, "Zeit": STEPS % 6 / 10}, {}),
        (VALUES, TISSUES, {"person's code": IDS % 97}, {"diagnosis": IDS % 2}),
        (VALUES, TISSUES, {"time": np.cumsum(RNG.random(ROWS))}, {}),
    ],
)
def test_a_column_that_differs_is_named_and_the_advice_is_right(save, values, names, before, after):
    frame = frame_with(values, names, before, after)
    as_label, as_data = advice(path := save(frame))
    for options in as_label:
        table = read_matrix(path, **options)
        np.testing.assert_array_equal(table.values, values)
        assert [name for name, _ in table.labels] == [*before, *after]
    for options in as_data:
        np.testing.assert_array_equal(read_matrix(path, **options).values, frame)


@pytest.mark.parametrize("pattern", ["sample_%s", "day %s", "t%s", "Sample (%s)", "frame_%s"])
@pytest.mark.parametrize("marks", ["12345", "ABCDE"])
@pytest.mark.parametrize("way", [1, -1])
def test_a_table_sorted_by_one_of_its_samples_keeps_it(save, pattern, marks, way):
    values = VALUES[np.argsort(way * VALUES[:, 0])]
    names = [pattern % mark for mark in marks]
    np.testing.assert_array_equal(read_matrix(save(frame_with(values, names))).values, values)


@settings(max_examples=200)
@given(st.integers(0, 10**6), st.integers(12, 60), st.integers(3, 30), st.booleans(), st.booleans())
def test_columns_that_are_alike_raise_no_question(save, seed, rows, columns, counted, headed):
    rng = np.random.default_rng(seed)
    X = rng.gamma(2, 4, (rows, 3)) @ rng.gamma(2, 2, (3, columns))
    X = rng.poisson(X) if counted else X
    names = ["".join(rng.choice(list("bcdfg"), 9)) for _ in range(columns)]
    path = save(frame_with(X, names), header=headed)
    np.testing.assert_array_equal(read_matrix(path, header=headed).values, X)


@pytest.mark.parametrize("name", ["iris", "wine", "digits", "breast_cancer"])
def test_well_known_tables_raise_no_question(save, name):
    frame = getattr(datasets, f"load_{name}")(as_frame=True).data
    np.testing.assert_array_equal(read_matrix(save(frame)).values, frame)


@pytest.mark.parametrize(
    ("options", "taken", "labels"),
    [
        ({"columns": ["liver", "lung"]}, [0, 3], ["time"]),
        ({"columns": "kidney:lung"}, [1, 2, 3], ["time"]),
        ({"columns": ["2,brain"]}, [0, 4], ["time"]),
        ({"drop": ["heart"]}, [0, 1, 3, 4], ["time", "heart"]),
    ],
)
def test_columns_by_name(save, options, taken, labels):
    table = read_matrix(save(frame_with(VALUES, TISSUES, {"time": STEPS})), **options)
    np.testing.assert_array_equal(table.values, VALUES[:, taken])
    assert table.columns == [TISSUES[j] for j in taken]
    assert [name for name, _ in table.labels] == labels


def test_a_total_row_does_not_hide_an_axis(save):
    frame = frame_with(VALUES, TISSUES, {"site": "x", "time": STEPS})
    frame.loc[ROWS] = ["Total", np.nan, *VALUES.sum(0)]
    np.testing.assert_array_equal(read_matrix(save(frame)).values, VALUES)


def test_a_name_that_is_not_there(save):
    with pytest.raises(ValueError, match="no column 'spleen' among 'liver', 'kidney'"):
        read_matrix(save(frame_with(VALUES, TISSUES)), drop=["spleen"])


@pytest.mark.parametrize(
    "cells", [["<0.1"] * 20 + ["0.3"] * 4, ["2"] * 22 + ["X"] * 2, STEPS - 9.5]
)
def test_a_column_that_cannot_be_data_can_be_dropped(save, cells):
    frame = frame_with(VALUES, TISSUES)
    frame.insert(2, "odd one", cells)
    with pytest.raises(ValueError, match="--drop 'odd one'"):
        read_matrix(path := save(frame))
    np.testing.assert_array_equal(read_matrix(path, drop="odd one").values, VALUES)


def rows(*columns, mark="\t"):
    return pd.DataFrame(np.column_stack(columns)).to_csv(header=False, index=False, sep=mark)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (pd.Series(VALUES[:, 0]).to_csv(), VALUES[:, :1]),
        ("\t".join(TISSUES) + "\n" + rows(IDS, COUNTS), COUNTS),
        ("a\tb\n" + rows([f"g{i}" for i in STEPS], COUNTS[:, :2]), COUNTS[:, :2]),
        ("# gain = 160\n# 1 2 3 4\n" + rows(VALUES, mark=" ") + "# the end\n", VALUES),
        ("#Exposure=\t10\n#Grating=\t1800\n" + rows(VALUES[:, :2]), VALUES[:, :2]),
        ("#OTU ID\ta\tb\n" + rows([f"g{i}" for i in STEPS], COUNTS[:, :2]), COUNTS[:, :2]),
        ("n\ta\tb\n\t-\t-\n" + rows([f"g{i}" for i in STEPS], VALUES[:, :2]), VALUES[:, :2]),
    ],
    ids=["series", "R numbers", "R pair", "comments", "settings", "hash heading", "no units"],
)
def test_as_tools_write_them(save, text, expected):
    np.testing.assert_array_equal(read_matrix(save(text)).values, expected)


@pytest.mark.parametrize("top", ["0", "0\t1", "1023\t877\t5012"])
def test_a_first_row_unlike_the_others_may_be_the_header(save, top):
    values = VALUES[:, : top.count("\t") + 1]
    with pytest.raises(ValueError, match="--header"):
        read_matrix(path := save(f"{top}\n{rows(values)}"))
    np.testing.assert_array_equal(read_matrix(path, header=True).values, values)


def test_the_command_reports_what_it_took(save, tmp_path, capsys):
    path = save(frame_with(COUNTS, TISSUES, {"Entrez": IDS}))
    command = ["factorize", str(path), "--rank", "2", "--out", str(tmp_path)]
    assert main(command) == 1
    assert main([*command, "--drop", "Entrez", "--drop", "lung,brain"]) == 0
    assert "the data is 3 columns: 'liver', 'kidney', 'heart'" in capsys.readouterr().err
    assert pd.read_csv(tmp_path / "coefficients.csv")["Entrez"].tolist() == IDS.tolist()
