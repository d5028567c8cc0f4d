# The program with what it loads, and the C++ package. A wheel has the first alone.

set(private_libraries "${CMAKE_INSTALL_LIBDIR}/tirproof")
file(RELATIVE_PATH libraries_from_program "${CMAKE_INSTALL_FULL_BINDIR}" "${CMAKE_INSTALL_FULL_LIBDIR}/tirproof")
set_target_properties(tirproof PROPERTIES INSTALL_RPATH "$ORIGIN/${libraries_from_program}")
install(TARGETS tirproof)

# The program of a pack, which scripts/pack.sh makes. Its run path also serves the libraries that it brings.
add_executable(tirproof_packed EXCLUDE_FROM_ALL $<TARGET_OBJECTS:tirproof>)
get_property(libraries GLOBAL PROPERTY TIRPROOF_LIBRARIES)
target_link_libraries(tirproof_packed PRIVATE ${libraries})
target_link_options(tirproof_packed PRIVATE -s LINKER:--gc-sections,--as-needed,--disable-new-dtags)
set_target_properties(tirproof_packed PROPERTIES TIRPROOF_STATIC_LLVM ON LINKER_LANGUAGE CXX
  BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH "$ORIGIN/${libraries_from_program}")

# The Z3 of a wheel may be gone with the checkout, so it is installed with us.
set(installed_z3 "${Z3_LIBRARY}")
if(EXISTS "${Z3_INCLUDE_DIR}/../__init__.py")
  cmake_path(GET Z3_LIBRARY PARENT_PATH z3_folder)
  file(GLOB z3_file RELATIVE "${z3_folder}" "${z3_folder}/libz3.so.*")
  install(PROGRAMS "${z3_folder}/${z3_file}" DESTINATION "${private_libraries}")
  set(installed_z3 "\${PACKAGE_PREFIX_DIR}/${private_libraries}/${z3_file}")
endif()

if(TIRPROOF_NOTICES)
  install(DIRECTORY "${TIRPROOF_NOTICES}" DESTINATION "${CMAKE_INSTALL_DATADIR}/tirproof")
endif()

if(SKBUILD)
  return()
endif()

# The C++ interface. The libraries' other public headers serve each other alone.
set(installed_headers
  backends/cuda/cubin.h backends/cuda/program.h backends/cuda/run.h
  backends/llvm/cpu.h
  backends/runtime/cuda_device.h backends/runtime/cuda_launch.h backends/runtime/cuda_simulator.h
  backends/tile/cubin.h backends/tile/program.h backends/tile/run.h
  harness/check/program.h harness/check/proof.h harness/check/repro.h harness/check/trace_prover.h
  harness/tune/tune.h
  harness/sweep/generators.h harness/sweep/judge.h
  ir/core/expr.h ir/core/function.h ir/core/safety.h ir/core/stmt.h ir/core/te.h ir/core/tensor.h
  ir/core/type.h ir/core/visit.h
  ir/formats/graph.h ir/formats/npy.h ir/formats/numpy_reference.h ir/formats/tvm_json.h
  ir/formats/tvmscript.h
  ir/interp/interpreter.h
  schedule/database.h schedule/fuse_graph.h schedule/intrinsic.h schedule/schedule.h schedule/script.h
  schedule/trace.h schedule/value.h
  support/error.h support/source.h
  verify/check.h verify/counterexample.h verify/dependences.h verify/prove.h verify/verdict.h
)
foreach(header IN LISTS installed_headers)
  cmake_path(GET header PARENT_PATH folder)
  install(FILES ${header} DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}/tirproof/${folder}")
endforeach()

# The component `sweep` is the rest of the harness, since it alone needs RapidCheck, Eigen and Google Benchmark.
set(main_libraries support core arith gpu te formats interp schedule verify tvm check lower llvm runtime cuda tile measure tune)
list(TRANSFORM main_libraries PREPEND tirproof_)
get_property(sweep_libraries GLOBAL PROPERTY TIRPROOF_LIBRARIES)
list(REMOVE_ITEM sweep_libraries ${main_libraries} tirproof_report)
install(TARGETS ${main_libraries} EXPORT tirproof)
install(TARGETS ${sweep_libraries} EXPORT tirproof_sweep)
target_compile_definitions(tirproof_sweep INTERFACE
  "$<INSTALL_INTERFACE:TIRPROOF_CORPORA=\"$<INSTALL_PREFIX>/${CMAKE_INSTALL_DATADIR}/tirproof/corpora\">")
# tirproof::core gives all that its installed headers declare.
target_link_libraries(tirproof_core INTERFACE $<INSTALL_INTERFACE:tirproof::te>)

include(CMakePackageConfigHelpers)
set(package_folder "${CMAKE_INSTALL_LIBDIR}/cmake/tirproof")
install(EXPORT tirproof NAMESPACE tirproof:: FILE tirproofTargets.cmake DESTINATION "${package_folder}")
install(EXPORT tirproof_sweep NAMESPACE tirproof:: FILE tirproofSweepTargets.cmake DESTINATION "${package_folder}")
configure_package_config_file(cmake/tirproofConfig.cmake.in tirproofConfig.cmake INSTALL_DESTINATION "${package_folder}")
write_basic_package_version_file(tirproofConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES "${PROJECT_BINARY_DIR}/tirproofConfig.cmake" "${PROJECT_BINARY_DIR}/tirproofConfigVersion.cmake"
  DESTINATION "${package_folder}")
