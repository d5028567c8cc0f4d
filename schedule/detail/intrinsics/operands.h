// Which parts of a program's buffers an intrinsic's description speaks of.
//
// Stores are paired one by one, whatever the loops around them. That finds the operands and catches a
// description of something else. Whether the order of the stores is right is for the verifier to say.
#pragma once

#include <string>
#include <vector>

#include "schedule/analysis/stages.h"

namespace tirproof::detail::sched {

/// A store, with the axes and lets around it replaced by their values.
struct TileStore {
  Store store;
  std::vector<VarRange> loops;
  /// Without those that only pick a step of a reduction, such as `k == 0`, whose loops are left out too.
  std::vector<Expr> conditions;
};

/// Refuses what is neither a store nor around one. `owner` is for messages.
std::vector<TileStore> tile_stores(const Stmt& stmt, const Arith& arith, const std::string& owner);
/// `C[i, j] = ... for i in 4, j in 4`
std::string store_text(const TileStore& store);

struct Operands {
  /// For each parameter of the description, over the variables outside the tile.
  std::vector<Region> regions;
  /// For each of the tile's stores, whether the description has it.
  std::vector<bool> described;
};

/// Refuses if a store of the description has no partner in the tile.
Operands find_operands(const std::string& form_name, const Function& description,
                       const std::vector<TileStore>& tile, const Arith& arith);

}  // namespace tirproof::detail::sched
