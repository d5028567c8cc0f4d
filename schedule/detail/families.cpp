// The list of families.
#include "schedule/detail/primitive.h"

namespace tirproof::detail::sched {

const std::vector<Primitive>& all_primitives() {
  static const std::vector<Primitive> all = [] {
    std::vector<Primitive> primitives;
    for (const auto family :
         {annotation_primitives, blockize_primitives, cache_primitives, compute_at_primitives,
          epilogue_primitives, inline_primitives, layout_primitives, loop_primitives, padding_primitives,
          query_primitives, reduction_primitives, reindex_primitives, rolling_buffer_primitives,
          sampling_primitives, tensorize_primitives, tile_copy_primitives, unsafe_primitives}) {
      for (Primitive& primitive : family()) primitives.push_back(std::move(primitive));
    }
    return primitives;
  }();
  return all;
}

}  // namespace tirproof::detail::sched
