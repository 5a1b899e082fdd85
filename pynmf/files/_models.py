"""`save` and `load`. docs/files.md defines the format."""

import errno
import json
import os
import secrets
import shutil
import warnings
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import IO, Any, BinaryIO

import numpy as np

from pynmf import _core
from pynmf.files._values import decode, encode

FORMAT = 1

# The only classes that a file can ask for. A name stays here for good; its package may change.
MODELS = {
    "NMF": "factorization",
    "SFNMF": "factorization",
    "GNMF": "factorization",
    "MiniBatchNMF": "streaming",
    "SpatialNMF": "recognition",
    "SemiNMF": "recognition",
    "MaxMarginNMF": "recognition",
    "SFA": "alignment",
    "CTW": "alignment",
    "TimeWarpedNMF": "alignment",
    "DTWKMeans": "warping",
    "DTWNeighborsClassifier": "warping",
}


class ModelFileError(ValueError):
    """A file is not a saved model, is damaged, or needs a later pynmf."""


def save(model: Any, path: str | os.PathLike[str]) -> None:
    """Write a model to one file, which holds no pickle and opens in every later release.

    A file that is already at `path` stays whole until the new one is complete. A ``callback`` is
    code, so it is left out, with a warning.

    Raises
    ------
    TypeError
        If `model` is not one of pynmf's own classes, or holds a value that needs pickle.

    Examples
    --------
    >>> import tempfile
    >>> from pynmf import NMF
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     save(NMF(1).fit([[3, 4], [6, 8]]), f"{folder}/model.pynmf")
    ...     load(f"{folder}/model.pynmf").components_.round(6)
    array([[0.6, 0.8]])
    """
    kind = type(model)
    if kind.__name__ not in MODELS or kind is not _model_class(kind.__name__):
        raise TypeError(
            f"save(model, path) takes one of pynmf's {', '.join(MODELS)}; "
            f"got a {kind.__module__}.{kind.__qualname__}"
        )
    parameters = model.get_params(deep=False)
    attributes = {name: value for name, value in vars(model).items() if name not in parameters}
    if parameters.get("callback") is not None:
        warnings.warn("the callback is code, so the saved model has none", stacklevel=2)
        parameters["callback"] = None
    # scikit-learn's private state is saved as the public calls that would set it.
    output = attributes.pop("_sklearn_output_config", {}).get("transform")
    routing = attributes.pop("_metadata_request", None)
    requests = {
        method: getattr(routing, method).requests
        for method in ("fit", "partial_fit", "transform", "inverse_transform", "predict", "score")
        if routing is not None and hasattr(model, f"set_{method}_request")
    }
    arrays: list[np.ndarray] = []
    description = {
        "format": FORMAT,
        "pynmf": _core.build_info()["version"],
        "class": kind.__name__,
        "parameters": {name: encode(value, arrays, name) for name, value in parameters.items()},
        "attributes": {name: encode(value, arrays, name) for name, value in attributes.items()},
        "output": output,
        "requests": requests,
    }
    # Members carry no date, so that equal models give equal files.
    with _replacing(Path(path)) as file, zipfile.ZipFile(file, "w") as archive:
        archive.writestr(zipfile.ZipInfo("model.json"), json.dumps(description, allow_nan=False))
        for index, array in enumerate(arrays):
            with archive.open(zipfile.ZipInfo(f"{index}.npy"), "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array, allow_pickle=False)


def load(path: str | os.PathLike[str]) -> Any:
    """Read a model that `save` wrote. Nothing in the file is run.

    Raises
    ------
    ModelFileError
        If the file is not a saved model, is damaged, or needs a later pynmf. It is a `ValueError`.

    Examples
    --------
    >>> import tempfile
    >>> from pynmf import SFNMF
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     save(SFNMF(3, smoothness=2), f"{folder}/model.pynmf")
    ...     load(f"{folder}/model.pynmf")
    SFNMF(n_components=3, smoothness=2)
    """
    with open(path, "rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                return _read(archive, path)
        except ModelFileError, MemoryError, ImportError:
            raise
        except Exception as error:  # zipfile, json and NumPy raise a dozen types between them.
            raise ModelFileError(
                f"{path} is damaged, or is not a model that pynmf.save wrote ({error})"
            ) from error


def _model_class(name: str) -> type:
    return getattr(import_module(f"pynmf.{MODELS[name]}"), name)


def _read(archive: zipfile.ZipFile, path: str | os.PathLike[str]) -> Any:
    def member(name: str, read: Callable[[IO[bytes]], Any]) -> Any:
        if archive.getinfo(name).compress_type != zipfile.ZIP_STORED:
            raise ValueError(f"{name} is compressed")
        with archive.open(name) as file:
            try:
                return read(file)
            finally:
                file.read()  # The CRC is checked at the end, and damage explains any other error.

    def array(index: int) -> np.ndarray:
        return member(f"{index}.npy", partial(np.lib.format.read_array, allow_pickle=False))

    def too_new(what: str) -> ModelFileError:
        return ModelFileError(
            f"{path} was saved by pynmf {description.get('pynmf')}, with {what}, which pynmf "
            f"{_core.build_info()['version']} does not know; upgrade pynmf to open it"
        )

    description = member("model.json", json.load)
    if description["format"] > FORMAT:
        raise too_new(f"the newer format {description['format']}")
    if description["format"] != 1:
        raise ValueError(f"there is no format {description['format']}")
    if description["class"] not in MODELS:
        raise too_new(f"the class {description['class']!r}")
    model = _model_class(description["class"])()
    if unknown := description["parameters"].keys() - vars(model).keys():
        raise too_new(f"the parameter {min(unknown)!r}")
    for name, node in (description["attributes"] | description["parameters"]).items():
        if name not in vars(model) and hasattr(type(model), name):
            raise ValueError(f"{name!r} is not an attribute that a fit sets")
        vars(model)[name] = decode(node, array)
    if description["output"] is not None:
        model.set_output(transform=description["output"])
    if description["requests"]:
        from sklearn import config_context

        with config_context(enable_metadata_routing=True):
            for method, requests in description["requests"].items():
                getattr(model, f"set_{method}_request")(**requests)
    return model


@contextmanager
def _replacing(path: Path) -> Iterator[BinaryIO]:
    """A new file, which takes the place and the permissions of `path` if the block succeeds."""
    target = path.resolve()
    if target.exists() and not target.is_file():
        raise OSError(errno.EEXIST, "something other than a file is in the way", str(path))
    if target.exists() and not os.access(target, os.W_OK):
        raise PermissionError(errno.EACCES, "the file is read-only", str(path))
    draft = target.with_name(f".pynmf-{secrets.token_hex(8)}")
    try:
        with draft.open("xb") as file:
            if target.exists():
                shutil.copymode(target, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        error.filename = str(path)
        raise
    finally:
        draft.unlink(missing_ok=True)
