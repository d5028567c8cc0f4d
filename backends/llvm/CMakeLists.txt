# All but target.cpp use LLVM's C interface: it is stable across versions, and quick to compile.
find_program(TIRPROOF_LLVM_CONFIG NAMES llvm-config-19 llvm-config-20 llvm-config-21 llvm-config REQUIRED)
foreach(question version includedir libdir)
  execute_process(COMMAND "${TIRPROOF_LLVM_CONFIG}" --${question} OUTPUT_VARIABLE llvm_${question}
    OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
endforeach()
if(llvm_version VERSION_LESS 19)
  message(FATAL_ERROR "LLVM 19 or later is needed, but ${TIRPROOF_LLVM_CONFIG} is ${llvm_version}. "
    "Install llvm-19-dev, or set TIRPROOF_LLVM_CONFIG.")
endif()
find_library(TIRPROOF_LLVM_LIBRARY NAMES LLVM PATHS "${llvm_libdir}" NO_DEFAULT_PATH REQUIRED)

# A program with the property TIRPROOF_STATIC_LLVM holds the parts that it uses, and needs no LLVM to run.
execute_process(COMMAND "${TIRPROOF_LLVM_CONFIG}" --link-static --libfiles orcjit passes x86codegen aarch64codegen
  OUTPUT_VARIABLE llvm_archives OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
separate_arguments(llvm_archives)
add_library(static_llvm INTERFACE IMPORTED GLOBAL)
target_link_libraries(static_llvm INTERFACE ${llvm_archives} z zstd)
set(static "$<BOOL:$<TARGET_PROPERTY:TIRPROOF_STATIC_LLVM>>")

tirproof_library(llvm PUBLIC tirproof::core
  PRIVATE tirproof::gpu tirproof::lower tirproof::runtime ${CMAKE_DL_LIBS}
  "$<$<NOT:${static}>:${TIRPROOF_LLVM_LIBRARY}>" "$<BUILD_INTERFACE:$<${static}:static_llvm>>"
  TEST_LINKS tirproof::formats tirproof::interp)
target_include_directories(tirproof_llvm SYSTEM PRIVATE "${llvm_includedir}")
set_source_files_properties(tests/cpu_test.cpp PROPERTIES COMPILE_DEFINITIONS "TIRPROOF_C_COMPILER=\"${CMAKE_C_COMPILER}\"")
tirproof_calls_generated_code(cpu.cpp)
