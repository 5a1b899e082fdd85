import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from embedding_reference import run
from scipy import sparse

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


def test_one_call_in_cpp_gives_pythons_factors(tmp_path):
    source = shutil.copytree(EXAMPLES, tmp_path / "source")
    shutil.copy(Path(__file__).with_name("one_call.cpp"), source / "example.cpp")
    run("cmake", "-GNinja", f"-Dpynmf_DIR={get_cmake_dir()}", "-S", source, "-B", tmp_path)
    run("cmake", "--build", tmp_path)
    rng = np.random.default_rng(0)
    X = rng.poisson(rng.gamma(0.3, 2, (90, 12)) @ rng.gamma(0.3, 1, (12, 70))).astype(float)
    known = rng.random(X.shape) > 0.3
    given = " ".join(map(str, [*X.shape, 12, *X.flat, *(1 * known).flat]))
    lines = subprocess.check_output(tmp_path / "example", input=given, text=True).splitlines()
    fits = [
        (X, {}, ~known),
        (X, {"beta_loss": 1}, None),
        (sparse.csr_array(X), {}, None),
        (sparse.csr_array(X), {"beta_loss": 1}, None),
        (X, {"sparsity": 0.05}, None),
    ]
    for line, (data, options, mask) in zip(lines, fits, strict=True):
        model = pynmf.NMF(12, **options)
        factors = [*model.fit_transform(data, mask=mask).flat, *model.components_.flat]
        np.testing.assert_array_equal(np.array(line.split(), float), factors)


@pytest.mark.skipif(sys.platform != "linux", reason="reads an ELF library with nm")
def test_the_library_exports_only_the_names_in_its_headers():
    (library,) = {
        line.split()[-1]
        for line in Path("/proc/self/maps").read_text().splitlines()
        if "libpynmf" in line
    }
    text = "".join(header.read_text() for header in Path(get_include(), "pynmf").iterdir())
    public = set(re.findall(r"\w+", re.sub(r"//.*|class \w+;", "", text)))
    symbols = run("nm", "--dynamic", "--demangle", "--defined-only", library).splitlines()
    names = [re.search(r"pynmf(::~?\w+)+(?=[(<]|$)", symbol) for symbol in symbols]
    assert len(names) > 50
    assert all(names)
    assert {word for name in names for word in re.findall(r"\w+", name[0])} <= public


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
