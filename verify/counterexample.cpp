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
    const bool moved = side == Side::After && rule.layout;
    Tensor& tensor = arguments.emplace_back(type, moved ? rule.after_shape : rule.shape);
    const std::int64_t count = detail::interp::count_of(rule.shape);
    for (std::int64_t i = 0; i < count; ++i) {
      detail::interp::set_element(tensor,
                                  moved ? detail::refute::index_in_after(rule, counterexample.sizes, i) : i,
                                  detail::refute::draw_element(rule, type, counterexample.seed, param, i));
    }
  }
  return arguments;
}

}  // namespace tirproof
