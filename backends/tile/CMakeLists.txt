tirproof_library(tile PUBLIC tirproof::core tirproof::runtime PRIVATE tirproof::arith tirproof::gpu
  TEST_LINKS tirproof::formats tirproof::schedule)
set_source_files_properties(cubin.cpp PROPERTIES COMPILE_DEFINITIONS "TIRPROOF_DEPS=\"${TIRPROOF_DEPS}\"")
