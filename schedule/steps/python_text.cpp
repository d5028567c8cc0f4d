#include "schedule/steps/python_text.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cctype>
#include <cmath>

#include "ir/core/literals.h"
#include "ir/core/operators.h"
#include "ir/formats/python/lexer.h"

namespace tirproof::detail::sched {
namespace {

std::string float_text(double value) {
  if (!std::isfinite(value)) return fmt::format("float(\"{}\")", value);
  const std::string text = fmt::format("{}", value);
  return text.find_first_of(".e") == std::string::npos ? text + ".0" : text;
}

using VarNames = ExprMap<std::string>;

std::string expr_text(const Expr& expr, const VarNames& names, int least_precedence = 0) {
  const auto infix = infix_operator(expr.op());
  if (infix && is_arithmetic(expr.op()) && expr.op() != Op::Div) {
    const std::string text = fmt::format("{} {} {}", expr_text(expr.arg(0), names, infix->precedence),
                                         infix->symbol, expr_text(expr.arg(1), names, infix->precedence + 1));
    return infix->precedence < least_precedence ? "(" + text + ")" : text;
  }
  std::vector<std::string> args;
  for (const Expr& arg : expr.args()) args.push_back(expr_text(arg, names));
  const auto call = [&](std::string_view name) {
    return fmt::format("T.{}({})", name, fmt::join(args, ", "));
  };
  const std::string type = to_string(expr.type());
  switch (expr.op()) {
  case Op::Int:
    return expr.type() == Type::Int32 ? to_string(expr) : fmt::format("T.{}({})", type, to_string(expr));
  case Op::Float: return fmt::format("T.{}({})", type, float_text(written_value(expr)));
  case Op::String: return python::quoted(expr.name());
  case Op::Var: return names.contains(expr) ? names.at(expr) : expr.name();
  case Op::Cast: return fmt::format("T.Cast(\"{}\", {})", type, args[0]);
  case Op::Div: return call("Div");
  case Op::Mod: return call("Mod");
  case Op::Min: return call("min");
  case Op::Max: return call("max");
  case Op::Eq: return call("EQ");
  case Op::Ne: return call("NE");
  case Op::Lt: return call("LT");
  case Op::Le: return call("LE");
  case Op::Gt: return call("GT");
  case Op::Ge: return call("GE");
  case Op::And: return call("And");
  case Op::Or: return call("Or");
  case Op::Not: return call("Not");
  case Op::Select: return call("Select");
  case Op::IfThenElse: return call("if_then_else");
  case Op::Call: return call(expr.name());
  default: return to_string(expr);
  }
}

std::string map_text(const IndexMap& map, bool in_pairs = false) {
  const auto is_plain = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; };
  VarNames names;
  std::vector<std::string> inputs;
  for (const Var& input : map.inputs) {
    std::string name = input.name();
    if (name.empty() || name == "T" || !std::ranges::all_of(name, is_plain)) name = "i";
    while (std::ranges::count(inputs, name) != 0) name += std::to_string(inputs.size());
    inputs.push_back(names[input] = name);
  }
  std::vector<std::string> outputs;
  for (const Expr& output : map.outputs) {
    // TVM takes no plain number as an output.
    const bool is_number = !in_pairs && output.as_int() && output.type() == Type::Int32;
    const std::string text =
        is_number ? fmt::format("T.int32({})", output.int_value()) : expr_text(output, names);
    outputs.push_back(!in_pairs ? text + "," : outputs.size() % 2 == 0 ? "(" + text + "," : text + "),");
  }
  return fmt::format("lambda {}: ({})", fmt::join(inputs, ", "), fmt::join(outputs, " "));
}

std::string items_text(const Value::List& items, const Namer& namer) {
  std::vector<std::string> texts;
  for (const Value& item : items) texts.push_back(to_python(item, namer));
  return fmt::format("{}", fmt::join(texts, ", "));
}

}  // namespace

const void* identity_of(const Value& value) {
  if (const auto* block = value.as<BlockRef>()) return block->id ? block->id->key() : nullptr;
  if (const auto* loop = value.as<LoopRef>()) return loop->var.node();
  if (const auto* sample = value.as<Sample>()) return sample->identity.get();
  return nullptr;
}

std::string own_name(const Value& value) {
  if (const auto* block = value.as<BlockRef>()) return python::quoted(block->name);
  if (const auto* loop = value.as<LoopRef>()) return to_string(loop->var);
  return to_string(value.get<Sample>().value);
}

std::string to_python(const Value& value, const Namer& namer) {
  if (value.is_none()) return "None";
  if (const auto* flag = value.as<bool>()) return *flag ? "True" : "False";
  if (const auto* integer = value.as<std::int64_t>()) return std::to_string(*integer);
  if (const auto* real = value.as<double>()) return float_text(*real);
  if (const auto* text = value.as<std::string>()) return python::quoted(*text);
  if (const auto* expr = value.as<Expr>()) return *expr ? expr_text(*expr, {}) : "None";
  if (const auto* list = value.as<Value::List>()) return "[" + items_text(*list, namer) + "]";
  if (const auto* map = value.as<IndexMap>()) return map_text(*map);
  if (const auto* dict = value.as<Value::Dict>()) {
    std::vector<std::string> pairs;
    for (const auto& [key, item] : *dict)
      pairs.push_back(python::quoted(key) + ": " + to_python(item, namer));
    return fmt::format("{{{}}}", fmt::join(pairs, ", "));
  }
  return namer(value);
}

std::string arguments_to_python(const Primitive& primitive, const std::vector<Value>& arguments,
                                const Namer& namer, Defaults defaults) {
  std::vector<std::string> texts;
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    const Parameter& parameter = primitive.parameters[i];
    if (parameter.takes == Takes::Loops) {
      const std::string loops = items_text(arguments[i].get<Value::List>(), namer);
      if (!loops.empty()) texts.push_back(loops);
      continue;
    }
    std::string text = parameter.takes == Takes::Ranges ? map_text(arguments[i].get<IndexMap>(), true)
                                                        : to_python(arguments[i], namer);
    if (parameter.takes == Takes::Buffer) text = "(" + text.substr(1, text.size() - 2) + ")";
    const bool optional_list = parameter.takes == Takes::Blocks;
    if ((defaults == Defaults::Omit || optional_list) && parameter.fallback &&
        text == to_python(*parameter.fallback))
      continue;
    texts.push_back(fmt::format("{}={}", parameter.keyword, text));
  }
  return fmt::format("{}", fmt::join(texts, ", "));
}

}  // namespace tirproof::detail::sched
