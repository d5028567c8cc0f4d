// Verdicts for programs. docs/formats.md describes the keys.
#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>

#include "harness/check/proof.h"

namespace tirproof::detail::check {

using Json = nlohmann::ordered_json;

Json json_of(const Counterexample& counterexample);
Json json_of(const Proof& proof);

/// One line, without its end. Bytes that are no UTF-8, as in some file names, become U+FFFD.
std::string json_line(const Json& json);

}  // namespace tirproof::detail::check
