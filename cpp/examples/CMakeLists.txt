# A project of its own, built against an installed pynmf:
#   cmake -S . -B build -Dpynmf_DIR="$(python -c 'import pynmf; print(pynmf.get_cmake_dir())')"
# After `meson install`, pass -DCMAKE_PREFIX_PATH=<prefix> instead.
cmake_minimum_required(VERSION 3.20)
project(pynmf_example CXX)

find_package(pynmf 0.1 REQUIRED)

add_executable(example example.cpp)
target_link_libraries(example PRIVATE pynmf::pynmf)
