// One tile op of a fused kernel (ir/gpu/tile_kernel.h) as Tile ops. Its lane loops disappear: every
// expression becomes a tile over the lanes that it depends on.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include "backends/tile/detail/builder.h"
#include "ir/arith/arith.h"
#include "ir/core/combiner.h"
#include "ir/gpu/tile_kernel.h"

namespace tirproof::detail::tile {

/// A tile buffer is no memory, but the value that was last stored to it.
struct HeldTile {
  std::optional<Tile> value;
  /// Stand for the indices in `written`.
  std::vector<Var> indices;
  /// The mask of all its stores so far; absent if they differ.
  Expr written;
};

/// What the statements round a tile op have defined.
struct Scope {
  ExprMap<Tile> scalars;
  std::map<const BufferNode*, Tile> pointers;
  std::map<const BufferNode*, HeldTile> tiles;
  /// Over tiles; outermost first.
  std::vector<const For*> loops;
  Arith arith;
};

/// As declared, or row-major, in int64.
std::vector<Expr> element_strides(const Buffer& buffer);
/// A Bool is a byte in memory.
Type memory_type(Type type);

class OpEmitter {
public:
  /// With no lanes, it evaluates scalars.
  OpEmitter(Builder& builder, Scope& scope, const std::vector<const For*>& lanes = {});

  Tile scalar(const Expr& expr) { return arrange(evaluate(expr), {}); }
  void emit(const graph::TileOp& op);

private:
  /// Places in `lanes_`.
  using Lanes = std::vector<std::size_t>;

  /// A tile, and the lane that each of its dimensions is.
  struct LaneTile {
    Tile tile;
    Lanes lanes;
  };

  // expressions.cpp
  Lanes lanes_of(const Expr& expr) const;
  static Lanes joined(Lanes a, const Lanes& b);
  static bool meet(const Lanes& a, const Lanes& b);
  Shape shape_of(const Lanes& lanes) const;
  /// Permutes and broadcasts. Only a lane of extent 1 can be left out.
  Tile arrange(const LaneTile& value, const Lanes& lanes);
  LaneTile evaluate(const Expr& expr);
  LaneTile compute(const Expr& expr);
  LaneTile evaluate_where(const Expr& condition, const Expr& expr);
  Lanes tile_lanes(const Buffer& buffer, const std::vector<Expr>& indices) const;

  // global_memory.cpp
  struct Access;
  struct ViewAxis;
  Access access_to(const Buffer& buffer, const std::vector<Expr>& indices) const;
  std::optional<ViewAxis> view_axis(const Access& access, std::size_t lane, std::vector<Expr>& bounds) const;
  /// A partition view and the tile's indices in it, if the access is a whole tile of a strided array.
  std::optional<std::vector<ValueId>> view_for(const Access& access);
  std::vector<ValueId> pointers_and_mask(const Access& access);
  LaneTile load_global(const Buffer& buffer, const std::vector<Expr>& indices);
  void store_global(const Store& store);

  // stores.cpp
  void store_tile(const Store& store);
  LaneTile masked(const LaneTile& value, const std::vector<Expr>& conditions, const Expr& otherwise);
  Tile accumulate(const graph::Combination& sum, const Lanes& kept, const Lanes& reduced,
                  const std::vector<Expr>& conditions);
  std::optional<Tile> multiply(const graph::Combination& sum, const Lanes& kept, const Lanes& reduced,
                               const std::vector<Expr>& conditions);

  Builder& builder_;
  Scope& scope_;
  std::vector<const For*> lanes_;
  Arith arith_;
  /// The op's mask, and the arms of `if_then_else` that are being evaluated.
  std::vector<Expr> conditions_;
  /// What is already computed; one map for the op, and one for each such arm.
  std::vector<ExprMap<LaneTile>> known_{1};
  ExprMap<LaneTile> lets_;
};

}  // namespace tirproof::detail::tile
