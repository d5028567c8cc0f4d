# The files of a folder instantiate the same templates, so compiling or linting them as one unit is several times as
# fast. The units follow the folders, so that a new file cannot make the names of two others clash.

# tirproof_unity(TARGET). CMake leaves out a file that has options of its own.
function(tirproof_unity target)
  if(NOT TIRPROOF_UNITY)
    return()
  endif()
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
  # GCC takes an included file for a header.
  target_compile_options(${target} PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)
  get_target_property(sources ${target} SOURCES)
  foreach(source IN LISTS sources)
    cmake_path(ABSOLUTE_PATH source)
    # These would change what names mean in the files that follow.
    file(STRINGS "${source}" directives REGEX "^using (enum|namespace) ")
    if(directives)
      continue()
    endif()
    cmake_path(GET source PARENT_PATH folder)
    cmake_path(RELATIVE_PATH folder BASE_DIRECTORY "${PROJECT_SOURCE_DIR}")
    string(MAKE_C_IDENTIFIER "${folder}" unit)
    set_source_files_properties("${source}" PROPERTIES UNITY_GROUP ${unit})
  endforeach()
endfunction()
