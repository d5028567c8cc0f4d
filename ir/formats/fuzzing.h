// What the fuzzers share. A reader may refuse its input; any other exception is a finding.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "ir/formats/tvmscript.h"
#include "support/error.h"

namespace tirproof::detail::fuzzing {

template <typename Read>
int run(const std::uint8_t* data, std::size_t size, const Read& read) {
  try {
    read(std::string_view(reinterpret_cast<const char*>(data), size));
  } catch (const InputError&) {
  } catch (const Unsupported&) {
  }
  return 0;
}

/// Whatever was read must print.
inline void print_all(const Module& module) {
  for (const Function& function : module.functions) print_tvmscript(function);
}

}  // namespace tirproof::detail::fuzzing
