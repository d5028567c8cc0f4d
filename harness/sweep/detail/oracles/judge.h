// The properties that every case must have. docs/sweep.md says what each finding means.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "harness/sweep/campaign.h"
#include "harness/sweep/detail/cases/action.h"
#include "harness/sweep/detail/cases/specimen.h"
#include "harness/sweep/detail/oracles/targets.h"
#include "verify/verdict.h"

namespace tirproof::detail::sweep {

/// Inputs on which a program goes wrong in the interpreter, and how.
struct Witness {
  Probe probe;
  Fault fault;
};

struct Judgement {
  /// The target that ran it; empty if it has a fault that makes it unfit to run.
  std::string ran_on;
  std::optional<Witness> witness;
  std::optional<Finding> finding;
};

/// The first element whose bits differ. NaNs are all alike, since their payloads depend on the order of
/// operands.
std::optional<std::string> differing_bits(const Function& function, const Arguments& got,
                                          const Arguments& wanted);

/// Holds the prover's verdict on `after` against the interpreter, the target and the specimen's reference.
Judgement judge(const Specimen& specimen, const Function& after, const Verdict& verdict, const Target& target,
                bool optimize);

/// For a schedule whose result fails the probe: a finding if the step that broke it was surely legal.
/// `instructions` has the one behind each step.
std::optional<Finding> blame_legal_step(const Schedule& schedule,
                                        const std::vector<Instruction>& instructions, const Probe& probe);

/// The printed program must read back as itself, and the printed trace must make it again.
std::optional<Finding> check_round_trips(const Function& before, const Schedule& schedule,
                                         const Trial& trial);

}  // namespace tirproof::detail::sweep
