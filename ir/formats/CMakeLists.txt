tirproof_library(formats PUBLIC tirproof::core PRIVATE nlohmann_json::nlohmann_json TEST_LINKS tirproof::interp)
