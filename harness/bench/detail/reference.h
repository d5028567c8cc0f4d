// The results that a GPU kernel is checked against.
#pragma once

#include "harness/bench/detail/contest.h"

namespace tirproof::detail::bench {

/// The arguments after a run of `program`: compiled for the CPU, or interpreted if it is bound to GPU
/// threads. Throws InputError if the interpreter finds a fault.
Arguments reference_results(const Function& program, Arguments arguments);

/// As above, but from Eigen for a large workload of the corpora, where the plain loops would take minutes.
Arguments reference_results(const Contest& contest, Arguments arguments);

}  // namespace tirproof::detail::bench
