find_package(Z3 REQUIRED)
tirproof_library(verify PUBLIC tirproof::core tirproof::interp
  PRIVATE tirproof::arith tirproof::gpu tirproof::formats Z3::Z3 Threads::Threads
  TEST_LINKS tirproof::gpu tirproof::formats)
set_source_files_properties(detail/logic/solver.cpp PROPERTIES
  COMPILE_DEFINITIONS TIRPROOF_Z3_VERSION="${Z3_VERSION}" SKIP_PRECOMPILE_HEADERS ON)
