cmake_minimum_required(VERSION 3.25)
project(tirproof_example LANGUAGES C CXX)

find_package(tirproof REQUIRED)

add_executable(example main.cpp)
target_link_libraries(example PRIVATE tirproof::check tirproof::llvm)
