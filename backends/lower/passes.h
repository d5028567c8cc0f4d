// From blocks to plain loops. Each pass is a function, declared in the order in which they run, so that a
// back end can put passes of its own between them. All keep the kinds and annotations of loops, and the
// scopes of buffers.
#pragma once

#include <vector>

#include "backends/lower/checks.h"
#include "ir/arith/arith.h"
#include "ir/core/function.h"

namespace tirproof::detail::lower {

/// The body, with each buffer that a block declares moved to an Allocate in the innermost concurrent loop
/// that it lives in. Blocks remain.
Stmt sink_allocations(const Function& function);

/// Substitutes bindings, turns predicates and inits into Ifs, and sends accesses through views to their
/// sources. Small integer Lets without loads are substituted too, and every loop starts at 0 with step 1.
/// A view that is reached by pointer (wmma, call_extern) stays, in a Block that has nothing but `views`,
/// whose sources are no views, and a `body`. If `checked`, each index becomes a `checked_index`: against its
/// view, and against its buffer.
Stmt remove_blocks(const Stmt& body, bool checked = false);

/// Simplifies indices, decides guards, and inlines loops of one iteration, thread bindings excepted.
Stmt simplify(const Stmt& body, const Arith& known);

/// Sinks each Allocate on through the serial loops that carry no value in it, and cuts it down to what one
/// execution of its body touches. The new buffers have no strides. It is not for a body in which GPU threads
/// share a buffer: the CUDA back end has `shrink_to_tiles` for that.
Stmt shrink_allocations(const Stmt& body, const Arith& known);

/// Removes the remaining Blocks: a view's `data` becomes its source's, and `elem_offset` and `strides` become
/// arithmetic on compact, row-major buffers.
Stmt resolve_views(const Stmt& body);

/// That each symbolic size is at least 1.
Arith facts_about(const Function& function);

/// All of the above but `resolve_views`.
Stmt to_loops(const Function& function, IndexChecks checks = IndexChecks::None);

/// The offset, in elements, of `buffer[indices]` in a compact row-major buffer, computed in `type`.
Expr flat_index(const Buffer& buffer, const std::vector<Expr>& indices, Type type = Type::Int64);

}  // namespace tirproof::detail::lower
