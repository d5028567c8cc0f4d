// Conditions, with every negation pushed to the comparisons.
#include <algorithm>
#include <array>

#include "verify/detail/logic/interval.h"
#include "verify/detail/logic/term.h"

namespace tirproof::detail::proof {
namespace {

Linear divided(Linear linear, std::int64_t divisor) {
  for (Linear::Part& part : linear.parts) part.scale /= divisor;
  linear.constant = floor_div(linear.constant, divisor);
  return linear;
}

/// Whether `goal >= 0` follows from `known >= 0` and the variables' ranges.
bool follows(Term known, Term goal) {
  if ((known->variables & goal->variables) == 0) return false;
  const Linear wanted(goal), have(known);
  const std::int64_t times = wanted.scale_of(have.parts[0].atom) / have.parts[0].scale;
  return times > 0 && Linear(goal).add(known, -times).range().low >= 0;
}

}  // namespace

// A test of a choice between two constants is a test of its condition.
Term Terms::by_choice(Term a, bool (*test)(std::int64_t)) {
  const Linear linear(a);
  if (linear.parts.size() != 1 || linear.parts[0].atom->kind != Kind::Choice) return nullptr;
  const auto& [atom, factor] = linear.parts[0];
  if (!atom->args[1]->is_constant() || !atom->args[2]->is_constant()) return nullptr;
  const auto holds = [&](Term arm) {
    return flag(test(Linear(constant(linear.constant)).add(arm, factor).constant));
  };
  return either(both(atom->args[0], holds(atom->args[1])), both(negate(atom->args[0]), holds(atom->args[2])));
}

Term Terms::non_negative(Term a) {
  if (a->is_constant()) return flag(a->number >= 0);
  if (const auto known = signs_.find(a->id); known != signs_.end()) return known->second;
  const Term result = rewritten(Kind::NonNegative, {a}, simplify_non_negative(a));
  return signs_[a->id] = result;
}

Term Terms::simplify_non_negative(Term a) {
  if (surely_non_negative(a)) return true_;
  if (relaxed_range(a).high < 0 ||
      (a->has(kSize) && surely_non_negative(sum(Linear(a, -1).add(constant(-1))))))
    return false_;
  if (const Term chosen = by_choice(a, [](std::int64_t x) { return x >= 0; })) return chosen;
  const Linear linear(a);
  if (linear.content() > 1) return non_negative(sum(divided(linear, linear.content())));
  // t // c + x >= 0 exactly when t + c x >= 0, and x - t // c >= 0 when c x + c - 1 - t >= 0.
  const auto is_quotient = [](const Linear::Part& part) {
    return part.atom->kind == Kind::Quotient && part.atom->has(kLoop);
  };
  if (std::ranges::count_if(linear.parts, is_quotient) == 1) {
    const auto [atom, sign] = *std::ranges::find_if(linear.parts, is_quotient);
    const Term rest = plain_sum(Linear(a).add(atom, -sign)), by = atom->args[1];
    if (std::abs(sign) == 1 && (by->is_constant() || !rest->has(kLoop))) {
      Linear cleared = Linear(multiply(rest, by)).add(atom->args[0], sign);
      if (sign < 0) cleared.add(by).add(constant(-1));
      const Term simpler = sum(std::move(cleared));
      if (by->has(kSize) || simpler->weight < a->weight) return non_negative(simpler);
    }
  }
  return a->range.high == 0 ? zero(a) : make(Kind::NonNegative, {a});
}

Term Terms::zero(Term a) {
  if (a->is_constant()) return flag(a->number == 0);
  const Linear linear(a);
  const std::int64_t content = linear.content();
  if (a->range.low > 0 || a->range.high < 0 || linear.constant % content != 0)
    return rewritten(Kind::Zero, {a}, false_);
  if (const Term chosen = by_choice(a, [](std::int64_t x) { return x == 0; })) return chosen;
  return make(Kind::Zero, {plain_sum(divided(linear, linear.parts[0].scale < 0 ? -content : content))});
}

Term Terms::equal(std::span<const Term> a, std::span<const Term> b) {
  TermList conditions;
  for (std::size_t i = 0; i < a.size(); ++i) conditions.push_back(equal(a[i], b[i]));
  return all(conditions);
}

Term Terms::within(const TermList& index, const TermList& shape) {
  TermList conditions;
  for (std::size_t i = 0; i < index.size(); ++i) conditions.push_back(within(index[i], shape[i]));
  return all(conditions);
}

Term Terms::in_range(const TermList& variables, std::span<const Term> values) {
  TermList conditions;
  for (std::size_t i = 0; i < variables.size(); ++i) {
    const Term variable = variables[i], value = values[i];
    if (variable == value) continue;
    if (!is_infinite(variable->range.low))
      conditions.push_back(at_most(constant(variable->range.low), value));
    if (variable->extent) {
      conditions.push_back(less(value, variable->extent));
    } else if (!is_infinite(variable->range.high)) {
      conditions.push_back(at_most(value, constant(variable->range.high)));
    }
  }
  return all(conditions);
}

Term Terms::lexically_less(std::span<const Term> a, std::span<const Term> b) {
  Term result = false_;
  for (std::size_t i = a.size(); i-- > 0;) result = either(less(a[i], b[i]), both(equal(a[i], b[i]), result));
  return result;
}

Term Terms::negate(Term condition) {
  if (condition->kind == Kind::Flag) return flag(condition->is_false());
  if (const auto known = negations_.find(condition->id); known != negations_.end()) return known->second;
  const Term first = condition->args[0];
  Term result = nullptr;
  if (condition->kind == Kind::NonNegative) {
    result = less(first, constant(0));
  } else if (condition->kind == Kind::NonZero) {
    result = zero(first);
  } else if (condition->kind == Kind::Zero) {
    result = first->range.low == 0    ? less(constant(0), first)
             : first->range.high == 0 ? less(first, constant(0))
                                      : make(Kind::NonZero, {first});
  } else {
    TermList opposites;
    for (const Term arg : condition->args) opposites.push_back(negate(arg));
    result = condition->kind == Kind::All ? any(opposites) : all(opposites);
  }
  return negations_[condition->id] = result;
}

Term Terms::junction(Kind kind, const TermList& conditions) {
  const Term neutral = flag(kind == Kind::All), decisive = flag(kind != Kind::All);
  std::array<std::byte, 512> room;
  std::pmr::monotonic_buffer_resource stack(room.data(), room.size());
  std::pmr::vector<Term> operands(&stack);
  operands.reserve(16);
  for (const Term condition : conditions) {
    if (condition == decisive) return decisive;
    if (condition->kind == kind) {
      operands.insert(operands.end(), condition->args.begin(), condition->args.end());
    } else if (condition != neutral) {
      operands.push_back(condition);
    }
  }
  std::ranges::sort(operands, {}, &Node::id);
  operands.erase(std::unique(operands.begin(), operands.end()), operands.end());
  if (operands.size() <= 1) return operands.empty() ? neutral : operands[0];
  for (const Term operand : operands) {
    const auto opposite = negations_.find(operand->id);
    if (opposite != negations_.end() &&
        std::ranges::binary_search(operands, opposite->second->id, {}, &Node::id)) {
      return decisive;
    }
  }
  return intern({.kind = kind, .args = operands});
}

Term Terms::given(Term known, Term condition) {
  if (known->is_true() || condition->kind == Kind::Flag) return condition;
  const TermList facts = conjuncts_of(known);
  TermList open = conjuncts_of(condition);
  std::erase_if(open, [&](Term goal) {
    return std::ranges::any_of(facts, [&](Term fact) {
      if (fact == goal) return true;
      const bool comparable = fact->kind == Kind::NonNegative && goal->kind == Kind::NonNegative;
      if (!comparable || !follows(fact->args[0], goal->args[0])) return false;
      if (rewrites) rewrites->push_back(make(Kind::Any, {negate(fact), goal}, {}, -1));
      return true;
    });
  });
  return all(open);
}

Term Terms::implies(Term a, Term b) {
  if (a->is_false()) return true_;
  b = given(a, b);
  return b->is_true() ? b : either(negate(a), b);
}

TermList conjuncts_of(Term condition) {
  if (condition->kind == Kind::All) return {condition->args.begin(), condition->args.end()};
  return condition->is_true() ? TermList{} : TermList{condition};
}

}  // namespace tirproof::detail::proof
