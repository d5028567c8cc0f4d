tirproof_library(gpu PUBLIC tirproof::core
  TEST_LINKS tirproof::cuda tirproof::llvm tirproof::schedule tirproof::verify)
