#include "schedule/detail/primitive.h"

namespace tirproof::detail::sched {

Family cache_primitives() { return {}; }

}  // namespace tirproof::detail::sched
