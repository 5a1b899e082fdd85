import pickle

import numpy as np
import pytest
from alignment_reference import assert_is_path, clock_error, sequences, warped_views
from hypothesis import given
from hypothesis import strategies as st
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning, NotFittedError

from pynmf import TimeWarpedNMF, dtw
from pynmf._core import nmf as core
from pynmf._core.alignment import GroupSolver
from pynmf.alignment import straight_path
from pynmf.factorization import neighbor_graph
from pynmf.warping import dtw_from_costs

VIDEOS = warped_views((25, 31), ((6, 5), (7, 7)), noise=0.3)[:2]
ROWS = [video.reshape(len(video), -1) for video in VIDEOS]


def laplacian(X, penalty):
    if penalty == "graph":
        adjacency = neighbor_graph(X).toarray()
        return np.diag(adjacency.sum(axis=1)) - adjacency
    change = np.diff(np.eye(len(X)), axis=0)
    return change.T @ change * (penalty == "slow")


def cell_costs(model):
    """The terms of equation 29 for each pair of frames."""
    factors = list(zip(ROWS, model.coefficients_, model.components_, model.scales_, strict=True))
    r1, r2 = (s**2 * np.square(X - W @ H).sum(axis=1) for X, W, H, s in factors)
    W1, W2 = (s * W for _, W, _, s in factors)
    return r1[:, None] + r2 + model.coupling * np.square(W1[:, None] - W2).sum(axis=2)


def objective(model):
    total = cell_costs(model)[tuple(model.path_.T)].sum()
    total += model.step_penalty * (np.diff(model.path_, axis=0).min(axis=1) == 0).sum()
    for X, W, scale in zip(ROWS, model.coefficients_, model.scales_, strict=True):
        total += model.smoothness * scale**2 * np.trace(W.T @ laplacian(X, model.penalty) @ W)
    return total


@pytest.mark.parametrize("solver", ["cd", "mu"])
@pytest.mark.parametrize("penalty", ["slow", "graph", None])
@pytest.mark.parametrize(("coupling", "step_penalty"), [(0.3, 0), (5, 0.01), (0, 0)])
def test_the_objective_is_equation_29_and_never_rises(isa, solver, penalty, coupling, step_penalty):
    options = {
        "solver": solver,
        "penalty": penalty,
        "coupling": coupling,
        "step_penalty": step_penalty,
    }
    model = TimeWarpedNMF(3, smoothness=0.2, init="straight", max_iter=40, tol=0, **options)
    history = model.fit(*VIDEOS).objective_history_
    assert len(history) == model.n_iter_ == 40
    assert (np.diff(history) <= 1e-9 * history[0]).all()
    assert history[-1] < 0.99 * history[0]
    assert history[-1] == pytest.approx(objective(model), rel=1e-9)
    np.testing.assert_array_equal(
        model.path_, dtw_from_costs(cell_costs(model), penalty=step_penalty).path
    )
    np.testing.assert_allclose(model.scales_, [X.var(axis=0).sum() ** -0.5 for X in ROWS])


def test_the_coefficients_end_at_a_stationary_point():
    model = TimeWarpedNMF(2, smoothness=0.2, coupling=0.7, init="straight", max_iter=3000, tol=0)
    model.fit(*ROWS)
    M = np.zeros((25, 31))
    M[tuple(model.path_.T)] = 1
    codes = [s * W for s, W in zip(model.scales_, model.coefficients_, strict=True)]
    for n, match in enumerate((M, M.T)):
        X, W, H, d = (
            model.scales_[n] * ROWS[n],
            codes[n],
            model.components_[n],
            match.sum(1)[:, None],
        )
        gradient = d * (W @ H - X) @ H.T + 0.2 * laplacian(X, "slow") @ W
        gradient += 0.7 * (d * W - match @ codes[1 - n])
        np.testing.assert_allclose(np.minimum(W, gradient), 0, atol=1e-3)


def modified_update(factor, numerator, denominator):
    gradient = 2 * (denominator(factor) - numerator)
    bar = np.where(gradient < 0, np.maximum(factor, 1e-8), factor)
    return factor - bar * gradient / (2 * denominator(bar) + 1e-8)


def published_step(X, W, H, other, match, weight):
    """Equations 35 and 36, and the normalisation."""
    L, d = weight * laplacian(X, "slow"), match.sum(axis=1)[:, None]
    plus, minus = np.maximum(L, 0), np.maximum(-L, 0)
    numerator = d * X @ H.T + minus @ W + match @ other
    W = modified_update(W, numerator, lambda w: d * w @ H @ H.T + plus @ w + d * w)
    H = modified_update(H, W.T @ (d * X), lambda h: W.T @ (d * W) @ h)
    return W * H.sum(axis=1), H / H.sum(axis=1, keepdims=True)


@pytest.mark.parametrize("steps", [1, 7])
def test_published_is_algorithm_2_step_for_step(steps):
    before, after = (
        TimeWarpedNMF(3, smoothness=2, formulation="published", max_iter=count, tol=0).fit(*ROWS)
        for count in (steps, steps + 1)
    )
    codes = before.coefficients_
    np.testing.assert_array_equal(after.path_, dtw(*codes).path)
    M = np.zeros((25, 31))
    M[tuple(after.path_.T)] = 1
    for n, match in enumerate((M, M.T)):
        W, H = published_step(ROWS[n], codes[n], before.components_[n], codes[1 - n], match, 2)
        np.testing.assert_allclose(after.coefficients_[n], W, rtol=1e-7, atol=1e-12)
        np.testing.assert_allclose(after.components_[n], H, rtol=1e-7, atol=1e-12)
    assert after.objective_history_[-1] == pytest.approx(objective(after))


def test_the_default_finds_the_warp_between_unrelated_views():
    a, b, *clocks = warped_views()
    model = TimeWarpedNMF(4).fit(a, b)
    assert model.converged_
    assert (np.diff(model.objective_history_) <= 0).all()
    assert clock_error(model.path_, *clocks) < 0.15 * clock_error(straight_path(70, 90), *clocks)


def test_a_free_fit_mends_a_rough_path():
    time = np.linspace(0, 1, 60)
    clocks = time, time**1.3
    rng = np.random.default_rng(0)
    a, b = (np.sin(3 * t)[:, None] ** 2 * rng.random(20) for t in clocks)
    path = TimeWarpedNMF(1, coupling=0.1, init="straight").fit(a, b).path_
    assert clock_error(path, *clocks) < 0.3 * clock_error(straight_path(60, 60), *clocks)


def test_the_units_of_either_sequence_do_not_matter():
    plain = TimeWarpedNMF(3).fit(*ROWS)
    scaled = TimeWarpedNMF(3).fit(ROWS[0] * 2.0**100, ROWS[1] * 2.0**-100)
    np.testing.assert_array_equal(scaled.path_, plain.path_)
    np.testing.assert_allclose(scaled.objective_history_, plain.objective_history_)


def test_a_given_graph_replaces_the_neighbours():
    chains = [np.eye(len(X), k=1) for X in ROWS]
    model = TimeWarpedNMF(3, penalty="graph", solver="mu").fit(*ROWS, graphs=chains)
    slow = TimeWarpedNMF(3, solver="mu").fit(*ROWS)
    np.testing.assert_allclose(model.objective_history_, slow.objective_history_)


def test_follows_the_conventions_of_an_estimator():
    model = TimeWarpedNMF(3, init=straight_path(25, 31), max_iter=1, random_state=1)
    with pytest.raises(NotFittedError):
        model.transform(*ROWS)
    with pytest.warns(ConvergenceWarning) as caught:
        codes = clone(model).fit_transform(*ROWS)
    assert len(caught) == 1
    model = pickle.loads(pickle.dumps(model.set_params(tol=0).fit(*VIDEOS)))
    assert (model.n_iter_, model.converged_) == (1, False)
    np.testing.assert_array_equal(model.transform(*ROWS)[1], codes[1])
    factors = zip(ROWS, model.coefficients_, model.components_, strict=True)
    errors = [np.linalg.norm(X - W @ H) for X, W, H in factors]
    assert model.reconstruction_err_ == pytest.approx(np.hypot(*errors))
    with pytest.raises(ValueError, match="X1 has 49 features"):
        model.transform(ROWS[1], ROWS[1])


@given(
    sequences(),
    sequences(),
    st.fixed_dictionaries(
        {
            "n_components": st.integers(1, 9),
            "penalty": st.sampled_from(["slow", "graph", None]),
            "smoothness": st.sampled_from([0, 0.03, 1e6]),
            "coupling": st.sampled_from([0, 1, 1e6]),
            "solver": st.sampled_from(["cd", "mu"]),
            "formulation": st.sampled_from(["invariant", "invariant", "published"]),
            "init": st.sampled_from(["search", "straight"]),
            "random_state": st.sampled_from([None, 1]),
        }
    ),
)
def test_any_pair_gives_a_path_and_finite_factors(X1, X2, options):
    model = TimeWarpedNMF(max_iter=8, tol=0, **options).fit(X1, X2)
    assert_is_path(model.path_, len(X1), len(X2))
    history = model.objective_history_
    for values in (*model.coefficients_, *model.components_, history):
        assert (np.isfinite(values) & (values >= 0)).all()
    precise = all(W.dtype == np.float64 for W in model.coefficients_)
    if precise and options["formulation"] == "invariant":
        # A sequence that never changes is scaled up until rounding shows in the objective.
        energy = sum(np.square(X * s).sum() for X, s in zip((X1, X2), model.scales_, strict=True))
        assert (np.diff(history) <= 1e-6 * max(history[0], 1) + 4e-15 * energy).all()


@pytest.mark.parametrize(
    ("options", "data", "message"),
    [
        ({}, (ROWS[0], ROWS[1] * np.nan), "X2 .* NaN at row 0, column 0"),
        ({}, (-ROWS[0], ROWS[1]), "X1 .* nonnegative"),
        ({}, (ROWS[0] * 1e200, ROWS[1]), "rescale"),
        ({"n_components": 0}, ROWS, "n_components"),
        ({"penalty": "fast"}, ROWS, "penalty"),
        ({"coupling": -1}, ROWS, "coupling"),
        ({"tether": np.nan}, ROWS, "tether"),
        ({"init": "random"}, ROWS, "'search', 'straight' or a path"),
        ({"init": straight_path(25, 30)}, ROWS, r"to \[24, 30\]"),
    ],
)
def test_errors_name_their_cause(options, data, message):
    with pytest.raises(ValueError, match=message):
        TimeWarpedNMF(**options).fit(*data)


def test_callbacks_restarts_and_progress(capsys):
    seen = []

    def third(step):
        seen.append(
            (step.objective, [W.shape for W in step.coefficients()], len(step.components()))
        )
        return step.n_iter == 3

    model = TimeWarpedNMF(2, tol=0, callback=third, verbose=True).fit(*ROWS)
    assert [objective for objective, *_ in seen] == model.objective_history_.tolist()
    assert seen[-1][1:] == ([(len(X), 2) for X in ROWS], 2)
    assert model.n_iter_ == 3
    assert "fitting" in capsys.readouterr().err
    ends = [
        TimeWarpedNMF(4, n_init=n, random_state=0).fit(*ROWS).objective_history_[-1] for n in (1, 8)
    ]
    assert ends[1] < ends[0]


def raw_solver(transpose=False, **changes):
    sources = tuple(core.Dataset(X[:3]).source(transpose) for X in ROWS)
    options = {"sources": sources, "rank": 2, "penalties": [], "coupling": 1, "step_penalty": 0}
    options |= {"guides": [], "method": core.Method.cd}
    return GroupSolver(**options | changes, tol=0, threads=1)


@given(st.lists(st.tuples(*[st.integers(0, 2) | st.integers(-(2**63), 2**63 - 1)] * 2), max_size=3))
def test_the_core_checks_the_path(middle):
    path = np.array([(0, 0), *middle, (2, 2)], np.intp)
    solver = raw_solver()
    if {*map(tuple, np.diff(path, axis=0).tolist())} <= {(0, 1), (1, 0), (1, 1)}:
        solver.start(path, 0, 1)
        solver.advance(2, 1)
        assert_is_path(solver.path(), 3, 3)
    else:
        with pytest.raises(ValueError, match="one frame at a time"):
            solver.start(path, 0, 1)


@pytest.mark.parametrize(
    "call",
    [
        lambda: raw_solver().advance(1, 1),
        lambda: raw_solver().basis(),
        lambda: raw_solver().start(np.zeros((0, 2), np.intp), 0, 1),
        lambda: raw_solver(transpose=True),
        lambda: raw_solver(sources=(None, None)),
        lambda: raw_solver(sources=(core.Dataset(ROWS[0]).source(False),)),
        lambda: raw_solver(rank=0),
        lambda: raw_solver(coupling=np.nan),
        lambda: raw_solver(guides=[np.zeros(3)]),
        lambda: raw_solver(guides=[np.zeros(3), np.zeros(4)]),
        lambda: raw_solver(guides=[np.zeros(3), np.full(3, np.inf)]),
        lambda: raw_solver(penalties=[core.Penalty(basis=(1, 1))] * 2),
    ],
)
def test_the_core_checks_its_other_arguments(call):
    with pytest.raises((ValueError, IndexError)):
        call()
