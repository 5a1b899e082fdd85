cmake_minimum_required(VERSION 3.20)
project(caller CXX)

find_package(pynmf REQUIRED)

add_library(caller MODULE caller.cpp)
target_link_libraries(caller PRIVATE pynmf::pynmf)
