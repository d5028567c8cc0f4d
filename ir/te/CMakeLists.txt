# What ir/core/te.h declares. It infers regions, and so stands above the simplifier.
tirproof_library(te PUBLIC tirproof::core PRIVATE tirproof::arith)
