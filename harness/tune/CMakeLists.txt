tirproof_library(tune PUBLIC tirproof::check tirproof::llvm PRIVATE nlohmann_json::nlohmann_json)
