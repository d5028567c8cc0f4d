// A reference's operators, and the types that NumPy gives them.
#include <fmt/format.h>

#include <algorithm>

#include "ir/core/detail/calls.h"
#include "ir/core/detail/comparison.h"
#include "ir/formats/detail/numpy/reference_reader.h"
#include "ir/formats/detail/tvmscript/operators.h"
#include "ir/formats/detail/tvmscript/tir_calls.h"

namespace tirproof::detail::numpy {
namespace {

Value size_value(const Expr& size) {
  return size.as_int() ? Value::of_int(size.int_value()) : Value::of(size);
}

}  // namespace

Value ReferenceReader::with_weakness(Expr expr, bool weak) {
  return {.kind = Is::Expr, .integer = weak ? 1 : -1, .expr = std::move(expr)};
}

Expr ReferenceReader::python_integer(const Value& value) const {
  const Expr expr = scalar(value);
  if (expr.type() == Type::UInt64) throw Unsupported("a uint64 as an integer of Python's");
  if (is_integer(expr.type()) && is_weak(value)) return expr;
  return cast(bits(expr.type()) <= 8 && !has_wide_integers_ ? Type::Int32 : Type::Int64, expr);
}

Expr ReferenceReader::python_float(const Value& value) {
  const Expr expr = scalar(value);
  return expr.type() == Type::Float64 ? expr : cast(working_type(), expr);
}

bool ReferenceReader::is_weak(const Value& value) const {
  if (!value.expr) return !value.array;
  if (value.integer != 0) return value.integer > 0;
  // A constant of the IR comes from np.float32(...) and its like.
  if (value.expr.op() <= Op::Float) return false;
  return !any_node(value.expr, [&](const Expr& node) {
    if (node.op() == Op::Var) return weak_variables_.contains(node) && !weak_variables_.at(node);
    if (node.op() != Op::Load) return false;
    const auto cell = cells_.find(node.buffer());
    return cell == cells_.end() || !cell_types_.at(cell->second).weak;
  });
}

Expr ReferenceReader::scalar(const Value& value) const {
  if (value.array && value.array->rank() == 0) return value.array->element({});
  if (value.array) throw Unsupported("an array in the place of a number");
  return value.is(Is::Float) ? to_expr(value, working_type_) : to_expr(value);
}

Type ReferenceReader::working_type() {
  narrowed_ = working_type_ != Type::Float64;
  return working_type_;
}

Expr ReferenceReader::real(const Value& value) {
  const Expr expr = scalar(value);
  return is_float(expr.type()) ? expr : cast(working_type(), expr);
}

// As in NumPy 2, a number of Python's takes the type of the element beside it, unless it is a float beside an
// integer.
std::pair<Expr, Expr> ReferenceReader::common(const Value& a, const Value& b) const {
  const auto adapted = [&](const Value& value, const Value& other) {
    const Expr expr = scalar(value);
    const Type type = scalar(other).type();
    const bool adapts =
        is_weak(value) && !is_weak(other) && type != Type::Bool && (is_float(type) || !is_float(expr.type()));
    if (!adapts || (expr.as_int() && is_integer(type) && wrap(type, expr.int_value()) != expr.int_value()))
      return expr;
    return to_expr(value, type);
  };
  Expr x = adapted(a, b);
  Expr y = adapted(b, a);
  if (is_integer(x.type()) && is_integer(y.type()) && is_signed(x.type()) != is_signed(y.type())) {
    const Type unsigned_type = is_signed(x.type()) ? y.type() : x.type();
    if (unsigned_type == Type::UInt64) throw Unsupported("an operation on a uint64 and a signed integer");
    const Type wider = unsigned_type == Type::UInt8    ? Type::Int16
                       : unsigned_type == Type::UInt16 ? Type::Int32
                                                       : Type::Int64;
    (is_signed(x.type()) ? y : x) = cast(wider, is_signed(x.type()) ? y : x);
  }
  // An integer element widens a float one that cannot hold it.
  if (is_float(x.type()) != is_float(y.type())) {
    const int width = bits(is_float(x.type()) ? y.type() : x.type());
    const Type needed = width > 16 ? working_type_ : Type::Float32;
    Expr& narrow = is_float(x.type()) ? x : y;
    if (width > 8 && bits(narrow.type()) < bits(needed)) narrow = cast(needed, narrow);
  }
  return {x, y};
}

Value ReferenceReader::scalar_operation(std::string_view symbol, const Value& a, const Value& b) {
  if (symbol == "**") {
    const Expr base = scalar(a);
    if (b.is_number() && b.number() == 0.5)
      return with_weakness(make_pure_call("sqrt", {real(a)}), is_weak(a));
    if (b.is(Is::Int) && b.integer >= 1 && b.integer <= 4) {
      Expr power = base;
      for (int i = 1; i < b.integer; ++i) power = make_binary(Op::Mul, power, base);
      visit(power, [&](const Expr&) { spend(1); });
      return with_weakness(power, is_weak(a));
    }
    if (!is_float(base.type()) && !is_float(scalar(b).type())) throw Unsupported("this power of an integer");
  }
  auto [x, y] = common(a, b);
  const auto op = tvmscript::operation_of(symbol);
  // NumPy compares exactly, where a variable of Python's cast to a narrow type would wrap.
  if (op && is_comparison(*op) && is_integer(x.type()) && is_integer(y.type()) && a.expr && b.expr &&
      is_weak(a) != is_weak(b)) {
    x = cast(Type::Int64, a.expr);
    y = cast(Type::Int64, b.expr);
  }
  if (symbol == "/" && !is_float(x.type()) && !is_float(y.type())) {
    x = real(a);
    y = real(b);
  }
  if (op && is_arithmetic(*op) && x.type() == Type::Bool && y.type() == Type::Bool)
    throw Unsupported("arithmetic on two bools");
  const Expr result = tvmscript::apply_operator(symbol, x, y);
  const auto is_exact = [&](const Value& operand) {
    return is_weak(operand) || is_float(scalar(operand).type()) || bits(scalar(operand).type()) < 32;
  };
  const auto is_element = [&](const Value& operand) {
    return !is_weak(operand) && is_float(scalar(operand).type());
  };
  // Only beside a float element does NumPy keep to less than float64.
  if (is_float(result.type()) && !((is_element(a) && is_exact(b)) || (is_element(b) && is_exact(a))))
    working_type();
  // What folds to a constant is as weak as its operands were.
  if (result.as_int() && is_weak(a) && is_weak(b)) {
    return result.type() == Type::Bool ? Value::of_bool(result.int_value() != 0)
                                       : Value::of_int(result.int_value());
  }
  return with_weakness(result, is_weak(a) && is_weak(b));
}

Value ReferenceReader::operation(std::string_view symbol, const Value& a, const Value& b) {
  if (symbol == "@") return product(a, b);
  const bool symbolic = a.expr || b.expr || a.array || b.array;
  if (!symbolic || symbol.starts_with("is")) return Evaluator::operation(symbol, a, b);
  return elementwise({a, b}, [this, symbol = std::string(symbol)](auto operands) {
    return scalar_operation(symbol, operands[0], operands[1]);
  });
}

Value ReferenceReader::elementwise(std::vector<Value> operands, const Combine& combine) {
  Array result;
  std::size_t weight = 1;
  for (const Value& operand : operands) {
    result.shape = broadcast(result.shape, shape_of(operand), arith_);
    if (operand.array) result.depth = std::max(result.depth, operand.array->depth + 1);
  }
  for (const Value& operand : operands) {
    if (result.rank() > 0) visit(operand.expr, [&](const Expr&) { ++weight; });
  }
  const auto element = [this, weight, operands = std::move(operands), combine](const Indices& at) {
    spend(weight + at.size());
    std::vector<Value> items;
    for (const Value& operand : operands) items.push_back(element_at(operand, at));
    return combine(items);
  };
  if (result.rank() == 0) return element({});
  result.element = [this, element](const Indices& at) { return scalar(element(at)); };
  result.type = result.element(Indices(result.rank(), 0)).type();
  return to_value(std::move(result));
}

Type ReferenceReader::type_named(const Value& value) const {
  if (value.text == "float") return Type::Float64;
  if (value.text == "int") return Type::Int64;
  return to_type(value);
}

Value ReferenceReader::converted(const Value& value, Type type) {
  return elementwise({value},
                     [type](auto operands) { return with_weakness(to_expr(operands[0], type), false); });
}

Value ReferenceReader::subscript(const Value& base, const Node& index) {
  if (!base.array) return Evaluator::subscript(base, index);
  Array part = indexed(*this, base, index, arith_, weak_variables_);
  if (part.rank() > 0) return to_value(std::move(part));
  const Expr element = part.element({});
  visit(element, [&](const Expr&) { spend(1); });
  return Value::of(element);
}

Value ReferenceReader::member(const Value& base, std::string_view name) {
  if (base.is(Is::Dict)) {
    for (std::size_t i = 0; i < base.items().size(); i += 2) {
      if (base.items()[i].text == name) return base.items()[i + 1];
    }
  }
  if (!base.array) return Evaluator::member(base, name);
  const std::vector<Expr>& shape = base.array->shape;
  if (name == "dtype") return Value::of_text(to_string(base.array->type));
  if (name == "ndim") return Value::of_int(std::ssize(shape));
  if (name == "T") return to_value(transposed(base, {}));
  if (name != "shape" && name != "size") throw Unsupported(fmt::format("an array's `.{}`", name));
  std::vector<Value> extents;
  Expr size = 1;
  for (const Expr& extent : shape) {
    visit(extent, [&](const Expr&) { spend(1); });
    extents.push_back(size_value(extent));
    size = size * extent;
  }
  return name == "size" ? size_value(size) : Value::of(std::move(extents));
}

// `sum(a[i, k] * b[k, j] for k in range(n))` is a sum over an array, however long the range.
Value ReferenceReader::sequence(const Node& node) {
  if (!node.is(Kind::Comprehension, "generator") ||
      std::ranges::any_of(node.children(1), [](const Node& clause) { return clause.size() > 2; })) {
    return Evaluator::sequence(node);
  }
  const Frame frame(*this);
  std::vector<For> loops;
  const Arith known = arith_;
  for (const Node& clause : node.children(1)) {
    bind_target(clause[0], iteration(clause[1], clause[0], loops));
    if (loops.size() > python::kMaxNesting) throw Unsupported("so deep a generator");
  }
  Array terms;
  for (const For& loop : loops) {
    const auto is_outer = [&](const For& other) {
      return uses(loop.extent, other.var) || uses(loop.min, other.var);
    };
    if (std::ranges::any_of(loops, is_outer))
      throw Unsupported("a generator whose ranges depend on each other");
    terms.shape.push_back(loop.extent);
    arith_.bind(loop.var, {loop.min, loop.extent});
  }
  const Value item = guarded(node[0], Value::of_bool(true), true);
  const Expr term = scalar(item);
  arith_ = known;
  terms.type = term.type();
  terms.element = [this, term, loops](const Indices& at) {
    visit(term, [&](const Expr&) { spend(1 + at.size()); });
    Substitution values;
    for (std::size_t d = 0; d < at.size(); ++d) values.emplace(loops[d].var, loops[d].min + at[d]);
    return substitute(term, values);
  };
  Value generator = to_value(std::move(terms));
  generator.text = "generator";
  generator.integer = is_weak(item) ? 1 : 0;
  return generator;
}

void ReferenceReader::assume(const Expr& condition, bool holds) {
  if (condition.op() == Op::Not) return assume(condition.arg(0), !holds);
  if (condition.op() == (holds ? Op::And : Op::Or)) {
    for (const Expr& part : condition.args()) assume(part, holds);
  } else if (condition.op() == Op::IfThenElse && condition.arg(holds ? 2 : 1).is_int(holds ? 0 : 1)) {
    assume(condition.arg(0), holds);
    assume(condition.arg(holds ? 1 : 2), holds);
  } else if (is_comparison(condition.op()) && is_integer(condition.arg(0).type()) && !has_load(condition)) {
    const Expr& a = condition.arg(0);
    const Expr& b = condition.arg(1);
    const Op op = holds ? condition.op() : opposite_comparison(condition.op());
    arith_.assume(make_binary(op == Op::Ne && arith_.can_prove(ge(a, b)) ? Op::Gt : op, a, b));
  }
}

Value ReferenceReader::guarded(const Node& node, const Value& condition, bool wanted) {
  const Arith known = arith_;
  assume(to_condition(condition), wanted);
  ++guards_;
  const auto leave = [&] {
    --guards_;
    arith_ = known;
  };
  try {
    Value value = evaluate(node);
    leave();
    return value;
  } catch (const Error&) {
    leave();
    throw;
  }
}

// Python's `and` and `or` guard their right side, and the IR's do not.
Expr ReferenceReader::connective(Op op, const Expr& a, const Expr& b) {
  if (!has_load(b)) return fold_binary(op, a, b);
  const Expr decided = make_bool(op == Op::Or);
  return make_choice(Op::IfThenElse, a, op == Op::And ? b : decided, op == Op::And ? decided : b);
}

Value ReferenceReader::choice(const Expr& condition, const Value& a, const Value& b) {
  const auto [x, y] = common(a, b);
  return with_weakness(make_choice(Op::IfThenElse, condition, x, y), is_weak(a) && is_weak(b));
}

Value ReferenceReader::call_method(const Value& base, Call& call) {
  if (!base.array && !base.expr) throw Unsupported(fmt::format("`.{}()` of {}", call.name, describe(base)));
  if (call.name == "astype") {
    const Value copy = call.take("copy");
    const Type type = type_named(call.match({"dtype"}, 1)[0]);
    return copy && !truth(copy) && base.array && base.array->type == type ? base : converted(base, type);
  }
  if (call.name == "item" && call.args.empty())
    return with_weakness(is_float(scalar(base).type())       ? python_float(base)
                         : scalar(base).type() == Type::Bool ? scalar(base)
                                                             : python_integer(base),
                         true);
  if (call.name == "fill" && base.array && base.array->storage) {
    store(*base.array, Value::of(to_expr(call.match({"value"}, 1)[0], base.array->type)));
    return {};
  }
  if ((call.name == "reshape" || call.name == "transpose") && call.args.size() > 1)
    call.args = {Value::of(call.args)};
  call.args.insert(call.args.begin(), base);
  call.name = "np." + call.name;
  return call_symbol(call);
}

Value ReferenceReader::call_symbol(Call& call) {
  const auto is_symbolic = [](const Value& value) { return value.expr || value.array; };
  const bool is_builtin = call.name.find('.') == std::string::npos;
  if (std::ranges::none_of(call.args, is_symbolic) || (is_builtin && call.args.size() > 2)) {
    if (auto value = call_builtin(call)) return *value;
  }
  // The evaluator's own min and max come back here as T.min and T.max.
  if (!is_builtin && !call.name.starts_with("np.") && !call.name.starts_with("math.") &&
      call.name != "T.min" && call.name != "T.max") {
    throw Unsupported(fmt::format("a call of {}", call.name));
  }
  const std::string name = call.name.substr(call.name.rfind('.') + 1);
  const bool pairwise =
      !call.name.starts_with("np.") && call.args.size() == 2 && (name == "min" || name == "max");
  if (auto value = call_scalar_function(pairwise ? name + "imum" : name, call)) return *value;
  if (is_builtin && name != "len" && !call.args.empty() && shape_of(call.args[0]).size() > 1 &&
      call.args[0].text != "generator") {
    throw Unsupported(fmt::format("{}() of an array of several dimensions", name));
  }
  if (auto value = call_array_function(name, call)) return *value;
  throw Unsupported(fmt::format("a call of {}", call.name));
}

}  // namespace tirproof::detail::numpy
