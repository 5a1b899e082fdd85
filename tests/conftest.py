import os
import runpy
import signal
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import settings

from pynmf import _core

SHARED = Path(__file__).resolve().parents[2] / "shared"

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=50)
settings.load_profile("seeded")

# A job that starts in the background ignores SIGINT, and so would the processes that tests start.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def data():
    """The folder of third-party data, which is not part of the project."""
    folder = SHARED / "data"
    if not folder.is_dir():
        (pytest.fail if os.environ.get("CI") else pytest.skip)("../shared/data is absent")
    return folder


@pytest.fixture(scope="session")
def cases(data):
    """The scorers that come with the data."""
    return SimpleNamespace(**runpy.run_path(str(SHARED / "tools/cases.py")))


@pytest.fixture
def face_cases(data, monkeypatch):
    monkeypatch.syspath_prepend(SHARED / "tools")
    return SimpleNamespace(**runpy.run_path(str(SHARED / "tools/face_cases.py")))


@pytest.fixture(params=_core.build_info()["available_isas"])
def isa(request):
    """Runs the test once on each instruction set that this processor has."""
    before = _core.build_info()["isa"]
    _core.use_isa(request.param)
    yield request.param
    _core.use_isa(before)
