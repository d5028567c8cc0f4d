tirproof_library(interp PUBLIC tirproof::core PRIVATE tirproof::gpu TEST_LINKS tirproof::formats)
