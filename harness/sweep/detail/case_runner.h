// One test case, from its actions to what the oracles make of it.
#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "harness/check/trace_prover.h"
#include "harness/sweep/detail/oracles/oracles.h"
#include "harness/sweep/detail/tvm/tvm_oracle.h"
#include "harness/sweep/sweep.h"
#include "verify/prove.h"

namespace tirproof::detail::sweep {

/// The finding that TVM's primitives made a wrong program.
constexpr const char* kWrongTvm = "wrong-tvm";
/// The finding that TVM's passes made a wrong program of a right one.
constexpr const char* kWrongPass = "wrong-pass";
/// The finding that a user's scheduler made a wrong program.
constexpr const char* kWrongSchedule = "wrong-schedule";
/// The finding that a user's workload differs from its own reference.
constexpr const char* kWrongProgram = "wrong-program";

struct CaseReport {
  CaseResult result;
  /// The case's actions, without those that were refused.
  std::vector<Action> actions;
  /// Those that changed the program. If TVM applied them, only their primitives are known.
  std::vector<Instruction> steps;
  std::optional<FailingInput> failing_input;
  /// At most one of these: the actions as we applied them, or as TVM did, or a user's result.
  std::optional<Schedule> schedule;
  std::optional<TvmResult> from_tvm;
  std::optional<ScheduledProgram> given;
  /// If the user's result is wrong.
  std::optional<Fault> fault;
  std::optional<BlamedStep> blamed;
  /// How TVM's build of a proved program went wrong.
  std::optional<WrongBuild> wrong_build;

  /// The scheduled program, as TVM is given it to build.
  TvmProgram for_tvm(const SizedProgram& sized) const {
    if (given) return {given->function};
    return schedule ? TvmProgram{schedule->function()} : TvmProgram{sized.function(), actions};
  }
};

/// Holds a solver, and perhaps a device or a TVM process, so use it in a worker and reuse it. An exception
/// from what is under test becomes a finding, but for a DeviceError.
class CaseRunner {
public:
  /// A proof gets this share of a case's time, and a user's scheduler twice that.
  static constexpr int kProofsInACase = 4;

  explicit CaseRunner(const CaseOptions& options) : options_(options) {}

  /// Applies the actions or the user's scheduler, proves the result, and asks every oracle. With
  /// `shrink_trace`, a scheduler's wrong result loses the calls that its fault does not need.
  CaseReport run(const SizedProgram& sized, const TestCase& test_case, bool shrink_trace = false);
  /// Asks every oracle about a user's result, which is a finding if it is wrong.
  CaseReport judge(const SizedProgram& sized, const ScheduledProgram& given);
  Verdict prove(const SizedProgram& sized, const Function& after,
                std::map<std::string, IndexMap> layouts = {});
  /// Just applies the actions.
  CaseReport schedule(const SizedProgram& sized, const TestCase& test_case);
  /// As `run`, for what TVM's primitives get wrong alone. That takes no proof and no compiler.
  CaseReport find_wrong_tvm(const SizedProgram& sized, const TestCase& test_case);

  const CaseOptions& options() const { return options_; }
  Prover& prover() { return prover_ ? *prover_ : prover_.emplace(); }
  TvmTasks& tvm();
  /// For a proof, and for one build by TVM.
  std::chrono::milliseconds timeout() const { return options_.timeout / kProofsInACase; }

private:
  void apply(const SizedProgram& sized, const TestCase& test_case, CaseReport& report);
  void ask_oracles(const SizedProgram& sized, const TestCase& test_case, CaseReport& report);
  /// Carries the proof of a right program on to TVM's last form, and gives the verdict on that.
  Verdict prove_build(const SizedProgram& sized, const Function& after, const Verdict& scheduled,
                      CaseReport& report);
  /// The same, on to the lowered form of the target's own back end.
  Verdict prove_lowered(const SizedProgram& sized, const Function& after, bool optimize, CaseResult& result);
  Finding blame_tvm(const SizedProgram& sized, const CaseReport& report);

  CaseOptions options_;
  std::optional<Prover> prover_;
  std::unique_ptr<TvmTasks> tvm_;
  TraceProver builds_;
  std::shared_ptr<void> device_;
};

}  // namespace tirproof::detail::sweep
