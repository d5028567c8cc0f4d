// A script's expressions, other than calls.
#include <algorithm>
#include <cmath>

#include "ir/core/detail/arith.h"
#include "schedule/detail/python_text.h"
#include "schedule/detail/script.h"

namespace tirproof::detail::sched {

using python::Kind;

namespace {

std::optional<std::int64_t> power(std::int64_t base, std::int64_t exponent) {
  if (exponent < 0 || exponent > 62) return std::nullopt;
  std::int64_t result = 1;
  while (exponent-- > 0) {
    if (__builtin_mul_overflow(result, base, &result)) return std::nullopt;
  }
  return result;
}

std::optional<std::int64_t> integer_operation(std::string_view symbol, std::int64_t a, std::int64_t b) {
  const auto folded = [&](Op op, std::optional<std::int64_t> right) {
    return right ? fold_binary(op, make_int(a, Type::Int64), make_int(*right, Type::Int64)).as_int()
                 : std::nullopt;
  };
  if (symbol == "+") return folded(Op::Add, b);
  if (symbol == "-") return folded(Op::Sub, b);
  if (symbol == "*") return folded(Op::Mul, b);
  if (symbol == "//") return folded(Op::FloorDiv, b);
  if (symbol == "%") return folded(Op::FloorMod, b);
  if (symbol == "<<") return folded(Op::Mul, power(2, b));
  if (symbol == ">>") return folded(Op::FloorDiv, power(2, b));
  if (symbol == "**") return power(a, b);
  if (symbol == "&") return a & b;
  if (symbol == "|") return a | b;
  return symbol == "^" ? std::optional(a ^ b) : std::nullopt;
}

std::optional<double> real_operation(std::string_view symbol, double a, double b) {
  if (symbol == "+") return a + b;
  if (symbol == "-") return a - b;
  if (symbol == "*") return a * b;
  return symbol == "/" && b != 0 ? std::optional(a / b) : std::nullopt;
}

std::optional<bool> same_value(const Object& a, const Object& b) {
  if (a.real() && b.real()) return a.real() == b.real();
  if (a.text() != nullptr && b.text() != nullptr) return *a.text() == *b.text();
  const auto is_none = [](const Object& it) {
    return it.as<Value>() != nullptr && it.as<Value>()->is_none();
  };
  if (a.as<Unknown>() != nullptr || b.as<Unknown>() != nullptr) return std::nullopt;
  if (is_none(a) || is_none(b)) return is_none(a) && is_none(b);
  if (a.as<Value>() == nullptr || b.as<Value>() == nullptr || identity_of(*a.as<Value>()) == nullptr)
    return std::nullopt;
  return identity_of(*a.as<Value>()) == identity_of(*b.as<Value>());
}

std::optional<bool> compare(std::string_view symbol, const Object& a, const Object& b) {
  const bool negated = symbol == "!=" || symbol == "is not" || symbol == "not in";
  if (symbol == "in" || symbol == "not in") {
    if (a.text() != nullptr && b.text() != nullptr)
      return (b.text()->find(*a.text()) != std::string::npos) != negated;
    if (b.items() == nullptr) return std::nullopt;
    for (const Object& item : *b.items()) {
      if (const auto same = same_value(a, item); same != false)
        return same ? std::optional(!negated) : std::nullopt;
    }
    return negated;
  }
  if (negated || symbol == "==" || symbol == "is") {
    const auto same = same_value(a, b);
    return same ? std::optional(*same != negated) : std::nullopt;
  }
  const auto x = a.real();
  const auto y = b.real();
  if (!x || !y) return std::nullopt;
  return symbol == "<" ? *x < *y : symbol == "<=" ? *x <= *y : symbol == ">" ? *x > *y : *x >= *y;
}

}  // namespace

Object Script::unsupported(const Node& node) const {
  constexpr std::size_t kMostShown = 60;
  const std::string_view text = node.source.substr(0, std::min(node.source.find('\n'), kMostShown));
  return {Unknown{fmt::format("`{}` cannot be worked out without running Python", text), &node}};
}

Object Script::evaluate(const Node& node) {
  constexpr int kMaxDepth = 200;
  spend(node);
  if (++depth_ > kMaxDepth)
    tree_.fail(node, fmt::format("expressions and calls nest more than {} levels deep", kMaxDepth));
  Object result = evaluate_node(node);
  --depth_;
  if (result.text() != nullptr) spend(node, result.text()->size() / 16);
  return result;
}

Object Script::evaluate_node(const Node& node) {
  switch (node.kind) {
  case Kind::Int: return node.integer < 0 ? unsupported(node) : Object{Value(node.integer)};
  case Kind::Float: return {Value(node.real)};
  case Kind::String: return {Value(std::string(node.text))};
  case Kind::Bool: return {Value(node.integer != 0)};
  case Kind::None: return {};
  case Kind::Name:
    if (const Object* found = find(node.text)) return *found;
    return {Unknown{fmt::format("`{}` is not defined", node.text), &node}};
  case Kind::Tuple: return evaluate_list(node.children()).as_tuple();
  case Kind::List: return evaluate_list(node.children());
  case Kind::Dict: return evaluate_dict(node);
  case Kind::FString: return evaluate_format(node);
  case Kind::Attribute: return evaluate_attribute(node);
  case Kind::Subscript: return evaluate_subscript(node);
  case Kind::Call: return evaluate_call(node);
  case Kind::Lambda: return {Callable{&node}};
  case Kind::Compare: return evaluate_comparison(node);
  case Kind::Binary: {
    const Object left = evaluate(node[0]);
    const Object result = binary(node, node.text, left, evaluate(node[1]));
    return left.is_tuple() ? result.as_tuple() : result;
  }
  case Kind::Unary: {
    const Object operand = evaluate(node[0]);
    if (node.text == "not") return operand.truth() ? Object{Value(!*operand.truth())} : unsupported(node);
    if (node.text == "-" && operand.real() && !operand.integer()) return {Value(-*operand.real())};
    return node.text == "+" ? operand : binary(node, "-", {Value(node.text == "~" ? -1 : 0)}, operand);
  }
  case Kind::BoolOp:
    for (const Node& operand : node) {
      Object value = evaluate(operand);
      if (!value.truth()) break;
      if (&operand == &node.back() || *value.truth() == (node.text == "or")) return value;
    }
    break;
  case Kind::IfExp:
    if (const auto truth = evaluate(node[0]).truth()) return evaluate(node[*truth ? 1 : 2]);
    break;
  case Kind::Comprehension: {
    if (node.text != "list" && node.text != "generator") break;
    std::vector<Object> results;
    frames_.emplace_back();
    const bool known = comprehend(node, 1, results);
    frames_.pop_back();
    if (known) return Object::list(std::move(results));
    break;
  }
  default: break;
  }
  if (schedules(node)) fail(node, unsupported(node));
  return unsupported(node);
}

bool Script::comprehend(const Node& node, std::size_t clause, std::vector<Object>& results) {
  constexpr std::size_t kMostClauses = 8;
  if (clause == node.size()) {
    results.push_back(snapshot(node, evaluate(node[0])));
    return true;
  }
  const Object iterable = evaluate(node[clause][1]).iterated();
  if (iterable.items() == nullptr || clause > kMostClauses) return false;
  for (const Object& item : std::vector(*iterable.items())) {
    spend(node);
    assign(node[clause][0], item);
    std::optional<bool> kept = true;
    for (const Node& condition : node[clause].children(2)) {
      if (kept == true) kept = evaluate(condition).truth();
    }
    if (!kept || (*kept && !comprehend(node, clause + 1, results))) return false;
  }
  return true;
}

Object Script::evaluate_list(std::span<const Node> nodes) {
  std::vector<Object> items;
  std::optional<Object> unknown;
  for (const Node& node : nodes) {
    const Object item = snapshot(node, evaluate(node.is(Kind::Starred) ? node[0] : node));
    if (!node.is(Kind::Starred)) {
      items.push_back(item);
    } else if (item.items() != nullptr) {
      items.insert(items.end(), item.items()->begin(), item.items()->end());
    } else {
      unknown = item.as<Unknown>() != nullptr ? item : unsupported(node);
    }
  }
  return unknown ? *unknown : Object::list(std::move(items));
}

Object Script::evaluate_dict(const Node& node) {
  const Object dict = Object::dict();
  for (const Node& pair : node) {
    const Object key = pair.is(Kind::Pair) ? evaluate(pair[0]) : unsupported(pair);
    set_entry(pair, dict, key, evaluate(pair.back()));
  }
  return dict;
}

Object Script::evaluate_format(const Node& node) {
  std::string text;
  for (const Node& part : node) {
    const Object value = evaluate(part.is(Kind::Formatted) ? part[0] : part);
    if ((part.is(Kind::Formatted) && !part.text.empty()) || !value.plain_text()) return unsupported(node);
    text += *value.plain_text();
  }
  return {Value(std::move(text))};
}

// `sch.get(loop)` is the reference itself, so these are the fields of a loop or a block.
Object Script::evaluate_attribute(const Node& node) {
  const Object owner = evaluate(node[0]);
  if (owner.as<Unknown>() != nullptr) return owner;
  if (const auto* value = owner.as<Value>()) {
    try {
      if (const auto* loop = value->as<LoopRef>(); loop != nullptr && node.text == "extent") {
        const Expr extent = schedule_.get(*loop).as<For>()->extent;
        return {extent.as_int() ? Value(extent.int_value()) : Value(extent)};
      }
      if (const auto* block = value->as<BlockRef>(); block != nullptr && node.text == "name_hint")
        return {Value(schedule_.get(*block).as<Block>()->name)};
    } catch (const InputError& error) {
      tree_.fail(node, error.cause());
    }
    if (node.text == "value" && owner.integer()) return owner;
  }
  Object unknown = unsupported(node);
  std::get<Unknown>(unknown.data).from_schedule = owner.as<TheSchedule>() != nullptr;
  return unknown;
}

Object Script::evaluate_subscript(const Node& node) {
  const Object owner = evaluate(node[0]);
  if (owner.as<Unknown>() != nullptr) return owner;
  if (node[1].is(Kind::Slice))
    return owner.items() != nullptr ? evaluate_slice(std::vector(*owner.items()), node[1])
                                    : unsupported(node);
  const Object index = evaluate(node[1]);
  if (index.as<Unknown>() != nullptr) return index;
  if (owner.as<Entries>() != nullptr && index.plain_text()) {
    if (const Object* found = find_entry(node, owner, index)) return *found;
    tree_.fail(node[1], fmt::format("the dict has no key {}", node[1].source));
  }
  if (owner.items() == nullptr || !index.integer()) return unsupported(node);
  const std::int64_t size = std::ssize(*owner.items());
  const std::int64_t at = *index.integer();
  if (at < -size || at >= size)
    tree_.fail(node[1], fmt::format("index {} is outside a list of {}", at, size));
  return (*owner.items())[static_cast<std::size_t>(at < 0 ? at + size : at)];
}

Object Script::evaluate_slice(const std::vector<Object>& items, const Node& slice) {
  spend(slice, items.size());
  std::optional<std::int64_t> parts[3];
  for (std::size_t i = 0; i < 3; ++i) {
    const Object part = slice[i] ? evaluate(slice[i]) : Object{};
    parts[i] = part.integer();
    if (!parts[i] && same_value(part, {}) != true) return unsupported(slice);
  }
  const std::int64_t size = std::ssize(items);
  const std::int64_t step = std::clamp(parts[2].value_or(1), -size - 1, size + 1);
  if (step == 0) tree_.fail(slice, "a slice's step cannot be 0");
  const std::int64_t lowest = step > 0 ? 0 : -1;
  const std::int64_t highest = size + lowest;
  const auto end = [&](std::optional<std::int64_t> given, std::int64_t fallback) {
    return given ? std::clamp(*given < 0 ? *given + size : *given, lowest, highest) : fallback;
  };
  const std::int64_t stop = end(parts[1], step > 0 ? highest : lowest);
  std::vector<Object> picked;
  for (std::int64_t i = end(parts[0], step > 0 ? lowest : highest); step > 0 ? i < stop : i > stop; i += step)
    picked.push_back(items[static_cast<std::size_t>(i)]);
  return Object::list(std::move(picked));
}

Object Script::evaluate_comparison(const Node& node) {
  Object left = evaluate(node[0]);
  for (const Node& comparison : node.children(1)) {
    Object right = evaluate(comparison[0]);
    if (right.items() != nullptr) spend(node, right.items()->size());
    const auto holds =
        compare(comparison.text, left, comparison.text.ends_with("in") ? right.iterated() : right);
    if (!holds)
      return left.as<Unknown>() != nullptr    ? left
             : right.as<Unknown>() != nullptr ? right
                                              : unsupported(node);
    if (!*holds) return {Value(false)};
    left = std::move(right);
  }
  return {Value(true)};
}

Object Script::binary(const Node& node, std::string_view symbol, const Object& left, const Object& right) {
  if (left.as<Unknown>() != nullptr) return left;
  if (right.as<Unknown>() != nullptr) return right;
  if (left.integer() && right.integer() && symbol != "/") {
    if (const auto result = integer_operation(symbol, *left.integer(), *right.integer()))
      return {Value(*result)};
    return {Unknown{
        fmt::format("{} {} {} has no 64-bit integer result", *left.integer(), symbol, *right.integer()),
        &node}};
  }
  if (left.real() && right.real()) {
    if (const auto result = real_operation(symbol, *left.real(), *right.real())) return {Value(*result)};
  }
  if (symbol == "+" && left.text() != nullptr && right.text() != nullptr) {
    spend(node, left.text()->size() + right.text()->size());
    return {Value(*left.text() + *right.text())};
  }
  if (symbol == "%" && left.text() != nullptr)
    return fill_in(node, *left.text(), {"%d", "%s"},
                   right.items() != nullptr ? *right.items() : std::vector{right});
  std::vector<Object> items;
  const auto append = [&](const Object& list) {
    const Object copy = snapshot(node, list);
    items.insert(items.end(), copy.items()->begin(), copy.items()->end());
  };
  if (symbol == "+" && left.items() != nullptr && right.items() != nullptr) {
    append(left);
    append(right);
    return Object::list(std::move(items));
  }
  const Object& list = left.items() != nullptr ? left : right;
  const auto times = (left.items() != nullptr ? right : left).integer();
  if (symbol != "*" || list.items() == nullptr || !times || *times > std::int64_t{kMaxInstructions})
    return unsupported(node);
  for (std::int64_t i = 0; i < *times; ++i) append(list);
  return Object::list(std::move(items));
}

}  // namespace tirproof::detail::sched
