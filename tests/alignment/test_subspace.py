import numpy as np
import pytest

from pynmf.engine.subspace import leading_svd


@pytest.mark.parametrize("shape", [(60, 25), (25, 60), (3, 40), (40, 1)])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_leading_svd_matches_the_full_one(shape, dtype):
    left, _, right = np.linalg.svd(np.random.default_rng(0).normal(size=shape), False)
    values = 0.5 ** np.arange(len(right))
    u, s, vt = leading_svd((left * values @ right).astype(dtype), 5, spare=4, rounds=2)
    np.testing.assert_allclose(s, values[:5], rtol=1e-4)
    np.testing.assert_allclose(u * s @ vt, (left * values)[:, :5] @ right[:5], atol=1e-5)


def test_a_zero_matrix_has_zero_axes():
    _, values, axes = leading_svd(np.zeros((6, 4)), 2, spare=1, rounds=1)
    assert not values.any()
    assert not axes.any()
