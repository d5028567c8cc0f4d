// Small questions about blocks and their indices, of which the tests for TVM's faults are made.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "schedule/analysis/access.h"
#include "schedule/schedule.h"

namespace tirproof::detail::block_facts {

/// At or under `stmt`, at any depth.
std::vector<Stmt> blocks_in(const Stmt& stmt);
std::vector<Stmt> added_blocks(const Step& step);
bool touches(const Stmt& stmt, const Buffer& buffer);
/// The guards of a block that its loops do not imply.
std::vector<Expr> open_guards(const Function& function, const sched::Site& block);

// Each of these says in words that it is so, or else nothing.

std::optional<std::string> runs_only(const sched::Site& block, const std::vector<Expr>& conditions);
std::optional<std::string> updates_in_place(const sched::Site& block, const Buffer& buffer);
/// Another block in its loops would see or spoil a copy of the buffer that stood outside them.
std::optional<std::string> shares_loops(const sched::Site& block, sched::Side side, const Buffer& buffer);

/// "block `C` indexes A by `i + k`"
std::string indexes(const sched::Site& block, const Region& region, const Expr& index);
/// How many of the block's axes it uses.
std::size_t axes_in(const Expr& index, const Block& block);
bool has(const Expr& index, Op op);
/// Whether the terms of a sum overlap, as in `y + r`, and are not the digits of a number, as in `y * 4 + r`.
bool overlaps(const Expr& sum, const Arith& arith);

}  // namespace tirproof::detail::block_facts
