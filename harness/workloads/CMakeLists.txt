tirproof_library(workloads PUBLIC tirproof::core PRIVATE nlohmann_json::nlohmann_json)

# A program in the build tree reads the source tree's corpora, and an installed one its own copy.
file(RELATIVE_PATH data_from_program "${CMAKE_INSTALL_FULL_BINDIR}" "${CMAKE_INSTALL_FULL_DATADIR}/tirproof/corpora")
set_source_files_properties(workloads.cpp PROPERTIES COMPILE_DEFINITIONS
  "TIRPROOF_INSTALLED_CORPORA=\"${data_from_program}\";TIRPROOF_SOURCE_CORPORA=\"${PROJECT_SOURCE_DIR}/corpora\"")
install(DIRECTORY "${PROJECT_SOURCE_DIR}/corpora/workloads" "${PROJECT_SOURCE_DIR}/corpora/graph-workloads"
  "${PROJECT_SOURCE_DIR}/corpora/suites" DESTINATION "${CMAKE_INSTALL_DATADIR}/tirproof/corpora")
