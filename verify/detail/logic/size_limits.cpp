// Interval arithmetic, which also knows a limit on the product of each buffer's extents. An index is first
// bounded by a polynomial in the sizes, so that `i * m + j` is seen to be below `n * m`.
#include "verify/detail/logic/size_limits.h"

#include <algorithm>

#include "verify/detail/logic/interval.h"
#include "verify/detail/logic/term.h"

namespace tirproof::detail::proof {

void SizeLimits::add_buffer(const TermList& shape) {
  if (std::ranges::all_of(shape, &Node::is_constant) || std::ranges::count(shapes_, shape) > 0) return;
  shapes_.push_back(shape);
  evaluated_.clear();
  const auto may_be_empty = [](Term extent) { return extent->range.low < 1; };
  const auto empty = std::ranges::count_if(shape, may_be_empty);
  Product whole{.most = kElements};
  for (const Term extent : shape) {
    // An empty buffer says nothing of its other extents.
    if (empty == (may_be_empty(extent) ? 1 : 0)) limit(extent, kElements);
    const Linear parts(extent);
    const bool at_least_atom = parts.parts.size() == 1 && parts.parts[0].scale > 0 && parts.constant >= 0;
    if (extent->is_constant() && extent->number > 0) whole.most /= extent->number;
    if (!at_least_atom) continue;
    whole.most /= parts.parts[0].scale;
    for (const Term factor : factors_of(parts.parts[0].atom)) whole.factors.push_back(factor);
  }
  if (empty > 0 || std::ranges::any_of(whole.factors, may_be_empty)) return;
  for (const Term factor : whole.factors) limit(factor, whole.most);
  products_.push_back(std::move(whole));
}

void SizeLimits::add_size(Term size, std::int64_t most) {
  sizes_.emplace_back(size, most);
  limit(size, most);
}

void SizeLimits::add_primed(Term primed, Term original) {
  if (const auto count = counts_.find(original); count != counts_.end()) add_counter(primed, count->second);
}

void SizeLimits::limit(Term integer, std::int64_t most) {
  if (integer->is_constant() || is_infinite(most)) return;
  // Limits that leave no value would show anything.
  most = std::max(most, integer->range.low);
  const auto [known, is_new] = most_.try_emplace(integer, most);
  if (!is_new && known->second <= most) return;
  known->second = most;
  if (integer->kind == Kind::Quotient && integer->args[1]->is_constant())
    limit(integer->args[0], saturating_product(most + 1, integer->args[1]->number));
  for (std::size_t i = 0; integer->kind == Kind::Sum && i < integer->args.size(); ++i) {
    const Interval rest = Linear(integer).add(integer->args[i], -integer->scales[i]).range();
    const Interval room = point(most) + rest * point(-1);
    if (integer->scales[i] > 0) limit(integer->args[i], (room / point(integer->scales[i])).high);
  }
}

Interval SizeLimits::range_of(Term integer) {
  Interval range = evaluate(integer);
  if (const Term top = terms_.bound(integer, true)) range.high = std::min(range.high, evaluate(top).high);
  if (const Term bottom = terms_.bound(integer, false)) range.low = std::max(range.low, evaluate(bottom).low);
  return range;
}

Interval SizeLimits::evaluate(Term integer) {
  if (!integer->has(kSize)) return integer->range;
  if (const auto known = evaluated_.find(integer); known != evaluated_.end()) return known->second;
  const auto args = integer->args;
  const auto divisor = [&] {
    const Interval range = evaluate(args[1]);
    return Interval{std::max<std::int64_t>(range.low, 1), std::max<std::int64_t>(range.high, 1)};
  };
  Interval range;
  switch (integer->kind) {
  case Kind::Variable: {
    const auto count = counts_.find(integer);
    const Term extent = count != counts_.end() ? count->second : integer->extent;
    if (extent) range.high = std::max<std::int64_t>((evaluate(extent) + point(-1)).high, 0);
    break;
  }
  case Kind::Sum:
    range = point(integer->number);
    for (std::size_t i = 0; i < args.size(); ++i)
      range = range + evaluate(args[i]) * point(integer->scales[i]);
    break;
  case Kind::Product: range = evaluate_product({args.begin(), args.end()}); break;
  case Kind::Quotient: range = evaluate(args[0]) / divisor(); break;
  case Kind::Remainder: range = {0, (divisor() + point(-1)).high}; break;
  case Kind::Minimum: {
    const Interval a = evaluate(args[0]), b = evaluate(args[1]);
    range = {std::min(a.low, b.low), std::min(a.high, b.high)};
    break;
  }
  case Kind::Choice: range = join(evaluate(args[1]), evaluate(args[2])); break;
  default: break;
  }
  if (const auto most = most_.find(integer); most != most_.end())
    range.high = std::min(range.high, most->second);
  return evaluated_[integer] = meet(range, integer->range);
}

// Each round takes out the factors that one buffer has most of.
Interval SizeLimits::evaluate_product(TermList factors) {
  Interval apart = point(1), together = point(1);
  for (const Term factor : factors) apart = apart * evaluate(factor);
  while (true) {
    TermList fewest = factors;
    std::int64_t most = 0;
    for (const Product& product : products_) {
      TermList rest = factors;
      for (const Term factor : product.factors) {
        if (const auto own = std::ranges::find(rest, factor); own != rest.end()) rest.erase(own);
      }
      if (std::pair(rest.size(), product.most) >= std::pair(fewest.size(), most)) continue;
      fewest = std::move(rest);
      most = product.most;
    }
    if (fewest.size() + 2 > factors.size()) break;
    together = together * Interval{1, std::max<std::int64_t>(most, 1)};
    factors = std::move(fewest);
  }
  for (const Term factor : factors) together = together * evaluate(factor);
  return meet(apart, together);
}

Term SizeLimits::condition() {
  TermList all;
  for (const auto& [size, most] : sizes_) all.push_back(terms_.at_most(size, terms_.constant(most)));
  for (const TermList& shape : shapes_) {
    Term count = terms_.constant(1);
    for (const Term extent : shape) count = terms_.multiply(count, extent);
    all.push_back(terms_.less(count, terms_.constant(kElements)));
  }
  return terms_.all(all);
}

}  // namespace tirproof::detail::proof
