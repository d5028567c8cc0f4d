#include "schedule/detail/primitive.h"

namespace tirproof::detail::sched {

Family query_primitives() { return {}; }

}  // namespace tirproof::detail::sched
