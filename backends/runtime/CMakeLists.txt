tirproof_library(runtime PUBLIC tirproof::core PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
