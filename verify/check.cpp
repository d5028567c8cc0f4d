#include "verify/check.h"

#include "verify/detail/safety.h"

namespace tirproof {

std::string to_string(Untruth::Kind kind) { return kind == Untruth::Kind::Label ? "label" : "region"; }

CheckResult check_function(const Function& function, const ProveOptions& options) {
  detail::proof::SolverContext context;
  return detail::proof::check_alone(context, function, options);
}

}  // namespace tirproof
