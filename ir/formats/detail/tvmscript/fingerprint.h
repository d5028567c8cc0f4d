// What stands in for a function or an attribute that the IR cannot hold, so that a change to it is seen.
#pragma once

#include <string>

#include "ir/core/stmt.h"
#include "ir/formats/evaluator/evaluator.h"

namespace tirproof::detail::tvmscript {

/// A function's definition, with all that it uses from around it, but with no layout, comments or docstring,
/// nor what `Function::attributes` holds.
std::string fingerprint(Evaluator& evaluator, const Node& definition);

/// The key under which an opaque attribute has its text, which is empty unless it means the same anywhere.
inline constexpr std::string_view kOpaqueText = "tirproof.text";

Attribute opaque_attribute(std::string text, std::string fingerprint);
Attribute opaque_attribute(Evaluator& evaluator, const Node& value);
inline bool is_opaque(const Attribute& attribute) {
  return !attribute.keys.empty() && attribute.keys[0] == kOpaqueText;
}

/// The dict of a statement `T.func_attr({...})`, or null for any other.
const Node* attributes_in(const Node& statement);

}  // namespace tirproof::detail::tvmscript
