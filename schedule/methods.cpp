// Schedule's typed methods, each a call of `apply`.
#include "schedule/schedule.h"

namespace tirproof {
namespace {

using Ints = std::vector<std::int64_t>;

Value name_of(BufferIndex::Side side) { return side == BufferIndex::Side::Read ? "read" : "write"; }

Value pair_of(BufferIndex buffer) { return Value::List{name_of(buffer.side), buffer.index}; }

Value::List spread(const std::vector<LoopRef>& loops) { return {loops.begin(), loops.end()}; }

}  // namespace

BlockRef Schedule::get_block(std::string name, std::optional<std::string> function_name) {
  return get_sblock(std::move(name), std::move(function_name));
}

BlockRef Schedule::get_sblock(std::string name, std::optional<std::string> function_name) {
  return apply("get_sblock", {std::move(name), function_name}).get<BlockRef>();
}

std::vector<LoopRef> Schedule::get_loops(const BlockRef& block) {
  return apply("get_loops", {block}).list_of<LoopRef>();
}

std::vector<BlockRef> Schedule::get_child_blocks(const Value& block_or_loop) {
  return apply("get_child_blocks", {block_or_loop}).list_of<BlockRef>();
}

std::vector<BlockRef> Schedule::get_producers(const BlockRef& block) {
  return apply("get_producers", {block}).list_of<BlockRef>();
}

std::vector<BlockRef> Schedule::get_consumers(const BlockRef& block) {
  return apply("get_consumers", {block}).list_of<BlockRef>();
}

std::vector<BlockRef> Schedule::get_output_blocks(const BlockRef& scope_block) {
  return apply("get_output_blocks", {scope_block}).list_of<BlockRef>();
}

Sample Schedule::sample_categorical(const Ints& candidates, const std::vector<double>& probs,
                                    std::optional<std::int64_t> decision) {
  return apply("sample_categorical", {candidates, probs, decision}).get<Sample>();
}

std::vector<Sample> Schedule::sample_perfect_tile(const LoopRef& loop, int n, int max_innermost_factor,
                                                  const std::optional<Ints>& decision) {
  return apply("sample_perfect_tile", {loop, n, max_innermost_factor, decision}).list_of<Sample>();
}

std::vector<Sample> Schedule::sample_partitioned_tile(const LoopRef& loop, int n, int partition_pos,
                                                      int innerpart_factor,
                                                      const std::optional<Ints>& decision) {
  return apply("sample_partitioned_tile", {loop, n, partition_pos, innerpart_factor, decision})
      .list_of<Sample>();
}

LoopRef Schedule::sample_compute_location(const BlockRef& block, std::optional<std::int64_t> decision) {
  return apply("sample_compute_location", {block, decision}).get<LoopRef>();
}

std::vector<LoopRef> Schedule::split(const LoopRef& loop, const Value::List& factors,
                                     bool preserve_unit_iters, bool disable_predication) {
  return apply("split", {loop, factors, preserve_unit_iters, disable_predication}).list_of<LoopRef>();
}

LoopRef Schedule::fuse(const std::vector<LoopRef>& loops, bool preserve_unit_iters) {
  return apply("fuse", spread(loops), {{"preserve_unit_iters", preserve_unit_iters}}).get<LoopRef>();
}

void Schedule::reorder(const std::vector<LoopRef>& loops) { apply("reorder", spread(loops)); }

LoopRef Schedule::merge(const std::vector<LoopRef>& loops) {
  return apply("merge", spread(loops)).get<LoopRef>();
}

std::vector<LoopRef> Schedule::loop_partition(const LoopRef& loop, const Value::List& factors,
                                              bool preserve_unit_iters) {
  return apply("loop_partition", {loop, factors, preserve_unit_iters}).list_of<LoopRef>();
}

LoopRef Schedule::add_unit_loop(const Value& block_or_loop) {
  return apply("add_unit_loop", {block_or_loop}).get<LoopRef>();
}

void Schedule::reorder_block_iter_var(const BlockRef& block, const Ints& new_order) {
  apply("reorder_block_iter_var", {block, new_order});
}

void Schedule::parallel(const LoopRef& loop) { apply("parallel", {loop}); }

void Schedule::vectorize(const LoopRef& loop) { apply("vectorize", {loop}); }

void Schedule::unroll(const LoopRef& loop) { apply("unroll", {loop}); }

void Schedule::bind(const LoopRef& loop, std::string thread_axis) {
  apply("bind", {loop, std::move(thread_axis)});
}

void Schedule::compute_at(const BlockRef& block, const LoopRef& loop, bool preserve_unit_loops, int index) {
  apply("compute_at", {block, loop, preserve_unit_loops, index});
}

void Schedule::reverse_compute_at(const BlockRef& block, const LoopRef& loop, bool preserve_unit_loops,
                                  int index) {
  apply("reverse_compute_at", {block, loop, preserve_unit_loops, index});
}

void Schedule::compute_inline(const BlockRef& block) { apply("compute_inline", {block}); }

void Schedule::reverse_compute_inline(const BlockRef& block) { apply("reverse_compute_inline", {block}); }

BlockRef Schedule::cache_read(const BlockRef& block, int read_buffer_index, std::string storage_scope,
                              const std::vector<BlockRef>& consumer_blocks) {
  return apply("cache_read", {block, read_buffer_index, std::move(storage_scope), consumer_blocks})
      .get<BlockRef>();
}

BlockRef Schedule::cache_write(const BlockRef& block, int write_buffer_index, std::string storage_scope,
                               const std::vector<BlockRef>& consumer_blocks) {
  return apply("cache_write", {block, write_buffer_index, std::move(storage_scope), consumer_blocks})
      .get<BlockRef>();
}

BlockRef Schedule::reindex_cache_read(const BlockRef& block, int read_buffer_index, std::string storage_scope,
                                      IndexMap index_map) {
  return apply("reindex_cache_read",
               {block, read_buffer_index, std::move(storage_scope), std::move(index_map)})
      .get<BlockRef>();
}

BlockRef Schedule::reindex_cache_write(const BlockRef& block, int write_buffer_index,
                                       std::string storage_scope, IndexMap index_map) {
  return apply("reindex_cache_write",
               {block, write_buffer_index, std::move(storage_scope), std::move(index_map)})
      .get<BlockRef>();
}

std::vector<BlockRef> Schedule::cache_inplace(const BlockRef& block, int read_buffer_index,
                                              std::string storage_scope) {
  return apply("cache_inplace", {block, read_buffer_index, std::move(storage_scope)}).list_of<BlockRef>();
}

std::vector<BlockRef> Schedule::cache_index(const BlockRef& block, std::string storage_scope,
                                            int cse_thresh) {
  return apply("cache_index", {block, std::move(storage_scope), cse_thresh}).list_of<BlockRef>();
}

BlockRef Schedule::reindex(const BlockRef& block, BufferIndex buffer) {
  return apply("reindex", {block, pair_of(buffer)}).get<BlockRef>();
}

BlockRef Schedule::read_at(const LoopRef& loop, const BlockRef& block, int read_buffer_index,
                           std::string storage_scope) {
  return apply("read_at", {loop, block, read_buffer_index, std::move(storage_scope)}).get<BlockRef>();
}

BlockRef Schedule::write_at(const LoopRef& loop, const BlockRef& block, int write_buffer_index,
                            std::string storage_scope) {
  return apply("write_at", {loop, block, write_buffer_index, std::move(storage_scope)}).get<BlockRef>();
}

BlockRef Schedule::decompose_reduction(const BlockRef& block, const LoopRef& loop) {
  return apply("decompose_reduction", {block, loop}).get<BlockRef>();
}

BlockRef Schedule::rfactor(const LoopRef& loop, int factor_axis) {
  return apply("rfactor", {loop, factor_axis}).get<BlockRef>();
}

void Schedule::fuse_reduction_epilogue(const BlockRef& reduction_block, const BlockRef& epilogue_block) {
  apply("fuse_reduction_epilogue", {reduction_block, epilogue_block});
}

BlockRef Schedule::blockize(const Value& target, bool preserve_unit_iters) {
  return apply("blockize", {target, preserve_unit_iters}).get<BlockRef>();
}

void Schedule::tensorize(const Value& block_or_loop, std::string tensor_intrin, bool preserve_unit_iters) {
  apply("tensorize", {block_or_loop, std::move(tensor_intrin), preserve_unit_iters});
}

void Schedule::transform_layout(const BlockRef& block, BufferIndex buffer, IndexMap index_map,
                                const Value& pad_value, bool assume_injective_transform) {
  apply("transform_layout",
        {block, pair_of(buffer), std::move(index_map), pad_value, assume_injective_transform});
}

void Schedule::transform_block_layout(const BlockRef& block, IndexMap index_map) {
  apply("transform_block_layout", {block, std::move(index_map)});
}

BlockRef Schedule::decompose_padding(const BlockRef& block, const LoopRef& loop) {
  return apply("decompose_padding", {block, loop}).get<BlockRef>();
}

void Schedule::pad_einsum(const BlockRef& block, const Ints& padding) {
  apply("pad_einsum", {block, padding});
}

void Schedule::rolling_buffer(const BlockRef& block, int write_buffer_index) {
  apply("rolling_buffer", {block, write_buffer_index});
}

void Schedule::set_scope(const BlockRef& block, int buffer_index, std::string storage_scope) {
  apply("set_scope", {block, buffer_index, std::move(storage_scope)});
}

void Schedule::storage_align(const BlockRef& block, int buffer_index, int axis, int factor, int offset) {
  apply("storage_align", {block, buffer_index, axis, factor, offset});
}

void Schedule::annotate(const Value& block_or_loop, std::string ann_key, const Value& ann_val) {
  apply("annotate", {block_or_loop, std::move(ann_key), ann_val});
}

void Schedule::unannotate(const Value& block_or_loop, std::string ann_key) {
  apply("unannotate", {block_or_loop, std::move(ann_key)});
}

void Schedule::unsafe_set_dtype(const BlockRef& block, int buffer_index, Type dtype) {
  apply("unsafe_set_dtype", {block, buffer_index, to_string(dtype)});
}

void Schedule::unsafe_hide_buffer_access(const BlockRef& block, BufferIndex::Side side, const Ints& indices) {
  apply("unsafe_hide_buffer_access", {block, name_of(side), indices});
}

void Schedule::annotate_buffer_access(const BlockRef& block, BufferIndex buffer, IndexMap ranges) {
  apply("annotate_buffer_access", {block, buffer.index, name_of(buffer.side), std::move(ranges)});
}

void Schedule::enter_postproc() { apply("enter_postproc", {}); }

}  // namespace tirproof
