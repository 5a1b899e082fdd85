"""The core answers plain calls itself. `dtw` and `dtw_distance` must still act as functions."""

import copy
import inspect
import pickle
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from warping_reference import METRICS, options

from pynmf.warping import DTWResult, dtw, dtw_distance

each_call = pytest.mark.parametrize("call", [dtw, dtw_distance], ids=["dtw", "dtw_distance"])
numbers = st.integers(-9, 9) | st.floats(-9, 9) | st.booleans() | st.integers(0, 2**63 - 1)
lists = st.lists(numbers, max_size=9) | st.lists(
    st.lists(numbers, min_size=1, max_size=2), max_size=4
)


def outcome(*arguments, **keywords):
    try:
        result = dtw(*arguments, **keywords)
    except ValueError as error:
        return str(error)
    assert type(result) is DTWResult
    assert dtw_distance(*arguments, **keywords) == result.distance
    return result.path.tolist(), result.cost


@given(lists, lists, options(), st.sampled_from(METRICS))
def test_lists_give_what_tuples_give(a, b, chosen, metric):
    """Tuples go through Python."""
    expected = outcome(tuple(a), tuple(b), metric=metric, **chosen)
    assert outcome(a=a, b=b, metric=metric, **chosen) == expected


@each_call
def test_they_pickle_and_describe_themselves(call):
    assert pickle.loads(pickle.dumps(call)) is copy.deepcopy(call) is call
    assert inspect.signature(call).parameters["metric"].default == "squared"
    assert "Parameters" in inspect.getdoc(call)


@each_call
@pytest.mark.parametrize(
    ("arguments", "keywords", "message"),
    [
        ([[1]], {}, "missing 1 required"),
        ([[1], [1], 1, 2], {}, "positional arguments"),
        ([[1], [1], 1], {"radius": 1}, "multiple values"),
        ([[1], [1]], {"window": 1}, "unexpected keyword argument 'window'"),
    ],
)
def test_a_wrong_call_gets_the_usual_error(call, arguments, keywords, message):
    with pytest.raises(TypeError, match=message):
        call(*arguments, **keywords)


def test_keywords_made_at_run_time_and_numpy_counts_work():
    keywords = {"RADIUS".lower(): np.int64(1), "n_threads": np.int64(1)}
    assert dtw_distance([0, 0, 0, 9], [0, 9, 9, 9], **keywords) == 9


def test_no_references_leak():
    a = np.ones(3)
    before = sys.getrefcount(a), sys.getrefcount(DTWResult)
    for _ in range(50):
        dtw(a, [1, 2])
        with pytest.raises(ValueError, match="NaN"):
            dtw(a, [np.nan])
    assert (sys.getrefcount(a), sys.getrefcount(DTWResult)) == before
