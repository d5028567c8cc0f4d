// A schedule's result against its start.
#include "harness/check/detail/functions.h"
#include "harness/check/detail/history.h"

namespace tirproof {

using namespace detail::check;

Proof prove_schedule(Prover& prover, const Schedule& schedule, const ProofOptions& options) {
  if (!options.layouts.empty())
    throw InputError("a schedule gives its own layouts, so none may be given beside it");
  std::vector<const Function*> functions;
  if (options.function.empty()) {
    for (const Function& function : schedule.module().functions) functions.push_back(&function);
  } else {
    functions.push_back(&schedule.module().function(options.function));
  }
  if (functions.empty()) throw InputError("there is no function to prove");
  require_options_apply(functions, options);
  return prove_each(prover, Subject::Replay, functions.size(), options.jobs,
                    [&](Prover& own, std::size_t index) {
                      return prove_history(own, schedule, *functions[index], options);
                    });
}

}  // namespace tirproof
