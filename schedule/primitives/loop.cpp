#include "schedule/detail/primitive.h"

namespace tirproof::detail::sched {

Family loop_primitives() { return {}; }

}  // namespace tirproof::detail::sched
