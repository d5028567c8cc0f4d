// Kernels as TVM's lowering leaves them. A `T.launch_thread` is a bound loop with a mark, and a kernel that
// has one gets no barrier and no all-reduce but those of its text. The reader writes the collectives as
// ordinary statements, which it marks too.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "ir/core/function.h"
#include "ir/gpu/thread_axis.h"

namespace tirproof::detail {

inline constexpr const char* kLaunched = "tirproof.launched";
/// On the block, a reduction across threads, that stands for a `T.tvm_thread_allreduce`.
inline constexpr const char* kAllReduce = "tirproof.allreduce";
/// On a loop whose accesses happen at some time before the wait that covers them.
inline constexpr const char* kAsyncCopy = "tirproof.async_copy";
/// The scope of the buffer through which a shuffle passes its values, with a cell for each thread. All the
/// threads of a block go through its accesses together, which orders no other access.
inline constexpr const char* kShuffleScope = "shared.shuffle";

struct Kernel;

bool is_launched(const For& loop);
/// Whether one of its blockIdx or threadIdx loops is.
bool is_launched(const Kernel& kernel);
bool is_all_reduce(const Block& block);
bool is_async_copy(const For& loop);
bool is_shuffle_buffer(const Buffer& buffer);
/// `T.tvm_storage_sync("warp")`
bool is_warp_barrier(const Expr& call);

/// Says that ThreadSync is still to come, so that launched kernels get barriers as scheduled ones do.
Function with_assumed_barriers(Function function);
bool has_assumed_barriers(const Function& function);
/// Ends the message of a race that such a barrier might prevent.
inline constexpr std::string_view kThreadSyncHint =
    "; if ThreadSync is still to come, pass --assume-barriers";

/// Throws Unsupported at a launch. A back end places barriers itself, and would hide a missing one.
void refuse_launches(const Function& function);

/// Throws Unsupported for a launched kernel that TVM builds otherwise than its loops say, or not at all.
void require_modelled(const Kernel& kernel, const Stmt& root);

/// What the warp barriers of one block have ordered. Threads are numbered as the hardware does, x fastest.
class WarpClocks {
public:
  /// Those of `threads` that are in one warp meet at `time`, which is later than all accesses so far.
  void meet(std::span<const std::int64_t> threads, std::uint64_t time);
  /// Whether what thread `from` did at `time` comes before all that thread `to` does from now on.
  bool orders(std::int64_t from, std::uint64_t time, std::int64_t to) const;

private:
  using Clock = std::array<std::uint64_t, kWarpSize>;

  /// By thread, and then by lane of its warp.
  std::vector<Clock> clocks_;
};

}  // namespace tirproof::detail
