"""The settings behind each of `MaxMarginNMF`'s methods."""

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


METHODS = ("whitened", "mnmf", "mnmf_fa", "mnmf_sgr")

_RANGES = {
    "margin": (0, MAX_WEIGHT),
    "ridge": (1e-9, MAX_WEIGHT),
    "spatial": (0, MAX_WEIGHT),
    "smoothness": (0, MAX_WEIGHT),
    "shrinkage": (1e-6, 1),
    "classifier_ridge": (1e-9, MAX_WEIGHT),
}


def defaults(method: str, on_codes: bool, per_class: float, images: bool) -> Settings:
    """What a method uses unless it is told otherwise, with so many components for each class."""
    # Few components leave narrow margins, which need a larger W.
    ridge, classifier_ridge = 1.5e-3 * min(per_class, 2), 1e-2 * min(per_class, 1)
    settings = {
        "whitened": Settings(2.0, ridge, 0.1 * images, 0.1, 0.55, classifier_ridge, images, images),
        "mnmf": Settings(3.0, 1e-3, 0.0, 0.0),
        "mnmf_fa": Settings(3.0, 3e-3, 0.03, 0.0),
        "mnmf_sgr": Settings(3.0, 3e-3, 0.03 * images, 0.03),
    }[method]
    return settings._replace(margin=1.0, ridge=0.01) if on_codes else settings


def resolve(model: Any, per_class: float, images: bool) -> Settings:
    """A model's own parameters, checked, and its method's where they are None."""
    method = checks.choice("method", model.method, METHODS)
    on_codes = checks.choice("margin_on", model.margin_on, ("projections", "codes")) == "codes"
    given = {
        name: value for name in Settings._fields if (value := getattr(model, name)) is not None
    }
    for name, value in given.items():
        if name in _RANGES:
            given[name] = checks.number(name, value, *_RANGES[name])
        elif value not in (True, False):
            raise ValueError(f"{name} must be True, False or None; got {value!r}")
    settings = defaults(method, on_codes, per_class, images)._replace(**given)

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
