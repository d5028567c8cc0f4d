cmake_minimum_required(VERSION 3.25)
project(tirproof_property LANGUAGES C CXX)

find_package(tirproof REQUIRED COMPONENTS sweep)

add_executable(property main.cpp)
target_link_libraries(property PRIVATE tirproof::sweep)
