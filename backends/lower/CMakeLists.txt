tirproof_library(lower PUBLIC tirproof::arith PRIVATE tirproof::gpu TEST_LINKS tirproof::formats tirproof::interp)
