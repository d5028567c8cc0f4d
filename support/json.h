// JSON for programs to read.
#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>

namespace tirproof::detail {

using Json = nlohmann::ordered_json;

/// One line, without its end. Bytes that are no UTF-8, as in some file names, become U+FFFD.
std::string json_line(const Json& json);

}  // namespace tirproof::detail
