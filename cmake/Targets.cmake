# How every folder becomes a library, a test program and its benchmarks.

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib/tirproof")

# The interpreter defines what a program means, so its float operations may not be contracted.
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers -ffp-contract=off)
if(CMAKE_CXX_COMPILER_ID MATCHES "Clang")
  # Clang 19 blames us for what libstdc++ 12's std::stable_sort calls.
  add_compile_options(-Wno-deprecated-declarations)
endif()
if(TIRPROOF_WERROR)
  add_compile_options(-Werror)
endif()

if(TIRPROOF_TESTS)
  enable_testing()
  find_package(GTest REQUIRED)
  include(GoogleTest)
endif()

# A test spends its time in the libraries, and optimising its own code would double the build.
set(TIRPROOF_TEST_OPTIONS -O0)
include(Fuzz)
include(Precompile)
include(Unity)

# tirproof_library(NAME [PUBLIC target...] [PRIVATE target...] [TEST_LINKS target...] [EXCLUDE regex])
#
# Builds tirproof::NAME from the .cpp files under the current folder, NAME_tests from those in tests/,
# and one program NAME_FILE_benchmark, on request only, from each in benchmarks/.
# Tests and benchmarks run from the repository root, and so find corpora/ by a relative path.
function(tirproof_library name)
  cmake_parse_arguments(arg "" "EXCLUDE" "PUBLIC;PRIVATE;TEST_LINKS" ${ARGN})
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" *.cpp)
  list(FILTER sources EXCLUDE REGEX "^(tests|benchmarks|fuzz)/")
  if(arg_EXCLUDE)
    list(FILTER sources EXCLUDE REGEX "${arg_EXCLUDE}")
  endif()
  add_library(tirproof_${name} STATIC ${sources})
  add_library(tirproof::${name} ALIAS tirproof_${name})
  set_target_properties(tirproof_${name} PROPERTIES EXPORT_NAME ${name})
  set_property(GLOBAL APPEND PROPERTY TIRPROOF_LIBRARIES tirproof_${name})
  tirproof_precompile(tirproof_${name} standard)
  tirproof_unity(tirproof_${name})
  target_compile_features(tirproof_${name} PUBLIC cxx_std_20)
  target_include_directories(tirproof_${name} PUBLIC
    $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}/tirproof>)
  target_link_libraries(tirproof_${name} PUBLIC fmt::fmt ${arg_PUBLIC} PRIVATE ${arg_PRIVATE})

  file(GLOB tests CONFIGURE_DEPENDS tests/*.cpp)
  if(TIRPROOF_TESTS AND tests)
    add_executable(${name}_tests ${tests})
    target_link_libraries(${name}_tests PRIVATE tirproof::${name} ${arg_TEST_LINKS} GTest::gmock_main)
    target_compile_options(${name}_tests PRIVATE ${TIRPROOF_TEST_OPTIONS})
    tirproof_precompile(${name}_tests testing)
    gtest_discover_tests(${name}_tests TEST_PREFIX "${name}." DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60
      WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}" PROPERTIES TIMEOUT 600)
  endif()

  tirproof_fuzzers(tirproof::${name})

  file(GLOB benchmarks CONFIGURE_DEPENDS benchmarks/*.cpp)
  foreach(source IN LISTS benchmarks)
    find_package(benchmark REQUIRED)
    cmake_path(GET source STEM stem)
    add_executable(${name}_${stem}_benchmark EXCLUDE_FROM_ALL ${source})
    target_link_libraries(${name}_${stem}_benchmark PRIVATE tirproof::${name} ${arg_TEST_LINKS} benchmark::benchmark)
  endforeach()
endfunction()

# tirproof_embed(TARGET FILE): `#include "FILE.inc"` in the target's sources gives the file's text as a literal.
function(tirproof_embed target file)
  file(READ "${file}" text)
  cmake_path(GET file FILENAME name)
  file(CONFIGURE OUTPUT "${name}.inc" CONTENT "R\"embedded(@text@)embedded\"\n" @ONLY)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${file}")
  target_include_directories(${target} PRIVATE "${CMAKE_CURRENT_BINARY_DIR}")
endfunction()

# tirproof_calls_generated_code(FILE): Clang's check of a call through a pointer reads the bytes before the callee,
# and generated code may start a page.
function(tirproof_calls_generated_code file)
  set_source_files_properties(${file} PROPERTIES COMPILE_OPTIONS $<$<CXX_COMPILER_ID:Clang>:-fno-sanitize=function>)
endfunction()
