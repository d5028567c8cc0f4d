// Quotients and remainders. A digit is kept as `(t // c) % m`, and a sum of adjacent digits is put together
// again, so that an index taken apart into loop values comes back as it was.
#include <algorithm>
#include <numeric>

#include "verify/detail/logic/interval.h"
#include "verify/detail/logic/term.h"

namespace tirproof::detail::proof {
namespace {

std::uint64_t key_of(Term a, Term b) { return std::uint64_t{a->id} << 32U | b->id; }

/// a = factor * coarse + fine, where 0 <= fine < factor.
struct Factoring {
  std::int64_t factor;
  Linear coarse;
  Linear fine;
};

/// With the largest factor that also divides the divisor.
std::optional<Factoring> factor_out(Term a, Term divisor) {
  const Linear whole(a), by(divisor);
  const std::int64_t content = std::gcd(by.content(), by.constant);
  std::optional<Factoring> best;
  for (const Linear::Part& leader : whole.parts) {
    std::int64_t factor = content;
    for (const Linear::Part& part : whole.parts) {
      if (std::abs(part.scale) >= std::abs(leader.scale)) factor = std::gcd(factor, part.scale);
    }
    if (factor <= (best ? best->factor : 1)) continue;
    Factoring found{.factor = factor};
    found.fine.constant = whole.constant;
    for (const auto& [atom, scale] : whole.parts) {
      scale % factor == 0 ? found.coarse.add(atom, scale / factor) : found.fine.add(atom, scale);
    }
    const Interval periods = found.fine.range() / point(factor);
    if (periods.low != periods.high) continue;
    found.coarse.constant = periods.low;
    found.fine.constant -= periods.low * factor;
    best = std::move(found);
  }
  return best;
}

bool is_division(Term atom) { return atom->kind == Kind::Quotient || atom->kind == Kind::Remainder; }
bool is_bare_quotient(const Linear::Part& part) {
  return part.atom->kind == Kind::Quotient && part.scale == 1;
}

}  // namespace

// a = quotient * divisor + remainder, with the parts that are plain multiples in the quotient.
Terms::Division Terms::take_multiples(Term a, Term divisor) {
  const Linear whole(a);
  Linear multiples;
  if (divisor->is_constant()) {
    Linear rest;
    multiples.constant = floor_div(whole.constant, divisor->number);
    rest.constant = floor_mod(whole.constant, divisor->number);
    for (const auto& [atom, factor] : whole.parts) {
      factor % divisor->number == 0 ? multiples.add(atom, factor / divisor->number) : rest.add(atom, factor);
    }
    return {plain_sum(multiples), plain_sum(rest)};
  }
  const Linear by(divisor);
  const Linear::Part leader = *std::ranges::max_element(
      by.parts, {}, [](const Linear::Part& part) { return factors_of(part.atom).size(); });
  const TermList needed = factors_of(leader.atom);
  const auto by_id = [](Term x, Term y) { return x->id < y->id; };
  for (const auto& [atom, factor] : whole.parts) {
    const TermList present = factors_of(atom);
    if (factor % leader.scale != 0 || !std::ranges::includes(present, needed, by_id)) continue;
    TermList others;
    std::ranges::set_difference(present, needed, std::back_inserter(others), by_id);
    multiples.add(monomial(std::move(others)), factor / leader.scale);
  }
  const Term times = plain_sum(multiples);
  const Linear rest = Linear(a).add(multiply(times, divisor), -1);
  if (rest.weight() >= whole.weight()) return {constant(0), a};
  return {times, plain_sum(rest)};
}

Term Terms::exact_quotient(Term a, Term divisor) {
  const Division division = take_multiples(a, divisor);
  return division.remainder->is(0) ? division.quotient : nullptr;
}

// The quotient, if it is the same constant throughout.
Term Terms::period_of(Term a, Term divisor) {
  const Interval periods = a->range / divisor->range;
  if (periods.low == periods.high) return constant(periods.low);
  if (!a->has(kSize) && !divisor->has(kSize)) return nullptr;
  const auto inside = [&](Term x) { return surely_non_negative(x) && less(x, divisor)->is_true(); };
  if (inside(a)) return constant(0);
  return a->range.high < 0 && inside(add(a, divisor)) ? constant(-1) : nullptr;
}

Term Terms::positive(Term divisor) {
  if (divisor->range.low >= 1) return divisor;
  return divisor->range.high <= 1 ? constant(1)
                                  : scale(make(Kind::Minimum, {constant(-1), scale(divisor, -1)},
                                               {scale(divisor, -1)->range.low, -1}),
                                          -1);
}

Term Terms::quotient(Term a, Term divisor) {
  divisor = positive(divisor);
  if (divisor->is(1)) return a;
  if (a->is_constant() && divisor->is_constant()) return constant(floor_div(a->number, divisor->number));
  if (const auto known = quotients_.find(key_of(a, divisor)); known != quotients_.end()) return known->second;
  const Division division = take_multiples(a, divisor);
  const Term result = add(division.quotient, divide(division.remainder, divisor));
  return quotients_[key_of(a, divisor)] = rewritten(Kind::Quotient, {a, divisor}, result);
}

// (g x + t % (g m)) // (g c) = (x + (t // g) % m) // c, as it would be had the division been made in two
// steps.
Term Terms::divide_in_two_steps(Term a, Term divisor) {
  const Linear linear(a);
  for (const auto& [digit, own_scale] : linear.parts) {
    if (digit->kind != Kind::Remainder || own_scale != 1 || !digit->args[1]->is_constant() ||
        !divisor->is_constant())
      continue;
    const std::int64_t factor = std::gcd(std::gcd(divisor->number, digit->args[1]->number),
                                         std::gcd(Linear(a).add(digit, -1).content(), linear.constant));
    if (factor == 1 || factor == divisor->number) continue;
    const Term first = quotient(a, constant(factor));
    if (std::ranges::none_of(Linear(first).parts, is_bare_quotient))
      return quotient(first, constant(divisor->number / factor));
  }
  return nullptr;
}

Term Terms::divide(Term a, Term divisor) {
  if (const Term period = period_of(a, divisor)) return period;
  // (g x + y) // (g m) = x // m, if 0 <= y < g
  if (const auto parts = factor_out(a, divisor)) {
    return quotient(sum(parts->coarse), exact_quotient(divisor, constant(parts->factor)));
  }
  // (t % (c m)) // c = (t // c) % m
  if (a->kind == Kind::Remainder) {
    const Term modulus = exact_quotient(a->args[1], divisor);
    if (modulus && modulus->range.low >= 1) return remainder(quotient(a->args[0], divisor), modulus);
  }
  if (const Term coarser = divide_in_two_steps(a, divisor)) return coarser;
  // (x + y // d) // c = (d x + y) // (d c)
  const Linear linear(a);
  if (std::ranges::count_if(linear.parts, is_bare_quotient) == 1) {
    const Term inner = std::ranges::find_if(linear.parts, is_bare_quotient)->atom;
    const Term by = inner->args[1];
    if (a == inner || (by->is_constant() && inner->has(kLoop))) {
      return quotient(add(multiply(subtract(a, inner), by), inner->args[0]), multiply(by, divisor));
    }
  }
  Interval range = a->range / divisor->range;
  if (a->has(kLoop) && divisor->has(kSize) && !divisor->has(kLoop | kData)) {
    if (const Term top = bound(a, true))
      range.high = std::min(range.high, quotient(top, divisor)->range.high);
  }
  return range.low == range.high ? constant(range.low) : make(Kind::Quotient, {a, divisor}, range);
}

Term Terms::remainder(Term a, Term divisor) {
  divisor = positive(divisor);
  if (divisor->is(1)) return constant(0);
  if (a->is_constant() && divisor->is_constant()) return constant(floor_mod(a->number, divisor->number));
  if (const auto known = remainders_.find(key_of(a, divisor)); known != remainders_.end())
    return known->second;
  const Term result = reduce(take_multiples(a, divisor).remainder, divisor);
  return remainders_[key_of(a, divisor)] = rewritten(Kind::Remainder, {a, divisor}, result);
}

Term Terms::reduce(Term a, Term divisor) {
  if (const Term period = period_of(a, divisor)) return subtract(a, multiply(period, divisor));
  // (g x + y) % (g m) = g (x % m) + y, if 0 <= y < g
  if (auto parts = factor_out(a, divisor)) {
    const Term coarse = remainder(sum(parts->coarse), exact_quotient(divisor, constant(parts->factor)));
    return plain_sum(parts->fine.add(coarse, parts->factor));
  }
  // (x + k (t % m)) % c = (x + k t) % c, if c divides k m
  for (const auto& [atom, factor] : Linear(a).parts) {
    if (atom->kind == Kind::Remainder && exact_quotient(scale(atom->args[1], factor), divisor)) {
      return remainder(sum(Linear(a).add(atom, -factor).add(atom->args[0], factor)), divisor);
    }
  }
  const std::int64_t top = (divisor->range + point(-1)).high;
  return make(Kind::Remainder, {a, divisor}, {0, a->range.low >= 0 ? std::min(top, a->range.high) : top});
}

// c (u % m) + t % c = (c u + t % c) % (c m), which helps if the inner sum joins.
bool Terms::rejoin_digits(Linear& linear, Linear::Part low) {
  const Term base = low.atom->args[1];
  for (const auto& [atom, factor] : linear.parts) {
    for (const Term high : factors_of(atom)) {
      if (high->kind != Kind::Remainder || high == low.atom) continue;
      const Linear expected(multiply(base, high), low.scale);
      if (expected.parts.size() != 1 || expected.parts[0].atom != atom || expected.parts[0].scale != factor)
        continue;
      const Term inner = add(multiply(base, high->args[0]), low.atom);
      if (Linear(inner).scale_of(low.atom) != 0) continue;
      Linear joined = linear;
      joined.add(low.atom, -low.scale).add(atom, -factor);
      joined.add(remainder(inner, multiply(base, high->args[1])), low.scale);
      if (joined.weight() >= linear.weight()) continue;
      linear = std::move(joined);
      return true;
    }
  }
  return false;
}

// Uses t = c (t // c) + t % c wherever that makes the sum smaller.
bool Terms::rejoin(Linear& linear) {
  constexpr int kMaxDepth = 12;
  const auto divides = [](const Linear::Part& part) {
    return is_division(part.atom) ||
           (part.atom->kind == Kind::Product && std::ranges::any_of(part.atom->args, is_division));
  };
  if (rejoin_depth_ >= kMaxDepth || std::ranges::none_of(linear.parts, divides)) return false;
  // The part is `factor * (whole - other)`. One of the two must cancel, or the digits would only be blurred.
  const auto improve = [&](Linear::Part part, Term whole, Term other, std::int64_t factor) {
    Linear candidate = linear;
    candidate.add(part.atom, -part.scale).add(whole, factor).add(other, -factor);
    const auto remains = [&](const Linear::Part& own) { return candidate.scale_of(own.atom) != 0; };
    const auto blurs = [&](const Linear::Part& own) {
      return divides(own) && remains(own) && Linear(whole).scale_of(own.atom) == 0;
    };
    if (candidate.weight() >= linear.weight()) return false;
    if (std::ranges::any_of(Linear(other).parts, blurs) && std::ranges::any_of(Linear(whole).parts, remains))
      return false;
    linear = std::move(candidate);
    return true;
  };
  const auto try_part = [&](Linear::Part part) {
    const TermList factors = factors_of(part.atom);
    for (std::size_t i = 0; i < factors.size(); ++i) {
      if (!is_division(factors[i])) continue;
      const Term whole = factors[i]->args[0], by = factors[i]->args[1];
      TermList rest = factors;
      rest.erase(rest.begin() + static_cast<std::ptrdiff_t>(i));
      const Term others = monomial(std::move(rest));
      if (factors[i]->kind == Kind::Remainder) {
        const auto times_others = [&](Term term) { return others->is(1) ? term : multiply(term, others); };
        if (improve(part, times_others(whole), times_others(multiply(by, quotient(whole, by))), part.scale))
          return true;
      } else if (by->is_constant() && others->is(1) && part.scale % by->number == 0) {
        if (improve(part, whole, remainder(whole, by), part.scale / by->number)) return true;
      }
    }
    return part.atom->kind == Kind::Remainder && rejoin_digits(linear, part);
  };
  ++rejoin_depth_;
  bool changed = false;
  for (std::size_t i = 0; i < linear.parts.size() && !changed; ++i) {
    changed = divides(linear.parts[i]) && try_part(linear.parts[i]);
  }
  --rejoin_depth_;
  return changed;
}

}  // namespace tirproof::detail::proof
