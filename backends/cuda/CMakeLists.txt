tirproof_library(cuda PUBLIC tirproof::core tirproof::runtime PRIVATE tirproof::gpu tirproof::lower
  TEST_LINKS tirproof::gpu tirproof::bench)

# The stand-in for a GPU is compiled against NVIDIA's own declarations, so it needs the toolkit's headers.
find_path(TIRPROOF_CUDA_INCLUDE nvrtc.h HINTS ENV CUDA_HOME ENV CUDA_PATH /usr/local/cuda PATH_SUFFIXES include)
if(TIRPROOF_TESTS AND TIRPROOF_CUDA_INCLUDE AND EXISTS "${TIRPROOF_CUDA_INCLUDE}/cublas_v2.h")
  add_library(stand_in_cuda MODULE tests/stand_in/driver.cpp)
  target_include_directories(stand_in_cuda SYSTEM PRIVATE "${TIRPROOF_CUDA_INCLUDE}")
  target_link_libraries(stand_in_cuda PRIVATE tirproof::runtime)
  # Its callers have no CUDA headers, and so pass an int for an enum and a void* for a handle, as the C ABI allows.
  target_compile_options(stand_in_cuda PRIVATE $<$<CXX_COMPILER_ID:Clang>:-fno-sanitize=function>)
  set_target_properties(stand_in_cuda PROPERTIES PREFIX "" LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib")
  add_dependencies(cuda_tests stand_in_cuda)
endif()
