#include "verify/detail/refute/sizes.h"

#include <algorithm>
#include <cstdlib>
#include <random>

#include "ir/arith/arith.h"

namespace tirproof::detail::refute {
namespace {

using Values = std::vector<std::int64_t>;

constexpr std::size_t kSmallest = 3;
constexpr std::size_t kMaxCandidates = 48;
constexpr std::int64_t kMaxConstant = std::int64_t{1} << 31;

Interval assumed_range(const Problem& problem, const Var& var) {
  Arith arith;
  Substitution wide;
  for (const Var& unknown : problem.unknowns) wide[unknown] = make_var(unknown.name(), Type::Int64);
  for (const Var& size : problem.before.sizes) arith.bind_size(wide[size]);
  const auto widened = [&](const Expr& node) {
    if (node.op() == Op::Cast && is_integer(node.type()) && node.arg(0).type() == Type::Int64)
      return node.arg(0);
    return wide.contains(node) ? wide[node] : node;
  };
  // A second round carries a bound on one variable to those that it bounds.
  for (int round = 0; round < 2; ++round) {
    for (const Expr& condition : problem.assumptions.conditions) arith.assume(rewrite(condition, widened));
  }
  return arith.bounds(wide[var]);
}

/// Faults gather at the edges of tiles and guards, and so near the programs' constants.
Values values_of(const Problem& problem, const Var& var, bool is_size) {
  const Interval range = assumed_range(problem, var);
  const std::int64_t least = is_size
                                 ? std::max<std::int64_t>(range.low, 1)
                                 : std::clamp<std::int64_t>(1, range.low, std::max(range.low, range.high));
  Values values;
  const auto add = [&](std::int64_t value) {
    if (value >= range.low && value <= range.high && std::ranges::count(values, value) == 0)
      values.push_back(value);
  };
  if (std::abs(least) > kMaxConstant) return {least};
  for (const std::int64_t offset :
       is_size ? Values{0, 1, 2, 4, 36, 129} : Values{0, -1, 1, -2, 2, -4, 4, 36, -38})
    add(least + offset);
  if (range.high < kMaxConstant) add(range.high);
  for (const std::int64_t constant : problem.integer_constants) {
    if (constant < -kMaxConstant || constant > kMaxConstant || constant == 0) continue;
    const std::int64_t multiple = (floor_div(least - 1, constant) + 1) * constant;
    for (const std::int64_t value :
         {constant + 1, constant, 2 * constant + 1, multiple, multiple + constant, constant - 1})
      add(value);
    if (!is_size) add(-constant);
  }
  if (values.empty()) values.push_back(least);
  return values;
}

}  // namespace

std::vector<Sizes> candidate_sizes(const Problem& problem, const std::vector<CounterexampleHint>& hints) {
  const std::vector<Var>& unknowns = problem.unknowns;
  std::vector<Values> values;
  std::size_t longest = 1;
  for (std::size_t i = 0; i < unknowns.size(); ++i) {
    values.push_back(values_of(problem, unknowns[i], i < problem.before.sizes.size()));
    longest = std::max(longest, values.back().size());
  }
  std::vector<Sizes> found;
  const auto add = [&](const auto& rank_of, const Sizes& given) {
    Sizes sizes;
    for (std::size_t i = 0; i < unknowns.size(); ++i) {
      const std::string& name = unknowns[i].name();
      sizes[name] = given.contains(name) ? given.at(name) : values[i][rank_of(i) % values[i].size()];
    }
    if (found.size() < kMaxCandidates && std::ranges::count(found, sizes) == 0 &&
        is_admissible(problem, sizes))
      found.push_back(std::move(sizes));
  };
  const auto add_rank = [&](std::size_t rank) {
    add([&](std::size_t) { return rank; }, {});
    for (std::size_t ahead = 0; unknowns.size() > 1 && ahead < unknowns.size() && rank < 2 * kSmallest;
         ++ahead)
      add([&](std::size_t i) { return i == ahead ? rank + 1 : rank; }, {});
  };
  std::size_t rank = 0;
  for (; rank < kSmallest && found.size() < kMaxCandidates / 4; ++rank) add_rank(rank);
  for (const CounterexampleHint& hint : hints) add([](std::size_t) { return std::size_t{0}; }, hint.sizes);
  for (; rank < longest; ++rank) add_rank(rank);
  // Assumptions that tie sizes to each other may have refused all of those.
  constexpr int kDraws = 4000;
  std::minstd_rand random;
  for (int draw = 0; unknowns.size() > 1 && draw < kDraws && found.size() < kMaxCandidates; ++draw)
    add([&](std::size_t) { return random() % (draw / 8 + 2); }, {});
  return found;
}

bool is_admissible(const Problem& problem, const Sizes& sizes) {
  for (std::size_t i = 0; i < problem.unknowns.size(); ++i) {
    const Var& var = problem.unknowns[i];
    const std::int64_t value = sizes.at(var.name());
    if (value < (i < problem.before.sizes.size() ? 1 : min_value(var.type())) ||
        value > max_value(var.type()))
      return false;
  }
  const ExprMap<interp::Value> variables = problem.variables_at(sizes);
  for (const Param& param : problem.before.params) {
    if (!param.buffer) continue;
    const auto is_negative = [&](const Expr& extent) {
      return interp::constant_value(extent, variables).bits < 0;
    };
    if (std::ranges::any_of(param.buffer->shape, is_negative)) return false;
  }
  return problem.admits(variables);
}

bool must_not_overflow(const Problem& problem, const Sizes& sizes) {
  return std::ranges::all_of(problem.unknowns, [&](const Var& var) {
    const std::int64_t value = sizes.at(var.name());
    const Interval range = assumed_range(problem, var);
    return (value >= -1 && value <= 1) ||
           (value > 0 ? range.high < max_value(var.type()) : range.low > min_value(var.type()));
  });
}

bool agrees_with(const Sizes& sizes, const CounterexampleHint& hint) {
  return std::ranges::all_of(hint.sizes, [&](const auto& size) {
    return !sizes.contains(size.first) || sizes.at(size.first) == size.second;
  });
}

}  // namespace tirproof::detail::refute
