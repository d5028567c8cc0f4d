#include "backends/cuda/detail/reducer.h"

#include <algorithm>

#include "ir/core/combiner.h"
#include "ir/core/search.h"
#include "ir/core/visit.h"
#include "ir/gpu/tile_kernel.h"
#include "support/error.h"

namespace tirproof::detail::cuda {
namespace {

/// Outermost first, so that no part of a match is replaced.
Expr replace_trees(const Expr& expr, const Substitution& replacements) {
  if (const auto found = replacements.find(expr); found != replacements.end()) return found->second;
  std::vector<Expr> args;
  for (const Expr& arg : expr.args()) args.push_back(replace_trees(arg, replacements));
  return with_args(expr, std::move(args));
}

/// Empty unless the statement is Lets and then stores.
std::vector<Store> stores_of(const Stmt& stmt) {
  const auto code = graph::StraightCode::of(stmt);
  if (!code) return {};
  Substitution values;
  for (const Let& let : code->lets) values[let.var] = substitute(let.value, values);
  std::vector<Store> stores;
  for (const Store& store : code->stores) {
    // Without Lets, a later store would see what an earlier one left.
    const auto is_stored = [&](const Expr& node) {
      return std::ranges::count(stores, node.buffer(), &Store::buffer) > 0;
    };
    if (any_node(store.value, is_stored)) return {};
    stores.push_back({store.buffer, substitute(store.indices, values),
                      cast(store.buffer->type, substitute(store.value, values))});
  }
  return stores;
}

Expr without_casts(const Expr& expr) { return expr.op() == Op::Cast ? without_casts(expr.arg(0)) : expr; }

/// Whether `update` is `accumulator` joined by `op` to terms that use none of `all`.
bool accumulates(const Expr& update, const Expr& op, const Var& accumulator, const std::vector<Var>& all) {
  if (without_casts(update).same_as(accumulator)) return true;
  const bool subtracts = op.op() == Op::Add && update.op() == Op::Sub;
  if (!subtracts && (update.op() != op.op() || update.name() != op.name())) return false;
  const auto on_side = [&](std::size_t side) {
    return !uses_any(update.arg(1 - side), all) && accumulates(update.arg(side), op, accumulator, all);
  };
  return on_side(0) || (!subtracts && on_side(1));
}

}  // namespace

Reducer Reducer::of(const Block& block, const SourcePos& pos) {
  const Unsupported unknown(
      "the update of \"" + block.name +
          "\" is no sum, product, extreme or choice, so threads cannot share its reduction",
      pos);
  Reducer reducer;
  reducer.updates = stores_of(block.body);
  const std::vector<Store> inits = stores_of(block.init);
  if (inits.empty() || inits.size() != reducer.updates.size()) throw unknown;
  Substitution accumulators;
  for (const Store& update : reducer.updates) {
    const auto init = std::ranges::find(inits, update.buffer, &Store::buffer);
    if (init == inits.end() || !equal(init->indices, update.indices)) throw unknown;
    reducer.initial.push_back(init->value);
    reducer.left_.push_back(make_var("left", update.buffer->type));
    reducer.right_.push_back(make_var("right", update.buffer->type));
    accumulators[make_load(update.buffer, update.indices)] = reducer.left_.back();
  }

  Substitution chosen_terms;
  for (std::size_t i = 0; i < inits.size(); ++i) {
    const Var &left = reducer.left_[i], &right = reducer.right_[i];
    // An update may be computed in a wider type than its accumulator has.
    Expr joined = replace_trees(reducer.updates[i].value, accumulators);
    const Expr update = without_casts(joined);
    Expr neutral = reducer.initial[i];
    if (update.op() == Op::Select || update.op() == Op::IfThenElse) {
      const bool keeps_first = without_casts(update.arg(1)).same_as(left);
      if (!keeps_first && !without_casts(update.arg(2)).same_as(left)) throw unknown;
      const Expr& term = update.arg(keeps_first ? 2 : 1);
      chosen_terms[term] = cast(term.type(), right);
    } else {
      if (update.args().size() != 2 || (update.op() != Op::Call && !is_binary(update.op()))) throw unknown;
      joined = update.op() == Op::Sub    ? make_binary(Op::Add, left, right)
               : update.op() == Op::Call ? make_call(update.name(), left.type(), {left, right})
                                         : make_binary(update.op(), left, right);
      const auto combination = graph::as_combination(joined);
      const bool extreme = joined.op() == Op::Min || joined.op() == Op::Max;
      if ((!combination && !extreme) || !accumulates(update, joined, left, reducer.left_)) throw unknown;
      // An extreme may count its initial value any number of times.
      if (!extreme) neutral = graph::identity_of(combination->combiner, left.type());
    }
    reducer.joined_.push_back(joined);
    reducer.neutral.push_back(neutral);
  }
  for (Expr& joined : reducer.joined_) {
    joined = replace_trees(joined, chosen_terms);
    const auto is_foreign = [&](const Expr& node) {
      return node.op() == Op::Load ||
             (node.op() == Op::Var && !contains(reducer.left_, node) && !contains(reducer.right_, node));
    };
    if (any_node(joined, is_foreign)) throw unknown;
  }
  return reducer;
}

std::vector<Expr> Reducer::join(const std::vector<Expr>& left, const std::vector<Expr>& right) const {
  Substitution operands;
  for (std::size_t i = 0; i < left.size(); ++i) {
    operands[left_[i]] = left[i];
    operands[right_[i]] = right[i];
  }
  return substitute(joined_, operands);
}

}  // namespace tirproof::detail::cuda
