#include "verify/detail/refute.h"

#include "ir/interp/detail/run.h"

namespace tirproof::detail {

std::optional<Counterexample> find_counterexample(const Function& before, const Function& after,
                                                  const std::vector<Lead>& /*leads*/,
                                                  const ProveOptions& options,
                                                  std::chrono::steady_clock::time_point /*deadline*/) {
  constexpr InterpretOptions kLimit{.max_steps = 1'000'000};
  if (!before.sizes.empty() || !options.assumptions.empty() || !options.layouts.empty()) return std::nullopt;
  try {
    Counterexample found;
    for (const Param& param : before.params) {
      if (param.scalar) return std::nullopt;
      found.inputs.push_back({.shape = shape_at(param.buffer, {}), .count = 2});
    }
    Arguments arguments = counterexample_arguments(found, before);
    if (interpret(before, arguments, kLimit)) return std::nullopt;
    arguments = counterexample_arguments(found, after);
    const std::optional<Fault> fault = interpret(after, arguments, kLimit);
    if (!fault) return std::nullopt;
    found.fault = *fault;
    return found;
  } catch (const Error&) {
    return std::nullopt;
  }
}

}  // namespace tirproof::detail
