import numpy as np
import pytest

from pynmf import CTW, SFA, TimeWarpedNMF, align, dtw, dtw_distance
from pynmf.alignment import resample, straight_path
from pynmf.evaluation import alignment_error
from pynmf.warping import dtw_from_costs, dtw_matrix, dtw_nearest

ROWS = np.random.default_rng(0).random((12, 3))
PATH = straight_path(12, 12)
CALLS = {
    "dtw": lambda X: dtw(ROWS, X).cost,
    "dtw_distance": lambda X: dtw_distance(X, ROWS[::-1]),
    "dtw_from_costs": lambda X: dtw_from_costs(X).cost,
    "dtw_matrix": dtw_matrix,
    "dtw_nearest": lambda X: dtw_nearest([ROWS], [X]).distances,
    "SFA.fit": lambda X: SFA().fit(X).slowness_,
    "SFA.transform": lambda X: SFA().fit(ROWS).transform(X),
    "CTW.fit": lambda X: CTW().fit(ROWS, X).path_,
    "CTW.transform": lambda X: CTW().fit(ROWS, ROWS).transform(X, ROWS),
    "TimeWarpedNMF": lambda X: TimeWarpedNMF(2, max_iter=2, tol=0).fit(X, ROWS).path_,
    "align": lambda X: align(ROWS, X, n_components=2).path,
    "resample": lambda X: resample(X, PATH, onto="a"),
    "alignment_error": lambda X: alignment_error(X, ROWS, PATH),
}


@pytest.mark.parametrize("name", CALLS)
@pytest.mark.parametrize("form", [np.ma.array, list])
def test_masked_entries_are_refused_and_an_empty_mask_is_not(name, form):
    call, masked = CALLS[name], np.ma.array(ROWS, mask=False)
    np.testing.assert_array_equal(call(form(masked)), call(ROWS))
    masked[5, 1] = np.ma.masked
    with pytest.raises(ValueError, match="has masked values"):
        call(form(masked))
