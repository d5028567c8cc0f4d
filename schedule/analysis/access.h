// What blocks read and write, going by their declared regions, as TVM's primitives do.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "schedule/analysis/tree.h"
#include "schedule/value.h"

namespace tirproof::detail::sched {

using Side = BufferIndex::Side;
using Box = std::vector<Range>;

const std::vector<Region>& regions_of(const Block& block, Side side);
const Region& region_at(const Block& block, BufferIndex buffer);
/// The buffer of one of a block's writes. Refuses unless a block allocates it.
Buffer written_intermediate(const Function& function, const Block& block, std::int64_t index);
bool declares(const Block& block, Side side, const Buffer& buffer);
/// True if a block at or under `stmt` declares it, or a statement there does it.
bool accesses(const Stmt& stmt, Side side, const Buffer& buffer);

/// The earlier blocks of its scope that write what it reads or writes.
std::vector<Stmt> producers_of(const Site& block);
/// The later blocks of its scope that read or write what it writes.
std::vector<Stmt> consumers_of(const Site& block);

Box whole_box(const Buffer& buffer);
Box point_box(const std::vector<Expr>& indices);
/// A box, free of the `relaxed` variables, that holds `box` as they vary. A side with no bound to be found is
/// the buffer's own. `arith` knows the other variables. It may stick out of the buffer.
Box relax_box(const Buffer& buffer, const Box& box, const std::vector<VarRange>& relaxed, const Arith& arith);
Box hull(const Box& a, const Box& b, const Arith& arith);
/// What one execution of `stmt` touches of a buffer, over the variables outside it; empty for nothing.
/// Predicates are ignored, so it may stick out of the buffer.
std::optional<Box> footprint(const Stmt& stmt, Side side, const Buffer& buffer, const Arith& arith,
                             const std::vector<VarRange>& also_relaxed = {});

/// `replace_buffer`, after which the views of `from` are in the scope of `to`.
Stmt redirect(const Stmt& stmt, const Buffer& from, const Buffer& to);
/// A compact buffer of the same shape in another scope, named as TVM would: `A_shared.dyn`.
Buffer buffer_in_scope(const Buffer& buffer, const std::string& scope);
/// Refuses a scope that is not one of TVM's.
void require_known_scope(const std::string& scope);

}  // namespace tirproof::detail::sched
