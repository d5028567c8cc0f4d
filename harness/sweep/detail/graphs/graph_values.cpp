#include "harness/sweep/detail/graphs/graph_values.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <numeric>
#include <utility>

#include "harness/sweep/detail/cases/references.h"

namespace tirproof::detail::sweep {
namespace {

using enum Operands;
using enum PointwiseOp::Accuracy;

constexpr Element kUnknown{0, Element::kAnything};
constexpr Real kNan = std::numeric_limits<Real>::quiet_NaN();
constexpr int kLibraryRoundings = 16;

Real sigmoid(Real a) { return 1 / (1 + std::exp(-a)); }
Real least(Real a, Real b) { return std::isunordered(a, b) ? kNan : std::min(a, b); }
Real greatest(Real a, Real b) { return std::isunordered(a, b) ? kNan : std::max(a, b); }

Real floored_remainder(Real a, Real b) {
  const Real rest = std::fmod(a, b);
  return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

Real gelu_by_tanh(Real a, Real /*unused*/) {
  return a / 2 * (1 + std::tanh(std::sqrt(2 / std::numbers::pi_v<Real>) * (a + 0.044715L * a * a * a)));
}

Real softplus(Real a, Real beta) {
  return (greatest(a * beta, 0) + std::log1p(std::exp(-std::abs(a * beta)))) / beta;
}

constexpr PointwiseOp kOps[] = {
    {"add", 2, Numbers, [](Real a, Real b) { return a + b; }},
    {"sub", 2, Numbers, [](Real a, Real b) { return a - b; }},
    {"mul", 2, Numbers, [](Real a, Real b) { return a * b; }},
    {"div", 2, Numbers, [](Real a, Real b) { return a / b; }},
    {"min", 2, Numbers, least},
    {"max", 2, Numbers, greatest},
    {"rem", 2, Numbers, [](Real a, Real b) { return std::fmod(a, b); }, Steps},
    {"mod", 2, Numbers, floored_remainder, Steps},
    {"add_square", 2, Numbers, [](Real a, Real b) { return a + b * b; }, Formula},
    {"atan2", 2, Floats, [](Real a, Real b) { return std::atan2(a, b); }, Library},
    {"pow", 2, PositiveFloats, [](Real a, Real b) { return std::pow(a, b); }, Library},
    {"and", 2, Truths, least},
    {"or", 2, Truths, greatest},
    {"not", 1, Truths, [](Real a, Real) { return 1 - a; }},
    {"abs", 1, Numbers, [](Real a, Real) { return std::abs(a); }},
    {"neg", 1, Floats, [](Real a, Real) { return -a; }},
    {"ceil", 1, Floats, [](Real a, Real) { return std::ceil(a); }},
    {"floor", 1, Floats, [](Real a, Real) { return std::floor(a); }},
    {"reciprocal", 1, Floats, [](Real a, Real) { return 1 / a; }},
    {"relu_fwd", 1, Floats, [](Real a, Real) { return greatest(a, 0); }},
    {"exp", 1, Floats, [](Real a, Real) { return std::exp(a); }, Library},
    {"log", 1, PositiveFloats, [](Real a, Real) { return std::log(a); }, Library},
    {"sqrt", 1, PositiveFloats, [](Real a, Real) { return std::sqrt(a); }, Library},
    {"rsqrt", 1, PositiveFloats, [](Real a, Real) { return 1 / std::sqrt(a); }, Library},
    {"sin", 1, Floats, [](Real a, Real) { return std::sin(a); }, Library},
    {"cos", 1, Floats, [](Real a, Real) { return std::cos(a); }, Library},
    {"tan", 1, Floats, [](Real a, Real) { return std::tan(a); }, Library},
    {"erf", 1, Floats, [](Real a, Real) { return std::erf(a); }, Library},
    {"tanh_fwd", 1, Floats, [](Real a, Real) { return std::tanh(a); }, Library},
    {"sigmoid_fwd", 1, Floats, [](Real a, Real) { return sigmoid(a); }, Formula},
    {"gelu_fwd", 1, Floats, [](Real a, Real) { return a / 2 * (1 + std::erf(a / std::sqrt(2.0L))); },
     Formula},
    {"gelu_approx_tanh_fwd", 1, Floats, gelu_by_tanh, Formula},
    {"softplus_fwd", 1, Floats, softplus, Formula},
    {"swish_fwd", 1, Floats, [](Real a, Real beta) { return a * sigmoid(beta * a); }, Formula},
    {"elu_fwd", 1, Floats, [](Real a, Real beta) { return a > 0 ? a : beta * std::expm1(a); }, Formula},
};

const PointwiseOp& op_named(std::string_view name) {
  return *std::ranges::find(kOps, name, &PointwiseOp::name);
}

std::uint64_t pattern_of(Real whole) {
  return whole < 0 ? static_cast<std::uint64_t>(static_cast<std::int64_t>(whole))
                   : static_cast<std::uint64_t>(whole);
}

Real wrapped(Type type, std::uint64_t pattern) {
  if (type == Type::UInt64) return static_cast<Real>(pattern);
  return static_cast<Real>(wrap(type, static_cast<std::int64_t>(pattern)));
}

Real on_integers(const PointwiseOp& op, Type type, Real a, Real b) {
  const std::uint64_t x = pattern_of(a);
  const std::uint64_t y = pattern_of(b);
  if (op.name == "add") return wrapped(type, x + y);
  if (op.name == "sub") return wrapped(type, x - y);
  if (op.name == "mul") return wrapped(type, x * y);
  if (op.name == "add_square") return wrapped(type, x + y * y);
  const bool divides = op.name == "div" || op.accuracy == Steps;
  if (divides && b == 0) return 0;
  return wrapped(type, pattern_of(op.name == "div" ? (a - std::fmod(a, b)) / b : op.function(a, b)));
}

// The ends of what an element may be. The sign of a zero is never known.
std::array<Real, 2> ends(Element a) {
  if (a.value == 0 && a.tolerance == 0) return {-0.0L, 0.0L};
  return {a.value - a.tolerance, a.value + a.tolerance};
}

// `exact` is within `tolerance` of what a program holds before it rounds.
Element rounded(Type type, Real exact, Real tolerance) {
  const auto round = [&](Real value) -> Real { return round_to(type, static_cast<double>(value)); };
  const Real value = round(exact);
  if (tolerance == 0) return {value};
  const Real spread = std::max(value - round(exact - tolerance), round(exact + tolerance) - value);
  return std::isfinite(value) && std::isfinite(spread) ? Element{value, spread} : kUnknown;
}

Real smallest_normal(Type type) {
  return type == Type::Float64 ? std::numeric_limits<double>::min() : std::numeric_limits<float>::min();
}

Element on_floats(const PointwiseOp& op, Type type, Element a, Element b) {
  constexpr Real kWidest = 0.05;  // beyond this, a function's ends may not bound it
  const bool certain = a.tolerance + b.tolerance == 0;
  const bool monotone = op.accuracy == Exact && op.name != "div" && op.name != "reciprocal";
  if (!certain && (op.accuracy == Steps || (!monotone && a.tolerance + b.tolerance > kWidest)))
    return kUnknown;
  const Real exact = op.function(a.value, b.value);
  Real tolerance = 0;
  for (const Real x : ends(a)) {
    for (const Real y : ends(b)) {
      const Real other = op.function(x, y);
      if (other == exact || (certain && std::isnan(other) && std::isnan(exact))) continue;
      if (!std::isfinite(other - exact)) return kUnknown;
      tolerance = std::max(tolerance, std::abs(other - exact));
    }
  }
  // A pole may lie between the ends.
  if (!monotone && tolerance > std::max(kWidest, std::abs(exact) / 4)) return kUnknown;
  if (!std::isfinite(exact)) return op.accuracy == Formula ? kUnknown : Element{exact};
  // A double does not hold an exact result, so rounding it again could be off.
  if (op.accuracy < Library && type == Type::Float64 && static_cast<double>(exact) != exact)
    tolerance += rounding_bound(1, type) * std::abs(exact) / 1024;
  if (op.accuracy >= Library) {
    const Type working = op.name == "add_square" ? type : accumulator_of(type);
    const Real size = std::abs(exact) + (op.accuracy == Formula ? 1 + std::abs(a.value) : 0);
    tolerance = 2 * tolerance +
                rounding_bound(op.name == "add_square" ? 2 : kLibraryRoundings, working) * size +
                smallest_normal(type);
  }
  return rounded(type, exact, tolerance);
}

// Any order of the terms stays within gamma(n) of the sum of their magnitudes. Few bits add up exactly.
Element sum(Type type, const std::vector<Element>& terms) {
  constexpr Real kGrain = 1 << 8;
  Real total = 0;
  Real size = 0;
  Real tolerance = 0;
  bool coarse = true;
  for (const Element& term : terms) {
    total += term.value;
    size += std::abs(term.value) + term.tolerance;
    tolerance += term.tolerance;
    coarse = coarse && term.tolerance == 0 && std::trunc(term.value * kGrain) == term.value * kGrain;
  }
  if (std::isnan(total) && tolerance == 0) return {total};
  if (!std::isfinite(round_to(type, static_cast<double>(size)))) return kUnknown;
  if (coarse && size * kGrain * rounding_bound(1, type) < 1) return {total};
  return rounded(type, total, tolerance + rounding_bound(std::ssize(terms) + 1, type) * size);
}

// Some order of the factors may leave the type's range, if the large ones or the small ones alone do.
Element product(Type type, const std::vector<Element>& terms) {
  constexpr Real kRange = 1e30;
  Real total = 1;
  Real large = 1;
  Real small = 1;
  Real growth = 1 + rounding_bound(std::ssize(terms) + 1, type);
  for (const Element& term : terms) {
    if (!std::isfinite(term.value) || (term.value == 0 && term.tolerance != 0)) return kUnknown;
    total *= term.value;
    if (term.value == 0) continue;
    (std::abs(term.value) > 1 ? large : small) *= std::abs(term.value);
    growth *= 1 + term.tolerance / std::abs(term.value);
  }
  return large * growth < kRange && small * kRange > 1 ? rounded(type, total, std::abs(total) * (growth - 1))
                                                       : kUnknown;
}

}  // namespace

Array Array::build(Type type, Shape shape, const std::function<Element(const Shape&)>& element) {
  Array array{type, std::move(shape)};
  Shape index(array.shape.size());
  for (bool more = true; more;) {
    array.elements.push_back(element(index));
    more = false;
    for (std::size_t d = index.size(); !more && d-- > 0;) {
      index[d] = (index[d] + 1) % array.shape[d];
      more = index[d] != 0;
    }
  }
  return array;
}

const Element& Array::at(const Shape& index) const {
  std::int64_t flat = 0;
  for (std::size_t d = 0; d < shape.size(); ++d) flat = flat * shape[d] + (shape[d] == 1 ? 0 : index[d]);
  return elements.at(flat);
}

Tensor Array::values() const {
  Tensor tensor(type, shape);
  for (std::int64_t i = 0; i < tensor.size(); ++i) {
    const Real value = elements[i].value;
    is_float(type) ? tensor.set(i, static_cast<double>(value))
                   : tensor.set_int(i, static_cast<std::int64_t>(pattern_of(value)));
  }
  return tensor;
}

Tensor Array::tolerances() const {
  Tensor tensor(Type::Float64, shape);
  for (std::int64_t i = 0; i < tensor.size(); ++i) tensor.set(i, static_cast<double>(elements[i].tolerance));
  return tensor;
}

Real real_at(const Tensor& tensor, std::int64_t index) {
  return is_float(tensor.type()) ? tensor.get(index)
                                 : wrapped(tensor.type(), static_cast<std::uint64_t>(tensor.get_int(index)));
}

std::span<const PointwiseOp> pointwise_ops() { return kOps; }

Type accumulator_of(Type type) { return is_float(type) && bits(type) == 16 ? Type::Float32 : type; }

Element apply(const PointwiseOp& op, Type type, Element a, Element b) {
  if (std::isinf(a.tolerance + b.tolerance)) return kUnknown;
  return is_float(type) ? on_floats(op, type, a, b) : Element{on_integers(op, type, a.value, b.value)};
}

Element compare(std::string_view predicate, Element a, Element b) {
  const Real tolerance = a.tolerance + b.tolerance;
  if (tolerance != 0 && !(std::abs(a.value - b.value) > tolerance)) return kUnknown;
  const auto truth = [](bool holds) { return Element{holds ? 1.0L : 0.0L}; };
  if (std::isunordered(a.value, b.value)) return truth(predicate[0] == 'u');
  if (predicate.ends_with("ne") || predicate == "neq") return truth(a.value != b.value);
  if (a.value == b.value) return truth(!predicate.ends_with('t'));
  return truth(predicate[predicate.size() - 2] == (a.value < b.value ? 'l' : 'g'));
}

Element convert(Type from, Type to, Element a) {
  if (std::isinf(a.tolerance)) return kUnknown;
  if (to == Type::Bool) return compare("one", a, {});
  if (is_float(to))
    return rounded(
        to, a.value,
        std::abs(a.value) > 0x1p53L && !is_float(from) ? std::abs(a.value) * 0x1p-52L : a.tolerance);
  if (!is_float(from)) return {wrapped(to, pattern_of(a.value))};
  const Real whole = std::trunc(a.value - a.tolerance);
  const bool defined =
      whole == std::trunc(a.value + a.tolerance) && whole >= min_value(to) && whole <= max_value(to);
  return defined ? Element{whole} : kUnknown;
}

Element reduce(std::string_view mode, Type type, Type accumulator, std::vector<Element> terms) {
  for (Element& term : terms) {
    if (mode == "amax" || mode == "norm1") term = apply(op_named("abs"), type, term, {});
    if (mode == "norm2") term = apply(op_named("mul"), accumulator, term, term);
    if (mode == "mul_no_zeros" && std::abs(term.value) <= term.tolerance)
      term = term.tolerance == 0 ? Element{1} : kUnknown;
  }
  const bool orders = mode == "min" || mode.ends_with("max");
  const PointwiseOp& op = op_named(orders                    ? mode.substr(mode.size() - 3)
                                   : mode.starts_with("mul") ? "mul"
                                                             : "add");
  Element total = terms[0];
  if (is_float(type) && !orders) {
    total = op.name == "mul" ? product(accumulator, terms) : sum(accumulator, terms);
  } else {
    for (std::size_t i = 1; i < terms.size(); ++i) total = apply(op, type, total, terms[i]);
  }
  if (mode == "avg") total = apply(op_named("div"), accumulator, total, {static_cast<Real>(terms.size())});
  if (mode == "norm2") total = apply(op_named("sqrt"), accumulator, total, {});
  return convert(accumulator, type, total);
}

}  // namespace tirproof::detail::sweep
