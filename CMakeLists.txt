cmake_minimum_required(VERSION 3.25)
project(tirproof VERSION 0.1.0 DESCRIPTION "A verifier and test harness for TensorIR" LANGUAGES C CXX)

option(TIRPROOF_TESTS "Build the tests" ON)
option(TIRPROOF_PYTHON "Build the Python package; needs nanobind" OFF)
option(TIRPROOF_PCH "Precompile the standard library's headers" OFF)
option(TIRPROOF_UNITY "Compile each folder as one unit" OFF)
option(TIRPROOF_WERROR "Treat warnings as errors" OFF)
option(TIRPROOF_FUZZ "Build the libFuzzer programs, under sanitizers; needs Clang" OFF)
option(TIRPROOF_STATIC_LLVM "Link the parts of LLVM that are used, so that none is needed at run time" OFF)
define_property(TARGET PROPERTY TIRPROOF_STATIC_LLVM INITIALIZE_FROM_VARIABLE TIRPROOF_STATIC_LLVM)
set(TIRPROOF_DEPS "${PROJECT_SOURCE_DIR}/.deps" CACHE PATH "Where ./dev puts what Debian does not package")
if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()

list(APPEND CMAKE_MODULE_PATH "${PROJECT_SOURCE_DIR}/cmake")
include(GNUInstallDirs)

find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(Threads REQUIRED)
include(Targets)

# Each folder is one target, whose links say what it may use.
file(GLOB folders CONFIGURE_DEPENDS RELATIVE "${PROJECT_SOURCE_DIR}"
  support/CMakeLists.txt ir/*/CMakeLists.txt schedule/CMakeLists.txt verify/CMakeLists.txt
  backends/*/CMakeLists.txt harness/*/CMakeLists.txt)
list(REMOVE_ITEM folders harness/cli/CMakeLists.txt)
foreach(list_file IN LISTS folders)
  cmake_path(GET list_file PARENT_PATH folder)
  add_subdirectory(${folder})
endforeach()
add_subdirectory(harness/cli)
if(TIRPROOF_PYTHON)
  add_subdirectory(python)
endif()

include(Install)
