// An unfused function as equations: each stage gives every element of its buffers from earlier ones.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "ir/core/combiner.h"
#include "ir/core/function.h"
#include "ir/gpu/tile_kernel.h"

namespace tirproof::detail::graph {

struct Stage {
  std::string name;
  SourcePos pos;
  /// Several only for a coupled reduction. They have one shape.
  std::vector<Buffer> outputs;
  std::vector<Var> spatial;
  /// One store for each output.
  StraightCode code;

  // For a reduction:
  std::vector<Var> reduce;
  std::vector<Expr> reduce_extents;
  std::vector<Expr> initial_values;
  /// Absent if the terms must be taken one by one, in order.
  std::optional<Combiner> combiner;
  /// A sum of products of two loads.
  bool contraction = false;

  /// A copy of a contraction's operand, which is read so often that it is always kept as a tile.
  bool operand_copy = false;
};

struct Producer {
  std::size_t stage;
  std::size_t output;
};

struct Pipeline {
  std::vector<Stage> stages;
  std::vector<Stmt> assertions;
  /// The parameters that are written.
  std::vector<Buffer> results;
  std::vector<Var> sizes;
  std::unordered_map<const BufferNode*, Producer> producers;

  /// Empty for an input.
  std::optional<Producer> producer(const Buffer& buffer) const;
};

/// Throws Unsupported at a statement of another form.
Pipeline read_pipeline(const Function& function);

}  // namespace tirproof::detail::graph
