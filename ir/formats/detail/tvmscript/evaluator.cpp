// Each kind of Python expression.
#include "ir/formats/detail/tvmscript/evaluator.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numbers>

#include "ir/core/detail/calls.h"
#include "ir/core/visit.h"
#include "ir/formats/detail/tvmscript/operators.h"
#include "ir/formats/detail/tvmscript/tir_calls.h"

namespace tirproof::detail::tvmscript {
namespace {

std::optional<double> named_constant(std::string_view name) {
  if (name == "inf") return HUGE_VAL;
  if (name == "nan") return std::nan("");
  if (name == "pi") return std::numbers::pi;
  if (name == "e") return std::numbers::e;
  return std::nullopt;
}

Value buffer_member(const Buffer& buffer, std::string_view name) {
  if (name == "data" || name == "elem_offset") {
    return Value::of(make_field(name == "data" ? Op::Data : Op::ElemOffset, buffer));
  }
  if (name == "dtype") return Value::of_text(to_string(buffer->type));
  if (name != "shape" && name != "strides") throw Unsupported(fmt::format("a buffer's `.{}`", name));
  std::vector<Value> items;
  for (std::size_t d = 0; d < buffer->rank(); ++d) {
    items.push_back(
        Value::of(name == "shape" ? buffer->shape[d] : make_field(Op::Stride, buffer, static_cast<int>(d))));
  }
  return Value::of(std::move(items));
}

}  // namespace

bool truth(const Value& value) {
  if (value.is_number()) return value.number() != 0;
  if (value.is(Is::String)) return !value.text.empty();
  if (value.is(Is::Tuple) || value.is(Is::Dict)) return !value.items().empty();
  if (value) throw Unsupported(fmt::format("the truth of {}", describe(value)));
  return false;
}

Expr Evaluator::expression(const Node& node) {
  return at(node, [&] { return to_expr(evaluate(node)); });
}

Value Evaluator::dispatch(const Node& node) {
  switch (node.kind) {
  case Kind::Name: return name(node);
  case Kind::Int:
    return node.integer < 0 ? Value::of(make_int(node.integer, Type::UInt64)) : Value::of_int(node.integer);
  case Kind::Float: return Value::of_real(node.real);
  case Kind::String: return Value::of_text(node.text);
  case Kind::Bool: return Value::of_bool(node.integer != 0);
  case Kind::None: return {};
  case Kind::FString: return formatted(node);
  case Kind::Attribute: return member(evaluate(node[0]), node.text);
  case Kind::Subscript: return subscript(evaluate(node[0]), node[1]);
  case Kind::Call: return call(node);
  case Kind::Unary: return unary(node);
  case Kind::Binary: {
    const Value left = evaluate(node[0]);
    return operation(node.text, left, evaluate(node[1]));
  }
  case Kind::BoolOp: return boolean(node);
  case Kind::Compare: return comparison(node);
  case Kind::IfExp: return conditional(node);
  case Kind::Lambda: return {.kind = Is::Function, .node = &node, .scope = scope_};
  case Kind::Tuple:
  case Kind::List:
  case Kind::Comprehension: return sequence(node);
  case Kind::Dict: return dictionary(node);
  case Kind::Slice: throw Unsupported("a slice, which accesses a vector,");
  case Kind::OtherExpression: throw Unsupported(std::string(node.text));
  default: throw Unsupported("this kind of Python expression");
  }
}

Value Evaluator::operation(std::string_view symbol, const Value& a, const Value& b) {
  if ((!a.expr && !b.expr && !a.buffer && !b.buffer) || symbol.starts_with("is")) {
    Value result = python_operation(symbol, a, b);
    // A repeated list shares its items, but whoever walks it meets each copy.
    if (symbol == "*" && result.is(Is::Tuple) && result.items().size() > 1) {
      const auto is_leaf = [](const Value& item) {
        return item.items().empty() && (!item.expr || item.expr.args().empty());
      };
      if (!std::ranges::all_of(result.items(), is_leaf)) throw Unsupported("repeating a nested list");
    }
    spend(result.items().size() + result.text.size() / 16);
    return result;
  }
  // A literal is int32 or float32, except in a comparison or an operation on bits.
  const auto op = operation_of(symbol);
  const auto operand = [&](const Value& value, const Value& other) {
    if (!value.is_number() || !other.expr) return to_expr(value);
    if (!op && symbol != "**") return bit_operand(value, other);
    const Type type = other.expr.type();
    const bool fits =
        is_float(type) || (value.is(Is::Int) && is_integer(type) && value.integer >= min_value(type) &&
                           value.integer <= max_value(type));
    return op && is_comparison(*op) && fits ? to_expr(value, type) : to_expr(value, other);
  };
  const Expr left = operand(a, b);
  const Expr right = operand(b, a);
  if (op == Op::Div && !is_float(left.type()) && !is_float(right.type())) {
    throw InputError("TVM refuses `/` on integers; write `//`, T.truncdiv, or cast one side to a float");
  }
  return Value::of(apply_operator(symbol, left, right));
}

Value Evaluator::unary(const Node& node) {
  const Value value = evaluate(node[0]);
  if (node.text == "not") {
    if (!value.expr) return Value::of_bool(!truth(value));
    const Expr condition = to_condition(value);
    return Value::of(condition.as_int() ? logical_not(condition) : make_not(condition));
  }
  if (node.text == "+") return value;
  if (value.array && node.text == "-") return operation("*", value, Value::of_int(-1));
  if (node.text == "~") {
    return value.is(Is::Int) ? Value::of_int(~value.integer)
                             : Value::of(make_pure_call("bitwise_not", {to_expr(value)}));
  }
  if (value.is(Is::Float)) return Value::of_real(-value.real);
  if (value.is_number()) return python_operation("-", Value::of_int(0), value);
  if (node[0].is(Kind::Int) && node[0].integer == min_value(Type::Int64))
    return Value::of_int(node[0].integer);
  return {.kind = Is::Expr, .integer = value.integer, .expr = negated(to_expr(value))};
}

Value Evaluator::boolean(const Node& node) {
  const Op op = node.text == "and" ? Op::And : Op::Or;
  Value result = evaluate(node[0]);
  for (const Node& operand : node.children(1)) {
    if (!result.expr && truth(result) == (op == Op::Or)) break;
    const Value next = result.expr ? guarded(operand, result, op == Op::And) : evaluate(operand);
    if (!result.expr) {
      result = next;
    } else if (result.expr.type() == Type::Bool && to_expr(next).type() == Type::Bool) {
      result = Value::of(connective(op, result.expr, to_expr(next)));
    } else {
      // `x or 1` is one of its operands, not a truth value. It holds `x` twice.
      visit(result.expr, [&](const Expr&) { spend(1); });
      const Expr holds = to_condition(result);
      result = op == Op::And ? choice(holds, next, result) : choice(holds, result, next);
    }
  }
  return result;
}

Value Evaluator::comparison(const Node& node) {
  Value result = Value::of_bool(true);
  for (std::size_t i = 1; i < node.size(); ++i) {
    // An operand in the middle is evaluated twice, so that its two uses are both paid for.
    const Value left = evaluate(i == 1 ? node[0] : node[i - 1][0]);
    const Value link =
        operation(node[i].text, left, result.expr ? guarded(node[i][0], result, true) : evaluate(node[i][0]));
    if (!result.expr && !truth(result)) break;
    result = result.expr ? Value::of(connective(Op::And, result.expr, to_condition(link))) : link;
  }
  return result;
}

Value Evaluator::conditional(const Node& node) {
  const Value condition = evaluate(node[0]);
  if (!condition.expr) return evaluate(node[truth(condition) ? 1 : 2]);
  const Value if_true = guarded(node[1], condition, true);
  return choice(to_condition(condition), if_true, guarded(node[2], condition, false));
}

Value Evaluator::choice(const Expr& condition, const Value& a, const Value& b) {
  return Value::of(make_choice(Op::IfThenElse, condition, to_expr(a, b), to_expr(b, a)));
}

Value Evaluator::sequence(const Node& node) {
  std::vector<Value> items;
  if (node.is(Kind::Comprehension)) {
    const Frame frame(*this);
    comprehend(node, 1, items);
    return Value::of(std::move(items));
  }
  items.reserve(node.size());
  for (const Node& item : node) {
    if (!item.is(Kind::Starred)) {
      items.push_back(evaluate(item));
      continue;
    }
    const Value list = evaluate(item[0]);
    std::ranges::copy(list.as_list(), std::back_inserter(items));
  }
  return Value::of(std::move(items));
}

void Evaluator::comprehend(const Node& node, std::size_t clause, std::vector<Value>& items) {
  if (clause == node.size()) return items.push_back(evaluate(node[0]));
  const Frame frame(*this);
  const Value list = evaluate(node[clause][1]);
  if (!list.is(Is::Tuple)) throw Unsupported(fmt::format("a comprehension over {}", describe(list)));
  for (const Value& item : list.items()) {
    spend(1);
    bind_target(node[clause][0], item);
    const auto holds = [&](const Node& condition) { return truth(evaluate(condition)); };
    if (std::ranges::all_of(node[clause].children(2), holds)) comprehend(node, clause + 1, items);
  }
}

Value Evaluator::dictionary(const Node& node) {
  std::vector<Value> items;
  for (const Node& pair : node) {
    if (!pair.is(Kind::Pair)) throw Unsupported("`**` in a dict");
    items.push_back(evaluate(pair[0]));
    items.push_back(evaluate(pair[1]));
  }
  return Value::of(std::move(items), Is::Dict);
}

Value Evaluator::formatted(const Node& node) {
  std::string text;
  for (const Node& part : node) {
    const Value value = part.is(Kind::String) ? Value::of_text(part.text) : evaluate(part[0]);
    if (part.is(Kind::Formatted) && (!part.text.empty() || (!value.is(Is::Int) && !value.is(Is::String)))) {
      throw Unsupported("this f-string");
    }
    text += value.is(Is::Int) ? describe(value) : value.text;
  }
  return Value::of_text(text);
}

Value Evaluator::member(const Value& base, std::string_view name) {
  if (base.is(Is::Symbol)) {
    const auto constant = base.text == "math" || base.text == "np" ? named_constant(name) : std::nullopt;
    if (constant) return Value::of_real(*constant);
    std::string path = base.text;
    return Value::symbol(std::move(path.append(".").append(name)));
  }
  if (base.is(Is::Buffer)) {
    spend(base.buffer->rank());
    if (name == "shape") {
      for (const Expr& extent : base.buffer->shape) visit(extent, [&](const Expr&) { spend(1); });
    }
    return buffer_member(base.buffer, name);
  }
  if (base.expr && name == "dtype") return Value::of_text(to_string(base.expr.type()));
  throw Unsupported(fmt::format("`.{}` of {}", name, describe(base)));
}

Value Evaluator::slice(const Value& base, const Node& bounds) {
  if (bounds[2] || !base.is(Is::Tuple)) throw Unsupported("this slice");
  const std::int64_t size = std::ssize(base.items());
  const auto bound = [&](const Node& node, std::int64_t otherwise) {
    const std::int64_t value = node ? to_integer(evaluate(node)) : otherwise;
    return base.items().begin() + std::clamp<std::int64_t>(value < 0 ? value + size : value, 0, size);
  };
  const auto first = bound(bounds[0], 0);
  return Value::of(std::vector(first, std::max(first, bound(bounds[1], size))));
}

Value Evaluator::subscript(const Value& base, const Node& index) {
  if (base.is(Is::Tuple) && index.is(Kind::Slice)) return slice(base, index);
  if (base.is(Is::Symbol) && base.text != "T.Buffer" && base.text != "T.let") throw Unsupported(base.text);
  const Value key = evaluate(index);
  if (base.is(Is::Buffer)) {
    std::vector<Expr> indices;
    indices.reserve(key.as_list().size());
    for (const Value& item : key.as_list()) indices.push_back(to_expr(item));
    return Value::of(make_load(base.buffer, std::move(indices)));
  }
  if (base.is(Is::Symbol)) {
    if (base.text == "T.let") return key;
    const bool has_type =
        key.items().size() == 2 && (key.items()[0].is(Is::Tuple) || !key.items()[1].text.empty());
    Call call{base.text, has_type ? std::vector(key.items().begin(), key.items().end()) : std::vector{key}};
    return call_symbol(call);
  }
  if (base.is(Is::Dict)) {
    for (std::size_t i = base.items().size(); i > 0; i -= 2) {
      if (truth(python_operation("==", base.items()[i - 2], key))) return base.items()[i - 1];
    }
    throw InputError(fmt::format("the dict has no key {}", describe(key)));
  }
  if (!base.is(Is::Tuple)) throw InputError(fmt::format("{} cannot be indexed", describe(base)));
  if (key.expr && !key.expr.as_int()) throw Unsupported("a Python list indexed by a variable");
  const std::int64_t place = to_integer(key);
  const std::int64_t size = std::ssize(base.items());
  if (place < -size || place >= size)
    throw InputError(fmt::format("{} has no item {}", describe(base), place));
  return base.items()[place < 0 ? place + size : place];
}

Call Evaluator::arguments(const Node& node, std::string name) {
  Call call{std::move(name)};
  call.args.reserve(node.size() - 1);
  for (const Node& argument : node.children(1)) {
    if (argument.is(Kind::Keyword)) {
      call.keywords.emplace_back(argument.text, evaluate(argument[0]));
    } else if (argument.is(Kind::Starred)) {
      const Value list = evaluate(argument[0]);
      std::ranges::copy(list.as_list(), std::back_inserter(call.args));
    } else {
      call.args.push_back(evaluate(argument));
    }
  }
  return call;
}

Value Evaluator::call(const Node& node) {
  const Node& function = node[0];
  Value callee = evaluate(function.is(Kind::Attribute) ? function[0] : function);
  if (function.is(Kind::Attribute)) {
    if (!callee.is(Is::Symbol)) {
      Call call = arguments(node, std::string(function.text));
      return call_method(callee, call);
    }
    callee = member(callee, function.text);
  }
  if (callee.is(Is::Function)) return call_function(callee, arguments(node, "a function"));
  if (!callee.is(Is::Symbol)) {
    throw InputError(fmt::format("{} cannot be called{}", describe(callee),
                                 callee.is(Is::Buffer) ? "; index it with square brackets" : ""));
  }
  // Most calls in a printed program are these.
  if (node.size() == 2 && node[1].is(Kind::Int) && node[1].integer >= 0 && callee.text == "T.int64") {
    return Value::of(make_int(node[1].integer, Type::Int64));
  }
  Call call = arguments(node, std::move(callee.text));
  return call_symbol(call);
}

Value Evaluator::call_function(const Value& function, const Call& call) {
  const Frame frame(*this, function.scope);
  pass_arguments(function, call);
  if (function.node->is(Kind::Lambda)) return evaluate((*function.node)[1]);
  for (const Node& statement : (*function.node)[3]) {
    if (statement.is(Kind::Return) && statement[0]) return evaluate(statement[0]);
    if (statement.is(Kind::Assign) && statement.size() == 2 && !statement[0].is(Kind::Subscript)) {
      bind_target(statement[0], evaluate(statement[1]));
    } else if (!statement.is(Kind::Expression) || !statement[0].is(Kind::String)) {
      break;
    }
  }
  throw Unsupported(fmt::format("a call of `{}`, which does more than return a value,", function.node->text));
}

Value Evaluator::call_symbol(Call& call) {
  if (auto value = call_builtin(call)) return *value;
  return call_tir(*this, call);
}

Value Evaluator::call_method(const Value& base, Call& call) { return call_tir_method(base, call); }

}  // namespace tirproof::detail::tvmscript
