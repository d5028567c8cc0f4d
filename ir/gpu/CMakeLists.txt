tirproof_library(gpu PUBLIC tirproof::core)
