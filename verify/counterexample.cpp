#include "verify/counterexample.h"

#include "support/error.h"
#include "verify/elements.h"

namespace tirproof {

Arguments counterexample_arguments(const Counterexample& counterexample, const Function& function,
                                   Side side) {
  if (counterexample.inputs.size() != function.params.size()) {
    throw InputError("this counterexample has no inputs for the parameters of " + function.name);
  }
  Arguments arguments;
  for (const Param& param : function.params)
    arguments.push_back(detail::refute::draw_tensor(counterexample, arguments.size(), param.type(), side));
  return arguments;
}

}  // namespace tirproof
