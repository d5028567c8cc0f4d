// The verdict on one function or a pair.
#pragma once

#include "verify/detail/driver/attempt.h"

namespace tirproof::detail::proof {

/// It holds under each reading that the options' lowering asks for.
Verdict decide(const Task& task, const Functions& functions, Engines engines = {});

}  // namespace tirproof::detail::proof
