#include "backends/tile/detail/arithmetic.h"

#include <fmt/format.h>

#include "support/error.h"

namespace tirproof::detail::tile {
namespace {

Tile float_arithmetic(Builder& builder, Op op, const Tiles& operands) {
  const auto rounded = [&](Opcode code) {
    return builder.apply(code, operands[0].element, operands, {kKeepsSubnormals, kNearestEven});
  };
  switch (op) {
  case Op::Add: return rounded(Opcode::AddF);
  case Op::Sub: return rounded(Opcode::SubF);
  case Op::Mul: return rounded(Opcode::MulF);
  case Op::Div: return rounded(Opcode::DivF);
  case Op::Min: return builder.apply(Opcode::MinF, operands[0].element, operands, {kPropagatesNan});
  case Op::Max: return builder.apply(Opcode::MaxF, operands[0].element, operands, {kPropagatesNan});
  default: throw Unsupported("`//` and `%` on floats have no translation to CUDA Tile");
  }
}

Tile integer_arithmetic(Builder& builder, Op op, Type type, const Tiles& operands) {
  const auto apply = [&](Opcode code, std::vector<std::int64_t> numbers) {
    return builder.apply(code, operands[0].element, operands, std::move(numbers));
  };
  const std::int64_t sign = sign_of(type);
  switch (op) {
  case Op::Add: return apply(Opcode::AddI, {kWraps});
  case Op::Sub: return apply(Opcode::SubI, {kWraps});
  case Op::Mul: return apply(Opcode::MulI, {kWraps});
  case Op::Div: return apply(Opcode::DivI, {sign, kTowardZero});
  case Op::FloorDiv: return apply(Opcode::DivI, {sign, sign == kSigned ? kTowardMinusInfinity : kTowardZero});
  case Op::Mod:
  case Op::FloorMod: return apply(Opcode::RemI, {sign});  // a signed FloorMod has an expansion
  case Op::Min: return apply(Opcode::MinI, {sign});
  case Op::Max: return apply(Opcode::MaxI, {sign});
  case Op::And: return apply(Opcode::AndI, {});
  default: return apply(Opcode::OrI, {});
  }
}

Tile binary(Builder& builder, Op op, Type type, const Tiles& operands) {
  if (!is_comparison(op)) {
    return is_float(type) ? float_arithmetic(builder, op, operands)
                          : integer_arithmetic(builder, op, type, operands);
  }
  const TypeId truth = builder.element(Type::Bool);
  if (!is_float(type)) return builder.apply(Opcode::CmpI, truth, operands, {predicate_of(op), sign_of(type)});
  return builder.apply(Opcode::CmpF, truth, operands,
                       {predicate_of(op), op == Op::Ne ? kUnordered : kOrdered});
}

constexpr std::pair<std::string_view, Opcode> kCalls[] = {
    {"fabs", Opcode::AbsF},      {"ceil", Opcode::Ceil},        {"floor", Opcode::Floor},
    {"exp", Opcode::Exp},        {"log", Opcode::Log},          {"sin", Opcode::Sin},
    {"cos", Opcode::Cos},        {"tan", Opcode::Tan},          {"tanh", Opcode::Tanh},
    {"pow", Opcode::Pow},        {"fmod", Opcode::RemF},        {"bitwise_and", Opcode::AndI},
    {"bitwise_or", Opcode::OrI}, {"bitwise_xor", Opcode::XorI}, {"reinterpret", Opcode::Bitcast},
};

Tile call(Builder& builder, const Expr& expr, const Tiles& operands) {
  const auto apply = [&](Opcode code, std::vector<std::int64_t> numbers) {
    return builder.apply(code, builder.element(expr.type()), operands, std::move(numbers));
  };
  const std::string& name = expr.name();
  for (const auto& [known, code] : kCalls) {
    if (known == name) return apply(code, {});
  }
  if (name == "sqrt") return apply(Opcode::Sqrt, {kKeepsSubnormals, kNearestEven});
  if (name == "rsqrt") return apply(Opcode::Rsqrt, {kKeepsSubnormals});
  if (name == "shift_left") return apply(Opcode::ShlI, {kWraps});
  if (name == "shift_right") return apply(Opcode::ShrI, {sign_of(expr.type())});
  throw Unsupported(fmt::format("`T.{}` has no translation to CUDA Tile", name));
}

}  // namespace

Tile apply_cast(Builder& builder, Type from, Type to, const Tile& tile) {
  if (tag_of(from) == tag_of(to)) return tile;
  if (to == Type::Bool)
    return binary(builder, Op::Ne, from, {tile, builder.constant(make_int(0, from), tile.shape)});
  const auto apply = [&](Opcode code, std::vector<std::int64_t> numbers) {
    return builder.apply(code, builder.element(to), {tile}, std::move(numbers));
  };
  if (is_float(from) && is_float(to)) return apply(Opcode::FToF, {kNearestEven});
  if (is_float(from)) return apply(Opcode::FToI, {sign_of(to), kIntegerTowardZero});
  if (is_float(to)) return apply(Opcode::IToF, {sign_of(from), kNearestEven});
  return bits(to) > bits(from) ? apply(Opcode::ExtI, {sign_of(from)}) : apply(Opcode::TruncI, {kWraps});
}

Tile apply_operation(Builder& builder, const Expr& expr, const Tiles& operands) {
  if (is_binary(expr.op())) return binary(builder, expr.op(), expr.arg(0).type(), operands);
  switch (expr.op()) {
  case Op::Not:
    return builder.apply(Opcode::XorI, operands[0].element,
                         {operands[0], builder.constant(make_bool(true), operands[0].shape)});
  case Op::Cast: return apply_cast(builder, expr.arg(0).type(), expr.type(), operands[0]);
  case Op::Select:
  case Op::IfThenElse: return builder.apply(Opcode::Select, operands[1].element, operands);
  case Op::Call: return call(builder, expr, operands);
  default: throw Unsupported(fmt::format("`{}` has no translation to CUDA Tile", to_string(expr)));
  }
}

Tile apply_combiner(Builder& builder, graph::Combiner combiner, Type type, const Tile& a, const Tile& b) {
  if (is_float(type) && (combiner == graph::Combiner::Min || combiner == graph::Combiner::Max))
    return float_arithmetic(builder, combiner == graph::Combiner::Min ? Op::Min : Op::Max, {a, b});
  return apply_operation(builder, graph::combine(combiner, make_var("a", type), make_var("b", type)), {a, b});
}

}  // namespace tirproof::detail::tile
