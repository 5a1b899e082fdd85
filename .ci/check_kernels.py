"""Check that a build's AVX objects share no code with the rest: check_kernels.py BUILD_DIR.

The linker keeps one copy of an inline function or template. If it keeps an AVX copy for every
caller, older processors crash. So each symbol that such an object exports must name its
instruction set, and the object must run nothing when it loads.
"""

import platform
import subprocess
import sys
from pathlib import Path

# The namespace of a set's kernels, and its value of pynmf::Isa.
MARKS = {
    "avx2": ("pynmf::avx2::", "(pynmf::Isa)1"),
    "avx512": ("pynmf::avx512::", "(pynmf::Isa)2"),
}
FROM_THE_COMPILER = ("DW.ref.__gxx_personality_v0", "__clang_call_terminate")


def faults(build, isa):
    objects = sorted(Path(build, f"cpp/libkernels_{isa}.a.p").glob("*.o"))
    if not objects:
        yield f"{build} holds no {isa} objects"
    for path in objects:
        listing = subprocess.check_output(["nm", "--demangle", "--defined-only", path], text=True)
        for line in listing.splitlines():
            _, kind, name = line.split(maxsplit=2)
            exported = kind.isupper() or kind == "u"
            if name.startswith("_GLOBAL__sub_I"):
                yield f"{isa} {path.name}: runs a constructor when it loads"
            elif exported and not any(mark in name for mark in MARKS[isa] + FROM_THE_COMPILER):
                yield f"{isa} {path.name}: shares {name}"


if platform.machine() == "x86_64":
    sys.exit("\n".join(fault for isa in MARKS for fault in faults(sys.argv[1], isa)) or 0)
