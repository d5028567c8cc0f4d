// Proofs. Each is a long call, on a prover that the calling thread keeps.
#include <algorithm>
#include <cmath>

#include "harness/check/analyses.h"
#include "harness/check/calls.h"
#include "harness/check/file_proof.h"
#include "harness/check/options.h"
#include "harness/check/passes.h"
#include "harness/check/steps.h"
#include "harness/check/trace_prover.h"
#include "python/bindings/bindings.h"
#include "python/bindings/schedules.h"
#include "verify/assumptions.h"

namespace tirproof::detail::bindings {
namespace {

ProofOptions make_options(std::string function, std::vector<std::string> assumptions,
                          const std::vector<std::string>& layouts, const std::vector<Text>& intrinsics,
                          bool exact, double timeout, int jobs, const std::string& lowering,
                          bool assume_barriers, bool algebraic, bool ignore_casts, bool all_faults) {
  if (lowering != "tvm" && lowering != "tirproof")
    throw InputError("the lowering must be 'tvm' or 'tirproof', but is `" + lowering + "`");
  if (!(timeout > 0 && timeout <= 1e6))
    throw InputError("timeout must be above 0 and at most 1000000 seconds");
  if (exact && (algebraic || ignore_casts))
    throw InputError("exact accepts less than the default, and algebraic and ignore_casts more: give one");
  ProofOptions options;
  options.function = std::move(function);
  options.assumptions = std::move(assumptions);
  for (const std::string& layout : layouts) options.add_layout(layout);
  for (const Text& file : intrinsics) {
    for (auto& intrinsic : read_intrinsics(file.source)) options.intrinsics.push_back(std::move(intrinsic));
  }
  options.exact = exact;
  options.algebraic = algebraic;
  options.ignore_casts = ignore_casts;
  options.all_faults = all_faults;
  options.assume_barriers = assume_barriers;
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

using Calls = std::vector<std::pair<check::Form, std::vector<std::size_t>>>;

check::Form unfused(const check::Form& fused, std::size_t parameters, const Calls& given) {
  std::vector<check::TirCall> calls;
  for (const auto& [callee, tensors] : given) calls.push_back({callee.function.value(), tensors});
  return check::form_of("the calls", check::inline_calls(fused.function.value(), parameters, calls));
}

template <typename Analyse>
void bind_analysis(nb::module_& module, const char* name, Analyse analyse) {
  module.def(name, [analyse](const Module& program, const ProofOptions& options) {
    return interruptibly([=, own = options](const std::stop_token& stop) mutable {
      own.stop = stop;
      return analyse(program, own);
    });
  });
}

}  // namespace

void bind_proofs(nb::module_& module) {
  nb::class_<ProofOptions>(module, "Options")
      .def(nb::new_(&make_options))
      .def("before_build", &options_before_build)
      .def("take_layouts", [](ProofOptions& self, const HeldSchedule& schedule) {
        for (const Step& step : schedule.steps()) check::extend_options(self, step.before, step);
        return !self.layouts.empty();
      });

  nb::class_<Proof>(module, "Proof")
      .def("json", [](const Proof& self) { return to_json(self); })
      .def("text", [](const Proof& self) { return to_str(to_text(self)); })
      .def("worse", &check::worse_of);

  nb::class_<check::Analysis>(module, "Analysis")
      .def("json", [](const check::Analysis& self) { return self.json; })
      .def("text", [](const check::Analysis& self) { return to_str(self.text); });
  bind_analysis(module, "check", [](const Module& program, const ProofOptions& options) {
    return check::check_module(program, options);
  });
  bind_analysis(module, "deps", check::dependences_of_module);

  nb::class_<check::Form>(module, "Form")
      .def(nb::new_([](std::string pass, std::optional<std::string> text, bool synced) {
             return text ? check::read_form(std::move(pass), std::move(*text), synced)
                         : check::Form{.pass = std::move(pass), .synced = synced};
           }),
           nb::arg(), nb::arg().none(), nb::arg())
      .def("unfused", &unfused)
      .def("has_names_of", [](const check::Form& self, const std::string& assumption) {
        return assumption_applies(self.function.value(), assumption);
      });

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
      .def(
          "prove_passes",
          [](HeldProver& self, const std::string& name, const std::vector<check::Form>& forms,
             const ProofOptions& options, const std::optional<Proof>& whole) {
            std::optional<check::KnownLink> known;
            if (whole) known = {0, forms.size() - 1, whole->functions.at(0)};
            return self.run(options, [name, forms, known](Prover& prover, const ProofOptions& own) {
              return check::as_proof(prover, check::prove_passes(prover, forms, own, known), name);
            });
          },
          nb::arg(), nb::arg(), nb::arg(), nb::arg().none())
      .def("prove_build",
           [](HeldProver& self, const Proof& proof, const ProofOptions& options, const HeldTvm& tvm,
              const std::string& target, const std::vector<std::string>& config) {
             return self.run(options, [=](Prover& prover, const ProofOptions& own) {
               return tvm.traces->prove_build(prover, proof, {target, config}, own);
             });
           })
      .def("prove_file",
           [](HeldProver& self, const Text& file, const ProofOptions& options, const HeldTvm& tvm,
              const std::string& name) {
             return self.run(options, [file, tvm, scheduler = scheduler_named(name)](
                                          Prover& prover, const ProofOptions& own) {
               return check::prove_schedules(prover, *tvm.traces, check::load_schedules({file.source}, own),
                                             own, scheduler, nullptr);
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
