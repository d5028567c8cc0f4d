find_package(Z3 REQUIRED)
tirproof_library(verify PUBLIC tirproof::core PRIVATE Z3::Z3 Threads::Threads)
