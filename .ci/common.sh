# Sourced by run and release. It installs their tools (Debian, as root) and copies the working tree
# to $work/tree, so that they see uncommitted changes and leave nothing behind.
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
work=$(mktemp -d)
trap 'wait; rm -rf "$work"' EXIT

step() { printf '\n== %s (at %d s)\n' "$1" "$SECONDS"; }

step "Tools"
packages=(ccache clang g++ g++-aarch64-linux-gnu git libclang-rt-dev libomp-dev pkg-config qemu-user)
packages+=(libhdf5-dev) # h5py has no wheel for Python 3.15, and is built from source.
if ! dpkg -s "${packages[@]}" &>/dev/null; then
  apt-get update -qq
  DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "${packages[@]}" >/dev/null
fi

unset PYTHONPATH
export CXXFLAGS=-Werror PIP_DISABLE_PIP_VERSION_CHECK=1
export TMPDIR=$work CCACHE_BASEDIR=$work CCACHE_NOHASHDIR=1 # Builds in different folders share objects.
export OMP_WAIT_POLICY=passive # Builds run beside the tests, so a spinning thread wastes a core.
export OPENBLAS_NUM_THREADS=1
export UBSAN_OPTIONS=print_stacktrace=1:halt_on_error=1

python3 -m venv "$work/tools"
"$work/tools/bin/pip" install -q -r "$root/.ci/requirements.txt"
# Users' commands run without these tools on the path.
with_tools() { PATH=$work/tools/bin:$PATH "$@"; }

mkdir "$work/tree"
git -C "$root" ls-files -z --cached --others --exclude-standard |
  tar -C "$root" --null --ignore-failed-read -T - -c | tar -C "$work/tree" -x
ln -s "$root/../shared" "$work/shared"
cd "$work/tree"
git init -q
git add -A
git -c user.name=ci -c user.email=ci@localhost commit -qm "The working tree"

strict="-W error::DeprecationWarning -W error::FutureWarning"
readme_tests() {
  python3 -m venv .venv && .venv/bin/pip install ".[test]" && PYTEST_ADDOPTS=$strict .venv/bin/pytest
}

# Installs it in $work/python.
newest_python() { micromamba create -qy -p "$work/python" -c conda-forge "python>=3.15" >/dev/null; }

# cpp_library NAME OPTIONS: builds the Python-free library in build-NAME, runs its tests, and
# installs it. Then moves the prefix to $work/NAME-prefix, as packagers do.
cpp_library() {
  local build=build-$1 prefix=$work/$1-prefix
  shift
  with_tools meson setup "$build" --prefix "$prefix-first" --libdir lib -Dtests=true "$@" \
    >"$prefix.log" || { cat "$prefix.log" && false; }
  with_tools ninja -C "$build" -j2 -k0 --quiet
  with_tools meson test -C "$build" --no-rebuild | grep -v '^$'
  with_tools meson install -C "$build" --no-rebuild --quiet
  mv "$prefix-first" "$prefix"
}

# Builds the example with CMake against the library that cpp_library NAME installed, and runs it.
cmake_example() {
  local build=$work/$1-example
  with_tools cmake -GNinja -S "$work/tree/cpp/examples" -B "$build" --log-level=WARNING \
    -DCMAKE_PREFIX_PATH="$work/$1-prefix"
  with_tools cmake --build "$build"
  "$build/example"
}
