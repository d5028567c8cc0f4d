// Proofs. Each is a long call, on a prover that the calling thread keeps.
#include <algorithm>
#include <cmath>

#include "harness/check/options.h"
#include "harness/check/steps.h"
#include "harness/check/trace_prover.h"
#include "python/bindings/bindings.h"
#include "python/bindings/schedules.h"

namespace tirproof::detail::bindings {
namespace {

ProofOptions make_options(std::string function, std::vector<std::string> assumptions,
                          const std::vector<std::string>& layouts, const std::vector<Text>& intrinsics,
                          bool exact, double timeout, int jobs, const std::string& lowering) {
  if (lowering != "tvm" && lowering != "tirproof")
    throw InputError("the lowering must be 'tvm' or 'tirproof', but is `" + lowering + "`");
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
  options.lowering = lowering == "tvm" ? Lowering::Tvm : Lowering::Tirproof;
  return options;
}

class HeldProver {
public:
  /// A proof that is interrupted keeps its prover while it ends, and the next one makes another.
  Proof run(ProofOptions options, std::function<Proof(Prover&, const ProofOptions&)> prove) {
    auto [prover, proof] = interruptibly([own = std::exchange(prover_, nullptr), options = std::move(options),
                                          prove = std::move(prove)](const std::stop_token& stop) mutable {
      if (!own) own = std::make_shared<Prover>();
      options.stop = stop;
      Proof made = prove(*own, options);
      return std::pair(std::move(own), std::move(made));
    });
    prover_ = std::move(prover);
    return std::move(proof);
  }

private:
  std::shared_ptr<Prover> prover_;
};

struct HeldTvm {
  std::shared_ptr<const TraceProver> traces;
};

}  // namespace

void bind_proofs(nb::module_& module) {
  nb::class_<ProofOptions>(module, "Options")
      .def(nb::new_(&make_options))
      .def("take_layouts", [](ProofOptions& self, const HeldSchedule& schedule) {
        for (const Step& step : schedule.steps()) check::extend_options(self, step.before, step);
        return !self.layouts.empty();
      });

  nb::class_<Proof>(module, "Proof")
      .def("json", [](const Proof& self) { return to_json(self); })
      .def("text", [](const Proof& self) { return to_str(to_text(self)); });

  nb::class_<HeldTvm>(module, "Tvm")
      .def(nb::new_([](const nb::bytes& python, const std::vector<nb::bytes>& path) {
        std::vector<std::string> folders;
        for (const nb::bytes& folder : path) folders.emplace_back(folder.c_str());
        return HeldTvm{std::make_shared<TraceProver>(python.c_str(), std::move(folders))};
      }));

  nb::class_<HeldProver>(module, "Prover")
      .def(nb::init<>())
      .def("prove_modules",
           [](HeldProver& self, const Module& before, const Module& after, const ProofOptions& options) {
             return self.run(options, [before, after](Prover& prover, const ProofOptions& own) {
               return prove_modules(prover, before, after, own);
             });
           })
      .def("prove_states",
           [](HeldProver& self, const Module& start, const std::vector<Module>& states,
              const std::vector<std::string>& texts, const ProofOptions& options) {
             return self.run(options, [start, states, texts](Prover& prover, const ProofOptions& own) {
               return check::prove_states(prover, start, states, texts, own);
             });
           })
      .def("prove_schedule", [](HeldProver& self, const HeldSchedule& schedule, const ProofOptions& options,
                                const HeldTvm& tvm, const std::string& name) {
        return self.run(options, [schedule, tvm, scheduler = scheduler_named(name)](Prover& prover,
                                                                                    const ProofOptions& own) {
          return tvm.traces->prove(prover, schedule, own, scheduler);
        });
      });
}

}  // namespace tirproof::detail::bindings
