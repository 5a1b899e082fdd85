import numpy as np
import pytest

from pynmf._core import streaming
from pynmf._core.nmf import Dataset

SHAPES = [(1, 1, 1), (3, 65, 33), (9, 130, 1025)]


@pytest.mark.parametrize("dtype", ["u1", "f4", "f8"])
@pytest.mark.parametrize(("rank", "rows", "columns"), SHAPES)
def test_left_product_and_squared_norm(isa, rank, rows, columns, dtype):
    rng = np.random.default_rng(0)
    left, X = rng.random((rank, rows)), (200 * rng.random((rows, columns))).astype(dtype)
    for view in (X, np.asfortranarray(X), X[::-1, ::-1]):
        data = Dataset.trusting(view, (4, 1), 2)
        product = data.combine(left)
        np.testing.assert_allclose(product, left @ view / 4, 1e-13 if dtype == "f8" else 1e-5)
        squares = np.square(view / 4, dtype=float).sum()
        assert data.squared_norm() == pytest.approx(squares, 1e-5)


@pytest.mark.parametrize(("rank", "rows", "columns"), SHAPES)
def test_absorb_is_the_plain_sweep(isa, rank, rows, columns):
    rng = np.random.default_rng(0)
    W, keep = rng.random((rows, rank)), rng.random(rank)
    fresh, past, old = rng.random((3, rank, columns)) * [[[rows]], [[rows]], [[1]]]
    total = fresh.copy()
    basis, products = streaming.absorb(total, old, W.T @ W, past, keep, 0.1, 0.3, 2, 2)

    gram, H = W.T @ W + 0.3 * np.eye(rank), old.copy()
    np.testing.assert_allclose(total, fresh + keep[:, None] * past)
    for k in 2 * list(range(rank)):
        H[k] = np.maximum(0, H[k] + (total[k] - 0.1 + 0.3 * old[k] - gram[k] @ H) / gram[k, k])
    np.testing.assert_allclose(basis, H, atol=1e-12)
    np.testing.assert_allclose(products, np.sum([H * H, H * old, old * fresh], 2), atol=1e-10)


@pytest.mark.parametrize("wrong", range(5))
def test_shapes_that_do_not_fit_are_refused(wrong):
    arguments = [np.ones((2, 5)), np.ones((2, 5)), np.eye(2), np.ones((2, 5)), np.ones(2)]
    arguments[wrong] = arguments[wrong][:1]
    with pytest.raises(ValueError, match="do not fit"):
        streaming.absorb(*arguments, 0, 0, 1, 1)
    with pytest.raises(ValueError, match="do not fit"):
        Dataset(np.ones((5, 3))).combine(np.ones((2, wrong)))
