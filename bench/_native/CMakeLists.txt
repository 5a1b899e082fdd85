cmake_minimum_required(VERSION 3.20)
project(timer CXX)

find_package(pynmf REQUIRED)

add_executable(timer timer.cpp)
target_link_libraries(timer PRIVATE pynmf::pynmf)
