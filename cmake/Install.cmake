# The program with what it loads, and the C++ package. A wheel has the first alone.

set(private_libraries "${CMAKE_INSTALL_LIBDIR}/tirproof")
file(RELATIVE_PATH libraries_from_program "${CMAKE_INSTALL_FULL_BINDIR}" "${CMAKE_INSTALL_FULL_LIBDIR}/tirproof")
set_target_properties(tirproof PROPERTIES INSTALL_RPATH "$ORIGIN/${libraries_from_program}")
install(TARGETS tirproof)

# The Z3 of a wheel may be gone with the checkout, so it is installed with us.
set(installed_z3 "${Z3_LIBRARY}")
if(EXISTS "${Z3_INCLUDE_DIR}/../__init__.py")
  cmake_path(GET Z3_LIBRARY PARENT_PATH z3_folder)
  file(GLOB z3_file RELATIVE "${z3_folder}" "${z3_folder}/libz3.so.*")
  install(PROGRAMS "${z3_folder}/${z3_file}" DESTINATION "${private_libraries}")
  set(installed_z3 "\${PACKAGE_PREFIX_DIR}/${private_libraries}/${z3_file}")
endif()

if(SKBUILD)
  return()
endif()

foreach(folder ir/core ir/formats ir/interp schedule verify harness/check
    backends/lower backends/llvm backends/runtime backends/cuda backends/tile)
  cmake_path(GET folder FILENAME name)
  if(NOT TARGET tirproof_${name})
    continue()
  endif()
  install(TARGETS tirproof_${name} EXPORT tirproof)
  file(GLOB headers "${PROJECT_SOURCE_DIR}/${folder}/*.h")
  install(FILES ${headers} DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}/tirproof/${folder}")
endforeach()

include(CMakePackageConfigHelpers)
set(package_folder "${CMAKE_INSTALL_LIBDIR}/cmake/tirproof")
install(EXPORT tirproof NAMESPACE tirproof:: FILE tirproofTargets.cmake DESTINATION "${package_folder}")
configure_package_config_file(cmake/tirproofConfig.cmake.in tirproofConfig.cmake INSTALL_DESTINATION "${package_folder}")
write_basic_package_version_file(tirproofConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES "${PROJECT_BINARY_DIR}/tirproofConfig.cmake" "${PROJECT_BINARY_DIR}/tirproofConfigVersion.cmake"
  DESTINATION "${package_folder}")
