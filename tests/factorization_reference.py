"""The equations of the factorisations, written slowly and literally."""

import numpy as np
from scipy.optimize import nnls


def planted(rows, columns, rank, noise=0.0, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.random((rows, rank)) ** 2 @ rng.random((rank, columns)) ** 2
    return X + noise * rng.random(X.shape)


def nearly_still_video(frames, pixels):
    """Its components are all much like the background."""
    rng = np.random.default_rng(0)
    motion = np.sin(np.arange(frames)[:, None] / rng.uniform(2, 9, 30) + rng.uniform(0, 6, 30))
    patches = rng.random((30, pixels)) ** 8
    return 30 * rng.random(pixels) + (1 + motion) @ patches + 0.1 * rng.random((frames, pixels))


def precision(frames, phi):
    """Eq. 10 of the paper."""
    L = (1 + phi**2) * np.eye(frames) - phi * (np.eye(frames, k=1) + np.eye(frames, k=-1))
    L[0, 0] = L[-1, -1] = 1
    return L if frames > 1 else np.array([[1 - phi**2]])


def objective(X, W, H, Q):
    return ((X - W @ H) ** 2).sum() + (H**2).sum(1) @ np.einsum("tk,ts,sk->k", W, Q, W)


def modified_update(F, numerator, denominator, small=1e-8):
    gradient = 2 * (denominator(F) - numerator)
    lifted = np.where(gradient < 0, np.maximum(F, small), F)
    return F - lifted * gradient / (2 * denominator(lifted) + small)


def multiply_coefficients(X, W, H, Q):
    plus, minus = np.maximum(Q, 0), np.maximum(-Q, 0)
    return modified_update(W, X @ H.T + minus @ W, lambda W: W @ H @ H.T + plus @ W)


def basis_gram(W, Q):
    return W.T @ W + np.diag(np.einsum("tk,ts,sk->k", W, Q, W))


def multiply_basis(X, W, H, Q):
    return modified_update(H, W.T @ X, lambda H: basis_gram(W, Q) @ H)


def rescaled(W, H, sizes):
    return W * sizes, H / sizes[:, None]


def unit_length(W, H):
    return rescaled(W, H, np.linalg.norm(H, axis=1))


def published_iteration(X, W, H, Q):
    """Algorithm 1."""
    W = multiply_coefficients(X, W, H, Q)
    H = multiply_basis(X, W, H, 0 * Q)
    return rescaled(W, H, H.sum(1))


def quadratic_minimum(matrix, target):
    """argmin x'Mx - 2 t'x over x >= 0."""
    root = np.linalg.cholesky(matrix)
    return nnls(root.T, np.linalg.solve(root, target), maxiter=100 * len(target))[0]


def sweep_coefficients(X, W, H, Q):
    """Each column in turn, exactly. H has unit rows."""
    W = W.copy()
    for k in range(len(H)):
        W[:, k] = 0
        W[:, k] = quadratic_minimum(np.eye(len(X)) + Q, (X - W @ H) @ H[k])
    return W


def sweep_frames(X, W, H, Q):
    """Each column in turn, with each frame's neighbours held at their old values."""
    bound = np.maximum(np.diag(Q), np.abs(Q).sum(1) / 2)
    W, pulls = W.copy(), (np.diag(bound) - Q) @ W
    for k in range(len(H)):
        W[:, k] = 0
        W[:, k] = np.maximum(0, (X - W @ H) @ H[k] + pulls[:, k]) / (1 + bound)
    return W


def sweep_basis(X, W, H, Q):
    H, G = H.copy(), basis_gram(W, Q)
    for k in range(len(H)):
        if G[k, k] > 0:
            H[k] = np.maximum(0, H[k] + (W[:, k] @ X - G[k] @ H) / G[k, k])
    return H


def optimality_gap(X, W, H, Q):
    """The largest violation of min(F, gradient) = 0 over both factors. H has unit rows."""
    on_W = (W @ H - X) @ H.T + Q @ W
    on_H = (basis_gram(W, Q) @ H - W.T @ X) / np.linalg.norm(X)
    return max(np.abs(np.minimum(W, on_W)).max(), np.abs(np.minimum(H, on_H)).max())
