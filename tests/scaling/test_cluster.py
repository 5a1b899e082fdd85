"""Dask, on a cluster of real processes on loopback."""

import os
import pickle
import signal

import dask.array as da
import factorization_reference as ref
import numpy as np
import pytest
from distributed import Client, LocalCluster
from numpy.testing import assert_allclose, assert_array_equal

import pynmf
from pynmf import NMF, SFNMF, BatchWarning
from pynmf.engine import sharded
from pynmf.phases import demo_clip


@pytest.fixture(scope="module")
def client():
    with (
        LocalCluster(
            n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
        ) as cluster,
        Client(cluster) as client,
    ):
        yield client


def assert_same_fit(model, X, chunks):
    W = model.fit_transform(da.from_array(X, chunks=chunks))
    H, error, history = model.components_, model.reconstruction_err_, model.objective_history_
    expected = model.set_params(callback=None).fit_transform(X)
    assert_allclose(history, model.objective_history_, rtol=1e-7)
    assert_allclose(H, model.components_, atol=1e-6)
    assert_allclose(W, expected, atol=1e-6 * expected.max())
    assert error == pytest.approx(model.reconstruction_err_)


@pytest.mark.parametrize(
    ("model", "shape", "chunks"),
    [
        (SFNMF(3), (20, 17_000), (20, 3001)),
        (NMF(3), (4100, 15), (1000, 15)),
        (SFNMF(2, solver="mu", max_iter=5, tol=0), (60, 5, 8), (7, 5, 8)),
        (
            NMF(2, init="nndsvda", alpha_W=0.001, l1_ratio=0.5, random_state=0, max_iter=5, tol=0),
            (12, 90),
            (12, 90),
        ),
    ],
)
def test_a_sharded_fit_matches_one_machine(client, model, shape, chunks):
    assert_same_fit(model, ref.planted(shape[0], np.prod(shape[1:]), 5, 0.3).reshape(shape), chunks)


def test_a_bad_entry_is_located(client):
    X = np.ones((10, 100))
    X[3, 77] = np.nan
    with pytest.raises(ValueError, match="NaN at row 3, column 77"):
        NMF(2).fit(da.from_array(X, chunks=(10, 30)))


def test_traffic_does_not_grow_with_the_sharded_axis(client, monkeypatch):
    ask, sent = sharded.Sharded.ask, []

    def counted(self, method, arguments, which=()):
        replies = ask(self, method, arguments, which)
        sent.append(
            max(
                len(pickle.dumps((arguments(spans), reply)))
                for spans, reply in zip(self.spans, replies, strict=True)
            )
        )
        return replies

    monkeypatch.setattr(sharded.Sharded, "ask", counted)
    sizes = []
    for columns in (400, 40_000):
        model = NMF(2, solver="mu", max_iter=2, tol=0, callback=lambda step: sizes.append(sent[-1]))
        model.fit(da.random.default_rng(0).random((20, columns), chunks=(20, 200 + columns // 10)))
    assert sizes[3] == pytest.approx(sizes[1], abs=8)


def test_batches_on_the_cluster(client):
    matrices = list(np.random.default_rng(0).random((20, 12, 9)))
    with pytest.warns(BatchWarning, match="item 20"):
        *models, bad = pynmf.fit_many(NMF(2), [*matrices, -matrices[0]], client=client)
    assert isinstance(bad, ValueError)
    for model, X in zip(models, matrices, strict=True):
        assert_array_equal(model.components_, NMF(2).fit(X).components_)
    clip = demo_clip().frames[:, ::2, ::2]
    assert_array_equal(
        pynmf.detect_phases_many([clip], client=client)[0].labels, pynmf.detect_phases(clip).labels
    )
    assert_array_equal(
        pynmf.align_many([(clip, clip[::2])], client=client)[0].path,
        pynmf.align(clip, clip[::2]).path,
    )


@pytest.mark.parametrize("options", [{}, {"radius": 2}, {"open_end": True}])
def test_dtw_matrix_on_the_cluster(client, options):
    rng = np.random.default_rng(0)
    ragged = [rng.random(length) for length in rng.integers(10, 20, 11)]
    for arguments in [(ragged,), (rng.random((3, 15), np.float32), ragged)]:
        assert_array_equal(
            pynmf.dtw_matrix(*arguments, client=client, **options),
            pynmf.dtw_matrix(*arguments, **options),
        )
    with pytest.raises(ValueError, match="NaN"):
        pynmf.dtw_matrix([*ragged, [np.nan]], client=client)


def test_a_fit_survives_a_killed_worker(client):
    killed = []

    def kill(step):
        if step.n_iter == 4:
            holder = max(client.has_what().items(), key=lambda entry: len(entry[1]))[0]
            killed.append(client.run(os.getpid)[holder])
            os.kill(killed[0], signal.SIGKILL)

    assert_same_fit(
        SFNMF(3, max_iter=10, tol=0, callback=kill), ref.planted(20, 900, 5, 0.3), (20, 100)
    )
    client.wait_for_workers(2)
    assert killed[0] not in client.run(os.getpid).values()
