// Rewrites of plain loops that prepare them for a CPU. None changes an operation on data, or the order of the
// operations on any one element.
#pragma once

#include <cstdint>
#include <string_view>

#include "backends/llvm/target.h"
#include "backends/lower/checks.h"
#include "ir/arith/arith.h"

namespace tirproof::detail::cpu {

/// A loop's annotation, and the call that it becomes, whose arguments are the load that is to come and the
/// level of the cache.
constexpr std::string_view kPrefetch = "prefetch";
constexpr std::string_view kSkipPadding = "skip_padding";

/// Takes a fused vectorized loop apart if its lanes would jump through memory, and vectorizes a parallel loop
/// round a few scalar stores if its lanes would not.
Stmt choose_vector_axes(const Stmt& body, const Arith& known, int vector_bits);

/// Leaves kinds that the emitter can honour. Directly nested parallel loops become one, and deeper ones
/// serial. Each vectorized loop is at most one machine vector wide and allocates nothing; one that cannot run
/// in lanes becomes serial. Throws Unsupported for a program that is written for a GPU.
Stmt legalize_loop_kinds(const Stmt& body, int vector_bits);

/// Marks the loops that `pragma_auto_unroll_max_step` selects as unrolled, and takes the mark from nests of
/// more than `most_stores`.
Stmt choose_unrolling(const Stmt& body, std::int64_t most_stores);
Stmt expand_unrolled(const Stmt& body);
/// How many stores there will be once unrolled loops are expanded.
std::int64_t code_size(const Stmt& stmt);

/// For a loop annotated `"prefetch": {"A": d}`: each iteration fetches what the one d later will touch of the
/// parameter A, spread over its busiest inner loops. Throws InputError for another kind of value.
Stmt insert_prefetches(const Stmt& body, const Function& function, const Arith& known);
bool is_prefetch(const Stmt& stmt);
Stmt without_prefetches(const Stmt& body);

/// For a loop annotated `"skip_padding": 1`: an iteration whose weights are all finite runs a copy without
/// the terms that multiply one of them by a padding of zeros.
Stmt skip_padding(const Stmt& body, const Function& function, const Arith& known, int vector_bits);

/// Within such a loop, gives each innermost loop a copy for each outcome of the guards that it does not
/// change.
Stmt unswitch_padding(const Stmt& body, const Arith& known);

/// Splits loops where a guard on the hot path changes its value, or else makes a copy for the iterations in
/// which it always holds. Adds at most `budget` stores and loops.
Stmt peel_guards(const Stmt& body, const Arith& known, std::int64_t budget);
/// The condition, marked so that `peel_guards` makes no copy for it. That pass removes the mark.
Expr unpeeled(const Expr& condition);

/// Moves a guard out of the loops that it does not depend on, and makes `if i < m` the bound of the loop over
/// i.
Stmt hoist_guards(const Stmt& body, const Arith& known);

/// Keeps the elements that every iteration of a serial loop updates in registers for the length of the loop.
Stmt promote_accumulators(const Stmt& body, const Arith& known);

/// Lowers the function and runs all of the above.
Function loops_for_cpu(const Function& function, const Target& target, Optimization optimization,
                       lower::IndexChecks checks);

bool has_constant_strides(const Buffer& buffer);

/// The last pass. Each buffer gets one dimension, by a FlatView if need be, and each index is an int64
/// offset. A parameter that declares strides keeps its dimensions, since its caller decides whether they
/// apply.
Function flatten_buffers(const Function& function);

/// Drops the checks and the prefetches, and calls the registers `local`, so that TVMScript can say all the
/// rest.
Function without_hints(const Function& function);

}  // namespace tirproof::detail::cpu
