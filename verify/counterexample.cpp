#include "verify/counterexample.h"

#include "ir/core/error.h"
#include "ir/interp/detail/run.h"
#include "verify/detail/refute/elements.h"

namespace tirproof {

Arguments counterexample_arguments(const Counterexample& counterexample, const Function& function,
                                   Side side) {
  if (counterexample.inputs.size() != function.params.size()) {
    throw InputError("this counterexample has no inputs for the parameters of " + function.name);
  }
  Arguments arguments;
  for (std::size_t param = 0; param < function.params.size(); ++param) {
    const InputRule& rule = counterexample.inputs[param];
    const Type type = function.params[param].type();
    const detail::refute::Layout layout(rule, side, counterexample.sizes);
    Tensor& tensor = arguments.emplace_back(type, layout.shape());
    const std::int64_t count = detail::interp::count_of(rule.shape);
    for (std::int64_t i = 0; i < count; ++i) {
      detail::interp::set_element(tensor, layout.from_before(i),
                                  detail::refute::draw_element(rule, type, counterexample.seed, param, i));
    }
  }
  return arguments;
}

}  // namespace tirproof
