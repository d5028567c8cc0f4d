#include "schedule/detail/primitive.h"

namespace tirproof::detail::sched {

Family sampling_primitives() { return {}; }

}  // namespace tirproof::detail::sched
