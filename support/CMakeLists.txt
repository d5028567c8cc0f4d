find_package(ICU REQUIRED COMPONENTS uc)
find_package(pugixml REQUIRED)

tirproof_library(support
  PRIVATE ICU::uc pugixml::pugixml nlohmann_json::nlohmann_json Threads::Threads ${CMAKE_DL_LIBS})
