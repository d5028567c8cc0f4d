// What differs between the iterations of a vthread loop.
#pragma once

#include <vector>

#include "ir/core/stmt.h"

namespace tirproof::detail::cuda {

/// The variables and the inner buffers whose values depend on the loop's variable. Any other inner buffer
/// holds the same in every iteration, so one copy serves them all.
class Varying {
public:
  explicit Varying(const For& loop);

  bool has(const Buffer& buffer) const;
  bool affects(const Expr& expr) const;
  /// Its own expressions, or the buffer that it writes.
  bool affects(const Stmt& stmt) const;

private:
  void spread(const Stmt& stmt, bool under_varying_control);

  std::vector<Buffer> inner_;
  std::vector<Var> vars_;
  std::vector<Buffer> buffers_;
};

}  // namespace tirproof::detail::cuda
