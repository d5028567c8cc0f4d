find_package(Boost CONFIG REQUIRED COMPONENTS context)

tirproof_library(runtime PUBLIC tirproof::core PRIVATE Boost::context Threads::Threads)
tirproof_calls_generated_code(thread_pool.cpp)
