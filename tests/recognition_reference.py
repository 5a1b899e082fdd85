"""Slow, literal forms of what pynmf.recognition computes, and the protocol of its experiments."""

import numpy as np
from scipy.ndimage import uniform_filter


def dispersion_matrix(shape):
    rows, columns = (axis.ravel() for axis in np.indices(shape))
    distances = abs(rows[:, None] - rows) + abs(columns[:, None] - columns)
    return distances / (distances.sum(axis=1).mean() or 1)


def laplacian(adjacency):
    return np.diag(adjacency.sum(axis=1)) - adjacency


def hinge(features, labels, weights, ridge):
    """ridge |W|^2 + hinge, and its gradient in `weights`, whose last column is the intercept."""
    extended = np.c_[features, np.ones(len(features))]
    scores, own = extended @ weights.T, (np.arange(len(labels)), labels)
    excess = np.maximum(0, 1 + scores - scores[own][:, None])
    excess[own] = 0
    slopes = 2 * excess / len(labels)
    slopes[own] = -slopes.sum(axis=1)
    shrunk = np.c_[weights[:, :-1], np.zeros(len(weights))]
    value = ridge * (shrunk**2).sum() + (excess**2).sum() / len(labels)
    return value, slopes.T @ extended + 2 * ridge * shrunk


def sweep_basis(basis, gram, target, signed):
    basis = basis.copy()
    others = gram - np.diag(np.diag(gram))
    for _ in range(3):
        for j in range(len(basis)):
            image = target[j] - others[j] @ basis
            image = image if signed else np.maximum(image, 0)
            if length := np.sqrt(image @ image):
                basis[j] = image / length
    return basis


def sweep_codes(codes, gram, target):
    """The codes are in columns."""
    codes = codes.copy()
    for _ in range(3):
        for j in range(len(codes)):
            codes[j] = np.maximum(0, codes[j] + (target[j] - gram[j] @ codes) / gram[j, j])
    return codes


def covariance(X, labels, shape, shrinkage):
    """The matrix that the whitened method inverts."""
    residuals = X - np.array([X[labels == label].mean(axis=0) for label in labels])
    scatter, prior = residuals.T @ residuals, np.eye(X.shape[1])
    if shape is None:
        floor = 0.1 * np.median(np.diag(scatter))
    else:
        mirror = np.arange(X.shape[1]).reshape(shape)[:, ::-1].ravel()
        scatter = (scatter + scatter[mirror][:, mirror]) / 2
        floor = np.diag(scatter).mean()
        rows, columns = (axis.ravel() for axis in np.indices(shape))
        grid = laplacian(1.0 * (abs(rows[:, None] - rows) + abs(columns[:, None] - columns) == 1))
        prior = 0.3 * prior + 0.7 * max(1, X.shape[1] / 256) * grid / np.diag(grid).mean()
    scales = np.sqrt(np.diag(scatter) + floor)
    scatter /= np.mean(np.diag(scatter) / scales**2)
    return (1 - shrinkage) * scatter + shrinkage * scales[:, None] * prior * scales


def pair_products(basis):
    return (basis[:, None] * basis).reshape(len(basis) ** 2, -1)


def repair(images, products, basis, precisions, noise, image_width, radius, least_doubt):
    """All images at once, each until its weights settle, in the precision of `images`."""
    basis, precisions, noise = (np.asarray(a, images.dtype) for a in (basis, precisions, noise))
    rank, shape = len(basis), (-1, images.shape[1] // image_width, image_width)

    def pooled(rows):
        stack = rows.reshape(shape)
        return uniform_filter(stack, 2 * radius + 1, mode="constant", axes=(1, 2)).reshape(
            rows.shape
        )

    inside = pooled(np.ones_like(images[:1]))
    weights, fit, moving = np.ones_like(images), np.zeros_like(images), np.arange(len(images))
    for _ in range(8):
        x, trust = images[moving], weights[moving] / noise
        grams = (trust @ products.T).reshape(-1, rank, rank) + np.diag(precisions)
        v = np.linalg.solve(grams, (trust * x @ basis.T)[..., None])[..., 0]
        fit[moving] = v @ basis
        errors = (x - fit[moving]) ** 2 / noise / (v * v).sum(axis=1, keepdims=True)
        updated = 1 / np.maximum(errors * pooled(errors) / inside, 1)
        change = abs(updated - weights[moving]).max(axis=1)
        weights[moving] = updated
        moving = moving[change > 0.01]
        if not len(moving):
            break
    doubts = 1 - weights.mean(axis=1)
    weights[(doubts < least_doubt) | (doubts > 0.5)] = 1
    return weights * images + (1 - weights) * fit, doubts


def people(classes=6, each=8, shape=(12, 10), seed=0):
    """Smooth uint8 pictures that share a face, differ by class, and vary in light and noise."""
    rng = np.random.default_rng(seed)
    parts = uniform_filter(rng.normal(size=(classes + 4, *shape)), 3, axes=(1, 2))
    labels = np.tile(np.arange(classes), each)
    light = np.tensordot(rng.normal(size=(len(labels), 3)), parts[-3:], 1)
    images = 140 + 60 * parts[classes] + 40 * parts[labels] + 15 * light
    return np.clip(images + rng.normal(0, 2, images.shape), 0, 255).astype(np.uint8), labels


def split(file, seed, share=0.0, train=7, halve=True):
    """Training images and labels, then test images and labels.

    A black square hides `share` of each test image, before every image is halved in size.
    """
    with np.load(file) as archive:
        images, labels = archive["images"], archive["labels"].ravel()
    rng = np.random.default_rng(seed)
    orders = [rng.permutation(np.flatnonzero(labels == label)) for label in np.unique(labels)]
    known = np.concatenate([order[:train] for order in orders])
    new = np.concatenate([order[train:] for order in orders])
    _, height, width = images.shape
    side = round(np.sqrt(share * height * width))
    for i in new:
        top, left = rng.integers(0, (height - side + 1, width - side + 1))
        images[i, top : top + side, left : left + side] = 0
    if halve:
        images = images.reshape(-1, height // 2, 2, width // 2, 2).mean(axis=(2, 4))
    return images[known], labels[known], images[new], labels[new]
