"""Small fitted models of every class, and what they give.

`python tests/saved_models.py` writes those that tests/files/format_1 lacks. The files there stand
for what users have saved: never write one again.
"""

import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import pynmf
from pynmf.files import save
from pynmf.streaming import MiniBatchNMF
from pynmf.warping import DTWKMeans, DTWNeighborsClassifier

FOLDER = Path(__file__).parent / "files" / "format_1"

_TIME = np.linspace(0, 1, 24)[:, None, None]
_Y, _X = np.mgrid[:6, :6]
IMAGES = 1.1 + np.sin(5 * _TIME + _X) * np.cos(9 * _TIME**2 * _Y) * np.cos(40 * _TIME) ** 2
SLOWER = IMAGES[np.arange(36) * 2 // 3]
ROWS = IMAGES.reshape(24, 36)
FRAME = pd.DataFrame(ROWS, columns=[f"é{j}" for j in range(36)])
LABELS = np.array(["a", "b", "c"])[np.arange(24) // 8]
RAGGED = [FRAME.iloc[start : start + 5 + start % 3, 7:9] for start in range(16)]

# For each name, a fit and the arguments of its methods.
CASES = {
    "nmf": (
        lambda: (
            pynmf.NMF(3, alpha_W=1e-3, init="random", random_state=np.random.RandomState(1))
            .set_output(transform="pandas")
            .fit(FRAME)
        ),
        [FRAME],
    ),
    "nmf_kl": (lambda: pynmf.NMF(3, beta_loss=1, fixed_components=ROWS[:1]).fit(ROWS), [ROWS]),
    "sfnmf": (lambda: pynmf.SFNMF(3, phi=(2, -1)).fit(IMAGES.astype("f4")), [IMAGES]),
    "gnmf": (lambda: pynmf.GNMF(3).fit(ROWS), [ROWS]),
    "stream": (lambda: MiniBatchNMF(3).partial_fit(ROWS[::2]).partial_fit(ROWS[1::2]), [ROWS]),
    "stream_kl": (lambda: MiniBatchNMF(3, beta_loss=1).partial_fit(ROWS[::2]), [ROWS]),
    "spatial": (lambda: pynmf.SpatialNMF(3).fit(IMAGES), [IMAGES]),
    "semi": (lambda: pynmf.SemiNMF(3).fit(ROWS - 1), [ROWS - 1]),
    "margin": (lambda: pynmf.MaxMarginNMF(3).fit(IMAGES, LABELS), [IMAGES]),
    "sfa": (lambda: pynmf.SFA(2).fit(ROWS), [ROWS]),
    "ctw": (lambda: pynmf.CTW(2).fit(IMAGES, SLOWER), [IMAGES, SLOWER]),
    "warped": (lambda: pynmf.TimeWarpedNMF(2).fit(IMAGES, SLOWER), [IMAGES, SLOWER]),
    "dtw_kmeans": (lambda: DTWKMeans(3, 2, random_state=0).fit(FRAME), [FRAME]),
    "dtw_neighbors": (
        lambda: DTWNeighborsClassifier(3, weights="distance").fit(RAGGED, LABELS[4:20]),
        [[series.iloc[1:, ::-1] for series in RAGGED]],
    ),
}


def fitted(name):
    with warnings.catch_warnings(action="ignore"):
        return CASES[name][0]()


def outputs(name, model):
    """Everything that a user could ask of the model. It takes a stream one step further."""
    arguments, results = CASES[name][1], {}
    for method in ("transform", "predict", "decision_function"):
        if hasattr(model, method):
            result = getattr(model, method)(*arguments)
            results[method] = np.vstack(result) if isinstance(result, tuple) else np.asarray(result)
    if hasattr(model, "get_feature_names_out"):
        results["names"] = model.get_feature_names_out().astype(str)
    if hasattr(model, "path_"):
        results["path"] = model.path_
    if hasattr(model, "partial_fit"):
        results["next"] = model.partial_fit(ROWS[5:15]).components_
    return results


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    for name in CASES:
        if not (FOLDER / f"{name}.pynmf").exists():
            save(model := fitted(name), FOLDER / f"{name}.pynmf")
            np.savez_compressed(FOLDER / f"{name}.npz", **outputs(name, model))
