tirproof_library(lower PUBLIC tirproof::core TEST_LINKS tirproof::formats tirproof::interp)
