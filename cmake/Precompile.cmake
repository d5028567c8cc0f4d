# Most of a file's compile time would go to the standard library's headers, so all targets share two precompiled
# sets of them: one for the product and one for the tests.

# tirproof_precompile(TARGET standard|testing)
function(tirproof_precompile target set)
  if(TIRPROOF_PCH)
    target_precompile_headers(${target} REUSE_FROM precompiled_${set})
    # GCC accepts a precompiled header only from the same kind of code, and CMake gives programs -fPIE.
    target_compile_options(${target} PRIVATE -fPIC)
    set_target_properties(${target} PROPERTIES POSITION_INDEPENDENT_CODE OFF)
  endif()
endfunction()

function(add_precompiled_set set)
  cmake_parse_arguments(arg "" "" "HEADERS;LINKS;OPTIONS" ${ARGN})
  file(CONFIGURE OUTPUT precompiled.cpp CONTENT "")
  add_library(precompiled_${set} OBJECT "${CMAKE_CURRENT_BINARY_DIR}/precompiled.cpp")
  target_precompile_headers(precompiled_${set} PRIVATE "${PROJECT_SOURCE_DIR}/cmake/standard_headers.h" ${arg_HEADERS})
  target_link_libraries(precompiled_${set} PRIVATE fmt::fmt ${arg_LINKS})
  target_compile_options(precompiled_${set} PRIVATE ${arg_OPTIONS})
endfunction()

if(TIRPROOF_PCH)
  add_precompiled_set(standard)
  if(TIRPROOF_TESTS)
    add_precompiled_set(testing HEADERS <gmock/gmock.h> LINKS GTest::gmock OPTIONS ${TIRPROOF_TEST_OPTIONS})
  endif()
endif()
