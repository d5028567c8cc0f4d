// Which threads touch which cells of a shared buffer.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "ir/arith/arith.h"

namespace tirproof::detail::cuda {

constexpr std::size_t kThreadDimensions = 3;

/// One access in the text, over all the threads and iterations that make it.
class Footprint {
public:
  /// `element` is a Load. `ranges` are the three thread axes and then the enclosing loops. A wmma access is
  /// made by a whole warp, in a way that is not known.
  Footprint(Expr element, bool writes, bool by_warp, std::vector<VarRange> ranges, std::vector<Expr> guards);

  const Expr& element() const { return element_; }
  bool writes() const { return writes_; }

  /// False if it is shown that no cell is touched here by one thread and there by another.
  bool crosses_threads(const Footprint& other) const;

private:
  /// Calls `on_touch(cell, thread)` until it returns false. False if it did, or if the touches are not known.
  bool for_each_touch(const std::function<bool(std::size_t, int)>& on_touch) const;

  Expr element_;
  bool writes_;
  bool by_warp_;
  std::vector<VarRange> ranges_;
  std::vector<Expr> guards_;
  /// The thread that touches each cell; empty if that is not known. It is worked out when first needed.
  mutable std::optional<std::vector<int>> owners_;
};

}  // namespace tirproof::detail::cuda
