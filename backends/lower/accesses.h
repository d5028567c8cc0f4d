// Every access to one buffer, with the loops and conditions that it runs under; and the small tools on trees
// that the passes of all back ends share.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "ir/arith/arith.h"

namespace tirproof::detail::lower {

struct Access {
  bool writes = false;
  std::vector<Expr> indices;
  /// Outermost first; each starts at 0 with step 1. They point into the statement that was searched.
  std::vector<const For*> loops;
  /// For a view, whose whole region counts as accessed: a variable that runs along each dimension.
  std::vector<VarRange> view_axes;
  /// Conjuncts, outermost first.
  std::vector<Expr> guards;

  /// The loops from `depth` inwards, and then the view's axes.
  std::vector<VarRange> ranges_from(std::size_t depth) const;
};

struct Accesses {
  /// In the order in which one iteration makes them.
  std::vector<Access> list;
  /// The variables that Lets define within the statement.
  std::vector<Var> lets;
  /// Whether its address is taken other than through a view, so that anything may be accessed.
  bool escapes = false;
};

/// `stmt` has been through `remove_blocks`.
Accesses find_accesses(const Stmt& stmt, const Buffer& buffer);

/// Through how many of the serial loops round all the accesses an allocation may sink: it is shown that no
/// value passes from one of their iterations to another. The iterations of `cooperating` share the buffer.
std::size_t sinkable_depth(const Accesses& accesses, const Buffer& buffer, const Arith& known,
                           const std::vector<VarRange>& cooperating);

/// A range that holds dimension `axis` of every access as `cooperating` and the loops from `depth` inwards
/// run.
std::optional<Range> touched_range(const Accesses& accesses, std::size_t axis, std::size_t depth,
                                   const Arith& known, const std::vector<VarRange>& cooperating);

bool uses_any(const Expr& expr, const std::vector<Var>& vars);
bool contains(const std::vector<Expr>& exprs, const Expr& expr);

/// The value of integer arithmetic, comparisons and logic; empty for anything else, or if `value_of` is.
std::optional<std::int64_t> evaluate(const Expr& expr,
                                     const std::function<std::optional<std::int64_t>(const Var&)>& value_of);

/// Like `map_children`, but `change` is also told what holds in each child.
Stmt map_scopes(const Stmt& stmt, const Arith& known,
                const std::function<Stmt(const Stmt&, const Arith&)>& change);

/// Puts `to[move(indices)]` for each `from[indices]`. A view's region is moved by its start.
Stmt redirect(const Stmt& stmt, const Buffer& from, const Buffer& to,
              const std::function<std::vector<Expr>(const std::vector<Expr>&)>& move);

/// Whether it has a 32-bit product whose bounds pass its type, as those of a hash do. Arith does not know
/// that such a product wraps.
bool may_wrap(const Expr& expr, const Arith& known);

/// Whether Arith may reason about `comparison`: it uses no load and none of `data`, and does not wrap.
bool compares_indices(const Expr& comparison, const std::vector<Var>& data, const Arith& known);

/// The negation, as a comparison where that is exact, since Arith learns from comparisons alone.
Expr opposite(const Expr& condition);

}  // namespace tirproof::detail::lower
