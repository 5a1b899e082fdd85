import datetime
import enum
import errno
import json
import os
import pickle
import pkgutil
import zipfile
from decimal import Decimal
from functools import cache
from importlib import import_module

import numpy as np
import pandas as pd
import pytest
import sklearn
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from saved_models import CASES, FOLDER, FRAME, IMAGES, ROWS, fitted, outputs
from sklearn.base import BaseEstimator, clone

import pynmf
from pynmf.files import ModelFileError, _models, load, save

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
example = cache(fitted)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.pynmf"


def reloaded(model, path):
    save(model, path)
    return load(path)


def assert_same(a, b):
    assert type(a) is type(b)
    if isinstance(a, BaseEstimator):
        assert_same(dict(sorted(vars(a).items())), dict(sorted(vars(b).items())))
    elif isinstance(a, np.random.RandomState):
        assert_same(a.get_state(legacy=False), b.get_state(legacy=False))
    elif isinstance(a, dict):
        assert_same(list(a.items()), list(b.items()))
    elif isinstance(a, list | tuple):
        for pair in zip(a, b, strict=True):
            assert_same(*pair)
    elif isinstance(a, np.ndarray | np.generic):
        np.testing.assert_array_equal(a, b, strict=True)
    else:
        assert repr(a) == repr(b)


def test_every_public_estimator_is_covered():
    packages = [m.name for m in pkgutil.iter_modules(pynmf.__path__) if m.name[0] != "_"]
    modules = [pynmf, *(import_module(f"pynmf.{name}") for name in packages)]
    public = [getattr(m, name) for m in modules for name in getattr(m, "__all__", ())]
    names = {x.__name__ for x in public if isinstance(x, type) and issubclass(x, BaseEstimator)}
    assert names == set(_models.MODELS), "list it in MODELS, and add a case to saved_models.py"
    assert names == {type(example(name)).__name__ for name in CASES}
    assert {file.stem for file in FOLDER.glob("*.pynmf")} == set(CASES)


@pytest.mark.parametrize("name", CASES)
def test_saved_and_pickled_models_are_whole(name, path):
    model = example(name)
    assert_same(reloaded(clone(model), path), clone(model))
    saved, pickled = reloaded(model, path), pickle.loads(pickle.dumps(model))
    assert_same(saved, model)
    assert_same(pickled, model)
    expected = outputs(name, fitted(name))
    assert_same(outputs(name, saved), expected)
    assert_same(outputs(name, pickled), expected)


@pytest.mark.parametrize("name", CASES)
def test_format_1_keeps_its_output(name):
    model = load(FOLDER / f"{name}.pynmf")
    # If a fit comes to set a new attribute, `load` has to supply it for old files.
    assert vars(model).keys() >= vars(example(name)).keys()
    results = outputs(name, model)
    with np.load(FOLDER / f"{name}.npz") as expected:
        assert len(expected) > 0
        for key, value in expected.items():
            if value.dtype.kind == "f":
                share = 0.02 if key == "next" else 1e-4  # Later releases may take better steps.
                np.testing.assert_allclose(results[key], value, atol=share * abs(value).max())
            else:
                np.testing.assert_array_equal(results[key], value)


DAYS = [datetime.date(2020, 1, day) for day in (1, 2, 3)]


@pytest.mark.parametrize(
    "classes",
    [
        np.array([7, -1, 3]),
        np.array([True, False, True]),
        np.array([1.0, 2.0, 4.0]),
        np.array([b"a", b"\xff", b"c"]),
        np.array(["a", "北", "c"], object),
        np.array(["a", "北", "c"], np.dtypes.StringDType()),
        np.array(DAYS),
        np.array(DAYS, "datetime64[D]"),
        pd.Series(["x", "y", "z"]),
        pd.Categorical(["x", "y", "z"]),
        pd.array([1, 2, 3], "Int64"),
    ],
    ids=lambda classes: str(classes.dtype),
)
def test_labels_of_any_usual_type(classes, path):
    model = pynmf.MaxMarginNMF(3, max_iter=3).fit(IMAGES, classes.take(np.arange(24) // 8))
    assert_same(reloaded(model, path).predict(IMAGES), model.predict(IMAGES))


PLAIN = (
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats()
    | st.text()
    | st.binary()
    | st.dates()
    | st.datetimes().map(lambda time: time.replace(fold=0))
    | st.just(Decimal("1.50"))
    | arrays.arrays(arrays.scalar_dtypes(), arrays.array_shapes(min_dims=0, min_side=0))
    | st.sampled_from([np.float32(0.1), np.int64(3), np.str_("a"), np.True_])
)


@given(
    st.recursive(
        PLAIN,
        lambda inner: (
            st.lists(inner) | st.tuples(inner, inner) | st.dictionaries(st.integers(), inner)
        ),
        max_leaves=6,
    )
)
def test_any_plain_value_comes_back(tmp_path_factory, value):
    model = pynmf.NMF()
    model.note_ = value
    assert_same(reloaded(model, tmp_path_factory.getbasetemp() / "value").note_, value)


@pytest.mark.parametrize("bits", [np.random.MT19937, np.random.PCG64, np.random.Philox])
def test_a_random_state_goes_on_where_it_was(bits, path):
    model = pynmf.NMF(2, init="random", random_state=np.random.RandomState(bits(0))).fit(ROWS)
    assert_same(reloaded(model, path).fit(ROWS), model.fit(ROWS))


def test_scikit_learns_settings_are_kept(path):
    with sklearn.config_context(enable_metadata_routing=True):
        model = pynmf.SFNMF(2).set_transform_request(lengths="cuts").set_output(transform="pandas")
    back = reloaded(model.fit(FRAME), path)
    pd.testing.assert_frame_equal(back.transform(FRAME), model.transform(FRAME))
    assert back.get_metadata_routing().transform.requests["lengths"] == "cuts"
    with pytest.raises(ValueError, match="feature names"):
        back.transform(FRAME.iloc[:, ::-1])


def test_a_callback_is_left_out_with_a_warning(path):
    model = pynmf.NMF(2, callback=lambda step: None).fit(ROWS)
    with pytest.warns(UserWarning, match="callback"):
        back = reloaded(model, path)
    assert back.callback is None
    assert model.callback is not None
    assert_same(back.transform(ROWS), model.transform(ROWS))


def test_a_failed_save_leaves_the_old_file_whole(path, monkeypatch):
    save(example("gnmf"), path)
    before = path.read_bytes()
    odd = pynmf.NMF()
    odd.classes_ = np.array(list(enum.Enum("Mood", "glad sad")))
    with pytest.raises(TypeError, match=r"classes_ holds a .*Mood"):
        save(odd, path)
    for foreign in (type("NMF", (pynmf.NMF,), {})(), BaseEstimator(), "model.pynmf"):
        with pytest.raises(TypeError, match="one of pynmf's"):
            save(foreign, path)
    for failure in (OSError(errno.ENOSPC, "No space left on device"), KeyboardInterrupt()):

        def fail(file, *arguments, failure=failure, **options):
            file.write(b"half")
            raise failure

        monkeypatch.setattr(np.lib.format, "write_array", fail)
        with pytest.raises(type(failure)):
            save(example("sfa"), path)
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]


def test_saving_keeps_links_and_permissions(path):
    save(example("gnmf"), path)
    path.chmod(0o600)
    link = path.with_name("latest")
    link.symlink_to(path)
    save(example("sfa"), os.fspath(link))
    assert link.is_symlink()
    assert path.stat().st_mode & 0o777 == 0o600
    assert isinstance(load(path), pynmf.SFA)
    with pytest.raises(FileNotFoundError, match="absent/model"):
        save(example("sfa"), path.parent / "absent" / "model")
    with pytest.raises(OSError, match="in the way"):
        save(example("sfa"), path.parent)


def test_damage_anywhere_is_reported_or_harmless(path):
    model = pynmf.NMF(1).fit(ROWS[:, :3])
    save(model, path)
    whole, refused = path.read_bytes(), 0
    for at in range(len(whole)):
        path.write_bytes(whole[:at] + bytes([whole[at] ^ 1 << at % 8]) + whole[at + 1 :])
        try:
            assert_same(load(path), model)
        except ModelFileError:
            refused += 1
    assert refused > len(whole) / 2
    for content in (b"", whole[:-1], whole[: len(whole) // 2], pickle.dumps(model)):
        path.write_bytes(content)
        with pytest.raises(ModelFileError, match="damaged"):
            load(path)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"format": 2, "pynmf": "9.0"}, "pynmf 9.0.*format 2.*upgrade"),
        ({"class": "PCA"}, "class 'PCA'"),
        ({"parameters": {"novelty": 1}}, "parameter 'novelty'.*upgrade"),
        ({"attributes": {"transform": 1}}, "not an attribute"),
        ({"attributes": {"x_": {"code": "print"}}}, "unknown kind"),
        ({"attributes": {"x_": {"array": 0}}}, "allow_pickle"),
    ],
)
def test_files_that_ask_for_more_are_refused(path, change, cause):
    save(pynmf.NMF(), path)
    with zipfile.ZipFile(path) as archive:
        description = json.loads(archive.read("model.json"))
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("model.json", json.dumps(description | change))
        with archive.open("0.npy", "w") as member:
            np.save(member, np.array([None]))
    with pytest.raises(ModelFileError, match=cause):
        load(path)
