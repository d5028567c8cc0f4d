tirproof_library(lower PUBLIC tirproof::core)
