"""From the parameters that models share to the core's options. Each is checked here."""

from numbers import Real
from typing import Any

import numpy as np

from pynmf._core.nmf import Method, Precision
from pynmf._input import unmasked
from pynmf.engine import checks

BETAS = {"frobenius": 2.0, "kullback-leibler": 1.0, "itakura-saito": 0.0}


def beta_of(loss: Any) -> float:
    """The beta that a `beta_loss` stands for."""
    if isinstance(loss, str) and loss in BETAS:
        return BETAS[loss]
    if not isinstance(loss, Real) or not -10 <= float(loss) <= 10:
        raise ValueError(
            f"beta_loss must be one of {', '.join(map(repr, BETAS))}, or a number from -10 to 10; "
            f"got {loss!r}"
        )
    return float(loss)


def method_of(solver: Any, formulation: Any = "invariant") -> Method:
    method = getattr(Method, checks.choice("solver", solver, ("cd", "mu")))
    published = checks.choice("formulation", formulation, ("invariant", "published")) == "published"
    return Method.published if published else method


def slow_precision(frames: int, phi: Any = 1, lengths: Any = None, times: Any = None) -> Precision:
    """The matrix of slow-feature NMF's penalty."""
    phi = [checks.number("phi", value, -np.inf) for value in np.ravel(phi).tolist()]
    lengths = [] if lengths is None else [checks.whole("lengths", n, 1) for n in lengths]
    times = () if times is None else np.asarray(unmasked("times", times), np.float64)
    return Precision.autoregressive(frames, phi, lengths, times)
