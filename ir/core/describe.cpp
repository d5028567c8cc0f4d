// The short form of an expression, for messages.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include "ir/core/expr.h"
#include "ir/core/operators.h"

namespace tirproof {
namespace {

std::string listed(const std::vector<Expr>& exprs) {
  std::vector<std::string> texts;
  for (const Expr& expr : exprs) texts.push_back(to_string(expr));
  return fmt::format("{}", fmt::join(texts, ", "));
}

std::string operand(const Expr& expr, int least_precedence) {
  const auto infix = detail::infix_operator(expr.op());
  return infix && infix->precedence < least_precedence ? "(" + to_string(expr) + ")" : to_string(expr);
}

}  // namespace

std::string to_string(const Expr& expr) {
  if (!expr) return "None";
  if (const auto infix = detail::infix_operator(expr.op())) {
    const int left = infix->precedence + (is_comparison(expr.op()) ? 1 : 0);
    return fmt::format("{} {} {}", operand(expr.arg(0), left), infix->symbol,
                       operand(expr.arg(1), infix->precedence + 1));
  }
  const auto call = [&](std::string_view name) { return fmt::format("{}({})", name, listed(expr.args())); };
  switch (expr.op()) {
  case Op::Int:
    if (expr.type() == Type::Bool) return expr.int_value() != 0 ? "True" : "False";
    if (expr.type() == Type::UInt64) return std::to_string(static_cast<std::uint64_t>(expr.int_value()));
    return std::to_string(expr.int_value());
  case Op::Float:
    return expr.type() == Type::Float64 ? fmt::format("{}", expr.float_value())
                                        : fmt::format("{}", static_cast<float>(expr.float_value()));
  case Op::String: return '"' + expr.name() + '"';
  case Op::Var: return expr.name();
  case Op::Load:
    return fmt::format("{}[{}]", expr.buffer()->name, expr.args().empty() ? "()" : listed(expr.args()));
  case Op::Min: return call("min");
  case Op::Max: return call("max");
  case Op::Not: return call("not ");
  case Op::Cast: return call(to_string(expr.type()));
  case Op::Select: return call("select");
  case Op::IfThenElse: return call("if_then_else");
  case Op::Let: return call("let");
  case Op::Data: return expr.buffer()->name + ".data";
  case Op::ElemOffset: return expr.buffer()->name + ".elem_offset";
  case Op::Stride: return fmt::format("{}.strides[{}]", expr.buffer()->name, expr.int_value());
  default: return call(expr.op() == Op::Mod ? "truncmod" : expr.name());
  }
}

}  // namespace tirproof
