"""The weighted beta losses, written out."""

import numpy as np
from scipy.special import xlogy

BETAS = [-0.5, 0, 0.5, 1, 1.5, 2, 3]


def loss(X, Y, beta, weights=1.0):
    """Twice the weighted beta-divergence."""
    X, Y = np.asarray(X, float), np.maximum(np.asarray(Y, float), 1e-60)
    if beta == 1:
        terms = xlogy(X, X / Y) - X + Y
    elif beta == 0:
        terms = X / Y - np.log(X / Y) - 1
    else:
        terms = (X**beta + (beta - 1) * Y**beta - beta * X * Y ** (beta - 1)) / (beta * (beta - 1))
    return 2 * np.sum(weights * terms)


def slope(X, Y, beta, weights=1.0):
    """Half the derivative of the loss in each entry of Y."""
    Y = np.maximum(Y, 1e-60)
    return weights * (Y - X) * Y ** (beta - 2.0)


def planted(rows=40, columns=50, rank=3, noise=0.1, seed=0):
    """A positive matrix of low rank, under multiplicative noise."""
    rng = np.random.default_rng(seed)
    clean = rng.gamma(1, 1, (rows, rank)) @ rng.gamma(1, 1, (rank, columns))
    return clean * rng.lognormal(0, noise, clean.shape)


def gaps(shape, share=0.2, seed=1):
    return np.random.default_rng(seed).random(shape) < share


def chain(frames):
    """The matrix L of the penalty on first differences."""
    differences = np.diff(np.eye(frames), axis=0)
    return differences.T @ differences


def never_rises(history):
    return np.isfinite(history).all() and (np.diff(history) <= 0).all()
