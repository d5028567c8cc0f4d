# With TIRPROOF_FUZZ, each file NAME.cpp in a library's fuzz/ folder is a libFuzzer program, fuzz_NAME.
# scripts/fuzz.sh builds and runs them.

if(TIRPROOF_FUZZ)
  if(NOT CMAKE_CXX_COMPILER_ID MATCHES "Clang")
    message(FATAL_ERROR "TIRPROOF_FUZZ needs Clang, whose libFuzzer it uses")
  endif()
  add_compile_options(-fsanitize=fuzzer-no-link,address,undefined -fno-sanitize-recover=undefined)
  add_link_options(-fsanitize=address,undefined)
  add_compile_definitions(_GLIBCXX_ASSERTIONS)
endif()

function(tirproof_fuzzers library)
  file(GLOB sources CONFIGURE_DEPENDS fuzz/*.cpp)
  foreach(source IN LISTS sources)
    cmake_path(GET source STEM stem)
    # A build with tests compiles them too, so that they keep up with the code.
    if(TIRPROOF_FUZZ)
      add_executable(fuzz_${stem} EXCLUDE_FROM_ALL ${source})
      target_link_options(fuzz_${stem} PRIVATE -fsanitize=fuzzer)
    elseif(TIRPROOF_TESTS)
      add_library(fuzz_${stem} OBJECT ${source})
    else()
      continue()
    endif()
    target_link_libraries(fuzz_${stem} PRIVATE ${library})
  endforeach()
endfunction()
