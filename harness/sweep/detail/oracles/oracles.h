// The properties that every case must have. docs/sweep.md says what each finding means.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "harness/sweep/detail/cases/action.h"
#include "harness/sweep/detail/cases/sized_program.h"
#include "harness/sweep/journal.h"
#include "harness/targets/targets.h"
#include "verify/verdict.h"

namespace tirproof::detail::sweep {

/// Inputs on which a program goes wrong in the interpreter, and how.
struct FailingInput {
  TestVector test;
  Fault fault;
};

/// The first element whose bits differ. NaNs are all alike, since their payloads depend on the order of
/// operands.
std::optional<std::string> differing_bits(const Function& function, const Arguments& got,
                                          const Arguments& wanted);

/// Bisects for a count of steps that fails where one fewer does not, given that `most` fails and 0 does not.
std::int64_t first_failing(std::int64_t most, const std::function<bool(std::int64_t)>& fails);

/// Holds the prover's verdict on `after` against the interpreter, the target and the program's reference.
/// Sets the result's `finding`, `ran_on` and `unbuilt`.
std::optional<FailingInput> check_verdict(const SizedProgram& sized, const Function& after,
                                          const Verdict& verdict, const Target& target, bool optimize,
                                          CaseResult& result);

/// For a schedule whose result fails the test: a finding if the step that broke it was surely legal.
/// `instructions` has the one behind each step.
std::optional<Finding> blame_legal_step(const Schedule& schedule,
                                        const std::vector<Instruction>& instructions, const TestVector& test);

/// The printed program must read back as itself, and the printed trace must make it again.
std::optional<Finding> check_round_trips(const Function& before, const Schedule& schedule,
                                         const TestCase& test_case);

}  // namespace tirproof::detail::sweep
