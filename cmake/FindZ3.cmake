# Defines Z3::Z3: the pinned wheel under TIRPROOF_DEPS if it is there, or else the system's.
#
# The header is taken from beside the library. Debian's LLVM brings its own libz3, and mixing the two
# fails silently.

set(z3_hints "${TIRPROOF_DEPS}/z3/z3/lib")
if(SKBUILD)
  # pip has installed the wheel for the build.
  find_package(Python REQUIRED COMPONENTS Interpreter)
  execute_process(COMMAND "${Python_EXECUTABLE}" -c
    "import importlib.util as u; print(u.find_spec('z3').submodule_search_locations[0], end='')"
    OUTPUT_VARIABLE z3_package ERROR_QUIET)
  if(z3_package)
    list(PREPEND z3_hints "${z3_package}/lib")
  endif()
endif()

find_library(Z3_LIBRARY z3 HINTS ${z3_hints})
if(Z3_LIBRARY)
  cmake_path(GET Z3_LIBRARY PARENT_PATH z3_library_folder)
  find_path(Z3_INCLUDE_DIR z3.h HINTS "${z3_library_folder}/../include" PATH_SUFFIXES z3)
endif()

include(FindPackageHandleStandardArgs)
find_package_handle_standard_args(Z3 REQUIRED_VARS Z3_LIBRARY Z3_INCLUDE_DIR
  REASON_FAILURE_MESSAGE "Run ./dev build, or install libz3-dev.")

if(Z3_FOUND AND NOT TARGET Z3::Z3)
  add_library(Z3::Z3 SHARED IMPORTED GLOBAL)
  set_target_properties(Z3::Z3 PROPERTIES
    IMPORTED_LOCATION "${Z3_LIBRARY}" INTERFACE_INCLUDE_DIRECTORIES "${Z3_INCLUDE_DIR}")
endif()

# The wheel has no z3_version.h, so its version is read from the name of the library beside its header.
if(EXISTS "${Z3_INCLUDE_DIR}/z3_version.h")
  file(STRINGS "${Z3_INCLUDE_DIR}/z3_version.h" z3_version_lines REGEX "define Z3_(MAJOR|MINOR)_VERSION")
  string(REGEX MATCHALL " [0-9]+" z3_version_parts "${z3_version_lines}")
  list(TRANSFORM z3_version_parts STRIP)
  list(JOIN z3_version_parts "." Z3_VERSION)
elseif(Z3_FOUND)
  file(GLOB z3_versioned_library "${Z3_INCLUDE_DIR}/../lib/libz3.so.*")
  string(REGEX MATCH "[0-9]+\\.[0-9]+$" Z3_VERSION "${z3_versioned_library}")
endif()
