find_package(CLI11 REQUIRED)

# A command is a file in commands/. This lists them for commands.cpp.
file(GLOB commands CONFIGURE_DEPENDS commands/*.cpp)
set(command_list "")
foreach(source IN LISTS commands)
  cmake_path(GET source STEM name)
  string(APPEND command_list "TIRPROOF_COMMAND(${name})\n")
endforeach()
file(CONFIGURE OUTPUT commands.inc CONTENT "${command_list}")

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(tirproof ${sources} ${commands})
get_property(libraries GLOBAL PROPERTY TIRPROOF_LIBRARIES)
target_link_libraries(tirproof PRIVATE ${libraries} CLI11::CLI11 nlohmann_json::nlohmann_json)
tirproof_precompile(tirproof standard)
tirproof_unity(tirproof)
target_include_directories(tirproof PRIVATE "${CMAKE_CURRENT_BINARY_DIR}")

# Each build asks for the commit, and the one small file that holds it is rewritten only if that has changed.
set(version_source "${CMAKE_CURRENT_BINARY_DIR}/version.cpp")
add_custom_target(tirproof_version BYPRODUCTS "${version_source}" VERBATIM
  COMMAND "${CMAKE_COMMAND}" "-DROOT=${PROJECT_SOURCE_DIR}" "-DVERSION=${PROJECT_VERSION}" "-DOUT=${version_source}"
    -P "${PROJECT_SOURCE_DIR}/cmake/Version.cmake")
add_dependencies(tirproof tirproof_version)
target_sources(tirproof PRIVATE "${version_source}")
set_source_files_properties("${version_source}" PROPERTIES SKIP_PRECOMPILE_HEADERS ON SKIP_UNITY_BUILD_INCLUSION ON)

# What the program loads at run time, such as Eigen's baselines, is built with it.
get_property(modules GLOBAL PROPERTY TIRPROOF_MODULES)
if(modules)
  add_dependencies(tirproof ${modules})
endif()
