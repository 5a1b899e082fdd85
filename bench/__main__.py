"""Run every benchmark, or those named: python -m bench [NAME ...]."""

import argparse
import platform
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_info

import pynmf

FOLDER = Path(__file__).parent
NAMES = sorted(path.stem for path in FOLDER.glob("[!_]*.py"))

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(NAMES))
names = parser.parse_args().names or NAMES
if unknown := set(names) - set(NAMES):
    parser.error(f"no benchmark named {', '.join(unknown)}; choose from {', '.join(NAMES)}")

print(platform.platform(), pynmf.build_info())
print({"numpy": np.__version__} | {name: version(name) for name in ("scipy", "scikit-learn")})
print(
    "The peers' BLAS kernels:",
    *{pool["architecture"] for pool in threadpool_info() if "architecture" in pool},
    flush=True,
)
for name in names:
    subprocess.run([sys.executable, "-m", f"bench.{name}"], cwd=FOLDER.parent, check=True)
