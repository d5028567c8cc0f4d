tirproof_library(report PUBLIC tirproof::core PRIVATE tirproof::check tirproof::sweep nlohmann_json::nlohmann_json)
