// Adding a stage beside a block, and moving accesses to another buffer.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "ir/arith/regions.h"
#include "ir/core/search.h"
#include "schedule/analysis/access.h"

namespace tirproof::detail::sched {

using Indices = std::vector<Expr>;

/// The loads and stores at or under `stmt` as the text has them, whatever the regions declare; in order.
std::vector<BufferAccess> accesses_in(const Stmt& stmt);
std::size_t count_accesses(const Stmt& stmt, const Buffer& buffer);
/// The indices with which a block accesses a buffer. Refuses unless there is exactly one such list.
Indices only_indices(const Stmt& block, const Buffer& buffer);
/// Refuses if a view or a pointer at or under `stmt` reaches the buffer, since neither can be indexed anew.
void require_only_indexed(const Stmt& stmt, const Buffer& buffer);

/// Children first. `change` gets each statement when `arith` has learnt of it and of all above it.
Stmt rewrite_knowing(const Stmt& stmt, Arith& arith, const std::function<Stmt(const Stmt&)>& change);
/// Lets `change` alter each of a statement's own loads, and its store.
Stmt map_own_accesses(const Stmt& stmt, const std::function<void(Side, Buffer&, Indices&)>& change);
/// Simplifies the indices of a statement's own loads and store.
Stmt simplify_indices(const Stmt& stmt, const Arith& arith);
/// `from[i]` -> `to[new_indices(i)]` at or under `stmt`; the regions follow, in their order.
Stmt move_accesses(const Stmt& stmt, const Buffer& from, const Buffer& to, Arith arith,
                   const std::function<Indices(const Indices&)>& new_indices);

std::vector<Expr> axis_vars(const Block& block);
std::vector<Expr> axis_extents(const Block& block);
bool has_axis(const Block& block, AxisKind kind);
Substitution substitution_of(const std::vector<Var>& vars, const Indices& values);

/// `for ax0, ax1...: with block(name): v0, v1... = ax0, ax1...; body(v0, v1...)`
Stmt make_stage(const std::string& name, const std::vector<Expr>& extents, const SourcePos& pos,
                const std::function<Store(const Indices&)>& body, const std::string& loop_prefix = "ax");
/// The conditions that `arith` cannot show for `indices` to be inside the buffer.
std::vector<Expr> open_bounds(const Buffer& buffer, const Indices& indices, const Arith& arith);

/// The outermost statement around a block, within its scope, that a copy of the buffer may stand beside: for
/// the read side no other block in it writes the buffer, and for the write side none uses it.
Site copy_anchor(const Site& block, Side side, const Buffer& buffer);
/// The same, for a copy of the whole buffer, which must stand outside all the block's loops. Refuses
/// otherwise.
Site whole_copy_anchor(const Site& block, Side side, const Buffer& buffer);

/// The loop whose variable the axis is bound to, if it runs over just the axis's domain and holds nothing but
/// the block.
std::optional<Stmt> own_loop_of(const Site& block, const Axis& axis, const Arith& arith);
/// The same, if the block uses that loop for nothing else, so that its extent may change.
std::optional<Stmt> sole_loop_of(const Site& block, const Axis& axis, const Arith& arith);

}  // namespace tirproof::detail::sched
