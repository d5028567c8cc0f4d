// What Tile 13.1 has no op for. erf and atan2 become polynomials that are as precise as their type.
#include <cmath>
#include <numbers>
#include <vector>

#include "backends/tile/detail/arithmetic.h"
#include "ir/core/calls.h"

namespace tirproof::detail::tile {
namespace {

using Real = long double;

Expr select(const Expr& condition, const Expr& a, const Expr& b) {
  return make_choice(Op::Select, condition, a, b);
}
Expr number(Real value, const Expr& like) { return make_float(static_cast<double>(value), like.type()); }
Expr magnitude(const Expr& x) { return make_pure_call("fabs", {x}); }

Expr sign_bit(const Expr& x) {
  const Type pattern = x.type() == Type::Float64 ? Type::Int64 : Type::Int32;
  return lt(make_call("reinterpret", pattern, {x}), make_int(0, pattern));
}

Expr with_sign_of(const Expr& sign, const Expr& value) {
  return select(sign_bit(sign), value * number(-1, value), value);
}

struct Fit {
  Real (*function)(Real);
  Real low;
  Real high;
  std::size_t float32_terms;
  std::size_t float64_terms;
};

// The polynomial through the function at the Chebyshev nodes of its range, in powers of u in [-1, 1].
std::vector<Real> interpolate(const Fit& fit, std::size_t terms) {
  std::vector<Real> sum(terms);
  std::vector<Real> previous(terms + 1);
  std::vector<Real> chebyshev(terms + 1);
  chebyshev[0] = 1;
  for (std::size_t k = 0; k < terms; ++k) {
    const Real factor = k == 0 ? 1 : 2;
    Real weight = 0;
    for (std::size_t node = 0; node < terms; ++node) {
      const Real angle = std::numbers::pi_v<Real> * (node + 0.5L) / terms;
      const Real x = fit.low + (fit.high - fit.low) * (std::cos(angle) + 1) / 2;
      weight += fit.function(x) * std::cos(k * angle) * factor / terms;
    }
    // T[k+1] = 2u T[k] - T[k-1]
    std::vector<Real> next(terms + 1);
    for (std::size_t power = 0; power <= k + 1; ++power) {
      if (power <= k) sum[power] += weight * chebyshev[power];
      next[power] = (power > 0 ? factor * chebyshev[power - 1] : 0) - previous[power];
    }
    previous = std::exchange(chebyshev, std::move(next));
  }
  return sum;
}

Expr approximate(const Fit& fit, const Expr& x) {
  const std::vector<Real> powers =
      interpolate(fit, x.type() == Type::Float64 ? fit.float64_terms : fit.float32_terms);
  const Expr u = (x - number((fit.low + fit.high) / 2, x)) * number(2 / (fit.high - fit.low), x);
  Expr horner;
  for (auto power = powers.rbegin(); power != powers.rend(); ++power)
    horner = horner ? horner * u + number(*power, x) : number(*power, x);
  return horner;
}

// Below 1, x P(x^2). Above, 1 - exp(-x^2) Q(1 / x); past 6 the second term is lost in the rounding.
Expr error_function(const Expr& x) {
  constexpr Fit kNear{[](Real square) { return std::erf(std::sqrt(square)) / std::sqrt(square); }, 0, 1, 7,
                      13};
  constexpr Fit kFar{[](Real t) { return std::erfc(1 / t) * std::exp(1 / (t * t)); }, 1.0L / 6, 1, 9, 24};
  const Expr one = number(1, x);
  const Expr tail = make_pure_call("exp", {x * x * number(-1, x)}) * approximate(kFar, one / magnitude(x));
  return select(lt(magnitude(x), one), x * approximate(kNear, x * x), with_sign_of(x, one - tail));
}

// The angle within the first octant is z P(z^2), which is then reflected.
Expr arc_tangent(const Expr& y, const Expr& x) {
  constexpr Fit kOctant{[](Real square) { return std::atan(std::sqrt(square)) / std::sqrt(square); }, 0, 1,
                        10, 22};
  const Expr rise = magnitude(y);
  const Expr run = magnitude(x);
  const Expr steep = gt(rise, run);
  const Expr zero = number(0, x);
  // Two zeros or two infinities have no quotient.
  const Expr z = select(eq(rise, run), select(eq(run, zero), zero, number(1, x)),
                        select(steep, run, rise) / select(steep, rise, run));
  const Expr octant = z * approximate(kOctant, z * z);
  const Expr quadrant = select(steep, number(std::numbers::pi / 2, x) - octant, octant);
  return with_sign_of(y, select(sign_bit(x), number(std::numbers::pi, x) - quadrant, quadrant));
}

Expr floored_remainder(const Expr& a, const Expr& b) {
  const Expr zero = make_int(0, a.type());
  const Expr rest = make_binary(Op::Mod, a, b);
  const Expr other_sign =
      b.as_int().value_or(0) > 0 ? lt(rest, zero) : select(lt(b, zero), gt(rest, zero), lt(rest, zero));
  return select(other_sign, rest + b, rest);
}

}  // namespace

Expr expansion_of(const Expr& expr) {
  if (expr.op() == Op::FloorMod && is_signed(expr.type())) return floored_remainder(expr.arg(0), expr.arg(1));
  if (expr.op() != Op::Call || expr.args().empty()) return {};
  const Expr& x = expr.arg(0);
  const std::string& name = expr.name();
  if (name == "isnan") return make_binary(Op::Ne, x, x);
  const PureCall* call = find_pure_call(name);
  if (call == nullptr || call->kind != CallKind::Maths) return {};
  if (bits(expr.type()) == 16) {
    std::vector<Expr> wide;
    for (const Expr& arg : expr.args()) wide.push_back(cast(Type::Float32, arg));
    return cast(expr.type(), make_pure_call(name, std::move(wide)));
  }
  if (name == "sigmoid") return number(1, x) / (number(1, x) + make_pure_call("exp", {x * number(-1, x)}));
  if (name == "erf") return error_function(x);
  return name == "atan2" ? arc_tangent(x, expr.arg(1)) : Expr();
}

}  // namespace tirproof::detail::tile
