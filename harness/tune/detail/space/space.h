// What a rule of the built-in space works with. A rule is a function from decisions to a schedule: it is run
// afresh for each candidate, and asks for each decision by name. It need not be right, since every candidate
// is proved.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "backends/llvm/cpu.h"
#include "ir/core/tensor.h"
#include "schedule/schedule.h"

namespace tirproof::detail::tune {

struct Machine {
  int vector_bits = 128;
  int vector_registers = 16;
  /// Whether a masked vector costs no more than a whole one.
  bool cheap_masks = false;
  /// Whether one instruction adds four products of bytes to a lane, and two of bfloat16.
  bool byte_dot = false;
  bool bfloat16_dot = false;
  /// Whether its own prefetcher draws the full speed of the last cache and of memory from one stream, as in
  /// AMD's Zen. Intel's needs several streams, or instructions that prefetch.
  bool one_stream_suffices = false;
  /// The data caches in bytes: a core's own two, and the one that cores share.
  std::int64_t l1 = 32 << 10;
  std::int64_t l2 = 512 << 10;
  std::int64_t l3 = 8 << 20;
  int threads = 1;

  std::int64_t lanes(Type type) const { return vector_bits / 8 / static_cast<std::int64_t>(bytes(type)); }
};

/// The machine that `options` names. Its caches are the host's.
Machine describe_machine(const CpuOptions& options);

/// A block that no rule has scheduled yet: it is alone in a nest of serial loops at the root, each loop
/// bound to one axis. Indices and values here are in terms of the loops' variables.
struct Stage {
  struct Loop {
    Var var;
    /// At the sizes that are tuned for.
    std::int64_t extent = 1;
    /// The extent is no constant, so the schedule must hold for others too.
    bool symbolic = false;
    bool reduces = false;
  };
  struct Access {
    Buffer buffer;
    std::vector<Expr> indices;
    /// The buffer's place among the block's reads or writes, as `cache_read` and `transform_layout` take it.
    int region = 0;
    /// For each loop, how many elements one iteration moves on: 0 if the access ignores the loop, and nothing
    /// if that varies.
    std::vector<std::optional<std::int64_t>> strides;
    /// Of the whole buffer.
    std::int64_t bytes = 0;
    /// The buffer's position among the parameters, unless it is an intermediate.
    std::optional<std::size_t> param;
    /// A parameter that the program lists in `layout_free_buffers`, so that `transform_layout` may be used.
    bool layout_free = false;
  };

  BlockRef block = "";
  /// Holds the Block as it is written.
  Stmt stmt;
  /// One for each of `schedule.get_loops(block)`.
  std::vector<Loop> loops;
  Access write;
  /// The stores after the first, as of a reduction to a tuple. A stage with any has no `combiner`.
  std::vector<Access> other_writes;
  /// Each distinct load in order, but for a reduction's load of its own result.
  std::vector<Access> reads;
  /// What is stored.
  Expr value;
  /// For `write = write OP term` with an init: Add, Mul, Min or Max, and the term.
  std::optional<Op> combiner;
  Expr term;

  bool reduces() const;
  /// The product of the loops' extents.
  std::int64_t iterations() const;
};

/// Whether this statement at the root of the function is the nest of a Stage.
bool is_stage(const Function& function, Stmt nest);

/// One decision of a candidate.
struct Decision {
  std::string name;
  std::vector<std::int64_t> candidates;
  std::int64_t value = 0;
};

/// The decisions in which a candidate departs from the guess.
using Overrides = std::map<std::string, std::int64_t>;

class Space {
public:
  Space(Schedule start, const Machine& target, Sizes sizes, Overrides overrides);

  Schedule schedule;
  Machine machine;
  /// The schedule must keep the order of each sum.
  bool exact = false;
  /// If set, `attempt` keeps only a schedule that passes.
  std::function<bool(const Schedule&)> check;

  /// The search's value for this decision if that is a candidate, or else `guess`, which need not be listed.
  /// The name need only be unique within one call of a rule. Order the candidates by size: the search prefers
  /// neighbours. A guess may depend on earlier decisions, and then follows them.
  std::int64_t choose(const std::string& name, std::vector<std::int64_t> candidates, std::int64_t guess);
  bool choose_whether(const std::string& name, bool guess) {
    return choose(name, {0, 1}, guess ? 1 : 0) != 0;
  }

  /// Runs `steps`, whose decisions get `name` as a prefix, and undoes them if they return false or throw
  /// Error. Unless they are `needed`, whether to run them at all is the decision `name`.
  bool attempt(const std::string& name, const std::function<bool()>& steps, bool needed = false);

  /// As the program now stands, in its order.
  std::vector<Stage> stages();
  /// Nothing if the block is not, or is no longer, a Stage.
  std::optional<Stage> stage(const BlockRef& block);
  /// A block that may be scheduled already, with only its loops from `first_loop` on.
  Stage placed(const BlockRef& block, std::size_t first_loop);
  /// The other blocks that read what `stage` writes.
  std::vector<BlockRef> readers(const Stage& stage) const;
  /// The stage that writes what is read, if one block alone does.
  std::optional<Stage> producer(const Stage::Access& read);
  /// The stage that reads the result of `stage`, if that is an intermediate and no other block reads it.
  std::optional<Stage> only_consumer(const Stage& stage);
  /// `only_consumer`, if it reduces nothing and reads each element of the result once, at its own loops.
  std::optional<Stage> epilogue(const Stage& stage);
  /// The value of a loop's extent or a buffer's, at the sizes that are tuned for.
  std::int64_t size(const Expr& extent) const { return evaluate_size(extent, sizes_); }

  /// With a 0 for each attempt that `check` refused.
  const Overrides& overrides() const { return overrides_; }
  const std::vector<Decision>& decisions() const { return decisions_; }

private:
  Sizes sizes_;
  Overrides overrides_;
  std::string prefix_;
  std::vector<Decision> decisions_;
};

/// Schedules `stage`, and perhaps its neighbours with it. If it returns false or throws Error, all that it
/// did is undone and later rules get the stage. So do any stages that it leaves or makes, such as a padding
/// or a packing at the root.
using Rule = bool (*)(Space& space, const Stage& stage);

}  // namespace tirproof::detail::tune
