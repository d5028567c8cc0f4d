// An index such as `i * 8 + j` is a number whose digits are loop variables. Each equation is peeled from its
// largest coefficient: where the smaller parts cannot reach that coefficient, a quotient gives its variable
// and the remainder the rest. A quotient and a remainder of one term are joined into an equation for that
// term. Whatever stays open becomes a free variable, and the peeling goes on.
#include "verify/detail/logic/solve.h"

#include <algorithm>
#include <cmath>

#include "verify/detail/logic/interval.h"

namespace tirproof::detail::proof {
namespace {

/// Adds multiples of the guard's inequalities for as long as that lowers the bound.
std::int64_t highest_given(Linear linear, const TermList& guard) {
  std::int64_t best = linear.range().high;
  for (const Term fact : guard) {
    if (fact->kind != Kind::NonNegative || linear.parts.empty()) continue;
    for (const auto& [atom, scale] : Linear(fact->args[0]).parts) {
      const std::int64_t own = linear.scale_of(atom);
      if (own == 0 || (own < 0) == (scale < 0)) continue;
      if (std::abs(own) >> 30 != 0 || std::abs(scale) >> 30 != 0) break;
      if (own % scale == 0) {
        Linear lowered = Linear(linear).add(fact->args[0], -own / scale);
        if (lowered.range().high < linear.range().high) linear = std::move(lowered);
        best = std::min(best, linear.range().high);
      } else if (linear.parts.size() == 1) {
        const Interval room = Linear(fact->args[0]).add(atom, -scale).range() / point(std::abs(scale));
        best = std::min(best, (room * point(std::abs(own)) + point(linear.constant)).high);
      }
      break;
    }
  }
  return best;
}

class EquationSolver {
public:
  EquationSolver(Terms& terms, const TermList& unknowns, Term guard)
      : terms_(terms), unknowns_(unknowns), guard_(conjuncts_of(guard)), is_unknown_(unknowns) {}

  Solution run(std::vector<Equation> equations) {
    for (const Term unknown : guard_.empty() ? TermList{} : unknowns_) {
      const Interval range = range_given(unknown, guard_);
      if (range.low == range.high) known_[unknown] = terms_.constant(range.low);
    }
    for (const Term fact : guard_) {
      if (fact->kind == Kind::Zero && !fact->has(kData))
        pending_.push_back({fact->args[0], terms_.constant(0)});
    }
    pending_.insert(pending_.end(), equations.begin(), equations.end());
    for (std::size_t round = 0; round < 8 * unknowns_.size() + 32 && !all_solved(); ++round) {
      if (!(peel_all() || join_pieces() || free_overlap() || free_digit())) break;
    }
    for (const Term unknown : unknowns_) {
      if (!known_.contains(unknown)) set_free(unknown);
    }
    return solution();
  }

private:
  struct Part {
    Term atom;
    Term coefficient;
    double magnitude = 0;
  };

  /// The sum of the parts, largest first, equals the target.
  struct Split {
    std::vector<Part> parts;
    Term target;
  };

  bool all_solved() const {
    return std::ranges::all_of(unknowns_, [&](Term unknown) { return known_.contains(unknown); });
  }

  /// The depth of the outermost unknown in `term`.
  std::size_t depth_of(Term term, bool unsolved_only = false) const {
    const TermList inside = subterms(term, Kind::Variable, kLoop);
    const auto found = std::ranges::find_if(unknowns_, [&](Term unknown) {
      return std::ranges::count(inside, unknown) > 0 && !(unsolved_only && known_.contains(unknown));
    });
    return found - unknowns_.begin();
  }

  /// Null if it is still open.
  Term value_of(Term atom) {
    if (!is_unknown_(atom)) return atom;
    if (const auto known = known_.find(atom); known != known_.end()) return known->second;
    if (atom->kind == Kind::Variable || depth_of(atom, true) < unknowns_.size()) return nullptr;
    Replacement solved(terms_);
    for (const Term unknown : unknowns_) {
      if (known_.contains(unknown)) solved.set(unknown, known_[unknown]);
    }
    return solved(atom);
  }

  /// With every size taken as large.
  static double magnitude_of(Term term) {
    const Linear linear(term);
    auto total = static_cast<double>(linear.constant);
    for (const auto& [atom, scale] : linear.parts)
      total += static_cast<double>(scale) * std::pow(1e7, factors_of(atom).size());
    return total;
  }

  Split split(const Equation& equation) {
    const Linear left(equation.left);
    Linear target = Linear(equation.right).add(terms_.constant(left.constant), -1);
    std::vector<Part> parts;
    for (const auto& [atom, scale] : left.parts) {
      Term open = nullptr, coefficient = terms_.constant(scale);
      for (const Term factor : factors_of(atom)) {
        const Term value = value_of(factor);
        if (value) coefficient = terms_.multiply(coefficient, value);
        if (!value) open = open ? terms_.multiply(open, factor) : factor;
      }
      const auto same = std::ranges::find(parts, open, &Part::atom);
      if (!open) {
        target.add(coefficient, -1);
      } else if (same == parts.end()) {
        parts.push_back({open, coefficient});
      } else {
        same->coefficient = terms_.add(same->coefficient, coefficient);
      }
    }
    for (Part& part : parts) part.magnitude = magnitude_of(part.coefficient);
    std::ranges::stable_sort(parts, [&](const Part& a, const Part& b) {
      if (std::abs(a.magnitude) != std::abs(b.magnitude))
        return std::abs(a.magnitude) > std::abs(b.magnitude);
      return depth_of(a.atom) < depth_of(b.atom);
    });
    const std::int64_t sign = !parts.empty() && parts[0].magnitude < 0 ? -1 : 1;
    for (Part& part : parts) part.coefficient = terms_.scale(part.coefficient, sign);
    return {std::move(parts), terms_.scale(terms_.sum(std::move(target)), sign)};
  }

  void learn(Term atom, Term value) {
    known_[atom] = value;
    if (atom->kind == Kind::Quotient || atom->kind == Kind::Remainder || atom->kind == Kind::Xor)
      pieces_.push_back({atom, value});
  }

  /// False if the largest part overlaps the others.
  bool peel(const Equation& equation) {
    const Split whole = split(equation);
    Term target = whole.target;
    for (std::size_t i = 0; i < whole.parts.size(); ++i) {
      const Part& top = whole.parts[i];
      Linear others;
      for (std::size_t j = i + 1; j < whole.parts.size(); ++j)
        others.add(terms_.multiply(whole.parts[j].coefficient, whole.parts[j].atom));
      const Term rest = terms_.sum(std::move(others));
      const Interval range = range_given(rest, guard_);
      const Term least = is_infinite(range.low) ? terms_.bound(rest, false) : terms_.constant(range.low);
      const bool apart = least && (!top.coefficient->is_constant() ||
                                   (range.bounded() && range.high - range.low < top.coefficient->number));
      if (!apart || magnitude_of(top.coefficient) <= 0) {
        if (i > 0) pending_.push_back({terms_.add(terms_.multiply(top.coefficient, top.atom), rest), target});
        return i > 0;
      }
      const Term shifted = terms_.subtract(target, least);
      learn(top.atom, terms_.quotient(shifted, top.coefficient));
      target = terms_.add(terms_.remainder(shifted, top.coefficient), least);
    }
    return true;
  }

  bool peel_all() {
    bool progress = false;
    for (const Equation& equation : std::exchange(pending_, {})) {
      const bool peeled = peel(equation);
      if (!peeled) pending_.push_back(equation);
      progress |= peeled;
    }
    return progress;
  }

  /// An equation for `c * high + low`, where `low` is a remainder by c, if that sum joins.
  std::optional<Equation> joined(const Equation& high, const Equation& low) {
    if (low.left->kind != Kind::Remainder) return std::nullopt;
    const Term by = low.left->args[1];
    const Term left = terms_.add(terms_.multiply(by, high.left), low.left);
    if (Linear(left).scale_of(low.left) != 0) return std::nullopt;
    const Term radix = value_of(by);
    return radix ? std::optional<Equation>({left, terms_.add(terms_.multiply(radix, high.right), low.right)})
                 : std::nullopt;
  }

  /// The equation that a piece gives with what is known already.
  std::optional<Equation> completed(const Equation& piece) {
    const Term a = piece.left->args[0], b = piece.left->args[1];
    if (piece.left->kind == Kind::Xor) {
      for (const auto& [open, other] : {std::pair(a, b), std::pair(b, a)}) {
        const Split key = split({other, terms_.constant(0)});
        if (!key.parts.empty()) continue;
        const Term mask = terms_.maximum(terms_.scale(key.target, -1), terms_.constant(0));
        const Term value = terms_.exclusive_or(terms_.maximum(piece.right, terms_.constant(0)), mask);
        if (value) return Equation{open, value};
      }
      return std::nullopt;
    }
    const Term complement =
        piece.left->kind == Kind::Quotient ? terms_.remainder(a, b) : terms_.quotient(a, b);
    const Split rest = split({complement, terms_.constant(0)});
    const Term radix = value_of(b), value = terms_.scale(rest.target, -1);
    if (!rest.parts.empty() || !radix) return std::nullopt;
    const bool high = piece.left->kind == Kind::Quotient;
    return Equation{
        a, terms_.add(terms_.multiply(radix, high ? piece.right : value), high ? value : piece.right)};
  }

  bool join_pieces() {
    std::erase_if(pieces_,
                  [&](const Equation& piece) { return depth_of(piece.left, true) == unknowns_.size(); });
    for (std::size_t low = 0; low < pieces_.size(); ++low) {
      std::optional<Equation> found = completed(pieces_[low]);
      for (std::size_t high = 0; high < pieces_.size() && !found; ++high) {
        if (high != low) found = joined(pieces_[high], pieces_[low]);
      }
      if (!found) continue;
      pending_.push_back(*found);
      pieces_.erase(pieces_.begin() + static_cast<std::ptrdiff_t>(low));
      return true;
    }
    return false;
  }

  void set_free(Term atom) {
    const bool cyclic = atom->kind == Kind::Remainder;
    const Term variable = atom->kind == Kind::Variable ? terms_.primed(atom)
                          : cyclic                     ? terms_.counter("digit", atom->args[1])
                                                       : terms_.variable("digit", atom->range);
    if (!variable->is_constant()) free_.push_back({variable, atom});
    learn(atom, variable);
  }

  bool free_overlap() {
    for (const Equation& equation : pending_) {
      const Split whole = split(equation);
      if (whole.parts.empty()) continue;
      set_free(whole.parts[0].atom);
      return true;
    }
    return false;
  }

  /// Frees the parts of `term` that are open.
  bool free_all(Term term) {
    const Split whole = split({term, terms_.constant(0)});
    for (const Part& part : whole.parts) set_free(part.atom);
    return !whole.parts.empty();
  }

  bool free_digit() {
    for (std::size_t low = 0; low < pieces_.size(); ++low) {
      for (std::size_t high = 0; high < pieces_.size() && pieces_[low].left->kind == Kind::Remainder;
           ++high) {
        const Term upper = pieces_[high].left, by = pieces_[low].left->args[1];
        const Term shifted = upper->kind == Kind::Remainder ? upper->args[0] : upper;
        if (shifted->kind != Kind::Quotient || !terms_.remainder(shifted->args[1], by)->is(0)) continue;
        const Term gap =
            terms_.remainder(terms_.quotient(shifted->args[0], by), terms_.quotient(shifted->args[1], by));
        if (!gap->is(0) && joined({gap, gap}, pieces_[low]) && free_all(gap)) return true;
      }
    }
    if (pieces_.empty()) return false;
    const Term piece = pieces_.back().left, a = piece->args[0], b = piece->args[1];
    const Term complement = piece->kind == Kind::Xor        ? b
                            : piece->kind == Kind::Quotient ? terms_.remainder(a, b)
                                                            : terms_.quotient(a, b);
    if (!free_all(complement)) pieces_.pop_back();
    return true;
  }

  Solution solution() {
    Solution result;
    for (const Term unknown : unknowns_) result.values.push_back(known_.at(unknown));
    std::ranges::stable_sort(free_, {}, [&](const Equation& free) {
      return std::pair(depth_of(free.right), free.right->kind == Kind::Remainder);
    });
    for (const auto& [variable, meaning] : free_) {
      result.free.push_back(variable);
      result.meanings.push_back(meaning);
    }
    return result;
  }

  Terms& terms_;
  const TermList& unknowns_;
  const TermList guard_;
  Mentions is_unknown_;
  /// Unknowns, and other atoms over them.
  std::unordered_map<Term, Term> known_;
  std::vector<Equation> pending_;
  /// Quotients, remainders and exclusive ors whose values are known, but not yet their operands'.
  std::vector<Equation> pieces_;
  std::vector<Equation> free_;
};

/// The bound that `fact >= 0` puts on `variable` from one side, whatever the later variables are.
Term bound_from(Terms& terms, Term fact, Term variable, Mentions& is_open, bool upper) {
  const std::int64_t scale = Linear(fact).scale_of(variable);
  if (scale == 0 || (scale < 0) != upper) return nullptr;
  Linear rest = Linear(fact).add(variable, -scale);
  for (const auto& [atom, factor] : std::vector(rest.parts)) {
    if (!is_open(atom)) continue;
    const Term end = terms.bound(atom, factor > 0);
    if (!end || Mentions({variable})(atom)) return nullptr;
    rest.add(atom, -factor).add(end, factor);
  }
  const Term steps = terms.quotient(terms.sum(std::move(rest)), terms.constant(std::abs(scale)));
  return upper ? steps : terms.scale(steps, -1);
}

}  // namespace

Interval range_given(Term term, const TermList& guard) {
  if (guard.empty() || term->is_constant()) return term->range;
  const Linear linear(term);
  Interval range = point(linear.constant);
  for (const auto& [atom, scale] : linear.parts) {
    Interval own = atom == term ? atom->range : range_given(atom, guard);
    if (atom == term && atom->kind == Kind::Quotient)
      own = meet(own, range_given(atom->args[0], guard) / atom->args[1]->range);
    range = range + own * point(scale);
  }
  const std::int64_t deepest = highest_given(Linear(term, -1), guard);
  return meet(range, {is_infinite(deepest) ? Interval::kMin : -deepest, highest_given(linear, guard)});
}

Solution solve(Terms& terms, const TermList& unknowns, std::vector<Equation> equations, Term guard) {
  return EquationSolver(terms, unknowns, guard).run(std::move(equations));
}

TermList extreme_point(Terms& terms, const TermList& free, Term domain, bool last) {
  TermList chosen;
  Mentions is_open(free);
  for (const Term variable : free) {
    Term value = terms.bound(variable, last);
    for (const Term fact : conjuncts_of(domain)) {
      if (fact->kind != Kind::NonNegative && fact->kind != Kind::Zero) continue;
      Term limit = bound_from(terms, fact->args[0], variable, is_open, last);
      if (!limit && fact->kind == Kind::Zero)
        limit = bound_from(terms, terms.scale(fact->args[0], -1), variable, is_open, last);
      if (!limit || limit->has(kData)) continue;
      value = !value || fact->kind == Kind::Zero ? limit
              : last                             ? terms.minimum(value, limit)
                                                 : terms.maximum(value, limit);
      if (fact->kind == Kind::Zero) break;
    }
    chosen.push_back(value ? value : terms.constant(0));
    domain = Replacement(terms, {variable}, {&chosen.back(), 1})(domain);
  }
  return chosen;
}

Term mixed_radix(Terms& terms, std::span<const Term> digits, std::span<const Term> values) {
  Term total = terms.constant(0);
  for (std::size_t i = 0; i < digits.size(); ++i) {
    if (i > 0) {
      const Term low = terms.bound(digits[i], false), high = terms.bound(digits[i], true);
      if (!low || !high) return nullptr;
      total = terms.multiply(total, terms.add(terms.subtract(high, low), 1));
    }
    total = terms.add(total, values[i]);
  }
  return total;
}

}  // namespace tirproof::detail::proof
