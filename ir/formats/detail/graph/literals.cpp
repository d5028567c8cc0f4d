#include "ir/formats/detail/graph/literals.h"

#include <fmt/format.h>

#include <bit>
#include <charconv>
#include <optional>
#include <string>
#include <utility>

#include "ir/core/float_format.h"
#include "ir/formats/detail/graph/scanner.h"
#include "support/error.h"

namespace tirproof::detail::graph {
namespace {

constexpr std::pair<std::string_view, Type> kElementTypes[] = {
    {"i1", Type::Bool},
    {"si8", Type::Int8},
    {"si16", Type::Int16},
    {"si32", Type::Int32},
    {"si64", Type::Int64},
    {"ui8", Type::UInt8},
    {"ui16", Type::UInt16},
    {"ui32", Type::UInt32},
    {"ui64", Type::UInt64},
    {"f16", Type::Float16},
    {"bf16", Type::BFloat16},
    {"f32", Type::Float32},
    {"f64", Type::Float64},
    {"f8E3M4", Type::Float8E3M4},
    {"f8E4M3", Type::Float8E4M3},
    {"f8E4M3B11FNUZ", Type::Float8E4M3B11FNUZ},
    {"f8E4M3FN", Type::Float8E4M3FN},
    {"f8E4M3FNUZ", Type::Float8E4M3FNUZ},
    {"f8E5M2", Type::Float8E5M2},
    {"f8E5M2FNUZ", Type::Float8E5M2FNUZ},
    {"f8E8M0FNU", Type::Float8E8M0FNU},
    {"f4E2M1FN", Type::Float4E2M1FN},
};

std::optional<Type> find_type(std::string_view name) {
  for (const auto& [spelling, type] : kElementTypes) {
    if (spelling == name) return type;
  }
  return std::nullopt;
}

struct Integer {
  bool negative = false;
  bool hexadecimal = false;
  std::uint64_t magnitude = 0;
};

std::optional<Integer> parse_integer(std::string_view text) {
  Integer value{.negative = text.starts_with('-')};
  if (value.negative || text.starts_with('+')) text.remove_prefix(1);
  value.hexadecimal = text.starts_with("0x");
  if (value.hexadecimal) text.remove_prefix(2);
  const char* end = text.data() + text.size();
  const auto parsed = std::from_chars(text.data(), end, value.magnitude, value.hexadecimal ? 16 : 10);
  return parsed.ec == std::errc{} && parsed.ptr == end ? std::optional(value) : std::nullopt;
}

[[noreturn]] void fail_as(const Literal& literal, Type type) {
  throw InputError(
      fmt::format("{} is not a value of {}", literal.text.empty() ? "this" : literal.text, to_string(type)),
      literal.pos);
}

Expr integer_constant(const Literal& literal, Type type) {
  if (type == Type::Bool && literal.text == "true") return make_bool(true);
  if (type == Type::Bool && literal.text == "false") return make_bool(false);
  const auto parsed = parse_integer(literal.text);
  if (!parsed || literal.kind != Literal::Kind::Number) fail_as(literal, type);
  const std::uint64_t all_ones = type == Type::Bool ? 1 : ~std::uint64_t{0} >> (64 - bits(type));
  std::uint64_t largest = is_signed(type) && !parsed->hexadecimal ? all_ones / 2 : all_ones;
  if (parsed->negative) largest = is_signed(type) ? all_ones / 2 + 1 : 0;
  if (parsed->magnitude > largest) fail_as(literal, type);
  const std::uint64_t pattern = parsed->negative ? 0 - parsed->magnitude : parsed->magnitude;
  return make_int(wrap(type, static_cast<std::int64_t>(pattern)), type);
}

// MLIR writes infinities and NaN as their bits in hexadecimal.
Expr float_constant(const Literal& literal, Type type) {
  if (const auto pattern = parse_integer(literal.text); pattern && pattern->hexadecimal) {
    if (pattern->negative || static_cast<int>(std::bit_width(pattern->magnitude)) > bits(type))
      fail_as(literal, type);
    const std::uint64_t all = pattern->magnitude;
    return make_float(type == Type::Float64 ? std::bit_cast<double>(all) : float_from_bits(type, all), type);
  }
  double value = 0;
  const char* end = literal.text.data() + literal.text.size();
  const auto parsed =
      std::from_chars(literal.text.data() + (literal.text.starts_with('+') ? 1 : 0), end, value);
  if (parsed.ec != std::errc{} || parsed.ptr != end) fail_as(literal, type);
  return make_float(value, type);
}

std::int64_t next_stride(Scanner& in) {
  if (!in.accept("?")) {
    const std::int64_t stride = integer_of({.kind = Literal::Kind::Number, .text = in.number()});
    if (stride < 0) throw InputError("a stride cannot be negative");
    return stride;
  }
  if (in.at("{")) in.skip_brackets();
  return kDynamic;
}

}  // namespace

Type element_type(const TypeSyntax& type) {
  const std::string& name = type.element;
  if (const auto found = find_type(name)) return *found;
  if (find_type("s" + name)) {
    throw InputError(fmt::format("{0} has no sign; write s{0} or u{0}", name), type.pos);
  }
  for (const std::string_view prefix : {"f4E", "f6E", "f8E", "tf32", "f80", "f128"}) {
    if (name.starts_with(prefix)) throw Unsupported(fmt::format("the element type {}", name), type.pos);
  }
  throw InputError(fmt::format("`{}` is no element type; those are f16, bf16, f32, f64, i1, si8 to si64, ui8 "
                               "to ui64, and small floats such as f8E4M3FN",
                               name),
                   type.pos);
}

Type scalar_type(const TypeSyntax& type) {
  const auto as_signed = find_type("s" + type.element);
  return as_signed ? *as_signed : element_type(type);
}

const Literal& required_attribute(const Operation& op, std::string_view key) {
  if (const Literal* found = op.attributes.find(key)) return *found;
  throw InputError(fmt::format("`{}` needs the attribute `{}`", op.name, key), op.pos);
}

std::int64_t integer_of(const Literal& literal) { return integer_constant(literal, Type::Int64).int_value(); }

std::vector<std::int64_t> integers_of(const Literal& literal) {
  if (literal.kind != Literal::Kind::List) throw InputError("expected a list such as [0, 1]", literal.pos);
  std::vector<std::int64_t> values;
  for (const Literal& item : literal.items) values.push_back(integer_of(item));
  return values;
}

Expr constant_of(const Literal& literal, Type type) {
  if (literal.kind == Literal::Kind::String) throw Unsupported("a constant given as bytes", literal.pos);
  if (literal.items.empty())
    return is_float(type) ? float_constant(literal, type) : integer_constant(literal, type);
  if (literal.items.size() > 1) throw InputError("expected one number, but found a list", literal.pos);
  return constant_of(literal.items[0], type);
}

std::vector<std::int64_t> strides_of(const Literal& literal) {
  std::vector<std::int64_t> strides;
  try {
    Scanner in(source_from_text(literal.text));
    in.expect("(");
    while (!in.accept(")")) {
      if (!strides.empty()) in.expect(",");
      strides.push_back(next_stride(in));
    }
    if (!in.at_end()) in.fail_expecting("nothing more");
  } catch (const InputError& error) {
    throw InputError(fmt::format("strides are written \"(32,1)\" or \"(?,1)\": {}", error.cause()),
                     literal.pos);
  }
  return strides;
}

}  // namespace tirproof::detail::graph
