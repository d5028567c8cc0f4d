tirproof_library(interp PUBLIC tirproof::core)
