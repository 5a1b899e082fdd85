"""From the factors of a clip to the intensity of its expression."""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple, get_args

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pynmf._input import unmasked
from pynmf.engine import checks

Floats = NDArray[np.float64]
FrameIndex = int | slice | Sequence[int] | NDArray[Any]
Rule = Literal["leading", "smoothest"]
RULES = get_args(Rule)

# A direction of change counts if it has this share of the variance of the one before it, and of
# the first. One expression has a single strong direction; a series of different ones has several.
_SHARE_OF_PREVIOUS, _SHARE_OF_FIRST = 0.25, 0.1
_AT_REST = (
    0.15  # Frames this close to the neutral one, as a share of the farthest, are neutral too.
)


class Change(NamedTuple):
    """When a clip departs from neutral, and where."""

    envelope: Floats
    """For each frame, from 0 (neutral) to 1 (the farthest from it)."""
    part: Floats
    """For each pixel, how much it has changed where the envelope is 1."""


def envelope_of(
    coefficients: ArrayLike,
    basis: ArrayLike,
    *,
    neutral: FrameIndex | None = None,
    rule: Rule = "leading",
) -> Change:
    """Reduce any factorisation of a clip, ``frames ~ coefficients @ basis``, to one intensity.

    Parameters
    ----------
    coefficients : array of shape (time, n_components)
    basis : array of shape (n_components, pixels) or (n_components, height, width)
        Either factor may have negative entries, as PCA's do.
    neutral : int, slice, indices or mask, optional
        The frames that show a neutral face. By default the clip is taken to start with one.
    rule : {"leading", "smoothest"}
        ``"leading"`` measures each frame's distance from neutral along the directions in which
        the reconstruction varies most. ``"smoothest"`` is the SFNMF paper's rule: take the
        coefficient with the least ``w'Lw``, which is often just the most constant one.

    Returns
    -------
    Change
        The ``envelope``, and the ``part`` that moved, in the shape of one basis image.

    Examples
    --------
    >>> envelope, part = envelope_of([[1, 0], [1, 0], [1, 1], [1, 2], [1, 0]], [[5, 5], [0, 3]])
    >>> envelope.round(2), part.round(2)
    (array([0. , 0. , 0.5, 1. , 0. ]), array([0., 6.]))
    """
    W = np.asarray(unmasked("coefficients", coefficients), np.float64)
    images = np.asarray(unmasked("basis", basis), np.float64)
    if W.ndim != 2 or images.ndim < 2 or W.shape[1] != len(images) or not (W.size and images.size):
        raise ValueError(
            "coefficients must have shape (time, n_components) and basis (n_components, ...); "
            f"got {W.shape} and {images.shape}"
        )
    if not (np.isfinite(W).all() and np.isfinite(images).all()):
        raise ValueError("coefficients and basis must not hold NaN or infinity")
    checks.choice("rule", rule, RULES)
    chosen = None if neutral is None else neutral_mask(neutral, len(W))

    w_scale, h_scale = abs(W).max() or 1.0, abs(images).max() or 1.0
    W, H = W / w_scale, images.reshape(len(images), -1) / h_scale
    # einsum, unlike @, starts no BLAS threads to compete with the caller's.
    gram = np.einsum("kf,lf->kl", H, H)
    if rule == "smoothest":
        k = _smoothest(W, gram)
        W, H, gram = W[:, [k]], H[[k]], gram[np.ix_([k], [k])]
    scores, loadings = _leading_directions(W, gram)
    away = scores - (
        _neutral_point(scores) if chosen is None else np.median(scores[chosen], axis=0)
    )
    distance = np.linalg.norm(away, axis=1)
    if not distance.any():
        return Change(distance, np.zeros(images.shape[1:]))
    envelope = distance / distance.max()
    # Each pixel's root-mean-square departure from neutral, for each unit of the envelope.
    spread = np.linalg.qr(away, mode="r") @ loadings / np.linalg.norm(envelope)
    part = np.linalg.norm(np.einsum("jk,kf->jf", spread, H), axis=0) * w_scale * h_scale
    return Change(envelope, part.reshape(images.shape[1:]))


def neutral_mask(neutral: FrameIndex, count: int) -> NDArray[np.bool_]:
    """Which of `count` frames the caller's `neutral` names."""
    mask = np.zeros(count, bool)
    try:
        mask[neutral if isinstance(neutral, slice) else unmasked("neutral", neutral)] = True
    except (IndexError, TypeError) as error:
        raise ValueError(f"neutral must index the {count} frames: {error}") from None
    if not mask.any():
        raise ValueError(f"neutral names none of the {count} frames; got {neutral!r}")
    return mask


def visible_neutral(neutral: FrameIndex, seen: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """As `neutral_mask`, for frames of which one at least must be `seen`."""
    mask = neutral_mask(neutral, len(seen))
    if not (mask & seen).any():
        raise ValueError("neutral names only frames in which the face is not visible")
    return mask


def _smoothest(W: Floats, gram: Floats) -> int:
    """The component with the least w'Lw at phi = 1, for basis images of unit length."""
    roughness = np.square(np.diff(W, axis=0)).sum(axis=0) * gram.diagonal()
    return int(np.argmin(np.where(roughness > 0, roughness, np.inf)))


def _leading_directions(W: Floats, gram: Floats) -> tuple[Floats, Floats]:
    """The strong principal components of W H, from K x K matrices alone.

    Returns each frame's scores, and each direction as a combination of the basis images.
    """
    centred = W - W.mean(axis=0)
    covariance = np.einsum("tk,tl->kl", centred, centred)
    values, vectors = np.linalg.eigh(gram)
    root = vectors * np.sqrt(values.clip(0))  # Distances between rows of W root are those of W H.
    variances, directions = np.linalg.eigh(root.T @ covariance @ root)
    variances, directions = variances[::-1], directions[:, ::-1]
    strong = variances >= np.maximum(
        _SHARE_OF_PREVIOUS * np.r_[0, variances[:-1]], _SHARE_OF_FIRST * variances[0]
    )
    strong &= variances > 1e-24 * len(W) * values[-1]  # Less is rounding error.
    kept = np.logical_and.accumulate(strong)
    projection = root @ directions[:, kept]
    scores = np.einsum("tk,kj->tj", centred, projection)
    return scores, (covariance @ projection / variances[kept]).T


def _neutral_point(scores: Floats) -> Floats:
    """Where the clip starts, unless it starts on the way out from where it ends."""
    away = scores - scores[0]
    reach, gap = np.linalg.norm(away, axis=1).max(), np.linalg.norm(away[-1])
    anchor = scores[0]
    if gap > _AT_REST * reach:
        outwards = np.einsum("tj,j", away, -away[-1]) / (gap * reach)
        if outwards[:3].max() > 0.05 and outwards.max() > 0.3:
            anchor = scores[-1]
    return np.median(scores[np.linalg.norm(scores - anchor, axis=1) <= _AT_REST * reach], axis=0)
