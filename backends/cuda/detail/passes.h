// From a scheduled function to the lowered form that is printed and proved. Each pass takes a function and
// gives one; those on a KernelCode do so through `in_each_kernel`. They are declared in the order in which
// they run.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "backends/cuda/architecture.h"
#include "backends/cuda/detail/kernel.h"

namespace tirproof::detail::cuda {

/// Makes kernels of what stands outside every thread binding: `T.parallel` loops become a grid, a fused
/// graph's tiles become blocks, and anything else runs on one thread. Throws InputError if the function has
/// no loop to spread over threads at all.
Function bind_unbound_code(const Function& function);

/// Spells out each cross-thread reduction as a partial result for each thread, shuffles, and an exchange
/// through shared memory between warps.
Function expand_reductions(const Function& function);

/// Gives each kernel exactly one loop for each of the six axes, outermost, and each buffer an Allocate where
/// it lives.
Function unify_threads(const Function& function);

/// Of a function that has lost its blocks. Each kernel becomes a nest of launches that allocates its own
/// buffers, and the global intermediates are allocated first. Only loops and conditions on sizes stay
/// outside.
Function separate_kernels(const Function& function);

/// `storage_align`: the stride of `axis` leaves `offset` when divided by `factor`.
struct Padding {
  std::size_t axis = 0;
  std::int64_t factor = 1;
  std::int64_t offset = 0;
};
/// By the buffer's name. Padding changes no result, so it does no harm where names repeat.
using Paddings = std::multimap<std::string, Padding>;

/// `function` still has its blocks, whose annotations these are.
Paddings find_paddings(const Function& function);

/// Cuts each buffer down to the tile that is live at one time, and gives padded ones their strides. The wmma
/// calls get addresses in place of their views.
Stmt shrink_to_tiles(const KernelCode& kernel, const Paddings& paddings);

/// Moves each vthread loop inwards, round the statements that depend on it, and gives the buffers that those
/// write a copy for each iteration.
Stmt interleave_virtual_threads(const KernelCode& kernel);

/// In a loop with a `software_pipeline_stage`, fetches tiles as many iterations ahead as it says and shared
/// memory allows.
Stmt pipeline_loops(const KernelCode& kernel, const Architecture& arch);

/// Gives each lane its share of the fragments, for ldmatrix and mma.sync, and chooses the tiles to swizzle
/// and those to keep in registers. A kernel that those cannot serve is left to nvcuda::wmma.
Function distribute_fragments(const Function& function, const Architecture& arch);

/// Puts a barrier between any two accesses to shared memory by which threads may depend on each other.
Stmt place_barriers(const KernelCode& kernel);

/// Moves conditions that differ between threads inwards, until every thread reaches each barrier and shuffle.
Stmt converge_threads(const KernelCode& kernel);

/// Gives every buffer rank 1, a global one through a FlatView. An array of fragments is indexed by fragment.
Function flatten_buffers(const Function& function);
/// The same of one kernel, with views that nothing declares.
KernelCode flatten_kernel(const KernelCode& kernel);

/// Makes the aligned, contiguous accesses of vectorized loops into vector copies.
Stmt vectorize_accesses(const KernelCode& kernel);

/// Sends each access to a swizzled tile to its new place.
Function swizzle_tiles(const Function& function);

/// Makes cp.async of the vector copies that a pipeline awaits.
Stmt use_cp_async(const KernelCode& kernel);

/// Leaves two kinds of loop: Unrolled and Serial.
Function choose_unrolling(const Function& function);

/// Simplifies the distances of shifts as indices are, so that unrolling can make them constant.
Stmt simplify_shifts(const KernelCode& kernel);

/// Computes in 32 bits what fits there, and truncates where that is the same as rounding down. The axes
/// become 32-bit variables too.
Function narrow_integers(const Function& function);

/// Gives the calls on matrices the arguments that they have in TVM.
Stmt take_pointers(const KernelCode& kernel);

/// Allocates the shared buffers once, at the kernel's start, as CUDA does.
Stmt hoist_shared_buffers(const KernelCode& kernel);

/// Says by a `T.assume` what each vector copy needs, for a proof to show.
Stmt state_alignments(const KernelCode& kernel);

}  // namespace tirproof::detail::cuda
