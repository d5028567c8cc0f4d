tirproof_library(schedule PUBLIC tirproof::core tirproof::formats PRIVATE nlohmann_json::nlohmann_json)
