#include "harness/check/detail/analysed.h"

#include "harness/check/detail/functions.h"

namespace tirproof::detail::check {

std::vector<DescribedFunction> functions_to_analyse(const Module& module, const ProofOptions& options) {
  std::vector<const Function*> chosen;
  if (options.function.empty()) {
    for (const Function& function : module.functions) {
      if (!function.unmodelled || function.unmodelled->construct != "a Relax function")
        chosen.push_back(&function);
    }
  } else {
    chosen.push_back(&module.function(options.function));
  }
  if (chosen.empty()) throw InputError("the program has no TensorIR function");
  require_options_apply(chosen, options);
  std::vector<DescribedFunction> functions;
  for (const Function* function : chosen) {
    DescribedFunction& each = functions.emplace_back();
    each.function = described(*function, options.intrinsics, each.assumed);
  }
  return functions;
}

}  // namespace tirproof::detail::check
