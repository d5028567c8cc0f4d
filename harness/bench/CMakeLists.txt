find_package(Eigen3 3.4 REQUIRED NO_MODULE)

tirproof_library(bench EXCLUDE "^modules/|^runner/"
  PUBLIC tirproof::check tirproof::measure tirproof::workloads
  PRIVATE tirproof::gpu tirproof::cuda tirproof::llvm tirproof::lower tirproof::runtime tirproof::scheduler tirproof::tile
    tirproof::tune nlohmann_json::nlohmann_json ${CMAKE_DL_LIBS}
  TEST_LINKS nlohmann_json::nlohmann_json)
tirproof_embed(tirproof_bench detail/timer.py)
tirproof_calls_generated_code(detail/own_baselines.cpp)

# A bundle carries its runner as text, for nvcc to build. The target is for the linters.
foreach(file table.h device.h runner.cpp run.sh)
  tirproof_embed(tirproof_bench runner/${file})
endforeach()
if(TIRPROOF_CUDA_INCLUDE)
  add_library(bundle_runner OBJECT EXCLUDE_FROM_ALL runner/runner.cpp)
  target_include_directories(bundle_runner PRIVATE "${PROJECT_SOURCE_DIR}")
  target_include_directories(bundle_runner SYSTEM PRIVATE "${TIRPROOF_CUDA_INCLUDE}")
endif()

# A program in the build tree loads the modules built there, and an installed one its own copies.
file(RELATIVE_PATH modules_from_program "${CMAKE_INSTALL_FULL_BINDIR}" "${CMAKE_INSTALL_FULL_LIBDIR}/tirproof")
set_source_files_properties(detail/libraries.cpp PROPERTIES COMPILE_DEFINITIONS
  "TIRPROOF_INSTALLED_MODULES=\"${modules_from_program}\";TIRPROOF_BUILT_MODULES=\"${CMAKE_LIBRARY_OUTPUT_DIRECTORY}\"")
set_source_files_properties(detail/machine.cpp PROPERTIES COMPILE_DEFINITIONS
  "TIRPROOF_VERSION=\"${PROJECT_VERSION}\"")

# Baselines are modules, so that the program needs neither their libraries nor their instruction sets. They are
# optimised and free of sanitizers in every kind of build: a slow baseline would flatter us.
function(tirproof_baseline name)
  cmake_parse_arguments(arg "" "LIBRARY" "SOURCES;OPTIONS;LINKS" ${ARGN})
  add_library(tirproof_${name} MODULE ${arg_SOURCES})
  target_include_directories(tirproof_${name} PRIVATE "${PROJECT_SOURCE_DIR}")
  target_compile_options(tirproof_${name} PRIVATE -O2 -g0 -DNDEBUG -ffp-contract=fast -fno-sanitize=all
    -fvisibility=hidden -fvisibility-inlines-hidden ${arg_OPTIONS})
  target_link_libraries(tirproof_${name} PRIVATE ${arg_LIBRARY} ${arg_LINKS})
  set_target_properties(tirproof_${name} PROPERTIES PREFIX "" OUTPUT_NAME ${name})
  # An installed module looks for its library in the prefix, which for a Python package is the environment. Then
  # it looks where it was linked, unless it is in a wheel for other machines.
  set(folders "$ORIGIN/..$<$<BOOL:${SKBUILD}>:/../../../..>")
  if(arg_LIBRARY AND NOT TIRPROOF_NOTICES)
    cmake_path(GET arg_LIBRARY PARENT_PATH linked)
    list(APPEND folders "${linked}")
  endif()
  set_property(TARGET tirproof_${name} PROPERTY INSTALL_RPATH ${folders})
  install(TARGETS tirproof_${name} LIBRARY DESTINATION "${CMAKE_INSTALL_LIBDIR}/tirproof")
  set_property(GLOBAL APPEND PROPERTY TIRPROOF_MODULES tirproof_${name})
  if(TARGET bench_tests)
    add_dependencies(bench_tests tirproof_${name})
  endif()
endfunction()

function(tirproof_native_baseline set)
  # GCC 12 warns of its own intrinsics.
  tirproof_baseline(eigen_${set} SOURCES modules/eigen.cpp modules/ceilings.cpp LINKS Eigen3::Eigen
    OPTIONS ${ARGN} "$<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized;-Wno-uninitialized>")
  target_compile_definitions(tirproof_eigen_${set} PRIVATE
    "TIRPROOF_BUILT_FOR=\"${set} by ${CMAKE_CXX_COMPILER_ID} ${CMAKE_CXX_COMPILER_VERSION}\"")
endfunction()

tirproof_native_baseline(portable)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  tirproof_native_baseline(avx2 -march=x86-64-v3)
  tirproof_native_baseline(avx512 -march=x86-64-v4 -mprefer-vector-width=512)
endif()

# Eigen as most people build it, which is much slower where GCC does not know the CPU. It runs on this machine
# alone, so it is not installed.
find_program(TIRPROOF_GCC g++)
if(TIRPROOF_GCC AND NOT CMAKE_CROSSCOMPILING)
  set(module "${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/eigen_gcc.so")
  add_custom_command(OUTPUT "${module}" DEPENDS modules/eigen.cpp modules/ceilings.cpp modules/module.h
      modules/products.h ../workloads/operator.h
    COMMAND "${CMAKE_COMMAND}" -E make_directory "${CMAKE_LIBRARY_OUTPUT_DIRECTORY}"
    COMMAND "${TIRPROOF_GCC}" -std=gnu++20 -O3 -march=native -DNDEBUG -w -shared -fPIC -fvisibility=hidden
      "-DTIRPROOF_BUILT_FOR=\"-march=native by GCC \" __VERSION__" -I "${PROJECT_SOURCE_DIR}"
      -I "$<TARGET_PROPERTY:Eigen3::Eigen,INTERFACE_INCLUDE_DIRECTORIES>"
      modules/eigen.cpp modules/ceilings.cpp -o "${module}"
    WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}" VERBATIM)
  add_custom_target(tirproof_eigen_gcc DEPENDS "${module}")
  set_property(GLOBAL APPEND PROPERTY TIRPROOF_MODULES tirproof_eigen_gcc)
endif()

find_path(TIRPROOF_OPENBLAS_INCLUDE openblas_config.h HINTS "${TIRPROOF_DEPS}/blas/include" PATH_SUFFIXES openblas)
find_library(TIRPROOF_OPENBLAS_LIBRARY openblas HINTS "${TIRPROOF_DEPS}/blas/lib")
if(TIRPROOF_OPENBLAS_INCLUDE AND TIRPROOF_OPENBLAS_LIBRARY)
  tirproof_baseline(openblas SOURCES modules/openblas.cpp LIBRARY "${TIRPROOF_OPENBLAS_LIBRARY}")
  target_include_directories(tirproof_openblas SYSTEM PRIVATE "${TIRPROOF_OPENBLAS_INCLUDE}")
endif()

find_path(TIRPROOF_ONEDNN_INCLUDE oneapi/dnnl/dnnl.hpp HINTS "${TIRPROOF_DEPS}/blas/include")
find_library(TIRPROOF_ONEDNN_LIBRARY NAMES libdnnl.so.3 HINTS "${TIRPROOF_DEPS}/blas/lib")
if(TIRPROOF_ONEDNN_INCLUDE AND TIRPROOF_ONEDNN_LIBRARY)
  tirproof_baseline(onednn SOURCES modules/onednn.cpp LIBRARY "${TIRPROOF_ONEDNN_LIBRARY}" LINKS ${CMAKE_DL_LIBS})
  target_include_directories(tirproof_onednn SYSTEM PRIVATE "${TIRPROOF_ONEDNN_INCLUDE}")
endif()
