"""The settings behind each of `MaxMarginNMF`'s methods."""

import math
from typing import Any, NamedTuple

from pynmf.engine import checks
from pynmf.recognition._base import MAX_WEIGHT


class Settings(NamedTuple):
    """`MaxMarginNMF`'s parameters of the same names, with none left open."""

    margin: float
    ridge: float
    spatial: float
    smoothness: float
    shrinkage: float = 1.0
    classifier_ridge: float = 1e-3
    normalize: bool = False
    repair: bool = False
    tol: float = 5e-4


METHODS = ("whitened", "mnmf", "mnmf_fa", "mnmf_sgr")

_RANGES = {
    "margin": (0, MAX_WEIGHT),
    "ridge": (1e-9, MAX_WEIGHT),
    "spatial": (0, MAX_WEIGHT),
    "smoothness": (0, MAX_WEIGHT),
    "shrinkage": (1e-6, 1),
    "classifier_ridge": (1e-9, MAX_WEIGHT),
    "tol": (0, math.inf),
}


def _paper(method: str, on_codes: bool, images: bool) -> Settings:
    settings = {
        "mnmf": Settings(3.0, 1e-3, 0.0, 0.0),
        "mnmf_fa": Settings(3.0, 3e-3, 0.03, 0.0),
        "mnmf_sgr": Settings(3.0, 3e-3, 0.03 * images, 0.03),
    }[method]
    return settings._replace(margin=1.0, ridge=0.01) if on_codes else settings


def _whitened(per_class: float, samples: int, images: bool) -> Settings:
    """For so many components for each class. Few leave narrow margins, which need a larger W."""
    return Settings(
        margin=2.0,
        ridge=1.5e-3 * min(per_class, 2),
        spatial=0.1 * images,
        # Finding neighbours takes time quadratic in the samples, and adds little.
        smoothness=0.1 if samples <= 2048 else 0.0,
        shrinkage=0.55,
        classifier_ridge=1e-2 * min(per_class, 1),
        normalize=images,
        repair=images,
        tol=5e-3,
    )


def resolve(model: Any, per_class: float, samples: int, images: bool) -> Settings:
    """A model's own parameters, checked, and its method's where they are None."""
    method = checks.choice("method", model.method, METHODS)
    on_codes = checks.choice("margin_on", model.margin_on, ("projections", "codes")) == "codes"
    given = {
        name: value for name in Settings._fields if (value := getattr(model, name)) is not None
    }
    for name, value in given.items():
        if name in _RANGES:
            given[name] = checks.number(name, value, *_RANGES[name])
        elif value in (True, False):
            given[name] = bool(value)
        else:
            raise ValueError(f"{name} must be True, False or None; got {value!r}")
    usual = (
        _whitened(per_class, samples, images)
        if method == "whitened"
        else _paper(method, on_codes, images)
    )
    settings = usual._replace(**given)

    if method == "mnmf" and settings.spatial:
        raise ValueError(
            f"method='mnmf' has a signed basis, so spatial must be 0; got {settings.spatial}"
        )
    for name, needed in (
        ("spatial", settings.spatial and method != "mnmf_fa"),
        ("repair", settings.repair),
    ):
        if needed and not images:
            raise ValueError(
                f"{name}={given[name]} needs images: pass X of shape (n, height, width), "
                "or set image_shape"
            )
    return settings
