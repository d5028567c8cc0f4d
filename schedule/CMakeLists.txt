tirproof_library(schedule PUBLIC tirproof::arith tirproof::formats PRIVATE tirproof::gpu tirproof::te nlohmann_json::nlohmann_json)

# A schedule is right only if it is proved and runs, so its tests reach further than the library may.
if(TARGET schedule_tests)
  find_package(Eigen3 REQUIRED NO_MODULE)
  find_library(TIRPROOF_BLAS_LIBRARY openblas HINTS "${TIRPROOF_DEPS}/blas/lib")
  target_link_libraries(schedule_tests PRIVATE tirproof::gpu tirproof::te tirproof::check tirproof::llvm Eigen3::Eigen)
  set_source_files_properties(tests/intrinsic_test.cpp PROPERTIES
    COMPILE_DEFINITIONS TIRPROOF_BLAS_LIBRARY="${TIRPROOF_BLAS_LIBRARY}")
endif()
