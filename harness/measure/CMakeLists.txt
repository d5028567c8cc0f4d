tirproof_library(measure PUBLIC tirproof::schedule
  PRIVATE tirproof::arith tirproof::interp tirproof::llvm tirproof::lower)
