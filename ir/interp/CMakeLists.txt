tirproof_library(interp PUBLIC tirproof::core TEST_LINKS tirproof::formats)
