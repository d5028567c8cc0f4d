find_package(Boost CONFIG REQUIRED)

tirproof_library(formats PUBLIC tirproof::core PRIVATE tirproof::arith tirproof::gpu nlohmann_json::nlohmann_json Boost::headers
  TEST_LINKS tirproof::interp)

if(TIRPROOF_TESTS)
  add_executable(run_references tests/tools/run_references.cpp)
  target_link_libraries(run_references PRIVATE tirproof::formats tirproof::interp nlohmann_json::nlohmann_json)
endif()
