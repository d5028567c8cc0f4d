tirproof_library(runtime PUBLIC tirproof::core PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
tirproof_calls_generated_code(thread_pool.cpp)
