tirproof_library(arith PUBLIC tirproof::core)
