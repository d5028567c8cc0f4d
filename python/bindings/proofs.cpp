// Proofs. Each runs without the GIL, on a prover that the calling thread keeps.
#include <algorithm>
#include <cmath>

#include "harness/check/detail/functions.h"
#include "harness/check/detail/history.h"
#include "ir/core/detail/same_ir.h"
#include "python/bindings/bindings.h"

namespace tirproof::detail::bindings {
namespace {

ProofOptions make_options(std::string function, std::vector<std::string> assumptions,
                          const std::vector<std::string>& layouts, const std::vector<Text>& intrinsics,
                          bool exact, double timeout, int jobs) {
  if (!(timeout > 0 && timeout <= 1e6))
    throw InputError("timeout must be above 0 and at most 1000000 seconds");
  ProofOptions options;
  options.function = std::move(function);
  options.assumptions = std::move(assumptions);
  for (const std::string& layout : layouts) options.add_layout(layout);
  for (const Text& file : intrinsics) {
    for (auto& intrinsic : read_intrinsics(file.source)) options.intrinsics.push_back(std::move(intrinsic));
  }
  options.exact = exact;
  options.timeout = std::chrono::milliseconds(static_cast<std::int64_t>(std::ceil(timeout * 1e3)));
  options.jobs = jobs;
  return options;
}

// `states` are a module after each instruction of another scheduler's trace, which `texts` describe.
Proof prove_states(Prover& prover, const Module& start, const std::vector<Module>& states,
                   const std::vector<std::string>& texts, const ProofOptions& options) {
  std::vector<Step> steps;
  const Module* last = &start;
  for (std::size_t i = 0; i < states.size(); last = &states[i++]) {
    for (const Function& after : states[i].functions) {
      const Function& before = last->function(last->functions.size() == 1 ? "" : after.name);
      if (!same_ir(before, after, FunctionAttributes::Ignore))
        steps.push_back({.text = texts.at(i), .function = after.name, .before = before, .after = after});
    }
  }
  return check::prove_steps(prover, Subject::Pair, *last, steps, options);
}

}  // namespace

void bind_proofs(nb::module_& module) {
  nb::class_<ProofOptions>(module, "Options")
      .def(nb::new_(&make_options))
      .def("take_layouts", [](ProofOptions& self, const Schedule& schedule) {
        for (const Step& step : schedule.steps()) check::extend_options(self, step.before, step);
        return !self.layouts.empty();
      });

  nb::class_<Proof>(module, "Proof")
      .def("json", [](const Proof& self) { return to_json(self); })
      .def("text", [](const Proof& self) { return to_text(self); });

  nb::class_<Prover>(module, "Prover")
      .def(nb::init<>(), WithoutGil())
      .def("prove_modules", prove_modules, WithoutGil())
      .def("prove_states", prove_states, WithoutGil())
      // The copy is taken under the GIL, so another thread may go on scheduling.
      .def("prove_schedule", [](Prover& self, Schedule schedule, const ProofOptions& options) {
        const nb::gil_scoped_release released;
        return prove_schedule(self, schedule, options);
      });
}

}  // namespace tirproof::detail::bindings
