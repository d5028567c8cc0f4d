// A map is inverted by reading each output as a number in a mixed radix. A sum whose every scale exceeds the
// span of the smaller terms determines those terms, by division and remainder. A term `x // a % b` is a digit
// of x, and digits that leave no gap determine x. The two steps alternate until every input is known, which
// also shows that the map is injective.
#include "schedule/analysis/index_maps.h"

#include <fmt/format.h>

#include <algorithm>

#include "support/error.h"

namespace tirproof::detail::sched {
namespace {

// scale * part, where only `part` depends on the map's inputs.
struct Term {
  Expr part;
  Expr scale;
};

// base // lower % radix, with no radix for the topmost digit.
struct Digit {
  Expr base;
  Expr lower;
  Expr radix;
  Expr value;
};

// A map's inputs, each running from 0 to its extent.
class InputBox {
public:
  InputBox(const IndexMap& map, const std::vector<Expr>& extents, const Arith& sizes) : arith_(sizes) {
    for (std::size_t d = 0; d < extents.size(); ++d) {
      extents_[map.inputs[d]] = extents[d];
      arith_.bind(map.inputs[d], {make_int(0, extents[d].type()), extents[d]});
      variables_.push_back({map.inputs[d], {make_int(0, extents[d].type()), extents[d]}});
    }
  }

  const Arith& arith() const { return arith_; }

  bool varies(const Expr& expr) const {
    return any_node(expr, [&](const Expr& node) { return node.op() == Op::Var && extents_.contains(node); });
  }

  bool is_digit(const Expr& expr) const {
    return (expr.op() == Op::FloorDiv || expr.op() == Op::FloorMod) && !varies(expr.arg(1)) &&
           arith_.can_prove(gt(expr.arg(1), 0));
  }

  // Adds scale * expr to the terms and the offset.
  void expand(const Expr& expr, const Expr& scale, std::vector<Term>& terms, Expr& offset) const {
    if (!varies(expr)) {
      offset = offset + expr * scale;
    } else if (expr.op() == Op::Add || expr.op() == Op::Sub) {
      expand(expr.arg(0), scale, terms, offset);
      expand(expr.arg(1), expr.op() == Op::Add ? scale : scale * -1, terms, offset);
    } else if (expr.op() == Op::Mul && varies(expr.arg(0)) != varies(expr.arg(1))) {
      const std::size_t varying = varies(expr.arg(0)) ? 0 : 1;
      expand(expr.arg(varying), scale * expr.arg(1 - varying), terms, offset);
    } else {
      terms.push_back({expr, arith_.simplify(scale)});
    }
  }

  // One more than the largest value; absent if unknown.
  Expr end_of(const Expr& expr) const {
    if (!varies(expr)) return expr + 1;
    if (expr.op() == Op::Var) return extents_.at(expr);
    if (is_digit(expr)) {
      if (expr.op() == Op::FloorMod) return expr.arg(1);
      const Expr whole = end_of(expr.arg(0));
      return whole ? ceildiv(whole, expr.arg(1)) : Expr();
    }
    std::vector<Term> terms;
    Expr end = 1;
    expand(expr, 1, terms, end);
    for (const Term& term : terms) {
      if (term.part.same_as(expr) || !arith_.can_prove(gt(term.scale, 0))) return relaxed_end(expr);
      const Expr part_end = end_of(term.part);
      if (!part_end) return {};
      end = end + (part_end - 1) * term.scale;
    }
    return arith_.simplify(end);
  }

private:
  Expr relaxed_end(const Expr& expr) const {
    const std::optional<Range> range = arith_.relax(expr, variables_);
    return range ? arith_.simplify(range->min + range->extent) : Expr();
  }

  Arith arith_;
  ExprMap<Expr> extents_;
  std::vector<VarRange> variables_;
};

// Peels sums into their terms, and joins digits into their bases, until only inputs are left.
class Solver {
public:
  explicit Solver(const InputBox& box) : box_(box), arith_(box.arith()) {}

  void learn(const Expr& expr, const Expr& value) {
    std::vector<Term> terms;
    Expr offset = 0;
    box_.expand(expr, 1, terms, offset);
    if (terms.size() == 1 && terms[0].scale.is_int(1)) return learn_part(terms[0].part, value - offset);
    std::erase_if(terms, [&](const Term& term) {
      const Interval bounds = arith_.bounds(term.part);
      if (bounds.low != 0 || bounds.high != 0) return term.scale.is_int(0);
      learn_part(term.part, make_int(0, term.part.type()));
      return true;
    });
    if (terms.size() == 1 && terms[0].scale.is_int(1)) return learn_part(terms[0].part, value - offset);
    peel(terms, value - offset);
  }

  // Each round can uncover digits of a base that lies further in.
  void join_digits() {
    for (std::size_t next = 0; next < digits_.size();) {
      const Expr base = digits_[next++].base;
      if (known_.contains(base)) continue;
      const Expr value = joined(base);
      if (!value) continue;
      known_[base] = value;
      learn(base, value);
      next = 0;
    }
  }

  Expr value_of(const Var& input) const {
    const auto found = known_.find(input);
    return found == known_.end() ? Expr() : found->second;
  }

private:
  // The sum determines its terms if each scale exceeds the span of all that are smaller.
  void peel(const std::vector<Term>& terms, Expr rest) {
    struct Place {
      Expr part, scale, end;
      bool flipped;
    };
    std::vector<Place> open;
    for (const Term& term : terms) {
      const bool flipped = term.scale.as_int().value_or(0) < 0;
      const Place place{term.part, flipped ? term.scale * -1 : term.scale, box_.end_of(term.part), flipped};
      if (!place.end || !arith_.can_prove(ge(term.part, 0))) return;
      if (flipped) rest = rest + place.scale * (place.end - 1);
      open.push_back(place);
    }
    std::vector<Place> rising;
    for (Expr span = 1; !open.empty();) {
      const auto fits = [&](const Place& place) {
        return arith_.can_prove_equal(place.scale, span) || arith_.can_prove(ge(place.scale, span));
      };
      auto least = open.end();
      for (auto place = open.begin(); place != open.end(); ++place) {
        if (fits(*place) && (least == open.end() || arith_.can_prove(le(place->scale, least->scale))))
          least = place;
      }
      if (least == open.end()) return;
      span = least->scale * least->end;
      rising.push_back(*least);
      open.erase(least);
    }
    for (auto place = rising.rbegin(); place != rising.rend(); ++place) {
      const Expr count = floordiv(rest, place->scale);
      learn_part(place->part, place->flipped ? place->end - 1 - count : count);
      rest = floormod(rest, place->scale);
    }
  }

  void learn_part(const Expr& part, const Expr& value) {
    if (part.op() == Op::Var) {
      known_.emplace(part, value);
    } else if (part.op() == Op::Cast && is_integer(part.arg(0).type()) && bits(part.type()) >= 32) {
      learn(part.arg(0), value);
    } else if (box_.is_digit(part)) {
      digits_.push_back(as_digit(part));
      digits_.back().value = value;
    }
  }

  Digit as_digit(const Expr& expr) const {
    if (!box_.is_digit(expr)) return {expr, 1};
    const Expr& divisor = expr.arg(1);
    Digit digit = as_digit(expr.arg(0));
    if (digit.radix && !arith_.can_prove_equal(floormod(digit.radix, divisor), 0)) digit = {expr.arg(0), 1};
    if (expr.op() == Op::FloorMod) return {digit.base, digit.lower, divisor};
    return {digit.base, digit.lower * divisor, digit.radix ? floordiv(digit.radix, divisor) : Expr()};
  }

  // The base's value, if its known digits leave no gap.
  Expr joined(const Expr& base) const {
    Expr value = 0;
    Expr lower = 1;
    for (std::size_t round = 0; round <= digits_.size(); ++round) {
      if (arith_.can_prove(logical_and(ge(base, 0), lt(base, lower)))) return value;
      const auto digit = std::ranges::find_if(digits_, [&](const Digit& candidate) {
        return equal(candidate.base, base) && !candidate.radix.is_int(1) &&
               arith_.can_prove_equal(candidate.lower, lower);
      });
      if (digit == digits_.end()) break;
      value = digit->value * lower + value;
      if (!digit->radix) return value;
      lower = lower * digit->radix;
    }
    return {};
  }

  const InputBox& box_;
  const Arith& arith_;
  ExprMap<Expr> known_;
  std::vector<Digit> digits_;
};

Expr folded(const Expr& expr) {
  return rewrite(expr, [](const Expr& node) {
    if (node.op() == Op::Cast) return cast(node.type(), node.arg(0));
    return is_binary(node.op()) ? fold_binary(node.op(), node.arg(0), node.arg(1)) : node;
  });
}

std::string listed(const std::vector<Expr>& exprs) {
  std::string text;
  for (const Expr& expr : exprs) text += (text.empty() ? "" : ", ") + to_string(expr);
  return text;
}

}  // namespace

std::string lambda_text(const IndexMap& map) {
  return fmt::format("lambda {}: ({}{})", listed(map.inputs), listed(map.outputs),
                     map.outputs.size() == 1 ? "," : "");
}

IndexMap fit_to(const IndexMap& map, const std::vector<Expr>& extents, const std::string& owner) {
  if (map.inputs.size() != extents.size()) {
    throw InputError(fmt::format("{} has {} indices, but `{}` takes {}", owner, extents.size(),
                                 lambda_text(map), map.inputs.size()));
  }
  const bool wide =
      std::ranges::any_of(extents, [](const Expr& extent) { return extent.type() == Type::Int64; });
  const Type index_type = wide ? Type::Int64 : Type::Int32;
  IndexMap fitted;
  Substitution inputs;
  for (const Var& input : map.inputs)
    inputs[input] = fitted.inputs.emplace_back(make_var(input.name(), index_type));
  for (const Expr& output : map.outputs) {
    if (!is_integer(output.type()) || has_load(output)) {
      throw InputError(fmt::format("`{}` in an index map must be integer arithmetic", to_string(output)));
    }
    // A printed map has lost the types that it was made with, so its casts and constants say nothing.
    fitted.outputs.push_back(folded(cast(index_type, rewrite(output, [&](const Expr& node) {
                                           if (node.op() == Op::Var && inputs.contains(node))
                                             return inputs.at(node);
                                           if (node.op() == Op::Cast && bits(node.type()) >= 32 &&
                                               is_signed(node.type()) && is_signed(node.arg(0).type())) {
                                             return node.arg(0);
                                           }
                                           return node.op() == Op::Int && is_signed(node.type())
                                                      ? Expr(node.int_value())
                                                      : node;
                                         }))));
  }
  return fitted;
}

std::vector<Expr> mapped_extents(const IndexMap& map, const std::vector<Expr>& extents, const Arith& sizes) {
  const InputBox box(map, extents, sizes);
  std::vector<Expr> mapped;
  for (const Expr& output : map.outputs) {
    const Expr end = box.end_of(output);
    if (!end || !box.arith().can_prove(ge(output, 0))) {
      throw InputError(
          fmt::format("`{}` in `{}` {}", to_string(output), lambda_text(map),
                      end ? "may be negative: add an offset" : "has no bound that can be found"));
    }
    mapped.push_back(cast(output.type(), sizes.simplify(end)));
  }
  return mapped;
}

std::optional<Inverse> invert(const IndexMap& map, const std::vector<Expr>& extents,
                              const std::vector<Var>& indices, const Arith& sizes) {
  const InputBox box(map, extents, sizes);
  const std::vector<Expr> mapped = mapped_extents(map, extents, sizes);
  Solver solver(box);
  Arith image = sizes;
  for (std::size_t d = 0; d < indices.size(); ++d) {
    image.bind(indices[d], {make_int(0, indices[d].type()), mapped[d]});
    solver.learn(map.outputs[d], indices[d]);
  }
  solver.join_digits();

  // is_image(y) = inverse(y) is in the box, and map(inverse(y)) == y
  Inverse inverse;
  std::vector<Expr> conditions;
  for (std::size_t d = 0; d < extents.size(); ++d) {
    Expr value = solver.value_of(map.inputs[d]);
    if (!value && !extents[d].is_int(1)) return std::nullopt;
    value = inverse.inputs.emplace_back(image.simplify(cast(map.inputs[d].type(), value ? value : Expr(0))));
    conditions.insert(conditions.end(), {ge(value, 0), lt(value, extents[d])});
  }
  const std::vector<Expr> again = map(inverse.inputs);
  for (std::size_t d = 0; d < indices.size(); ++d) {
    if (!mapped[d].is_int(1)) conditions.push_back(eq(again[d], indices[d]));
  }
  const auto volume = [](const std::vector<Expr>& sides) {
    Expr product = make_int(1, Type::Int64);
    for (const Expr& side : sides) product = product * side;
    return product;
  };
  // An injection between boxes of one volume leaves no gap.
  if (sizes.can_prove_equal(volume(extents), volume(mapped))) conditions.clear();
  std::erase_if(conditions, [&](const Expr& condition) { return image.can_prove(condition); });
  inverse.is_image = image.simplify(conjunction(conditions));
  return inverse;
}

}  // namespace tirproof::detail::sched
