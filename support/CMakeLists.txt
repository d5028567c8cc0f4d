find_package(ICU REQUIRED COMPONENTS uc)
find_package(pugixml REQUIRED)
find_path(DTL_INCLUDE_DIR dtl/dtl.hpp REQUIRED)

tirproof_library(support
  PRIVATE ICU::uc pugixml::pugixml nlohmann_json::nlohmann_json Threads::Threads ${CMAKE_DL_LIBS})
target_include_directories(tirproof_support SYSTEM PRIVATE "${DTL_INCLUDE_DIR}")

# dtl 1.20 has an ill-formed member that we never use, and Clang 19 checks it unless told to wait.
set_source_files_properties(diff.cpp PROPERTIES SKIP_PRECOMPILE_HEADERS ON COMPILE_OPTIONS
  "$<$<CXX_COMPILER_ID:Clang>:-fdelayed-template-parsing;-Wno-delayed-template-parsing-in-cxx20>")
