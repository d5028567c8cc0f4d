// Every access to one buffer, with the loops and conditions that it runs under.
#pragma once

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

/// Puts `to[move(indices)]` for each `from[indices]`. A view's region is moved by its start.
Stmt redirect(const Stmt& stmt, const Buffer& from, const Buffer& to,
              const std::function<std::vector<Expr>(const std::vector<Expr>&)>& move);

}  // namespace tirproof::detail::lower
