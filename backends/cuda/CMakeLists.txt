tirproof_library(cuda PUBLIC tirproof::core tirproof::runtime PRIVATE tirproof::lower
  TEST_LINKS tirproof::formats tirproof::interp)
