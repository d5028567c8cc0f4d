// Compares what two executions leave in the parameters, element by element.
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <numeric>

#include "support/scoped_value.h"
#include "verify/detail/execution/execution.h"
#include "verify/detail/logic/folds.h"

namespace tirproof::detail::proof {
namespace {

/// Gives values that are equal in the sense of `equivalence` one term.
class NormalForms {
public:
  NormalForms(Obligations& obligations, Equivalence equivalence)
      : obligations_(obligations), terms_(obligations.terms), exact_(equivalence == Equivalence::Exact) {}

  Term of(Term value) {
    if (value->kind != Kind::Operation && value->kind != Kind::Case) return value;
    if (const auto known = known_.find(value); known != known_.end()) return known->second;
    if (++depth_ > kMaxDepth)
      throw OpenObligation("VALUE: the values are nested too deeply", UnknownReason::Budget);
    const auto combiner = combiner_of(value);
    const Term result =
        combiner && !(exact_ && is_float(value->type)) ? regrouped(*combiner, value) : rebuilt(value);
    --depth_;
    return known_[value] = result;
  }

private:
  static constexpr int kMaxDepth = 8000;

  bool is_idle(Combiner combiner, Term value) {
    return !value->has(kData) && is_identity(obligations_.definitions, combiner, value)->is_true();
  }

  /// Whether a value is a sum that starts at +0, and so is never -0.
  bool is_sum_from_zero(Term value) {
    return value == terms_.literal(value->type, 0) || from_zero_.contains(value);
  }

  Term rebuilt(Term value) {
    TermList args;
    for (const Term arg : value->args) args.push_back(of(arg));
    if (value->kind == Kind::Case) return terms_.rebuild(value, args);
    if (value->op == Op::Add || value->op == Op::Mul) std::ranges::sort(args, {}, &Node::id);
    const Term result = terms_.rebuild(value, args);
    for (std::size_t side = 0; value->op == Op::Add && side < 2; ++side) {
      if (!is_sum_from_zero(args[side])) continue;
      if (is_idle(Combiner::Add, args[1 - side])) return args[side];
      from_zero_.insert(result);
    }
    return result;
  }

  Term regrouped(Combiner combiner, Term value) {
    TermList operands, open{value};
    while (!open.empty()) {
      if (++steps_ % 4096 == 0) obligations_.check_deadline();
      if (steps_ > 50'000'000)
        throw OpenObligation("VALUE: the sums have too many operands", UnknownReason::Budget);
      const Term next = open.back();
      open.pop_back();
      if (combiner_of(next) == combiner) {
        open.insert(open.end(), next->args.begin(), next->args.end());
      } else if (!is_idle(combiner, next)) {
        operands.push_back(of(next));
      }
    }
    if (operands.empty())
      return combiner == Combiner::Add ? terms_.cast(value->type, terms_.integer(Type::Int32, 0)) : value;
    std::ranges::sort(operands, {}, &Node::id);
    if (is_idempotent(combiner))
      operands.erase(std::unique(operands.begin(), operands.end()), operands.end());
    if (operands.size() == 1) return operands[0];
    // A product of constants may be padding in a sum round it.
    if (!value->has(kData)) return rebuilt(value);
    return terms_.operation(Op::Call, value->type, operands,
                            fmt::format("combined {}", fmt::underlying(combiner)));
  }

  Obligations& obligations_;
  Terms& terms_;
  bool exact_;
  std::unordered_map<Term, Term> known_;
  std::unordered_set<Term> from_zero_;
  int depth_ = 0;
  std::size_t steps_ = 0;
};

TermList index_at(Terms& terms, const Storage& storage, std::int64_t flat) {
  TermList index(storage.shape.size());
  for (std::size_t i = index.size(); i-- > 0; flat /= storage.shape[i]->number)
    index[i] = terms.constant(flat % storage.shape[i]->number);
  return index;
}

/// The final values, before and after, of each element of a parameter that either has stored to.
std::vector<std::array<Term, 2>> final_values(Terms& terms, const Goal& goal, const FinalState& before,
                                              const FinalState& after, std::size_t param) {
  const Storage &first = *goal.before().program.params[param], &second = *goal.after().program.params[param];
  std::vector<std::int64_t> elements;
  for (const FinalState* state : {&before, &after}) {
    for (const auto& [element, value] : state->params[param]) elements.push_back(element);
  }
  if (!elements.empty() && goal.before().interface.layouts.contains(param)) {
    double size = 1;
    for (const Term extent : first.shape) size *= static_cast<double>(extent->number);
    if (size > 1e6)
      throw OpenObligation("a parameter with a new layout is too large to go through", UnknownReason::Budget);
    elements.resize(static_cast<std::size_t>(size));
    std::iota(elements.begin(), elements.end(), 0);
  }
  std::ranges::sort(elements);
  elements.erase(std::unique(elements.begin(), elements.end()), elements.end());
  std::vector<std::array<Term, 2>> values;
  for (const std::int64_t element : elements) {
    const TermList index = index_at(terms, first, element),
                   moved = goal.before().interface.laid_out(terms, param, index);
    std::int64_t flat = 0;
    for (std::size_t i = 0; i < moved.size(); ++i) {
      if (!moved[i]->is_constant())
        throw OpenObligation("a layout depends on an argument", UnknownReason::Unmodelled);
      flat = flat * second.shape[i]->number + moved[i]->number;
    }
    const auto last = [&](const FinalState& state, std::int64_t at) {
      const auto stored = state.params[param].find(at);
      return stored != state.params[param].end() ? stored->second
                                                 : goal.before().interface.entry_value(terms, first, index);
    };
    values.push_back({last(before, element), last(after, flat)});
  }
  return values;
}

// DIVIDES and NOWRAP: wherever AFTER needs a claim, it holds, or BEFORE needs it too
void check_premises(Obligations& obligations, const FinalState& before, const FinalState& after) {
  Terms& terms = obligations.terms;
  std::vector<std::pair<Term, Term>> needs(after.premises.begin(), after.premises.end());
  std::ranges::sort(needs, {}, [](const auto& need) { return need.first->id; });
  for (const auto& [claim, needed] : needs) {
    const auto granted = before.premises.find(claim);
    if (granted != before.premises.end() && granted->second == needed) continue;
    const Term excused = granted == before.premises.end() ? claim : terms.either(claim, granted->second);
    if (!obligations.holds("DIVIDES", needed, excused))
      throw OpenObligation("a division may trap, or an index overflow, where BEFORE's does not");
  }
}

}  // namespace

// VALUE: for every element of a parameter, before and after have one normal form.
Conclusion prove_by_execution(Obligations& obligations, const Goal& goal) {
  // Steps on constants are no obligations to recheck.
  const ScopedValue<std::optional<TermList>> unrecorded(obligations.terms.rewrites, std::nullopt);
  const FinalState after = execute(obligations, goal.after());
  if (!goal.is_pair()) return {};
  const FinalState before = execute(obligations, goal.before());
  check_premises(obligations, before, after);
  NormalForms exact(obligations, Equivalence::Exact), regrouped(obligations, Equivalence::Reassociated);
  bool is_exact = !before.any_order && !after.any_order;
  for (std::size_t param = 0; param < goal.before().program.params.size(); ++param) {
    if (!goal.before().program.params[param]) continue;
    for (const auto& [a, b] : final_values(obligations.terms, goal, before, after, param)) {
      if (a == b || (is_exact && std::max(a->weight, b->weight) < 20'000 && exact.of(a) == exact.of(b)))
        continue;
      is_exact = false;
      if (regrouped.of(a) != regrouped.of(b))
        throw OpenObligation(
            fmt::format("an element of {} may differ", goal.before().program.params[param]->buffer->name));
    }
  }
  return {is_exact ? Equivalence::Exact : Equivalence::Reassociated};
}

}  // namespace tirproof::detail::proof
