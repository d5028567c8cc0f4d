find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND "${Python_EXECUTABLE}" -m nanobind --cmake_dir OUTPUT_VARIABLE nanobind_ROOT
  OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS bindings/*.cpp)
nanobind_add_module(tirproof_python NB_STATIC NB_SUPPRESS_WARNINGS ${sources})
tirproof_unity(tirproof_python)
target_link_libraries(tirproof_python PRIVATE tirproof::check tirproof::llvm tirproof::measure tirproof::te
  tirproof::workloads)
target_link_options(tirproof_python PRIVATE LINKER:--exclude-libs,ALL)
target_compile_definitions(tirproof_python PRIVATE TIRPROOF_VERSION="${PROJECT_VERSION}")

# build/python is a package that can be imported where it stands, laid out as a wheel is.
set(package "${CMAKE_CURRENT_BINARY_DIR}/tirproof")
set_target_properties(tirproof_python PROPERTIES OUTPUT_NAME _core LIBRARY_OUTPUT_DIRECTORY "${package}"
  INSTALL_RPATH "$ORIGIN/${CMAKE_INSTALL_LIBDIR}/tirproof")
file(MAKE_DIRECTORY "${package}")
file(CREATE_LINK "${CMAKE_RUNTIME_OUTPUT_DIRECTORY}" "${package}/bin" SYMBOLIC)
file(GLOB entries CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}/tirproof" tirproof/*.py tirproof/*.pyi)
foreach(entry IN LISTS entries ITEMS tvm)
  file(CREATE_LINK "${CMAKE_CURRENT_SOURCE_DIR}/tirproof/${entry}" "${package}/${entry}" SYMBOLIC)
endforeach()

if(SKBUILD)
  install(TARGETS tirproof_python LIBRARY DESTINATION .)
endif()
