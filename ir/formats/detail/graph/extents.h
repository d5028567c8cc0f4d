// Which `?` extents are the same. A graph does not say, so it is built twice: the first time to learn what
// its ops equate, and the second with one size for each extent that is still free.
#pragma once

#include <cstddef>
#include <set>
#include <string>
#include <vector>

#include "ir/core/visit.h"

namespace tirproof::detail::graph {

class Extents {
public:
  explicit Extents(Type type) : type_(type) {}

  Type type() const { return type_; }
  Expr constant(std::int64_t value) const { return make_int(value, type_); }
  /// The next `?`. Both builds must ask in the same order.
  Expr unknown();
  /// An argument of type `index`. It is never replaced by another extent.
  Var argument(const std::string& name);
  /// The condition that is left once `a` and `b` are known to be equal: true, false, or one on the sizes.
  Expr equate(const Expr& a, const Expr& b);
  Expr simplify(const Expr& extent) const;

  /// Ends the first build, and names the free extents n, n1, n2... apart from `taken`.
  void settle(const std::set<std::string>& taken);

private:
  Expr resolve(const Expr& extent);
  bool bind(const Expr& unknown, const Expr& value);
  Expr next(const std::string& name, bool replaceable);

  Type type_;
  std::vector<Var> symbols_;
  /// The place in `symbols_` of each `?`.
  ExprMap<std::size_t> replaceable_;
  Substitution values_;
  std::size_t asked_ = 0;
  bool settled_ = false;
};

}  // namespace tirproof::detail::graph
