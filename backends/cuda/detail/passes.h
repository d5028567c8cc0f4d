// From a scheduled function to kernels that can be printed. The passes are declared in the order in which
// they run.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "backends/cuda/architecture.h"
#include "backends/cuda/detail/kernel.h"

namespace tirproof::detail::cuda {

// On a whole function, which still has its blocks.

/// Makes kernels of what stands outside every thread binding: `T.parallel` loops become a grid, a fused
/// graph's tiles become blocks, and anything else runs on one thread. Throws InputError if the function has
/// no loop to spread over threads at all.
Function bind_unbound_code(const Function& function);

/// Spells out each cross-thread reduction as a partial result for each thread, shuffles, and an exchange
/// through shared memory between warps.
Function expand_reductions(const Function& function);

/// Gives each kernel exactly one loop for each of the six axes, outermost, and each buffer an Allocate where
/// it lives.
Stmt unify_threads(const Function& function);

struct Host {
  /// Loops and conditions round the statements that `launch` returned.
  Stmt code;
  std::vector<Buffer> temporaries;
};

/// Hands each kernel to `launch`. `body` has been through `unify_threads` and lost its blocks.
Host split_host(const Stmt& body, const Arith& known, const std::function<Stmt(KernelCode)>& launch);

// On one kernel. A pass that returns a statement returns the new body.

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

/// Gives each lane its share of the fragments, for ldmatrix and mma.sync, and chooses the tiles to
/// swizzle. A kernel that those cannot serve is left to nvcuda::wmma.
KernelCode distribute_fragments(KernelCode kernel, const Architecture& arch);

/// Puts a barrier between any two accesses to shared memory by which threads may depend on each other.
Stmt place_barriers(const KernelCode& kernel);

/// Moves conditions that differ between threads inwards, until every thread reaches each barrier and shuffle.
Stmt converge_threads(const KernelCode& kernel);

struct FlatKernel {
  KernelCode code;
  /// Each global buffer, and the one of rank 1 that stands for it.
  std::vector<std::pair<Buffer, Buffer>> globals;
};

/// Gives every buffer rank 1. An array of fragments is indexed by fragment.
FlatKernel flatten_buffers(const KernelCode& kernel);

/// Makes the aligned, contiguous accesses of vectorized loops into vector copies.
Stmt vectorize_accesses(const KernelCode& kernel);

/// Makes cp.async of the vector copies that a pipeline awaits.
Stmt use_cp_async(const KernelCode& kernel);

/// Sends each access to a swizzled tile to its new place.
Stmt swizzle_tiles(const KernelCode& kernel);

/// Leaves two kinds of loop: Unrolled and Serial.
Stmt choose_unrolling(const KernelCode& kernel);

/// Makes floats of the small fields of a word without the instruction that converts.
Stmt convert_bit_fields(const KernelCode& kernel);

/// Computes in 32 bits what fits there, and truncates where that is the same as rounding down. The axes
/// become 32-bit variables too.
KernelCode narrow_integers(const KernelCode& kernel);

}  // namespace tirproof::detail::cuda
