find_package(Z3 REQUIRED)
tirproof_library(verify PUBLIC tirproof::core tirproof::interp PRIVATE tirproof::formats Z3::Z3 Threads::Threads
  TEST_LINKS tirproof::formats)
