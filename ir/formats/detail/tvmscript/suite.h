// Statements in the order of their text, where a declaration holds for all that follows it.
#pragma once

#include <vector>

#include "ir/core/stmt.h"

namespace tirproof::detail::tvmscript {

class Suite {
public:
  /// `outer` is the suite of the statement that will hold this one.
  explicit Suite(const Suite* outer = nullptr) : depth_(outer != nullptr ? outer->depth_ : 0) {}

  /// Counts one more level around what is added from now on. Throws a LimitError past the limit.
  void deepen();
  /// A Let, an Allocate or a For with no body gets the rest of the suite.
  void add(Stmt stmt);
  /// It comes after all that is added later.
  void add_at_end(Stmt stmt) { reversed_end_.push_back(std::move(stmt)); }
  const std::vector<Stmt>& items() const { return items_; }
  Stmt finish() const;

private:
  std::vector<Stmt> items_, reversed_end_;
  int depth_;
};

}  // namespace tirproof::detail::tvmscript
