// One trial, from its actions to what the judges make of it.
#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "harness/sweep/detail/oracles/judge.h"
#include "harness/sweep/detail/tvm/tvm_judge.h"
#include "verify/prove.h"

namespace tirproof::detail::sweep {

/// All that a saved case must remember besides its trial.
struct Rules {
  /// It decides the inputs too.
  std::uint64_t seed = 0;
  std::string target = "cpu";
  /// Who applies the actions: "tirproof" or "tvm".
  std::string scheduler = "tirproof";
  /// An unknown verdict is a finding too.
  bool fail_on_unknown = false;
};

/// The version of TVM, or nothing if the rules need none. Throws InputError if there is no such TVM.
std::string require_tvm(const Rules& rules);

struct Hearing {
  CaseResult result;
  /// The trial's actions, without those that were refused.
  std::vector<Action> actions;
  /// The primitives of those that changed the program.
  std::vector<std::string> steps;
  std::optional<Verdict> verdict;
  std::optional<Witness> witness;
  /// Ours, or else TVM's.
  std::optional<Schedule> schedule;
  std::optional<TvmResult> from_tvm;
  /// How TVM's build of a proved program went wrong.
  std::optional<WrongBuild> wrong_build;
};

/// Holds a solver and perhaps a TVM process, so make it in a worker and reuse it.
class Court {
public:
  Court(Rules rules, std::chrono::milliseconds timeout) : rules_(std::move(rules)), timeout_(timeout) {}

  /// An exception from what is under test becomes a finding.
  Hearing hear(const Specimen& specimen, const Trial& trial);
  /// As `hear`, for what TVM gets wrong alone. That takes no proof and no compiler.
  std::optional<Finding> find_wrong_tvm(const Specimen& specimen, const Trial& trial);
  /// Just applies the actions.
  Hearing schedule(const Specimen& specimen, const Trial& trial);
  TvmProcess& tvm();
  /// For a proof, and for one build by TVM.
  std::chrono::milliseconds timeout() const { return timeout_; }

private:
  void apply(const Specimen& specimen, const Trial& trial, Hearing& hearing,
             std::vector<Instruction>& instructions);
  void judge_all(const Specimen& specimen, const Trial& trial, Hearing& hearing,
                 const std::vector<Instruction>& instructions);

  void judge_build(const Specimen& specimen, const Function& after, Hearing& hearing);
  Finding blame_tvm(const Specimen& specimen, const Hearing& hearing);

  Rules rules_;
  std::chrono::milliseconds timeout_;
  std::optional<Prover> prover_;
  std::unique_ptr<TvmProcess> tvm_;
};

}  // namespace tirproof::detail::sweep
