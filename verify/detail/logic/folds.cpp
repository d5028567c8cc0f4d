#include "verify/detail/logic/folds.h"

#include <limits>

namespace tirproof::detail::proof {
namespace {

bool is_number(Term value, double wanted) {
  if (value->kind == Kind::Literal) return is_float(value->type) && real_of(value) == wanted;
  return value->kind == Kind::Index && value->args[0]->is_constant() &&
         static_cast<double>(value->args[0]->number) == wanted;
}

bool is_identity_constant(Combiner combiner, Term value) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  const Type type = value->type;
  const auto is_bits = [&](std::int64_t bits) {
    return value->kind == Kind::Index ? value->args[0]->is(bits)
                                      : value->kind == Kind::Literal && value->number == bits;
  };
  const auto all_ones = [&] { return is_bits(type == Type::Bool ? 1 : wrap(type, -1)); };
  switch (combiner) {
  case Combiner::Mul: return is_number(value, 1);
  case Combiner::And: return all_ones();
  case Combiner::Max:
  case Combiner::MaxOrNan: return is_float(type) ? is_number(value, -kInfinity) : is_bits(min_value(type));
  case Combiner::Min:
  case Combiner::MinOrNan:
    return is_float(type)    ? is_number(value, kInfinity)
           : is_signed(type) ? is_bits(max_value(type))
                             : all_ones();
  default: return is_number(value, 0);
  }
}

/// The conditions under which values are constants that are padding, found by evaluating each case.
class Constants {
public:
  struct Alternative {
    Term condition;
    Term constant;
  };

  explicit Constants(Definitions& definitions) : definitions_(definitions), terms_(definitions.terms) {}

  const std::vector<Alternative>& of(Term value) {
    if (const auto known = known_.find(value); known != known_.end()) return known->second;
    std::vector<Alternative> found;
    if (++visits_ < kMaxVisits) found = find(value);
    if (found.size() > kMaxAlternatives) found.resize(kMaxAlternatives);
    return known_[value] = std::move(found);
  }

private:
  static constexpr int kMaxVisits = 200;
  static constexpr std::size_t kMaxAlternatives = 32;

  std::vector<Alternative> find(Term value) {
    std::vector<Alternative> found;
    const auto add_case = [&](Term test, Term arm) {
      for (const auto& [condition, constant] : of(arm))
        found.push_back({terms_.both(test, condition), constant});
    };
    if (value->kind == Kind::Literal || (value->kind == Kind::Index && value->args[0]->is_constant()))
      return {{terms_.flag(true), value}};
    if (value->kind == Kind::Index) {
      for (const int number : {0, 1})
        found.push_back(
            {terms_.equal(value->args[0], terms_.constant(number)), terms_.integer(value->type, number)});
    } else if (definitions_.can_unfold(value)) {
      return of(definitions_.unfold(value));
    } else if (value->kind == Kind::Case) {
      add_case(value->args[0], value->args[1]);
      add_case(terms_.negate(value->args[0]), value->args[2]);
    } else if (value->kind == Kind::Operation && value->op == Op::Cast) {
      for (const auto& [condition, constant] : of(value->args[0]))
        add_case(condition, constant_or_opaque(terms_.cast(value->type, constant)));
    } else if (value->kind == Kind::Operation && value->op >= Op::Add && value->op <= Op::Mul) {
      return arithmetic(value);
    }
    return found;
  }

  /// Something with no alternatives, unless `value` is a constant.
  Term constant_or_opaque(Term value) {
    return value->kind == Kind::Operation ? terms_.leaf(Kind::Unwritten, value->type, 0) : value;
  }

  std::vector<Alternative> arithmetic(Term value) {
    std::vector<Alternative> found;
    const bool integers = !is_float(value->type);
    for (const auto& a : std::vector(of(value->args[0]))) {
      if (integers && value->op == Op::Mul && is_number(a.constant, 0)) found.push_back(a);
      for (const auto& b : of(value->args[1])) {
        Term result = terms_.operation(value->op, value->type, {a.constant, b.constant});
        if (!integers && (is_number(a.constant, 0) || is_number(b.constant, 0))) {
          const double x = real_of(a.constant), y = real_of(b.constant);
          result = terms_.literal(value->type, value->op == Op::Add   ? x + y
                                               : value->op == Op::Sub ? x - y
                                                                      : x * y);
        }
        if (result->kind != Kind::Operation) found.push_back({terms_.both(a.condition, b.condition), result});
      }
    }
    for (const auto& b : integers && value->op == Op::Mul ? of(value->args[1]) : std::vector<Alternative>{}) {
      if (is_number(b.constant, 0)) found.push_back(b);
    }
    return found;
  }

  Definitions& definitions_;
  Terms& terms_;
  std::unordered_map<Term, std::vector<Alternative>> known_;
  int visits_ = 0;
};

}  // namespace

std::optional<Combiner> combiner_of(Term value) {
  if (value->kind != Kind::Operation) return std::nullopt;
  switch (value->op) {
  case Op::Add: return value->type == Type::Bool ? std::nullopt : std::optional(Combiner::Add);
  case Op::Mul: return Combiner::Mul;
  case Op::Min: return Combiner::Min;
  case Op::Max: return Combiner::Max;
  case Op::And: return Combiner::And;
  case Op::Or: return Combiner::Or;
  case Op::Call: break;
  default: return std::nullopt;
  }
  if (value->text == "bitwise_and") return Combiner::And;
  if (value->text == "bitwise_or") return Combiner::Or;
  if (value->text == "bitwise_xor") return Combiner::Xor;
  if (value->text == "min_or_nan") return Combiner::MinOrNan;
  if (value->text == "max_or_nan") return Combiner::MaxOrNan;
  return std::nullopt;
}

bool is_idempotent(Combiner combiner) {
  return combiner != Combiner::Add && combiner != Combiner::Mul && combiner != Combiner::Xor;
}

FoldParts opened(Terms& terms, Term value) {
  FoldParts fold = FoldParts::of(value);
  const TermList variables = terms.primed(fold.variables);
  Replacement renamed(terms, fold.variables, variables);
  fold.variables = variables;
  fold.domain = renamed(fold.domain);
  fold.time = renamed(fold.time);
  fold.steps = renamed(fold.steps);
  return fold;
}

std::optional<Reduction> as_reduction(const FoldParts& fold) {
  const Term step = fold.steps[0];
  const auto combiner = combiner_of(step);
  if (fold.steps.size() != 1 || !combiner) return std::nullopt;
  for (const std::size_t side : {0, 1}) {
    if (step->args[side]->kind == Kind::State && !step->args[1 - side]->has(kState))
      return Reduction{*combiner, step->args[1 - side], side == 0};
  }
  return std::nullopt;
}

Term is_identity(Definitions& definitions, Combiner combiner, Term value) {
  TermList cases;
  Constants constants(definitions);
  for (const auto& [condition, constant] : constants.of(value)) {
    if (is_identity_constant(combiner, constant)) cases.push_back(condition);
  }
  return definitions.terms.any(cases);
}

}  // namespace tirproof::detail::proof
