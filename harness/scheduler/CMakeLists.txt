tirproof_library(scheduler PUBLIC tirproof::check PRIVATE tirproof::tvm nlohmann_json::nlohmann_json)
tirproof_embed(tirproof_scheduler scheduler_worker.py)
