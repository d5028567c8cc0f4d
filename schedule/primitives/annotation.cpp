#include "schedule/detail/primitive.h"

namespace tirproof::detail::sched {

Family annotation_primitives() { return {}; }

}  // namespace tirproof::detail::sched
