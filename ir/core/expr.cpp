#include "ir/core/expr.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cmath>

#include "ir/core/literals.h"
#include "support/error.h"

namespace tirproof {
namespace {

std::size_t mix(std::size_t seed, std::size_t value) {
  return (std::rotl(seed, 23) ^ value) * 0x9E3779B97F4A7C15ULL;
}

Expr finish(ExprNode node) {
  std::size_t hash =
      mix(static_cast<std::size_t>(node.op) << 8 | static_cast<std::size_t>(node.type),
          static_cast<std::size_t>(node.int_value) ^ std::bit_cast<std::size_t>(node.float_value));
  const std::string& name = node.buffer ? node.buffer->name : node.name;
  if (!name.empty()) hash = mix(hash, std::hash<std::string>{}(name));
  for (const Expr& arg : node.args) hash = mix(hash, arg.hash());
  node.hash = hash;
  return Expr(std::make_shared<const ExprNode>(std::move(node)));
}

bool is_number(Type type) { return type >= Type::Bool; }

void require_bool(const Expr& expr) {
  if (expr.type() == Type::Bool) return;
  throw InputError(
      fmt::format("a condition must be a bool, but `{}` is {}", to_string(expr), to_string(expr.type())));
}

Type common_type(const Expr& a, const Expr& b) {
  const Type x = a.type();
  const Type y = b.type();
  if (!is_number(x) || !is_number(y)) {
    throw InputError(fmt::format("`{}` is not a number", to_string(is_number(x) ? b : a)));
  }
  if (x == y) return x;
  if (is_float(x) != is_float(y)) return is_float(x) ? x : y;
  if (bits(x) != bits(y)) return bits(x) > bits(y) ? x : y;
  if (is_small_float(x))
    throw InputError(
        fmt::format("{} and {} have no common type; cast one of them", to_string(x), to_string(y)));
  if (is_float(x)) return Type::Float16;  // float16 with bfloat16
  return is_unsigned(x) ? x : y;
}

}  // namespace

Expr::Expr(std::int64_t value)
    : Expr(make_int(value, wrap(Type::Int32, value) == value ? Type::Int32 : Type::Int64)) {}

Buffer make_buffer(BufferNode description) {
  for (const Expr& extent : description.shape) {
    if (!is_integer(extent.type()) || extent.as_int().value_or(0) < 0) {
      throw InputError(fmt::format("`{}` cannot be an extent of {}", to_string(extent), description.name),
                       description.pos);
    }
  }
  if (!is_number(description.type)) {
    throw InputError(fmt::format("{} cannot hold {}", description.name, to_string(description.type)),
                     description.pos);
  }
  return std::make_shared<const BufferNode>(std::move(description));
}

Var make_var(std::string name, Type type) {
  return finish({.op = Op::Var, .type = type, .name = std::move(name)});
}

Expr make_int(std::int64_t value, Type type) {
  if (is_float(type)) return make_float(static_cast<double>(value), type);
  if (!is_number(type) || wrap(type, value) != value) {
    throw InputError(fmt::format("{} does not fit in {}", value, to_string(type)));
  }
  return finish({.op = Op::Int, .type = type, .int_value = value});
}

Expr make_bool(bool value) { return make_int(value ? 1 : 0, Type::Bool); }

Expr make_float(double value, Type type) {
  if (!is_float(type)) throw InputError(fmt::format("{} is not a value of {}", value, to_string(type)));
  return finish({.op = Op::Float, .type = type, .float_value = round_to(type, value)});
}

// A float has no other use for `int_value`, which holds the bits of a written value that is not its own.
Expr detail::make_literal(double value, Type type) {
  const Expr rounded = make_float(value, type);
  if (rounded.float_value() == value || std::isnan(value)) return rounded;
  return finish({.op = Op::Float,
                 .type = type,
                 .int_value = std::bit_cast<std::int64_t>(value),
                 .float_value = rounded.float_value()});
}

Expr make_string(std::string text) {
  return finish({.op = Op::String, .type = Type::Handle, .name = std::move(text)});
}

Expr make_load(Buffer buffer, std::vector<Expr> indices) {
  if (indices.size() != buffer->rank()) {
    throw InputError(fmt::format("{} has {} dimensions, but is indexed with {}", buffer->name, buffer->rank(),
                                 indices.size()));
  }
  for (const Expr& index : indices) {
    if (is_integer(index.type())) continue;
    throw InputError(fmt::format("an index of {} must be an integer, but `{}` is {}", buffer->name,
                                 to_string(index), to_string(index.type())));
  }
  const Type type = buffer->type;
  return finish({.op = Op::Load, .type = type, .args = std::move(indices), .buffer = std::move(buffer)});
}

Expr make_binary(Op op, Expr a, Expr b) {
  if (!is_binary(op)) throw InternalError("make_binary needs a binary operation");
  if (op == Op::And || op == Op::Or) {
    require_bool(a);
    require_bool(b);
  }
  const Type type = common_type(a, b);
  return finish({.op = op,
                 .type = is_comparison(op) ? Type::Bool : type,
                 .args = {cast(type, std::move(a)), cast(type, std::move(b))}});
}

Expr make_not(Expr condition) {
  require_bool(condition);
  return finish({.op = Op::Not, .type = Type::Bool, .args = {std::move(condition)}});
}

Expr make_cast(Type type, Expr value) {
  if (!is_number(type) || !is_number(value.type())) {
    throw InputError(fmt::format("cannot cast {} to {}", to_string(value.type()), to_string(type)));
  }
  return finish({.op = Op::Cast, .type = type, .args = {std::move(value)}});
}

Expr make_choice(Op op, Expr condition, Expr a, Expr b) {
  require_bool(condition);
  const Type type = common_type(a, b);
  return finish({.op = op,
                 .type = type,
                 .args = {std::move(condition), cast(type, std::move(a)), cast(type, std::move(b))}});
}

Expr make_let(Var variable, Expr value, Expr body) {
  if (variable.op() != Op::Var) throw InputError(fmt::format("a let cannot bind `{}`", to_string(variable)));
  const Type type = body.type();
  Expr bound = cast(variable.type(), std::move(value));
  return finish(
      {.op = Op::Let, .type = type, .args = {std::move(variable), std::move(bound), std::move(body)}});
}

Expr make_call(std::string name, Type type, std::vector<Expr> args) {
  return finish({.op = Op::Call, .type = type, .args = std::move(args), .name = std::move(name)});
}

Expr make_field(Op op, Buffer buffer, int axis) {
  if (op == Op::Stride && (axis < 0 || static_cast<std::size_t>(axis) >= buffer->rank())) {
    throw InputError(fmt::format("{} has no stride {}", buffer->name, axis));
  }
  const Type index = buffer->shape.empty() ? Type::Int32 : buffer->shape[0].type();
  return finish({.op = op,
                 .type = op == Op::Data ? Type::Handle : index,
                 .int_value = axis,
                 .buffer = std::move(buffer)});
}

Expr with_args(const Expr& expr, std::vector<Expr> args) {
  if (std::ranges::equal(args, expr.args(), &Expr::same_as)) return expr;
  switch (expr.op()) {
  case Op::Load: return make_load(expr.buffer(), std::move(args));
  case Op::Not: return make_not(args[0]);
  case Op::Cast:
    // Inlining can put a literal under a cast, which TVM then folds.
    if (args[0].op() == Op::Float && is_float(expr.type())) {
      const Expr folded = detail::cast_literal(expr.type(), args[0]);
      if (folded.float_value() != round_to(expr.type(), args[0].float_value())) return folded;
    }
    return make_cast(expr.type(), args[0]);
  case Op::Select:
  case Op::IfThenElse: return make_choice(expr.op(), args[0], args[1], args[2]);
  case Op::Let: return make_let(args[0], args[1], args[2]);
  case Op::Call: return make_call(expr.name(), expr.type(), std::move(args));
  default: return make_binary(expr.op(), args[0], args[1]);
  }
}

bool equal(const Expr& a, const Expr& b) {
  if (a.same_as(b)) return true;
  if (!a || !b || a.hash() != b.hash() || a.op() != b.op() || a.op() == Op::Var) return false;
  return a.type() == b.type() && a.int_value() == b.int_value() &&
         std::bit_cast<std::uint64_t>(a.float_value()) == std::bit_cast<std::uint64_t>(b.float_value()) &&
         a.buffer() == b.buffer() && a.name() == b.name() && equal(a.args(), b.args());
}

bool equal(const std::vector<Expr>& a, const std::vector<Expr>& b) {
  return std::ranges::equal(a, b, ExprEqual{});
}

}  // namespace tirproof
