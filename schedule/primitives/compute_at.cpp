#include "schedule/detail/primitive.h"

namespace tirproof::detail::sched {

Family compute_at_primitives() { return {}; }

}  // namespace tirproof::detail::sched
