// How Python writes the binary operations.
#pragma once

#include <optional>
#include <string_view>

#include "ir/core/expr.h"

namespace tirproof::detail {

struct InfixOperator {
  std::string_view symbol;
  /// Higher binds tighter. `not` stands at 3.
  int precedence;
};

constexpr std::optional<InfixOperator> infix_operator(Op op) {
  switch (op) {
  case Op::Or: return {{"or", 1}};
  case Op::And: return {{"and", 2}};
  case Op::Eq: return {{"==", 4}};
  case Op::Ne: return {{"!=", 4}};
  case Op::Lt: return {{"<", 4}};
  case Op::Le: return {{"<=", 4}};
  case Op::Gt: return {{">", 4}};
  case Op::Ge: return {{">=", 4}};
  case Op::Add: return {{"+", 5}};
  case Op::Sub: return {{"-", 5}};
  case Op::Mul: return {{"*", 6}};
  case Op::Div: return {{"/", 6}};
  case Op::FloorDiv: return {{"//", 6}};
  case Op::FloorMod: return {{"%", 6}};
  default: return std::nullopt;
  }
}

}  // namespace tirproof::detail
