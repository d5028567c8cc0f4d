// The four wmma calls, as operations on the views that their blocks match.
#pragma once

#include <cstdint>
#include <string>
#include <unordered_map>
#include <vector>

#include "ir/core/function.h"

namespace tirproof::detail {

enum class WmmaOp : std::uint8_t { Fill, Load, Mma, Store };

/// Every Buffer is a view of rank 2.
struct WmmaCall {
  WmmaOp op = WmmaOp::Fill;
  /// The product is (m x k) . (k x n).
  std::int64_t m = 16, n = 16, k = 16;
  /// What is filled, loaded or stored; D in `D = A.B + C`.
  Buffer fragment;
  /// Fill, in the fragment's type.
  Expr value;
  /// Load and Store.
  Buffer memory;
  bool col_major = false;
  /// Mma. A "col_major" load copies its view as it stands, and makes the product read it transposed.
  Buffer a, b, c;
  bool a_transposed = false, b_transposed = false;

  /// Empty if every argument only restates its view. Otherwise it says which does not: what such a call does
  /// depends on how lowering lays the buffer out, so it may be run and refuted, but never proved or compiled.
  std::string deviation;
  /// Serial loops and stores that do the same, once for a whole warp, in one of the possible orders of
  /// summation. They go through the views; an operand that deviates goes to the cells that its arguments
  /// address in the buffer's declared shape.
  Stmt loops;
};

bool is_wmma_call(const Expr& expr);

class WmmaCalls {
public:
  /// Throws Unsupported, at the call, for arguments that have no meaning here.
  explicit WmmaCalls(const Function& function);

  /// Null unless `stmt` is one of the function's wmma calls.
  const WmmaCall* find(const Stmt& stmt) const;
  bool empty() const { return calls_.empty(); }

private:
  std::unordered_map<const StmtNode*, WmmaCall> calls_;
};

}  // namespace tirproof::detail
