// Schedules: TVM's primitives, with its names and arguments, as pure rewrites.
//
// A schedule does not decide legality. It refuses (InputError) only what it cannot express, so an illegal
// `reorder` is applied, and left for the verifier to refute. A step that fails leaves the schedule as it was.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_set>
#include <vector>

#include "schedule/value.h"

namespace tirproof {

/// See intrinsic.h.
struct TensorIntrinsic;

/// One call in a trace.
struct Instruction {
  /// As in Python; `get_block` is recorded as `get_sblock`.
  std::string primitive;
  /// One for each parameter, with defaults filled in, names resolved and the decision of a sampling step.
  std::vector<Value> arguments;
  Value result;
  SourcePos pos;
};

/// A parameter that a step laid out anew: element `i` before is element `map(i)` after.
struct ParamLayout {
  std::size_t param = 0;
  IndexMap map;
};

/// An instruction that changed the program.
struct Step {
  /// With the program's own names: `sch.split(loop=j, factors=[None, 8])`.
  std::string text;
  /// Where a file asked for it.
  SourcePos pos;
  std::string function;
  Function before;
  Function after;
  /// Where the result knowingly differs from TVM's.
  std::vector<std::string> warnings;
  std::vector<std::string> assumptions;
  std::optional<ParamLayout> layout;
  std::shared_ptr<const TensorIntrinsic> intrinsic;
};

class Schedule {
public:
  /// The seed decides the sampling steps that are given no decision.
  explicit Schedule(Module module, std::uint64_t seed = 0);
  explicit Schedule(Function function, std::uint64_t seed = 0);

  const Module& module() const { return module_; }
  /// The function of `work_on`, or else the only one, or else `main`.
  const Function& function() const;
  /// The statement as it now stands: a Block or a For.
  Stmt get(const BlockRef& block) const;
  Stmt get(const LoopRef& loop) const;
  const std::vector<Instruction>& trace() const { return trace_; }
  const std::vector<Step>& steps() const { return steps_; }

  void work_on(std::string_view function_name);
  void seed(std::uint64_t seed) { random_state_ = seed; }
  /// `check` sees each step before it takes effect, and refuses it by throwing.
  void set_check(std::function<void(const Step&)> check) { check_ = std::move(check); }
  /// Makes it known to `tensorize`, ahead of any earlier one of its name.
  void add_intrinsic(std::shared_ptr<const TensorIntrinsic> intrinsic);

  /// `sch.primitive(*positional, **keywords)`. Every method below goes through here.
  Value apply(std::string_view primitive, Value::List positional, Value::Dict keywords = {},
              const SourcePos& pos = {});
  /// The names that `apply` takes, sorted.
  static std::vector<std::string> primitives();

  // Queries.

  BlockRef get_block(std::string name, std::optional<std::string> function_name = {});
  BlockRef get_sblock(std::string name, std::optional<std::string> function_name = {});
  /// Outermost first, up to the enclosing block.
  std::vector<LoopRef> get_loops(const BlockRef& block);
  std::vector<BlockRef> get_child_blocks(const Value& block_or_loop);
  std::vector<BlockRef> get_producers(const BlockRef& block);
  std::vector<BlockRef> get_consumers(const BlockRef& block);
  /// The children that write a buffer which the scope does not allocate.
  std::vector<BlockRef> get_output_blocks(const BlockRef& scope_block);

  // Sampling.

  Sample sample_categorical(const std::vector<std::int64_t>& candidates, const std::vector<double>& probs,
                            std::optional<std::int64_t> decision = {});
  /// `n` factors whose product is the loop's extent.
  std::vector<Sample> sample_perfect_tile(const LoopRef& loop, int n, int max_innermost_factor = 16,
                                          const std::optional<std::vector<std::int64_t>>& decision = {});
  /// Likewise, and the product of those from `partition_pos` on is a multiple of `innerpart_factor`.
  std::vector<Sample> sample_partitioned_tile(const LoopRef& loop, int n, int partition_pos = 0,
                                              int innerpart_factor = 1,
                                              const std::optional<std::vector<std::int64_t>>& decision = {});
  /// A loop for `compute_at`. Decision -1 leaves the block where it is, and -2 inlines it.
  LoopRef sample_compute_location(const BlockRef& block, std::optional<std::int64_t> decision = {});

  // Loops.

  /// `for i in 10` -> `for i_0 in 3: for i_1 in 4: where i_0 * 4 + i_1 < 10`. One factor may be `{}`.
  std::vector<LoopRef> split(const LoopRef& loop, const Value::List& factors, bool preserve_unit_iters = true,
                             bool disable_predication = false);
  /// `for i in 3: for j in 4` -> `for i_j_fused in 12`
  LoopRef fuse(const std::vector<LoopRef>& loops, bool preserve_unit_iters = true);
  /// `for i: for j: for k`, given (k, i) -> `for k: for j: for i`
  void reorder(const std::vector<LoopRef>& loops);
  /// `for i: A; for j: B` -> `for i_m: A; B`
  LoopRef merge(const std::vector<LoopRef>& loops);
  /// `for i in 10`, given [2, None] -> `for i0 in range(2); for i1 in range(2, 10)`
  std::vector<LoopRef> loop_partition(const LoopRef& loop, const Value::List& factors,
                                      bool preserve_unit_iters = true);
  /// `A` -> `for u in 1: A`
  LoopRef add_unit_loop(const Value& block_or_loop);
  /// Axes `vi, vj`, given [1, 0] -> `vj, vi`
  void reorder_block_iter_var(const BlockRef& block, const std::vector<std::int64_t>& new_order);
  /// `range(n)` -> `T.parallel(n)`
  void parallel(const LoopRef& loop);
  /// `range(n)` -> `T.vectorized(n)`
  void vectorize(const LoopRef& loop);
  /// `range(n)` -> `T.unroll(n)`
  void unroll(const LoopRef& loop);
  /// `range(n)` -> `T.thread_binding(n, thread=thread_axis)`
  void bind(const LoopRef& loop, std::string thread_axis);

  // Where a block is computed.

  /// `for i: B[i] = ..; for j: C[j] = B[j]` -> `for j: B[j] = ..; C[j] = B[j]`, moving the producer. `index`
  /// is its place in the loop's body: as in TVM, -1 is as late as can be, and -2 as early.
  void compute_at(const BlockRef& block, const LoopRef& loop, bool preserve_unit_loops = false,
                  int index = -1);
  /// `for i: B[i] = ..; for j: C[j] = B[j]` -> `for i: B[i] = ..; C[i] = B[i]`, moving the consumer.
  void reverse_compute_at(const BlockRef& block, const LoopRef& loop, bool preserve_unit_loops = false,
                          int index = -1);
  /// `B[i] = f(i); C[j] = g(B[j + 1])` -> `C[j] = g(f(j + 1))`
  void compute_inline(const BlockRef& block);
  /// `B[i] = f(i); C[j] = g(B[j])` -> `C[i] = g(f(i))`
  void reverse_compute_inline(const BlockRef& block);

  // Caches. Each returns the blocks that copy.

  /// `C = f(A)` -> `A_local = A; C = f(A_local)`, for the given consumers or else all.
  BlockRef cache_read(const BlockRef& block, int read_buffer_index, std::string storage_scope,
                      const std::vector<BlockRef>& consumer_blocks = {});
  /// `C = f(A)` -> `C_local = f(A); C = C_local`. The given consumers read the cache.
  BlockRef cache_write(const BlockRef& block, int write_buffer_index, std::string storage_scope,
                       const std::vector<BlockRef>& consumer_blocks = {});
  /// `C = f(A[i, k])` -> `A_local[map(i, j, k)] = A[i, k]; C = f(A_local[map(i, j, k)])`
  BlockRef reindex_cache_read(const BlockRef& block, int read_buffer_index, std::string storage_scope,
                              IndexMap index_map);
  /// `C[i, j] = ..` -> `C_local[map(i, j)] = ..; C[i, j] = C_local[map(i, j)]`
  BlockRef reindex_cache_write(const BlockRef& block, int write_buffer_index, std::string storage_scope,
                               IndexMap index_map);
  /// `A = f(A)` -> `A_local = A; A_local = f(A_local); A = A_local`
  std::vector<BlockRef> cache_inplace(const BlockRef& block, int read_buffer_index,
                                      std::string storage_scope);
  /// `B[i] = A[i // 4]` -> `index[i] = i // 4; B[i] = A[index[i]]`
  std::vector<BlockRef> cache_index(const BlockRef& block, std::string storage_scope, int cse_thresh = 0);
  /// `C += A[y + r]` -> `A_reindex[y, r] = A[y + r]; C += A_reindex[y, r]`
  BlockRef reindex(const BlockRef& block, BufferIndex buffer);
  /// `for k: C += A[..]` -> `for k: A_shared[tile] = A[tile]; C += A_shared[..]`
  BlockRef read_at(const LoopRef& loop, const BlockRef& block, int read_buffer_index,
                   std::string storage_scope);
  /// `for j: C[..] = ..` -> `for j: C_shared[..] = ..; C[tile] = C_shared[tile]`
  BlockRef write_at(const LoopRef& loop, const BlockRef& block, int write_buffer_index,
                    std::string storage_scope);

  // Reductions.

  /// `for k: {init: C = 0; C += ..}` -> `C = 0; for k: C += ..`. Returns the first; `block` is the second.
  BlockRef decompose_reduction(const BlockRef& block, const LoopRef& loop);
  /// `for k0, k1: C += A[k0, k1]` -> `for k0, k1: C_rf[k1] += A[k0, k1]; for k1: C += C_rf[k1]`
  BlockRef rfactor(const LoopRef& loop, int factor_axis);
  /// `T += ..; D = f(T)` -> one block that accumulates in D, and applies `f` once.
  void fuse_reduction_epilogue(const BlockRef& reduction_block, const BlockRef& epilogue_block);

  // Blocks and intrinsics.

  /// `for i: A` -> `block A_o: for i: A`, for a loop or a list of neighbouring blocks.
  BlockRef blockize(const Value& target, bool preserve_unit_iters = true);
  /// A nest that matches the intrinsic's description -> its implementation.
  void tensorize(const Value& block_or_loop, std::string tensor_intrin, bool preserve_unit_iters = true);

  // Layouts and padding.

  /// `B[i, j]` -> `B[map(i, j)]` everywhere. `pad_value` is a number, an Expr or an IndexMap.
  void transform_layout(const BlockRef& block, BufferIndex buffer, IndexMap index_map,
                        const Value& pad_value = {}, bool assume_injective_transform = false);
  /// Axes `vi, vj` -> axes `map(vi, vj)`, under new loops.
  void transform_block_layout(const BlockRef& block, IndexMap index_map);
  /// `P = inside ? A : 0` -> `P = 0; P[inside] = A`. Returns the first.
  BlockRef decompose_padding(const BlockRef& block, const LoopRef& loop);
  /// Axes of extent 10, given 8 -> extent 16, between blocks that pad and unpad the operands.
  void pad_einsum(const BlockRef& block, const std::vector<std::int64_t>& padding);
  /// `B[y, x]` -> `B[y % rows, x]`, computing each row once.
  void rolling_buffer(const BlockRef& block, int write_buffer_index);

  // Scopes and annotations.

  /// `B = alloc(..)` -> `B_local = alloc(.., scope="local")`
  void set_scope(const BlockRef& block, int buffer_index, std::string storage_scope);
  /// Adds `"buffer_dim_align": [[buffer_index, axis, factor, offset]]` to the block.
  void storage_align(const BlockRef& block, int buffer_index, int axis, int factor, int offset);
  void annotate(const Value& block_or_loop, std::string ann_key, const Value& ann_val);
  void unannotate(const Value& block_or_loop, std::string ann_key);
  /// `B = alloc(.., "float32")` -> `B = alloc(.., dtype)`, with casts where it is stored and loaded.
  void unsafe_set_dtype(const BlockRef& block, int buffer_index, Type dtype);
  /// `T.reads(A[i], B[i])`, given Read and [0] -> `T.reads(B[i])`
  void unsafe_hide_buffer_access(const BlockRef& block, BufferIndex::Side side,
                                 const std::vector<std::int64_t>& indices);
  /// `T.reads(A[i])`, given `i -> (i - 1, i + 2)` -> `T.reads(A[i - 1:i + 2])`. Each dimension takes two
  /// outputs.
  void annotate_buffer_access(const BlockRef& block, BufferIndex buffer, IndexMap ranges);
  /// Only marks the trace.
  void enter_postproc();

private:
  friend class Transaction;

  Module module_;
  std::string working_on_;
  std::uint64_t random_state_;
  std::function<void(const Step&)> check_;
  std::vector<std::shared_ptr<const TensorIntrinsic>> intrinsics_;
  std::vector<Instruction> trace_;
  /// The identities of the trace's results, which later instructions may refer to.
  std::unordered_set<const void*> named_;
  std::vector<Step> steps_;
};

}  // namespace tirproof
