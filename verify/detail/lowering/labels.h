// What blocks declare of themselves, against what they do. No proof of equality leans on these.
#pragma once

#include "verify/check.h"
#include "verify/detail/obligations/goal.h"

namespace tirproof::detail::proof {

/// The blocks and lets round each statement. The function must outlive it.
class Nesting {
public:
  explicit Nesting(const Function& function);

  /// Outermost first, and without the statement itself.
  std::vector<Stmt> around(const Stmt& statement) const;
  /// Null outside all but the root.
  const Block* innermost_block(const Stmt& statement) const;
  /// Whether both are the update of one reduction into `buffer`, or its init.
  bool in_one_reduction(const Stmt& a, const Stmt& b, const Buffer& buffer) const;

private:
  void add(const Stmt& stmt, const Stmt& parent);

  std::unordered_map<const StmtNode*, Stmt> parents_;
};

struct LabelReport {
  /// At most one of each kind for a block.
  std::vector<Untruth> untruths;
  /// What was neither shown true nor untrue.
  std::vector<std::string> unproved;
  /// The blocks whose regions are untrue or unproved, each with a sentence that says so.
  std::unordered_map<const Block*, std::string> unproved_regions;
  /// The updates that were taken for reductions without being of a form that is known to be one.
  std::vector<std::string> assumptions;

  /// The untruths, a line each.
  std::vector<std::string> warnings() const;
};

/// Where indices restate the axes and regions, it asks the solver nothing.
LabelReport check_labels(Obligations& obligations, const FlatFunction& flat);

}  // namespace tirproof::detail::proof
