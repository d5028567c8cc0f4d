#include "schedule/detail/primitive.h"

namespace tirproof::detail::sched {

Family reduction_primitives() { return {}; }

}  // namespace tirproof::detail::sched
