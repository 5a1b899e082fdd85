import sys

import numpy as np
import pandas as pd
import pytest
import tifffile
from PIL import Image
from scipy import sparse

from pynmf import NMF, SFNMF
from pynmf.cli import main
from pynmf.files import load
from pynmf.plots import factors

RNG = np.random.default_rng(0)
X = RNG.random((12, 2)) @ RNG.random((2, 6))
WRITTEN = {"factors.png", "model.pynmf"} | {
    f"{name}.{kind}" for name in ("coefficients", "components") for kind in ("csv", "npy")
}


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def run(command, status=0):
        assert main(["factorize", *command.split()]) == status
        return "".join(capsys.readouterr())

    return run


def product():
    return np.tensordot(np.load("out/coefficients.npy"), np.load("out/components.npy"), 1)


def test_a_spreadsheet_comes_back_with_its_labels(run, tmp_path):
    names = ["=1+1", "$\\frac$", "北京", *"abcdefghi"]
    table = pd.DataFrame(X, pd.Index(names, name="site"), list("uvwxyz"))
    (tmp_path / "in.csv").write_text("\ufeffSurvey\n\n" + table.to_csv(sep=";", decimal=","))
    assert "12 x 6 at rank 2" in run("in.csv --rank 2 --out out")
    assert {path.name for path in (tmp_path / "out").iterdir()} == WRITTEN
    W, H = (
        pd.read_csv(f"out/{name}.csv", sep=";", decimal=",", index_col=0)
        for name in ("coefficients", "components")
    )
    assert (W.index.name, list(W.index)) == ("site", ["'=1+1", *names[1:]])
    assert list(H.columns) == list("uvwxyz")
    np.testing.assert_allclose(W @ H, X, atol=1e-3)
    np.testing.assert_allclose(load("out/model.pynmf").transform(table), W, atol=1e-7)
    assert np.asarray(Image.open("out/factors.png")).std() > 10


def test_options_reach_the_model(run):
    np.save("x.npy", X)
    run("x.npy --rank 2 --smoothness 2 --solver mu --loss KL --max-iter 7 --tol 0 --threads 1")
    expected = SFNMF(2, smoothness=2, solver="mu", beta_loss=1, max_iter=7, tol=0).fit(X)
    np.testing.assert_array_equal(np.load("out/components.npy"), expected.components_)


def test_sparse_input_and_the_reported_error(run):
    sparse.save_npz("x.npz", sparse.csr_array(X))
    error = NMF(1).fit(X).reconstruction_err_ / np.linalg.norm(X)
    assert f"relative error {error:.4g}" in run("x.npz --rank 1")


def test_missing_cells_are_filled_on_request(run, tmp_path):
    gaps = X.copy()
    gaps[3, 4] = np.nan
    pd.DataFrame(gaps).to_csv("x.csv", header=False, index=False)
    assert "line 4, column 5 is empty" in run("x.csv --rank 2", 1)
    assert not (tmp_path / "out").exists()
    run("x.csv --rank 2 --missing --tol 1e-8 --max-iter 500")
    np.testing.assert_allclose(product(), X, atol=0.01)


def test_video(run):
    frames = np.repeat(100 * X, 8, axis=1).reshape(12, 6, 8).astype(np.uint8)
    tifffile.imwrite("clip.tif", frames)
    run("clip.tif --rank 2 --smoothness 0 --fps 10 --start 0.2")
    np.testing.assert_allclose(product(), frames[2:], atol=1.5)
    table = pd.read_csv("out/coefficients.csv")
    np.testing.assert_allclose(table[["frame", "time"]], np.outer(range(2, 12), [1, 0.1]))


def test_a_late_failure_leaves_earlier_results_whole(run, tmp_path, monkeypatch):
    np.save("x.npy", X)
    run("x.npy --rank 1")
    before = {path: path.read_bytes() for path in (tmp_path / "out").iterdir()}
    assert "would replace" in run("out/components.npy --rank 1", 1)

    def interrupt(*arguments, **options):
        raise KeyboardInterrupt

    monkeypatch.setattr(factors, "plot_factors", interrupt)
    run("x.npy --rank 2", 130)
    assert {path: path.read_bytes() for path in (tmp_path / "out").iterdir()} == before


def test_without_matplotlib_the_factors_are_still_written(run, tmp_path, monkeypatch):
    np.save("x.npy", X)
    monkeypatch.setitem(sys.modules, "matplotlib.figure", None)
    assert "'video' extra" in run("x.npy --rank 2")
    assert {path.name for path in (tmp_path / "out").iterdir()} == WRITTEN - {"factors.png"}


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("absent.csv --rank 2", "No such file"),
        ("absent.mtx --rank 2", "No such file"),
        ("negative.npy --rank 2", "row 0, column 0"),
        ("x.npy --rank 5000", "5000"),
        ("x.npy --rank 2 --smoothness -1", "smoothness"),
        ("x.npy --rank 2 --header", "--header is for text"),
        ("x.npy --rank 2 --start 3", "for video"),
    ],
)
def test_errors_name_their_cause(run, tmp_path, command, cause):
    np.save("x.npy", X)
    np.save("negative.npy", -X)
    assert cause in run(command, 1)
    assert not (tmp_path / "out").exists()


def test_the_picture_shows_the_strongest_components_and_their_words():
    W, H = np.ones((3000, 13)), np.eye(13, 30)
    W[:, 4] = 0.1
    figure = factors.plot_factors(W, H, columns=[f"word{j}" for j in range(30)])
    shown = [k for k in range(13) if k != 4]
    assert [axes.get_ylabel() for axes in figure.axes[::2]] == [str(k + 1) for k in shown]
    assert [axes.texts[0].get_text() for axes in figure.axes[::2]] == [f"word{k}" for k in shown]
