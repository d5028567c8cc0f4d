// How the partial results of a reduction block are joined.
#pragma once

#include <vector>

#include "ir/core/stmt.h"

namespace tirproof::detail::cuda {

/// One entry in each list for each accumulator.
struct Reducer {
  /// The block's stores, with its Lets substituted.
  std::vector<Store> updates;
  /// What the init stores.
  std::vector<Expr> initial;
  /// Where every thread may start: joining it changes nothing.
  std::vector<Expr> neutral;

  /// Throws Unsupported unless each update is `acc OP term` or chooses between `acc` and a term.
  static Reducer of(const Block& block, const SourcePos& pos);

  std::vector<Expr> join(const std::vector<Expr>& left, const std::vector<Expr>& right) const;

private:
  std::vector<Var> left_;
  std::vector<Var> right_;
  std::vector<Expr> joined_;
};

}  // namespace tirproof::detail::cuda
