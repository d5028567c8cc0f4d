tirproof_library(core PUBLIC tirproof::support)
