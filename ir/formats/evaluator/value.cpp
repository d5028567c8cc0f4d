#include "ir/formats/evaluator/value.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "ir/core/literals.h"
#include "ir/formats/evaluator/depends_on_line.h"
#include "ir/formats/python/lexer.h"
#include "support/error.h"

namespace tirproof::detail::tvmscript {
namespace {

constexpr std::pair<std::string_view, std::string_view> kModules[] = {
    {"tvm.script.tir", "T"},
    {"tvm.script.tirx", "T"},
    {"tvm.script.s_tir", "T"},
    {"tvm.script.parser.tir", "T"},
    {"tvm.script.ir_builder.tir", "T"},
    {"tvm.tir", "T"},
    {"tvm.tirx", "T"},
    {"tvm.s_tir", "T"},
    {"tvm.te", "T"},
    {"tvm.script.ir", "I"},
    {"tvm.script.relax", "R"},
    {"tvm.script.ir_module", "I.ir_module"},
    {"tvm.script.parser.ir", "I"},
    {"tvm.script.parser.ir_module", "I.ir_module"},
    {"tvm_tirx", "tvm"},
    {"tvm_tirx.script", "tvm.script"},
    {"tvm_tirx.script.tirx", "T"},
    {"tvm_tirx.tirx", "T"},
    {"numpy", "np"},
};

[[noreturn]] void fail_expecting(std::string_view wanted, const Value& value) {
  require_known(value);
  if (value.is(Is::Symbol)) throw Unsupported(value.text);
  throw InputError(fmt::format("expected {}, but found {}", wanted, describe(value)));
}

}  // namespace

Value Value::of(std::vector<Value> items, Is kind) {
  return {.kind = kind, .parts = std::make_shared<Parts>(Parts{std::move(items)})};
}

Value Value::symbol(std::string path) {
  // In TVM, T.Buffer(...) only calls this function.
  if (path == "T.buffer") path = "T.Buffer";
  if (!path.starts_with("T.")) {
    const auto* found = std::ranges::find(kModules, path, [](const auto& entry) { return entry.first; });
    if (found != std::end(kModules)) path = found->second;
  }
  return {.kind = Is::Symbol, .text = std::move(path)};
}

bool Value::is_mutable() const { return parts && parts->form == Form::Mutable; }

std::span<const Value> Value::items() const {
  if (!is(Is::Tuple) && !is(Is::Dict)) return {};
  require_known(*this);
  return parts->values;
}

void require_known(const Value& value) {
  if (value.is(Is::Unknown))
    throw DependsOnLine("a value that only running ", value.node->line, " would give");
  if (value.parts && value.parts->lost != nullptr)
    throw DependsOnLine(describe(value) + ", which ", value.parts->lost->line, " may change,");
}

std::string describe(const Value& value) {
  constexpr std::size_t kLongest = 60;
  switch (value.kind) {
  case Is::None: return "None";
  case Is::Bool: return value.integer != 0 ? "True" : "False";
  case Is::Int: return fmt::to_string(value.integer);
  case Is::Float: return fmt::format("the float {}", value.real);
  case Is::String: return value.text.size() > kLongest ? "a string" : python::quoted(value.text);
  case Is::Symbol: return fmt::format("`{}`", value.text);
  case Is::Expr: return fmt::format("`{}`", to_string(value.expr));
  case Is::Buffer: return fmt::format("the buffer {}, with no indices", value.buffer->name);
  case Is::Array: return "an array";
  case Is::Cell: return value.buffer->name;
  case Is::Tuple:
    return value.parts->lost != nullptr ? "a list" : fmt::format("a list of {}", value.items().size());
  case Is::Dict: return "a dict";
  case Is::Iterator: return value.parts->form == Form::Range ? "a range" : "an iterator";
  case Is::Function: return "a function";
  case Is::Object: return value.text;
  case Is::Unknown: break;
  }
  return "a value that only running the file would give";
}

Expr to_expr(const Value& value) {
  switch (value.kind) {
  case Is::Expr: return value.expr;
  case Is::Bool: return make_bool(value.integer != 0);
  case Is::Int: return value.integer;
  case Is::Float: return make_literal(value.real, Type::Float32);
  default: fail_expecting("a number", value);
  }
}

Expr to_expr(const Value& value, Type type) {
  if (value.is_number() && is_float(type)) return make_float(value.number(), type);
  // Converting to an integer truncates, and is defined only in range.
  if (value.is(Is::Float) && value.real > -0x1p31 && value.real < 0x1p31 && is_signed(type)) {
    return cast(type, static_cast<std::int64_t>(value.real));
  }
  return cast(type, to_expr(value));
}

Expr to_literal(const Value& value, Type type) { return cast_literal(type, to_expr(value)); }

Expr to_condition(const Value& value) {
  const Expr expr = to_expr(value);
  return expr.type() == Type::Bool ? expr : ne(expr, make_int(0, expr.type()));
}

std::int64_t to_integer(const Value& value) {
  if (value.is(Is::Int) || value.is(Is::Bool)) return value.integer;
  if (const auto constant = value.expr.as_int()) return *constant;
  fail_expecting("a constant integer", value);
}

const std::string& to_text(const Value& value) {
  if (value.is(Is::Expr) && value.expr.op() == Op::String) return value.expr.name();
  if (!value.is(Is::String)) fail_expecting("a string", value);
  return value.text;
}

bool is_other_type(std::string_view name) {
  for (const std::string_view stem : {"float8", "float6_", "float4", "e4m3", "e5m2", "custom[", "handle"}) {
    if (name.starts_with(stem)) return true;
  }
  const std::string_view element = name.substr(0, name.find('x'));
  const bool narrow = (element.starts_with("int") || element.starts_with("uint")) &&
                      element.size() == element.find('t') + 2 && element.back() > '0' && element.back() < '8';
  return narrow || (element.size() + 1 < name.size() && parse_type(element));
}

std::optional<Type> type_called(std::string_view name) {
  constexpr std::pair<std::string_view, Type> kOtherNames[] = {
      {"boolean", Type::Bool},  {"bool_", Type::Bool},  {"uint1", Type::Bool}, {"i8", Type::Int8},
      {"i16", Type::Int16},     {"i32", Type::Int32},   {"i64", Type::Int64},  {"u8", Type::UInt8},
      {"u16", Type::UInt16},    {"u32", Type::UInt32},  {"u64", Type::UInt64}, {"f16", Type::Float16},
      {"bf16", Type::BFloat16}, {"f32", Type::Float32}, {"f64", Type::Float64}};
  for (const auto& [other, type] : kOtherNames) {
    if (name == other) return type;
  }
  return parse_type(name);
}

Type to_type(const Value& value) {
  if (!value.is(Is::String) && !value.is(Is::Symbol)) fail_expecting("a type such as \"float32\"", value);
  std::string_view name = value.text;
  if (value.is(Is::Symbol)) name.remove_prefix(name.rfind('.') + 1);
  if (const auto type = type_called(name)) return *type;
  if (name.empty()) return Type::Void;
  if (name == "float" || name == "int") return name == "int" ? Type::Int32 : Type::Float32;
  if (is_other_type(name) || value.is(Is::Symbol)) throw Unsupported(fmt::format("the type {}", name));
  throw InputError(
      fmt::format("{} is not a type; the types are bool, int8 to int64, uint8 to uint64, float16, bfloat16, "
                  "float32, float64, and small floats such as float8_e4m3fn",
                  describe(value)));
}

std::vector<Value> Call::match(std::initializer_list<std::string_view> parameters,
                               std::size_t required) const {
  const auto signature = [&] { return fmt::format("{}({})", name, fmt::join(parameters, ", ")); };
  if (args.size() > parameters.size()) {
    throw InputError(fmt::format("{} arguments are too many for {}", args.size(), signature()));
  }
  std::vector<Value> values = args;
  values.resize(parameters.size());
  for (const auto& [keyword, value] : keywords) {
    const auto* found = std::ranges::find(parameters, keyword);
    if (found == parameters.end()) {
      if (!value) continue;
      throw Unsupported(fmt::format("the argument `{}` of {}", keyword, name));
    }
    Value& place = values[found - parameters.begin()];
    if (place) throw InputError(fmt::format("`{}` is given twice to {}", keyword, signature()));
    place = value;
  }
  for (std::size_t i = 0; i < required; ++i) {
    if (!values[i])
      throw InputError(fmt::format("`{}` is missing from {}", parameters.begin()[i], signature()));
  }
  return values;
}

Value Call::take(std::string_view keyword) {
  const auto found =
      std::ranges::find(keywords, keyword, [](const auto& entry) -> auto& { return entry.first; });
  if (found == keywords.end()) return {};
  Value value = std::move(found->second);
  keywords.erase(found);
  return value;
}

}  // namespace tirproof::detail::tvmscript
