#include "backends/tile/detail/lanes.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>

#include "ir/arith/arith.h"
#include "ir/core/comparison.h"
#include "support/error.h"

namespace tirproof::detail::tile {
namespace {

using enum Opcode;

[[noreturn]] void not_elementwise(const Operation& op, Type type) {
  throw InternalError(fmt::format("Tile's {} does not take {}", opcode_info(op.code).name, to_string(type)));
}

Lane integer(Type type, std::uint64_t pattern) {
  return {wrap(type, static_cast<std::int64_t>(type == Type::Bool ? pattern & 1U : pattern))};
}

template <typename Number>
Lane compare(std::int64_t predicate, Number a, Number b) {
  return {detail::compare(comparison_of(predicate), a, b) ? 1 : 0};
}

double extreme(const Operation& op, double a, double b) {
  if (op.numbers[0] == kPropagatesNan && std::isunordered(a, b))
    return std::numeric_limits<double>::quiet_NaN();
  return op.code == MaxF ? std::fmax(a, b) : std::fmin(a, b);
}

double real_function(const Operation& op, Type type, double a, double b) {
  switch (op.code) {
  case AbsF: return std::fabs(a);
  case AddF: return a + b;
  case SubF: return a - b;
  case MulF: return a * b;
  case DivF: return a / b;
  case RemF: return std::fmod(a, b);
  case MaxF:
  case MinF: return extreme(op, a, b);
  case Ceil: return std::ceil(a);
  case Floor: return std::floor(a);
  case Exp: return std::exp(a);
  case Log: return std::log(a);
  case Pow: return std::pow(a, b);
  case Sqrt: return std::sqrt(a);
  case Rsqrt: return 1 / std::sqrt(a);
  case Sin: return std::sin(a);
  case Cos: return std::cos(a);
  case Tan: return std::tan(a);
  case Tanh: return std::tanh(a);
  case FToF: return a;
  default: not_elementwise(op, type);
  }
}

Lane float_to_integer(Type to, std::int64_t sign, double value) {
  const double whole = std::trunc(value);
  const double top = std::ldexp(1, bits(to) - (sign == kSigned ? 1 : 0));
  if (!(whole < top && whole >= (sign == kSigned ? -top : 0))) return kPoison;
  return integer(to, whole < 0 ? static_cast<std::uint64_t>(static_cast<std::int64_t>(whole))
                               : static_cast<std::uint64_t>(whole));
}

Lane on_floats(const Operation& op, Type operand, Type result, double a, double b) {
  if (op.code == FToI) return float_to_integer(result, op.numbers[0], a);
  if (op.code != CmpF) return Lane::of_real(round_to(result, real_function(op, operand, a, b)));
  return std::isunordered(a, b) ? Lane{op.numbers[1] == kUnordered ? 1 : 0} : compare(op.numbers[0], a, b);
}

// The ops that have a signedness; `Number` has it too.
template <typename Number>
Lane on_numbers(const Operation& op, Type result, Number a, Number b) {
  const auto wrapped = [&](Number value) { return integer(result, static_cast<std::uint64_t>(value)); };
  const bool overflows =
      std::is_signed_v<Number> && b == static_cast<Number>(-1) && a == static_cast<Number>(min_value(result));
  switch (op.code) {
  case CmpI: return compare(op.numbers[0], a, b);
  case MaxI: return wrapped(std::max(a, b));
  case MinI: return wrapped(std::min(a, b));
  case ExtI: return wrapped(a);
  // Straight to float32, since a double would round a large integer twice.
  case IToF:
    return Lane::of_real(result == Type::Float32 ? static_cast<float>(a)
                                                 : round_to(result, static_cast<double>(a)));
  case ShrI:
    return static_cast<std::uint64_t>(b) < static_cast<std::uint64_t>(bits(result)) ? wrapped(a >> b)
                                                                                    : kPoison;
  case RemI: return b == 0 || overflows ? kPoison : wrapped(a % b);
  case DivI:
    if (b == 0 || overflows) return kPoison;
    return wrapped(op.numbers[1] == kTowardMinusInfinity ? floor_div(a, b) : a / b);
  default: not_elementwise(op, result);
  }
}

Lane on_integers(const Operation& op, Type operand, Type result, Lane left, Lane right) {
  const auto a = static_cast<std::uint64_t>(left.bits);
  const auto b = static_cast<std::uint64_t>(right.bits);
  switch (op.code) {
  case AddI: return integer(result, a + b);
  case SubI: return integer(result, a - b);
  case MulI: return integer(result, a * b);
  case AndI: return integer(result, a & b);
  case OrI: return integer(result, a | b);
  case XorI: return integer(result, a ^ b);
  case TruncI: return integer(result, a);
  case ShlI: return b < static_cast<std::uint64_t>(bits(result)) ? integer(result, a << b) : kPoison;
  default: break;
  }
  const std::int64_t sign = op.numbers.at(op.code == CmpI ? 1 : 0);
  const std::int64_t x = extended(operand, sign, left);
  const std::int64_t y = extended(operand, sign, right);
  return sign == kSigned ? on_numbers(op, result, x, y) : on_numbers<std::uint64_t>(op, result, x, y);
}

Lane bit_cast(Type from, Type to, Lane lane) {
  Tensor element(from, {});
  set_lane(element, 0, lane);
  std::int64_t pattern = 0;
  std::memcpy(&pattern, element.data(), element.byte_size());
  return lane_from_bits(to, pattern);
}

}  // namespace

Lane lane_of(const Tensor& tensor, std::int64_t index) {
  if (is_float(tensor.type())) return Lane::of_real(tensor.get(index));
  return {wrap(type_of(tag_of(tensor.type())), tensor.get_int(index))};
}

void set_lane(Tensor& tensor, std::int64_t index, Lane lane) {
  is_float(tensor.type()) ? tensor.set(index, lane.real()) : tensor.set_int(index, lane.bits);
}

Lane lane_from_bits(Type type, std::int64_t pattern) {
  if (!is_float(type)) return integer(type, static_cast<std::uint64_t>(pattern));
  Tensor element(type, {});
  std::memcpy(element.data(), &pattern, element.byte_size());
  return lane_of(element, 0);
}

std::int64_t extended(Type type, std::int64_t sign, Lane lane) {
  if (sign == kSigned) return type == Type::Bool ? -lane.bits : lane.bits;
  return static_cast<std::int64_t>(static_cast<std::uint64_t>(lane.bits) &
                                   (~std::uint64_t{0} >> (64 - bits(type))));
}

Lane apply_elementwise(const Operation& op, Type operand, Type result, const std::array<Lane, 3>& lanes) {
  const auto& [a, b, c] = lanes;
  if (op.code == Select) return a.poison ? kPoison : a.bits != 0 ? b : c;
  if (a.poison || b.poison) return kPoison;
  if (op.code == Bitcast) return bit_cast(operand, result, a);
  return is_float(operand) ? on_floats(op, operand, result, a.real(), b.real())
                           : on_integers(op, operand, result, a, b);
}

}  // namespace tirproof::detail::tile
