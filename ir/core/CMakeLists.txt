tirproof_library(core)
