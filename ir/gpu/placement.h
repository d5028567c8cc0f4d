// Where each intermediate lives and who owns it, and how loops map to GPU threads.
//
// A cell of an intermediate is (iteration of its `loops`, owner, index). Parameters have one copy.
// Every pointer here points into the function, which must outlive the analysis.
#pragma once

#include <unordered_map>
#include <vector>

#include "ir/core/function.h"
#include "ir/gpu/scope.h"
#include "ir/gpu/thread_axis.h"

namespace tirproof::detail {

struct Home {
  Buffer buffer;
  Owner owner = Owner::Everyone;
  /// Each iteration of these has a fresh, unwritten copy; outermost first. They are the loops round the
  /// declaration, and those of `sunk_loops` down to the last that is concurrent. Hardware loops are left out
  /// unless the owner is Everyone, since the owner speaks for them.
  std::vector<const For*> loops;
  /// Every loop round the place that lowering sinks the allocation to, hardware loops included: the lowest
  /// around all accesses, but above those that feed a reduce axis of a writer or an opaque axis of any user,
  /// and for a global buffer above blockIdx. Storage may be reused across the iterations of these, unless
  /// the program carries a value over a serial one that is not in `loops`, against its own labels.
  std::vector<const For*> sunk_loops;
};

/// All loops of a kernel that have one hardware tag are one variable.
struct LaunchAxis {
  ThreadAxis tag;
  /// In order of appearance; never empty. Their extents ought to be equal, which is not checked here.
  std::vector<const For*> loops;

  const Expr& extent() const { return loops.front()->extent; }
};

/// An outermost loop with a thread binding. A statement outside every loop of some axis runs on each thread
/// of that axis, except as `Placement::first_thread_only` says.
struct Kernel {
  const For* root = nullptr;
  /// blockIdx and threadIdx only, in order of appearance.
  std::vector<LaunchAxis> axes;

  const LaunchAxis* find(ThreadAxis tag) const;
};

class Placement {
public:
  /// Throws Unsupported for an unknown scope or thread tag.
  explicit Placement(const Function& function);

  /// In order of declaration.
  const std::vector<Home>& homes() const { return homes_; }
  /// Null for a parameter or a view.
  const Home* home(const Buffer& buffer) const;
  /// Gives an intermediate a fresh copy in each iteration of other loops, which hold all its accesses.
  void relocate(const Buffer& buffer, const std::vector<const For*>& loops);
  /// The parameter or intermediate behind any number of views.
  const Buffer& storage(const Buffer& buffer) const;

  const std::vector<Kernel>& kernels() const { return kernels_; }
  /// Null unless `loop` is a kernel's root.
  const Kernel* kernel_at(const For& loop) const;
  /// The outermost loop round `loop` with the same tag, as in a cooperative fetch, or null. `loop` is then
  /// no loop: its variable takes the outer one's value.
  const For* rebinds(const For& loop) const;

  /// The threadIdx tags that feed a reduce axis of a block that has an init: a cross-thread reduction, whose
  /// result every thread of those axes sees.
  const std::vector<ThreadAxis>& reduction_threads(const Block& block) const;
  /// For such a block, the outermost loop in its kernel, other than blockIdx, that feeds a reduce axis. The
  /// result is there once that loop has ended. Null for any other block.
  const For* reduction_loop(const Block& block) const;
  /// The threadIdx tags on whose thread 0 alone the block runs: it stands outside their loops, reads the
  /// result of a reduction across them, and writes memory that is not local.
  const std::vector<ThreadAxis>& first_thread_only(const Block& block) const;

private:
  class Builder;
  using TagsByBlock = std::unordered_map<const Block*, std::vector<ThreadAxis>>;

  std::vector<Home> homes_;
  std::unordered_map<const BufferNode*, std::size_t> home_index_;
  std::unordered_map<const BufferNode*, Buffer> view_storage_;
  std::vector<Kernel> kernels_;
  std::unordered_map<const For*, const For*> rebinds_;
  TagsByBlock reduction_threads_;
  std::unordered_map<const Block*, const For*> reduction_loops_;
  TagsByBlock first_thread_only_;
  std::vector<ThreadAxis> no_tags_;
};

}  // namespace tirproof::detail
