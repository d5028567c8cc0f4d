#include "schedule/detail/primitive.h"

namespace tirproof::detail::sched {

Family inline_primitives() { return {}; }

}  // namespace tirproof::detail::sched
