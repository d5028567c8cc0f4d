# A script: writes to OUT the C++ that gives VERSION, with the commit of the sources in ROOT where that is known.

# `git archive` puts its commit here, as .gitattributes asks.
set(commit "$Format:%H$")
if(NOT commit MATCHES "^[0-9a-f]+$" AND EXISTS "${ROOT}/.git")
  set(git git --no-optional-locks -C "${ROOT}")
  execute_process(COMMAND ${git} rev-parse HEAD OUTPUT_VARIABLE commit OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
  execute_process(COMMAND ${git} status --porcelain --untracked-files=no OUTPUT_VARIABLE changes ERROR_QUIET)
endif()

if(commit MATCHES "^[0-9a-f]+$")
  string(SUBSTRING "${commit}" 0 12 commit)
  if(changes)
    string(APPEND commit ", modified")
  endif()
  string(APPEND VERSION " (${commit})")
endif()
file(CONFIGURE OUTPUT "${OUT}" CONTENT
  "namespace tirproof::detail::cli {\nconst char* version() { return \"${VERSION}\"; }\n}\n")
