tirproof_library(check PUBLIC tirproof::schedule tirproof::verify tirproof::formats tirproof::interp
  PRIVATE tirproof::gpu tirproof::runtime nlohmann_json::nlohmann_json Threads::Threads)
tirproof_embed(tirproof_check repro.py)
tirproof_embed(tirproof_check detail/apply_in_tvm.py)
