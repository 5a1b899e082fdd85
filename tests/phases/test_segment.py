import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as npst

from pynmf.phases import envelope_of, segment, segments_of

EVENT = ["onset", "apex", "offset"]


def curve(*levels, step=20):
    """Straight lines between levels that are `step` frames apart."""
    return np.interp(np.arange(step * (len(levels) - 1)) / step, range(len(levels)), levels)


def story(envelope, **options):
    return [run.phase for run in segments_of(segment(envelope, **options))]


@pytest.mark.parametrize("step", [7, 33, 333, 3333])
def test_ramps_run_from_a_tenth_to_nine_tenths(step):
    e = curve(0, 0, 1, 1, 0, 0, step=step)
    expected = np.select([e < 0.1, e > 0.9], [0, 2], np.where(np.arange(len(e)) < 3 * step, 1, 3))
    np.testing.assert_array_equal(segment(e), expected)


@pytest.mark.parametrize(
    ("levels", "expected"),
    [
        ((0, 0, 1, 1, 0.4, 1, 1, 0, 0), ["neutral", *EVENT, *EVENT, "neutral"]),
        ((0, 0, 1, 1, 0, 0, 0.4, 0.4, 0, 0), ["neutral", *EVENT, "neutral", *EVENT, "neutral"]),
        ((0, 0, 1, 1, 0.3, 0.3, 0.3, 1, 1), ["neutral", *EVENT, "neutral", "onset", "apex"]),
        ((0, 0, 1, 0.85, 1, 0, 0), ["neutral", *EVENT, "neutral"]),
        ((0, 0, 1, 1, 0.5), ["neutral", *EVENT]),
        ((0, 0, 1, 1), ["neutral", "onset", "apex"]),
        ((0, 0, 1), ["neutral", "onset"]),
        ((1, 1, 0, 0), ["apex", "offset", "neutral"]),
        ((0.5, 1, 1, 0, 0), [*EVENT, "neutral"]),
        ((3, 3), ["neutral"]),
    ],
)
@pytest.mark.parametrize("noise", [0, 0.02])
def test_shapes_of_clip(levels, expected, noise):
    e = curve(*levels)
    assert story(e + np.random.default_rng(0).normal(0, noise, len(e))) == expected


def test_prominence_sets_what_is_ignored():
    e = curve(0, 0, 1, 1, 0, 0, 0.15, 0.15, 0, 0)
    assert story(e).count("apex") == 1
    assert story(e, prominence=0.1).count("apex") == 2


def test_a_plateau_that_sags_or_a_small_bump_is_no_part_of_a_ramp():
    labels = segment(curve(0, 0, 1, 0.75, 0.75, 0.75, 0.75, 0.75, 0, 0))
    assert set(labels[40:140]) == {2}
    labels = segment(curve(0, 0, 0.22, 0.22, 0.22, 0.05, 1, 1))
    assert set(labels[:100]) == {0}


def test_a_jump_has_every_phase():
    assert story([0] * 5 + [1] * 5 + [0] * 5) == ["neutral", *EVENT, "neutral"]


def test_an_hour_of_events():
    e = np.tile(curve(0, 0, 1, 1, 0), 1350)
    assert story(e + np.random.default_rng(0).normal(0, 0.03, len(e))).count("apex") == 1350


@given(
    npst.arrays(float, st.integers(1, 60), elements=st.floats(-1e308, 1e308)), st.floats(1e-9, 1)
)
def test_any_envelope_gets_labels(envelope, prominence):
    labels = segment(envelope[::-1], prominence=prominence)
    assert labels.shape == envelope.shape
    assert set(labels) <= {0, 1, 2, 3}


@given(npst.arrays(int, st.integers(1, 60), elements=st.integers(0, 16)), st.integers(-500, 500))
def test_units_do_not_matter(envelope, power):
    np.testing.assert_array_equal(segment((envelope - 5) * 2.0**power), segment(envelope))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: segment([]), "one value for each frame"),
        (lambda: segment([[0, 1]]), "one value for each frame"),
        (lambda: segment([0, np.nan]), "NaN or infinity at frame 1"),
        (lambda: segment([0, 1], prominence=0), "prominence"),
        (lambda: segments_of([0, 5]), "0, 1, 2 or 3"),
        (lambda: envelope_of(np.ones((5, 2)), np.ones((3, 4))), r"\(5, 2\) and \(3, 4\)"),
        (lambda: envelope_of([[np.nan]], [[1]]), "NaN"),
        (lambda: envelope_of([[1]], [[1]], rule="best"), "rule"),
        (lambda: envelope_of([[1]], [[1]], neutral=3), "neutral must index the 1 frames"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_the_envelope_is_the_first_principal_component_of_the_reconstruction():
    random = np.random.default_rng(0)
    W = np.outer(curve(0, 0, 1, 1, 0), [3, -1, 0.5]) + random.normal(5, 0.05, (80, 3))
    H = random.normal(size=(3, 6, 7))
    frames = W @ H.reshape(3, -1)
    u, s, vt = np.linalg.svd(frames - frames.mean(axis=0), full_matrices=False)
    away = abs(u[:, 0] - np.median(u[:5, 0]))
    envelope, part = envelope_of(W, H, neutral=range(5))
    np.testing.assert_allclose(envelope, away / away.max(), atol=1e-9)
    np.testing.assert_allclose(part, away.max() * s[0] * abs(vt[0]).reshape(6, 7), atol=1e-9)


def test_a_jittery_start_is_still_neutral():
    W = np.r_[0.1, 0, -0.05, curve(0, 0, 1, 1)]
    envelope = envelope_of(W[:, None], [[1]]).envelope
    assert (envelope[10], envelope[-1]) == (0, 1)


def test_the_papers_rule_takes_the_least_rough_coefficient():
    W = np.c_[curve(0, 0, 1, 0, 0), curve(0, 0.25, 0.5, 0.75, 1), np.zeros(80)]
    envelope, part = envelope_of(
        W * [0.01, 1, 1], np.diag([100, 1, 1]), neutral=0, rule="smoothest"
    )
    np.testing.assert_allclose(envelope, np.linspace(0, 1, 80), atol=1e-9)
    assert part.nonzero()[0].tolist() == [1]


@given(
    st.tuples(st.integers(1, 12), st.integers(1, 4), st.integers(1, 5)).flatmap(
        lambda n: st.tuples(
            *(
                npst.arrays(float, shape, elements=st.floats(-1e100, 1e100))
                for shape in (n[:2], n[1:])
            )
        )
    ),
    st.sampled_from(["leading", "smoothest"]),
)
def test_any_factors_give_an_envelope(factors, rule):
    envelope, part = envelope_of(*factors, rule=rule)
    assert envelope.min() >= 0
    assert envelope.max() in (0, 1)
    assert np.isfinite(part).all()
