// What the passes for tensor cores share.
#pragma once

#include <cstdint>
#include <vector>

#include "backends/cuda/architecture.h"
#include "backends/cuda/detail/kernel.h"

namespace tirproof::detail::cuda {

/// Of a fragment that ldmatrix, mma.sync and wgmma can work on.
inline constexpr std::int64_t kFragmentSide = 16;

// The 128-byte swizzle. A tile is stored as panels whose rows have 128 bytes, and the 16-byte pieces of row r
// change places by `piece ^ r % 8`, so that those of one column lie in different banks.
inline constexpr std::int64_t kPieceBytes = 16;
inline constexpr std::int64_t kPanelBytes = 128;
inline constexpr std::int64_t kSwizzlePeriod = 8 * kPanelBytes;

/// (d, a, b, columns, b is column-major): one wgmma, on the tiles that start at `a` and `b`.
inline constexpr std::string_view kWarpgroupMultiply = "warpgroup_multiply";
/// (fragments): no use of them may be moved above this.
inline constexpr std::string_view kPinFragments = "pin_fragments";

/// Whether the kernel has fragments, and ldmatrix and mma.sync can do all that it does with them.
bool suits_mma(const KernelCode& kernel, const Architecture& arch);

/// Whether the tile has no padding, and rows that are a multiple of `row_bytes`.
bool has_dense_rows(const Buffer& tile, std::int64_t row_bytes);

/// `work` as a sequence of kWarpgroupMultiply; absent unless it does nothing but multiply parts of `tiles`,
/// and divides them among its warps as wgmma does. The kernel suits mma.sync.
Stmt as_warpgroup_products(const Stmt& work, const std::vector<Buffer>& tiles, const KernelCode& kernel);

inline Stmt pin_fragments(const Buffer& fragments) {
  return call_statement(kPinFragments, {make_load(fragments, std::vector<Expr>(fragments->rank(), 0))});
}

/// The element that many rows and columns further on.
inline Expr shifted(const Expr& element, const Expr& rows, const Expr& columns) {
  std::vector<Expr> indices = element.args();
  indices.end()[-2] = indices.end()[-2] + rows;
  indices.end()[-1] = indices.end()[-1] + columns;
  return with_args(element, std::move(indices));
}

}  // namespace tirproof::detail::cuda
