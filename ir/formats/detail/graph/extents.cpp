#include "ir/formats/detail/graph/extents.h"

#include <fmt/format.h>

#include <utility>

#include "ir/arith/arith.h"
#include "support/error.h"

namespace tirproof::detail::graph {
namespace {

constexpr int kMaxNodesOfExtent = 200;

Arith with_sizes_of(const Expr& expr) {
  Arith arith;
  for (const Var& size : free_vars(expr)) arith.bind_size(size);
  return arith;
}

}  // namespace

Expr Extents::next(const std::string& name, bool replaceable) {
  if (!settled_) {
    symbols_.push_back(make_var(name, type_));
    if (replaceable) replaceable_[symbols_.back()] = asked_;
  }
  return resolve(symbols_.at(asked_++));
}

Expr Extents::unknown() { return next(fmt::format("?{}", asked_), true); }

Var Extents::argument(const std::string& name) { return next(name, false); }

Expr Extents::simplify(const Expr& extent) const {
  if (extent.args().empty()) return extent;
  Expr simple = with_sizes_of(extent).simplify(extent);
  int nodes = 0;
  if (any_node(simple, [&](const Expr&) { return ++nodes > kMaxNodesOfExtent; })) {
    throw InputError(fmt::format("a run-time extent is past the limit of {} terms", kMaxNodesOfExtent));
  }
  return simple;
}

Expr Extents::resolve(const Expr& extent) {
  Expr current = extent;
  while (any_node(current, [&](const Expr& node) { return values_.contains(node); })) {
    current = simplify(substitute(current, values_));
  }
  if (const auto known = values_.find(extent); known != values_.end()) known->second = current;
  return current;
}

bool Extents::bind(const Expr& unknown, const Expr& value) {
  if (settled_ || !replaceable_.contains(unknown) || uses(value, unknown)) return false;
  // Of two unknowns the earlier stays, so that arguments name the sizes.
  const auto other = replaceable_.find(value);
  if (other != replaceable_.end() && other->second > replaceable_.at(unknown)) return false;
  values_[unknown] = value;
  return true;
}

Expr Extents::equate(const Expr& a, const Expr& b) {
  const Expr left = resolve(a);
  const Expr right = resolve(b);
  if (equal(left, right) || bind(left, right) || bind(right, left)) return make_bool(true);
  const Expr same = eq(left, right);
  const Arith arith = with_sizes_of(same);
  if (arith.can_prove_equal(left, right)) return make_bool(true);
  return arith.can_prove(lt(left, right)) || arith.can_prove(gt(left, right)) ? make_bool(false) : same;
}

void Extents::settle(const std::set<std::string>& taken) {
  int names = 0;
  for (const Var& symbol : symbols_) {
    if (!replaceable_.contains(symbol) || values_.contains(symbol)) continue;
    std::string name;
    do {
      name = names == 0 ? "n" : fmt::format("n{}", names);
      ++names;
    } while (taken.contains(name));
    values_[symbol] = make_var(std::move(name), type_);
  }
  asked_ = 0;
  settled_ = true;
}

}  // namespace tirproof::detail::graph
