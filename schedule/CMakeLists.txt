tirproof_library(schedule PUBLIC tirproof::core)
