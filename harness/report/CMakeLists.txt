tirproof_library(report PUBLIC tirproof::core PRIVATE tirproof::check nlohmann_json::nlohmann_json)
