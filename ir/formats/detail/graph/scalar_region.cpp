#include "ir/formats/detail/graph/scalar_region.h"

#include <fmt/format.h>

#include <algorithm>
#include <iterator>
#include <map>
#include <span>
#include <string>
#include <utility>

#include "ir/core/calls.h"
#include "ir/core/combiner.h"
#include "ir/core/visit.h"
#include "ir/formats/detail/graph/formulas.h"
#include "ir/formats/detail/graph/literals.h"
#include "support/error.h"

namespace tirproof::detail::graph {
namespace {

constexpr std::size_t kMaxOps = 150;
constexpr int kMaxInlinedNodes = 32;

// How an op reads its operands. Integers have no sign here, and keep that of their tensor until an op cares.
enum class Reads : std::uint8_t { Floats, Bits, Signed, Unsigned };

Type with_sign(Type type, bool has_sign) {
  if (!is_integer(type)) return type;
  return *parse_type(fmt::format("{}int{}", has_sign ? "" : "u", bits(type)));
}

Expr unless_nan(Op op, const Expr& a, const Expr& b) {
  return choose(logical_or(make_binary(op, a, b), make_pure_call("isnan", {b})), a, b);
}

// A shift by the width or more is undefined; taking the count modulo the width keeps every target alike.
Expr shifted(std::string_view name, const Expr& a, const Expr& b) {
  return make_pure_call(name,
                        {a, make_pure_call("bitwise_and", {b, make_int(bits(a.type()) - 1, a.type())})});
}

Expr rounded_up(const Expr& a, const Expr& b) {
  const Expr inexact = ne(integer_division(Op::FloorMod, a, b, b), make_int(0, a.type()));
  return integer_division(Op::FloorDiv, a, b, b) + cast(a.type(), inexact);
}

using Scalar = const Expr&;
struct BinaryOp {
  std::string_view name;
  Reads reads;
  Expr (*value)(Scalar, Scalar);
};

template <Combiner kCombiner>
Expr combined(Scalar a, Scalar b) {
  return combine(kCombiner, a, b);
}
template <Op kOp>
Expr divided(Scalar a, Scalar b) {
  return integer_division(kOp, a, b, b);
}
Expr difference(Scalar a, Scalar b) { return make_binary(Op::Sub, a, b); }
Expr shifted_right(Scalar a, Scalar b) { return shifted("shift_right", a, b); }

constexpr BinaryOp kBinaryOps[] = {
    {"addf", Reads::Floats, combined<Combiner::Add>},
    {"subf", Reads::Floats, difference},
    {"mulf", Reads::Floats, combined<Combiner::Mul>},
    {"divf", Reads::Floats, [](Scalar a, Scalar b) { return a / b; }},
    {"remf", Reads::Floats, [](Scalar a, Scalar b) { return make_pure_call("fmod", {a, b}); }},
    {"maximumf", Reads::Floats, combined<Combiner::Max>},
    {"minimumf", Reads::Floats, combined<Combiner::Min>},
    {"maxnumf", Reads::Floats, [](Scalar a, Scalar b) { return unless_nan(Op::Gt, a, b); }},
    {"minnumf", Reads::Floats, [](Scalar a, Scalar b) { return unless_nan(Op::Lt, a, b); }},
    {"addi", Reads::Bits, combined<Combiner::Add>},
    {"subi", Reads::Bits, difference},
    {"muli", Reads::Bits, combined<Combiner::Mul>},
    {"andi", Reads::Bits, combined<Combiner::And>},
    {"ori", Reads::Bits, combined<Combiner::Or>},
    {"xori", Reads::Bits, combined<Combiner::Xor>},
    {"shli", Reads::Bits, [](Scalar a, Scalar b) { return shifted("shift_left", a, b); }},
    {"shrsi", Reads::Signed, shifted_right},
    {"shrui", Reads::Unsigned, shifted_right},
    {"maxsi", Reads::Signed, combined<Combiner::Max>},
    {"minsi", Reads::Signed, combined<Combiner::Min>},
    {"maxui", Reads::Unsigned, combined<Combiner::Max>},
    {"minui", Reads::Unsigned, combined<Combiner::Min>},
    {"divsi", Reads::Signed, divided<Op::Div>},
    {"divui", Reads::Unsigned, divided<Op::Div>},
    {"remsi", Reads::Signed, divided<Op::Mod>},
    {"remui", Reads::Unsigned, divided<Op::Mod>},
    {"floordivsi", Reads::Signed, divided<Op::FloorDiv>},
    {"ceildivsi", Reads::Signed, rounded_up},
    {"ceildivui", Reads::Unsigned, rounded_up},
};

struct CastOp {
  std::string_view name;
  Reads from;
  Reads to;
};

constexpr CastOp kCastOps[] = {
    {"extf", Reads::Floats, Reads::Floats},     {"truncf", Reads::Floats, Reads::Floats},
    {"extsi", Reads::Signed, Reads::Signed},    {"extui", Reads::Unsigned, Reads::Unsigned},
    {"trunci", Reads::Bits, Reads::Bits},       {"sitofp", Reads::Signed, Reads::Floats},
    {"uitofp", Reads::Unsigned, Reads::Floats}, {"fptosi", Reads::Floats, Reads::Signed},
    {"fptoui", Reads::Floats, Reads::Unsigned},
};

// In the order of their numbers, which the generic form gives.
constexpr std::string_view kIntegerPredicates[] = {"eq",  "ne",  "slt", "sle", "sgt",
                                                   "sge", "ult", "ule", "ugt", "uge"};
constexpr std::string_view kFloatPredicates[] = {"false", "oeq", "ogt", "oge", "olt", "ole", "one", "ord",
                                                 "ueq",   "ugt", "uge", "ult", "ule", "une", "uno", "true"};

[[noreturn]] void fail(const Operation& op, const std::string& cause) {
  throw InputError(fmt::format("{}: {}", op.name, cause), op.pos);
}

Type read_as(const Operation& op, Type type, Reads reads) {
  if (is_float(type) != (reads == Reads::Floats))
    fail(op, fmt::format("it does not take {}", to_string(type)));
  return reads == Reads::Signed || reads == Reads::Unsigned ? with_sign(type, reads == Reads::Signed) : type;
}

std::string_view predicate_of(const Operation& op, std::span<const std::string_view> names) {
  const Literal& literal = required_attribute(op, "predicate");
  for (std::size_t i = 0; i < names.size(); ++i) {
    if (literal.text == names[i] || literal.text == std::to_string(i)) return names[i];
  }
  throw InputError(fmt::format("{}: `{}` is none of {}", op.name, literal.text, fmt::join(names, ", ")),
                   literal.pos);
}

Expr compare_floats(const Operation& op, const Expr& a, const Expr& b) {
  read_as(op, a.type(), Reads::Floats);
  const std::string_view predicate = predicate_of(op, kFloatPredicates);
  if (predicate == "true" || predicate == "false") return make_bool(predicate == "true");
  const Expr unordered = logical_or(make_pure_call("isnan", {a}), make_pure_call("isnan", {b}));
  if (predicate == "ord" || predicate == "uno") return predicate == "uno" ? unordered : make_not(unordered);
  return *comparison(predicate, a, b);
}

Expr compare_integers(const Operation& op, const Expr& a, const Expr& b) {
  const std::string_view predicate = predicate_of(op, kIntegerPredicates);
  const Reads reads = predicate[0] == 's'   ? Reads::Signed
                      : predicate[0] == 'u' ? Reads::Unsigned
                                            : Reads::Bits;
  const Type type = read_as(op, a.type(), reads);
  return *comparison(predicate.substr(predicate.size() - 2), cast(type, a), cast(type, b));
}

Expr convert(const Operation& op, const CastOp& kind, const Expr& a, Type to) {
  Expr value = cast(read_as(op, a.type(), kind.from), a);
  to = read_as(op, to, kind.to);
  if (to == Type::Bool && is_integer(a.type())) {
    return converted(make_pure_call("bitwise_and", {value, make_int(1, value.type())}), to);
  }
  // As a signed number, the i1 `true` is -1.
  return a.type() == Type::Bool && kind.from == Reads::Signed ? negated(cast(to, value))
                                                              : converted(value, to);
}

class RegionReader {
public:
  void define(const ValueName& name, const Expr& value) {
    if (values_.emplace(name.text, value).second) return;
    throw InputError(fmt::format("%{} is already defined", name.text), name.pos);
  }

  Expr find(const ValueName& name, Type wanted) const {
    const auto found = values_.find(name.text);
    if (found == values_.end())
      throw InputError(fmt::format("%{} is not defined in this region", name.text), name.pos);
    if (with_sign(found->second.type(), true) == with_sign(wanted, true)) return found->second;
    throw InputError(
        fmt::format("%{} is {}, not {}", name.text, to_string(found->second.type()), to_string(wanted)),
        name.pos);
  }

  // Small values are inlined, so that `acc + x * x` is still seen to be a sum.
  void read(const Operation& op) {
    if (op.results.size() != 1) fail(op, "it must have one result");
    const Expr value = evaluate(op);
    int nodes = 0;
    const bool large = any_node(value, [&](const Expr&) { return ++nodes > kMaxInlinedNodes; });
    define(op.results[0], large ? bind(fmt::format("t{}", lets_.size()), value) : value);
  }

  Var bind(std::string name, const Expr& value) {
    lets_.push_back({make_var(std::move(name), value.type()), value});
    return lets_.back().var;
  }

  Stmt inside_lets(Stmt body, const SourcePos& pos) const {
    for (auto let = lets_.rbegin(); let != lets_.rend(); ++let)
      body = Stmt(Let{let->var, let->value, body}, pos);
    return body;
  }

private:
  Expr operand(const Operation& op, std::size_t index, std::size_t count, Type type) const {
    if (op.operands.size() != count)
      fail(op, fmt::format("it takes {} operands, but has {}", count, op.operands.size()));
    return find(op.operands[index], type);
  }

  Expr evaluate(const Operation& op) const {
    const std::string_view name = op.name.starts_with("arith.") ? std::string_view(op.name).substr(6) : "";
    const std::vector<TypeSyntax>& results = op.result_types ? *op.result_types : op.types;
    if (results.empty() || results.back().is_tensor) fail(op, "inside reduce_ud, an op gives one scalar");
    const Type result = scalar_type(results.back());
    const Type type = op.types.empty() ? result : scalar_type(op.types.back());
    const auto only = [&] { return operand(op, 0, 1, type); };
    const auto left = [&] { return operand(op, 0, 2, type); };
    const auto right = [&] { return operand(op, 1, 2, type); };

    if (name == "constant") return signless_constant(required_attribute(op, "value"), result);
    if (name == "negf") return negated(cast(read_as(op, type, Reads::Floats), only()));
    if (name == "cmpf") return compare_floats(op, left(), right());
    if (name == "cmpi") return compare_integers(op, left(), right());
    if (name == "select") {
      const Expr chosen = operand(op, 1, 3, type);
      return choose(operand(op, 0, 3, Type::Bool), chosen, cast(chosen.type(), operand(op, 2, 3, type)));
    }
    if (name == "bitcast") {
      if (bits(result) != bits(type)) fail(op, "its types must be as wide");
      return result == type ? only() : make_call("reinterpret", result, {only()});
    }
    if (const CastOp* kind = std::ranges::find(kCastOps, name, &CastOp::name); kind != std::end(kCastOps)) {
      return convert(op, *kind, only(), result);
    }
    const BinaryOp* binary = std::ranges::find(kBinaryOps, name, &BinaryOp::name);
    if (binary == std::end(kBinaryOps))
      throw Unsupported(fmt::format("`{}` inside reduce_ud", op.name), op.pos);
    if (type == Type::Bool && name != "andi" && name != "ori" && name != "xori")
      fail(op, "it does not take i1");
    const Type common = read_as(op, left().type(), binary->reads);
    return binary->value(cast(common, left()), cast(common, right()));
  }

  std::map<std::string, Expr> values_;
  std::vector<Let> lets_;
};

}  // namespace

Expr signless_constant(const Literal& literal, Type type) {
  const Expr value = constant_of(literal, with_sign(type, literal.text.starts_with('-')));
  return is_integer(type) ? make_int(wrap(type, value.int_value()), type) : value;
}

Stmt region_update(const Operation& op, const std::vector<Expr>& accumulators,
                   const std::vector<Expr>& elements) {
  const std::size_t count = accumulators.size();
  if (op.arguments.size() != 2 * count) {
    fail(op, fmt::format("its region takes {} arguments: the accumulators, then the elements", 2 * count));
  }
  if (op.body.empty() || op.body.back().name != "yield" || op.body.back().operands.size() != count) {
    fail(op, fmt::format("its region must end with a `yield` of {} value{}", count, count == 1 ? "" : "s"));
  }
  if (op.body.size() + count > kMaxOps)
    fail(op, fmt::format("its region is past the limit of {} ops", kMaxOps));

  RegionReader region;
  for (std::size_t i = 0; i < 2 * count; ++i) {
    region.define(op.arguments[i].name, i < count ? accumulators[i] : elements[i - count]);
    region.find(op.arguments[i].name, scalar_type(op.arguments[i].type));
  }
  for (const Operation& inner : std::span(op.body).first(op.body.size() - 1)) region.read(inner);
  std::vector<Stmt> stores;
  for (std::size_t i = 0; i < count; ++i) {
    const Expr& cell = accumulators[i];
    Expr next = cast(cell.type(), region.find(op.body.back().operands[i], cell.type()));
    // Each new value comes from all the old ones.
    if (count > 1) next = region.bind("next_" + cell.buffer()->name, next);
    stores.emplace_back(Store{cell.buffer(), cell.args(), next}, op.pos);
  }
  return region.inside_lets(make_sequence(stores), op.pos);
}

}  // namespace tirproof::detail::graph
