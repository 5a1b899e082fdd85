import os
import shutil
from pathlib import Path

import pytest
from embedding_reference import run

import pynmf
from pynmf._runtime import get_cmake_dir, get_include

EXAMPLES = Path(__file__).parents[2] / "cpp/examples"


def test_the_example_builds_with_cmake_and_runs(tmp_path):
    source = shutil.copytree(EXAMPLES, tmp_path / "source")
    run("cmake", "-GNinja", f"-Dpynmf_DIR={get_cmake_dir()}", "-S", source, "-B", tmp_path)
    run("cmake", "--build", tmp_path)
    output = run(tmp_path / "example")
    assert "pynmf {version} on {isa}".format_map(pynmf.build_info()) in output
    assert "cancelled at the deadline" in output


def test_the_umbrella_header_brings_in_every_other():
    folder = Path(get_include(), "pynmf")
    compiler = os.environ.get("CXX", "c++").split()
    used = run(*compiler, "-std=c++20", "-MM", "-I", folder.parent, folder / "pynmf.hpp")
    assert not [header.name for header in folder.iterdir() if f"/{header.name}" not in used]


def test_pkg_config_finds_the_wheels_library():
    folder = Path(get_cmake_dir(), "../../pkgconfig")
    if not (folder.is_dir() and shutil.which("pkg-config")) and not os.environ.get("CI"):
        pytest.skip("needs pkg-config and an installed wheel")

    def variable(name):
        found = run("pkg-config", f"--variable={name}", "pynmf", PKG_CONFIG_PATH=str(folder))
        return Path(found.strip())

    assert variable("includedir").samefile(get_include())
    assert list(variable("libdir").glob("libpynmf.*"))
