// Which annotations and function attributes TVM acts on. It passes over a key that it does not know.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "ir/core/function.h"

namespace tirproof::detail::proof {

/// With or without a dialect's prefix.
const Attribute* find_annotation(const Attributes& annotations, std::string_view key);

/// Without the name of its module.
std::string short_name(const Function& function);
/// The name that a built module exports it by; none if it is private.
std::optional<std::string> symbol_of(const Function& function);

/// A NumPy reference, which TVM never builds.
bool is_reference(const Function& function);

/// Whether the two are one program to TVM: their text, and the attributes that bear on how they are called.
bool is_unchanged(const Function& before, const Function& after);

/// Why TVM may build the two differently even if they are equal as written: an attribute or an annotation
/// that it acts on, and whose effect is not modelled.
std::optional<std::string> unmodelled_annotation(const Function& before, const Function& after);

}  // namespace tirproof::detail::proof
