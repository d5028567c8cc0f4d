// Proofs of traces that TVM is to apply. TVM accepts some steps and then makes a wrong program, where our
// replay makes a right one, so `prove_schedule` says nothing of TVM's result.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "harness/check/proof.h"
#include "schedule/database.h"

namespace tirproof {

/// Whose result of a trace is proved.
enum class Scheduler : std::uint8_t {
  /// TVM's, where a TVM is found and applies the trace. Otherwise ours, which is unknown if a step is in a
  /// situation that TVM is known to get wrong.
  Default,
  /// TVM's. It is unknown if TVM does not apply the trace.
  Tvm,
  /// Ours, as by `prove_schedule`.
  Tirproof,
};

/// From "tvm", "tirproof", or "" for the default. Throws InputError.
Scheduler scheduler_named(std::string_view name);

/// What TVM's passes take a program to mean need not be modelled where their result will be proved.
ProofOptions options_before_build(ProofOptions options);

/// Keeps a TVM process from its first use on, since one takes seconds to start. Threads may share it. TVM is
/// given our printing of the program and the trace, so a user's file is never executed.
class TraceProver {
public:
  /// `python` is by default $TIRPROOF_PYTHON, or else python3. It also looks for TVM in `module_path`.
  explicit TraceProver(std::string python = {}, std::vector<std::string> module_path = {});
  TraceProver(TraceProver&&) noexcept;
  TraceProver& operator=(TraceProver&&) noexcept;
  ~TraceProver();

  // These throw InputError, also if Scheduler::Tvm finds no TVM.

  void require(Scheduler scheduler) const;
  Proof prove(Prover& prover, const Schedule& schedule, const ProofOptions& options = {},
              Scheduler scheduler = Scheduler::Default) const;
  /// TVM may apply a record that we cannot.
  Proof prove(Prover& prover, const TuningRecord& record, const ProofOptions& options = {},
              Scheduler scheduler = Scheduler::Default) const;

  /// Carries a proof on to what TVM builds: TVM lowers each function's AFTER, and the last form that is one
  /// function is proved against BEFORE. `proof` should be made with `options_before_build(options)`.
  Proof prove_build(Prover& prover, const Proof& proof, const TvmTarget& build,
                    const ProofOptions& options = {}) const;

private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace tirproof
