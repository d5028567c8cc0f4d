tirproof_library(tvm PUBLIC tirproof::schedule tirproof::interp PRIVATE nlohmann_json::nlohmann_json)
tirproof_embed(tirproof_tvm worker.py)
tirproof_embed(tirproof_tvm recorder.py)
