tirproof_library(check PUBLIC tirproof::schedule tirproof::verify tirproof::formats tirproof::interp
  PRIVATE tirproof::arith tirproof::gpu tirproof::tvm nlohmann_json::nlohmann_json Threads::Threads)
tirproof_embed(tirproof_check repro.py)
tirproof_embed(tirproof_check build_repro.py)
