tirproof_library(tune PUBLIC tirproof::check tirproof::llvm PRIVATE tirproof::measure nlohmann_json::nlohmann_json)
