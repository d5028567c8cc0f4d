// CUDA's built-ins and headers, for the host's compiler. They include no standard header, which keeps a
// compilation to a tenth of a second.
#pragma once

#include <span>
#include <string>
#include <string_view>

namespace tirproof::detail::simulator {

/// What CUDA declares without being asked, and the hooks that instrumented code calls.
std::string prelude();

struct Header {
  std::string_view name;
  std::string_view text;
};

std::span<const Header> headers();

}  // namespace tirproof::detail::simulator
