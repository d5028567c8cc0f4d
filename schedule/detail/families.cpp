// The list of families.
#include "schedule/detail/primitive.h"

namespace tirproof::detail::sched {

const std::vector<Primitive>& all_primitives() {
  static const std::vector<Primitive> all = [] {
    std::vector<Primitive> primitives;
    const auto add = [&](const Family& family) {
      primitives.insert(primitives.end(), family.begin(), family.end());
    };
    add(annotation_primitives());
    add(cache_primitives());
    add(compute_at_primitives());
    add(inline_primitives());
    add(loop_primitives());
    add(query_primitives());
    add(reduction_primitives());
    add(sampling_primitives());
    return primitives;
  }();
  return all;
}

}  // namespace tirproof::detail::sched
