// The ops that compute each element from the same element of their operands.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numbers>

#include "ir/core/calls.h"
#include "ir/core/combiner.h"
#include "ir/formats/detail/graph/builder.h"
#include "ir/formats/detail/graph/formulas.h"
#include "ir/formats/detail/graph/literals.h"
#include "support/error.h"

namespace tirproof::detail::graph {
namespace {

struct Operands {
  Expr a;
  Expr b;
  /// The constant that fills b, if there is one; or an activation's beta.
  Expr constant;
  std::string_view op;

  Expr number(double value) const { return make_float(value, a.type()); }
};

enum class Takes : std::uint8_t {
  Any,
  Numbers,
  Floats,
  /// Floats, in their working type, so that the result is rounded once.
  WideFloats,
  /// The same, with the attribute `beta`.
  FloatsAndBeta,
};

struct Formula {
  std::string_view name;
  std::size_t arity;
  Takes takes;
  Expr (*value)(const Operands&);
};

Expr call(std::string_view name, const Expr& a) { return make_pure_call(name, {a}); }
Expr same_name(const Operands& x) { return x.b ? make_pure_call(x.op, {x.a, x.b}) : call(x.op, x.a); }

Expr quotient(const Operands& x) {
  return is_float(x.a.type()) ? x.a / x.b : integer_division(Op::Div, x.a, x.b, x.constant);
}

Expr truncated_remainder(const Operands& x) {
  if (!is_float(x.a.type())) return integer_division(Op::Mod, x.a, x.b, x.constant);
  const Type wide = working_type(x.a.type());
  return cast(x.a.type(), make_pure_call("fmod", {cast(wide, x.a), cast(wide, x.b)}));
}

Expr floored_remainder(const Operands& x) {
  if (!is_float(x.a.type())) return integer_division(Op::FloorMod, x.a, x.b, x.constant);
  const Expr rest = truncated_remainder(x);
  const Expr zero = x.number(0);
  return choose(choose(lt(x.b, zero), gt(rest, zero), lt(rest, zero)), rest + x.b, rest);
}

Expr gelu(const Operands& x) {
  return x.number(0.5) * x.a * (x.number(1) + call("erf", x.a * x.number(std::numbers::sqrt2 / 2)));
}

Expr gelu_by_tanh(const Operands& x) {
  const Expr inner = x.number(std::sqrt(2 / std::numbers::pi)) * (x.a + x.number(0.044715) * x.a * x.a * x.a);
  return x.number(0.5) * x.a * (x.number(1) + call("tanh", inner));
}

// Past 40 the result is `a` to double precision, and further on exp overflows.
Expr softplus(const Operands& x) {
  const Expr scaled = x.constant * x.a;
  return choose(gt(scaled, x.number(40)), x.a, call("log", x.number(1) + call("exp", scaled)) / x.constant);
}

Expr elu(const Operands& x) {
  return choose(gt(x.a, x.number(0)), x.a, x.constant * (call("exp", x.a) - x.number(1)));
}

using X = const Operands&;
constexpr Formula kFormulas[] = {
    {"abs", 1, Takes::Numbers, [](X x) { return magnitude(x.a); }},
    {"neg", 1, Takes::Numbers, [](X x) { return negated(x.a); }},
    {"not", 1, Takes::Any, [](X x) { return make_not(x.a); }},
    {"ceil", 1, Takes::WideFloats, same_name},
    {"floor", 1, Takes::WideFloats, same_name},
    {"exp", 1, Takes::WideFloats, same_name},
    {"log", 1, Takes::WideFloats, same_name},
    {"sqrt", 1, Takes::WideFloats, same_name},
    {"rsqrt", 1, Takes::WideFloats, same_name},
    {"sin", 1, Takes::WideFloats, same_name},
    {"cos", 1, Takes::WideFloats, same_name},
    {"tan", 1, Takes::WideFloats, same_name},
    {"erf", 1, Takes::WideFloats, same_name},
    {"reciprocal", 1, Takes::Floats, [](X x) { return x.number(1) / x.a; }},
    {"tanh_fwd", 1, Takes::WideFloats, [](X x) { return call("tanh", x.a); }},
    {"sigmoid_fwd", 1, Takes::WideFloats, [](X x) { return call("sigmoid", x.a); }},
    {"relu_fwd", 1, Takes::Floats, [](X x) { return choose(lt(x.a, x.number(0)), x.number(0), x.a); }},
    {"gelu_fwd", 1, Takes::WideFloats, gelu},
    {"gelu_approx_tanh_fwd", 1, Takes::WideFloats, gelu_by_tanh},
    {"softplus_fwd", 1, Takes::FloatsAndBeta, softplus},
    {"swish_fwd", 1, Takes::FloatsAndBeta, [](X x) { return x.a * call("sigmoid", x.constant * x.a); }},
    {"elu_fwd", 1, Takes::FloatsAndBeta, elu},
    {"add", 2, Takes::Numbers, [](X x) { return x.a + x.b; }},
    {"sub", 2, Takes::Numbers, [](X x) { return x.a - x.b; }},
    {"mul", 2, Takes::Numbers, [](X x) { return x.a * x.b; }},
    {"add_square", 2, Takes::Numbers, [](X x) { return x.a + x.b * x.b; }},
    {"div", 2, Takes::Numbers, quotient},
    {"rem", 2, Takes::Numbers, truncated_remainder},
    {"mod", 2, Takes::Numbers, floored_remainder},
    {"min", 2, Takes::Any, [](X x) { return combine(Combiner::Min, x.a, x.b); }},
    {"max", 2, Takes::Any, [](X x) { return combine(Combiner::Max, x.a, x.b); }},
    {"and", 2, Takes::Any,
     [](X x) { return logical_and(converted(x.a, Type::Bool), converted(x.b, Type::Bool)); }},
    {"or", 2, Takes::Any,
     [](X x) { return logical_or(converted(x.a, Type::Bool), converted(x.b, Type::Bool)); }},
    {"atan2", 2, Takes::WideFloats, same_name},
    {"pow", 2, Takes::WideFloats, same_name},
};

// Checks that the operands have one shape, and those from `first_alike` one element type.
std::vector<Expr> common_shape(Builder& builder, const TypedOp& op, std::size_t arity,
                               std::size_t first_alike) {
  op.require_operands(arity);
  const Value& first = op.tensor(0);
  for (std::size_t i = 1; i < arity; ++i) {
    const Value& other = op.tensor(i);
    const Value& previous = op.tensor(i - 1);
    if (other.type.shape != first.type.shape ||
        (i > first_alike && other.buffer->type != previous.buffer->type)) {
      op.fail(fmt::format("its operands are {} and {}; nothing is broadcast or converted implicitly",
                          previous.type.text(), other.type.text()));
    }
    for (std::size_t d = 0; d < first.rank(); ++d) {
      builder.require(op, builder.extents().equate(first.shape()[d], other.shape()[d]),
                      fmt::format("its operands differ in dimension {}", d));
    }
  }
  return first.shape();
}

void check_element_type(const TypedOp& op, const Formula& formula) {
  const Value& first = op.tensor(0);
  const Type type = first.buffer->type;
  std::string_view wanted;
  if (formula.takes == Takes::Numbers && type == Type::Bool) wanted = "numbers";
  if (formula.takes >= Takes::Floats && !is_float(type)) wanted = "floats";
  if (formula.name == "not" && type != Type::Bool) wanted = "i1";
  if (!wanted.empty())
    op.fail(fmt::format("it takes {}, not {}; `convert` comes first", wanted, first.type.element));
}

void build_formula(Builder& builder, const TypedOp& op, const Formula& formula) {
  const std::vector<Expr> shape = common_shape(builder, op, formula.arity, formula.name == "pow" ? 1 : 0);
  check_element_type(op, formula);
  const Type stored = op.tensor(0).buffer->type;
  const Type type = formula.takes >= Takes::WideFloats ? working_type(stored) : stored;
  Expr constant = formula.arity == 2 ? op.operands[1].scalar : Expr();
  if (formula.takes == Takes::FloatsAndBeta) {
    const Literal* beta = op.syntax.attributes.find("beta");
    constant = beta ? constant_of(*beta, type) : make_float(1, type);
  }
  const Type result = formula.name == "and" || formula.name == "or" ? Type::Bool : stored;
  builder.compute(op, builder.define(op, 0, result, shape), [&](const Indices& at) {
    const Expr b = formula.arity == 2 ? cast(type, op.tensor(1).at(at)) : Expr();
    return cast(result, formula.value({cast(type, op.tensor(0).at(at)), b, constant, formula.name}));
  });
}

void build_comparison(Builder& builder, const TypedOp& op) {
  const Literal* named = op.syntax.attributes.find("predicate");
  const Literal& predicate = named ? *named : required_attribute(op.syntax, "comparator");
  builder.compute(
      op, builder.define(op, 0, Type::Bool, common_shape(builder, op, 2, 0)), [&](const Indices& at) {
        if (auto value = comparison(predicate.text, op.tensor(0).at(at), op.tensor(1).at(at))) return *value;
        const std::string_view choices = is_float(op.tensor(0).buffer->type)
                                             ? "floats take oeq, one, olt, ole, ogt, oge, or the same with u"
                                             : "integers take eq, neq, lt, le, gt or ge";
        throw InputError(fmt::format("cmp: {}, not `{}`", choices, predicate.text), predicate.pos);
      });
}

void build_selection(Builder& builder, const TypedOp& op) {
  const std::vector<Expr> shape = common_shape(builder, op, 3, 1);
  if (op.tensor(0).buffer->type != Type::Bool) {
    op.fail(fmt::format("its first operand must hold i1, not {}", op.tensor(0).type.element));
  }
  builder.compute(op, builder.define(op, 0, op.tensor(1).buffer->type, shape), [&](const Indices& at) {
    return choose(op.tensor(0).at(at), op.tensor(1).at(at), op.tensor(2).at(at));
  });
}

void build_conversion(Builder& builder, const TypedOp& op) {
  const Type type = element_type(op.result());
  builder.compute(op, builder.define(op, 0, type, common_shape(builder, op, 1, 0)),
                  [&](const Indices& at) { return converted(op.tensor(0).at(at), type); });
}

}  // namespace

bool build_pointwise_op(Builder& builder, const TypedOp& op) {
  const std::string& name = op.syntax.name;
  const Formula* formula = std::ranges::find(kFormulas, name, &Formula::name);
  if (formula != std::ranges::end(kFormulas)) {
    build_formula(builder, op, *formula);
  } else if (name == "cmp") {
    build_comparison(builder, op);
  } else if (name == "binary_select") {
    build_selection(builder, op);
  } else if (name == "convert") {
    build_conversion(builder, op);
  } else {
    return false;
  }
  return true;
}

}  // namespace tirproof::detail::graph
