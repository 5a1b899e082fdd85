import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from pynmf.alignment import straight_path
from pynmf.evaluation import (
    alignment_accuracy,
    alignment_error,
    basis_correlation,
    labelled_clips,
    phase_errors,
    read_labels,
    trapezoid,
)

labels = st.lists(st.integers(0, 3), min_size=1, max_size=30)
EVENT = [0, 0, 1, 1, 2, 2, 3, 0]
TABLE = "frame,phase\n0,neutral\n2,onset\n4,apex\n6,offset\n7,neutral\n"


def test_two_apexes_have_a_valley_between_them():
    np.testing.assert_allclose(trapezoid([0, 1, 2, 3, 1, 2, 3]), [0, 0.5, 1, 0.75, 0.75, 1, 0.5])


@pytest.mark.parametrize("scale", [1e-300, 1, 1e308])
def test_the_true_envelope_has_no_error_in_any_units(scale):
    errors = phase_errors(scale * (2 * trapezoid(EVENT) - 1), EVENT)
    assert errors == pytest.approx({"neutral": 0, "onset": 0, "apex": 0, "offset": 0})


def test_an_error_is_charged_to_its_phase():
    assert phase_errors([0, 1, 0.75, 1, 0], [0, 2, 2, 2, 0]) == {"neutral": 0, "apex": 0.0625}


@given(labels, st.data())
def test_any_envelope_has_a_bounded_error(codes, data):
    numbers = st.floats(allow_nan=False, allow_infinity=False)
    envelope = data.draw(st.lists(numbers, min_size=len(codes), max_size=len(codes)))
    assert 0 <= sum(phase_errors(envelope, codes).values()) <= len(codes) + 1e-9


def test_basis_correlation_compares_with_what_moved():
    rng = np.random.default_rng(0)
    moved, part = rng.normal(size=(2, 4, 5))
    frames = 10 + trapezoid(EVENT)[:, None, None] * moved
    expected = np.corrcoef(part.ravel(), abs(moved).ravel())[0, 1]
    assert basis_correlation(part.ravel(), frames, EVENT) == pytest.approx(expected)
    assert basis_correlation(0 * part, frames, EVENT) == 0


def test_alignment_error_does_not_wrap_bytes():
    a, b = np.zeros((2, 4), np.uint8), np.full((3, 4), 200, np.uint8)
    assert alignment_error(a, b, straight_path(2, 3)) == 3 * 200**2


@given(labels, labels)
def test_accuracy_is_intersection_over_union(a, b):
    path = straight_path(len(a), len(b))
    found = alignment_accuracy(path, a, b)
    assert len(found) == len({*a, *b})
    for code, value in zip(sorted({*a, *b}), found.values(), strict=True):
        in_a = {step for step, (i, _) in enumerate(path) if a[i] == code}
        in_b = {step for step, (_, j) in enumerate(path) if b[j] == code}
        assert value == len(in_a & in_b) / len(in_a | in_b)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: trapezoid([0, 4]), "0, 1, 2 or 3"),
        (lambda: phase_errors([0, np.nan], [0, 2]), "envelope must be an array of finite"),
        (lambda: phase_errors([0, 1, 1], [0, 2]), "3 frames, but there are 2 labels"),
        (lambda: basis_correlation([1], [[1], [2]], [0, 1]), "an apex frame"),
        (lambda: basis_correlation([1, 2], [[1], [2]], [0, 2]), "part has 2 pixels"),
        (lambda: alignment_error([[1]], [[1, 2]], [[0, 0]]), "must match"),
        (lambda: alignment_accuracy([[0, 0]], [0, 1], [0]), r"to \[1, 0\]"),
    ],
)
def test_measures_name_what_is_wrong(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.parametrize(
    "text",
    [
        TABLE,
        "\ufeff" + TABLE.replace("\n", "\r\n").replace(",", ";").upper(),
        "Anna, smiling\n\n" + TABLE.replace(",", "\t") + "\t\n\n",
        TABLE.replace(",", " , ").replace("apex", '"apex"').replace("4 ", "4.0"),
        "phase,time,frame\nneutral,,7\nonset,,2\napex,,4\napex,,5\noffset,,6\nneutral,,0",
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, text):
    (tmp_path / "a.csv").write_bytes(text.encode())
    assert read_labels(tmp_path / "a.csv", 8).tolist() == EVENT


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "columns frame and phase"),
        (TABLE.replace("0,", "1,"), "counted from 0"),
        (TABLE.replace("apex", "peak"), "line 4: phase must be one of"),
        (TABLE.replace("4,", "4.5,"), "line 4: frame must be a whole number"),
        (TABLE + "2,apex", "line 7: frame 2 already has another phase"),
        (TABLE + "8,apex", "labels frame 8, but the last is 7"),
        ("frame,phase,phase\n0,apex,onset", "more than one column"),
    ],
)
def test_a_doubtful_table_is_refused(tmp_path, text, message):
    (tmp_path / "a.csv").write_text(text)
    with pytest.raises(ValueError, match=message):
        read_labels(tmp_path / "a.csv", 8)


def test_a_folder_gives_groups_of_labelled_clips(tmp_path):
    frames = np.random.default_rng(0).integers(0, 256, (8, 6, 5), np.uint8)
    (tmp_path / "smile/bo").mkdir(parents=True)
    tifffile.imwrite(tmp_path / "al.v2.tif", frames)
    for t, frame in enumerate(frames):
        Image.fromarray(frame).save(tmp_path / f"smile/bo/{t}.png")
    for name in ("al.v2.csv", "al.v2.xml", "smile/Bo.CSV", "._al.csv"):
        (tmp_path / name).write_text(TABLE)

    clips = list(labelled_clips(tmp_path, start=0.08))
    assert [clip[:2] for clip in clips] == [("al.v2.tif", "."), ("smile/bo", "smile")]
    for clip in clips:
        np.testing.assert_array_equal(clip.frames, frames[2:])
        assert clip.labels.tolist() == EVENT[2:]

    (tmp_path / "zed.csv").write_text(TABLE)
    with pytest.raises(ValueError, match=r"zed\.csv must have one video"):
        next(labelled_clips(tmp_path))
    with pytest.raises(ValueError, match="holds no labels"):
        next(labelled_clips(tmp_path / "smile/bo"))
