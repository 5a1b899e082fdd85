import numpy as np
import pytest
from scipy import sparse
from weighted_reference import gaps, planted

from pynmf import GNMF, NMF, SFNMF
from pynmf.factorization import select_rank, select_smoothness
from pynmf.plots.selection import plot_selection

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


@pytest.mark.parametrize("rank", [1, 3, 6])
@pytest.mark.parametrize("noise", [0, 0.2])
def test_a_planted_rank_is_found(rank, noise):
    X = planted(70, 80, rank, 0, seed=rank)
    X += noise * X.mean() * np.random.default_rng(0).normal(size=X.shape)
    X = X.clip(0)
    assert select_rank(X, range(1, rank + 3)).best == rank


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_the_rank_of_counts_is_found(form):
    X = np.random.default_rng(0).poisson(planted(100, 120, 4, 0))
    assert select_rank(form(X), range(2, 7), NMF(beta_loss="kullback-leibler")).best == 4


def test_the_rank_of_ratings_is_found():
    X = planted(120, 100, 3, 0.05)
    ratings = sparse.csr_array(X * gaps(X.shape, 0.4))
    assert select_rank(ratings, range(1, 6), weights=ratings != 0).best == 3


def test_the_callers_gaps_are_neither_fitted_nor_scored():
    X, mask = planted(noise=0.05), gaps((40, 50))
    first, *others = (
        select_rank(X, [4, 2, 3], mask=mask, weights=np.arange(1, 51)),
        select_rank(np.ma.array(X + 99 * mask, mask=mask), [2, 3, 4], weights=np.arange(1, 51)),
        select_rank(
            np.where(mask, np.nan, X), [2, 3, 4], NMF(nan_policy="omit"), weights=np.arange(1, 51)
        ),
    )
    assert first.best == 3
    assert first.held_out.shape == first.training.shape == (3, 3)
    assert (np.diff(first.training, axis=0) < 0).all()
    for other in others:
        np.testing.assert_array_equal(other.held_out, first.held_out)


def test_losses_are_shares_of_a_constants():
    noise = 1e20 * np.random.default_rng(0).random((200, 200))
    found = select_rank(noise, [1])
    assert 0.97 < found.training.mean() < 1 < found.held_out.mean() < 1.03


def test_smoothness_is_chosen_only_where_it_helps():
    rng = np.random.default_rng(0)
    slow = (2 + np.sin(np.arange(200)[:, None] / 20)) * rng.random(12) + rng.random((200, 12))
    values = [0, 3, 3000]
    assert select_smoothness(slow, values, SFNMF(1), lengths=[120, 80]).best == 3
    assert select_smoothness(rng.permutation(slow), values, SFNMF(1)).best == 0
    assert select_smoothness(slow, values, GNMF(1), graph=sparse.eye_array(200, k=1)).best == 3


def test_a_best_rank_at_the_edge_is_pointed_out():
    with pytest.warns(UserWarning, match="try larger ranks"):
        select_rank(planted(), [1, 2])


@pytest.mark.parametrize("select", [select_rank, select_smoothness])
def test_the_plot_shows_the_losses_and_the_choice(tmp_path, select):
    found = select(planted(), [1, 3, 5], SFNMF(3), n_repeats=1)
    figure = plot_selection(found)
    held_out, _, choice = figure.axes[0].lines
    np.testing.assert_array_equal(held_out.get_ydata(), found.held_out[:, 0])
    assert choice.get_xdata()[0] == found.best
    figure.savefig(tmp_path / "selection.png")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda X: select_rank(X, []), "ranks must list"),
        (lambda X: select_rank(X, 5), "ranks must list"),
        (lambda X: select_rank(X, [0]), "each rank"),
        (lambda X: select_rank(X, holdout=1), "holdout"),
        (lambda X: select_rank(X, n_repeats=0), "n_repeats"),
        (lambda X: select_rank(X, estimator="NMF"), "estimator must be"),
        (lambda X: select_rank(X[:1, :1]), "too few entries"),
        (lambda X: select_rank(-X), "Negative values"),
        (lambda X: select_smoothness(X, estimator=NMF()), "no smoothness"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(ValueError, match=message):
        call(planted())
