// What an index map does to a box of indices: the box that it fills, the way back, and the gaps.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "ir/arith/arith.h"
#include "ir/core/function.h"

namespace tirproof::detail::sched {

/// `lambda i, j: (j, i)`, for messages.
std::string lambda_text(const IndexMap& map);

/// The same map with inputs of the extents' types, and its constants folded. Throws InputError unless it
/// takes one input for each extent and gives integers; `owner` names what has those extents.
IndexMap fit_to(const IndexMap& map, const std::vector<Expr>& extents, const std::string& owner);

/// The extents of a box from 0 that holds the image of the box `extents`. As in TVM, `i % 4` takes 4 values
/// however few `i` has. Throws InputError if an output may be negative or has no bound.
std::vector<Expr> mapped_extents(const IndexMap& map, const std::vector<Expr>& extents, const Arith& sizes);

struct Inverse {
  /// For each input, its value given the new indices.
  std::vector<Expr> inputs;
  /// Whether the new indices are the image of anything: false in the padding.
  Expr is_image;
};

/// The way back from `indices`, which run over the mapped extents. It is found for maps that split, fuse,
/// shift, flip and permute, and then the map is injective on the box.
std::optional<Inverse> invert(const IndexMap& map, const std::vector<Expr>& extents,
                              const std::vector<Var>& indices, const Arith& sizes);

}  // namespace tirproof::detail::sched
