// Whether two functions are one program.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "ir/core/function.h"

namespace tirproof::detail {

struct AttributeKey {
  std::string_view dialect, name;

  bool operator==(const AttributeKey&) const = default;
};

/// "s_tir.x" is {"s_tir", "x"}, and "x" is {"", "x"}. TVM 0.20's "tir" counts as "tirx".
AttributeKey split_key(std::string_view key);

enum class FunctionAttributes : std::uint8_t { Compare, Ignore };

/// Equal trees, up to the names of the functions, variables and buffers, and up to positions. Unmodelled
/// functions are the same if their fingerprints are.
bool same_ir(const Function& a, const Function& b,
             FunctionAttributes attributes = FunctionAttributes::Compare);

/// The first difference, in words; none exactly when `same_ir`.
std::optional<std::string> first_difference(const Function& a, const Function& b,
                                            FunctionAttributes attributes = FunctionAttributes::Compare);

}  // namespace tirproof::detail
