// The outside judge: real TVM builds and runs a proved program, and a difference is traced to its cause.
#pragma once

#include <chrono>
#include <optional>
#include <string>

#include "harness/sweep/campaign.h"
#include "harness/sweep/detail/cases/specimen.h"
#include "harness/sweep/detail/tvm/tvm_process.h"
#include "verify/verdict.h"

namespace tirproof::detail::sweep {

/// The finding that TVM's kernel of a right program is wrong. Its clue is the fault's name.
constexpr const char* kMiscompile = "tvm-miscompile";

struct WrongBuild {
  /// A miscompile, or else ours: "wrong-proof" or "not-exact".
  Finding finding;
  /// After which the result changes; empty if it is wrong without any pass that can be left out.
  std::string pass;
  Arguments inputs;
};

struct BuildJudgement {
  /// As in TvmBuild.
  std::string unbuilt;
  std::optional<WrongBuild> wrong;
};

/// `after` is `program` as we read it. It was proved, and the interpreter finds it right on both of the
/// specimen's probes. `timeout` is for each build.
BuildJudgement judge_tvm_build(TvmProcess& tvm, const Specimen& specimen, const TvmProgram& program,
                               const Function& after, Equivalence equivalence,
                               std::chrono::milliseconds timeout);

/// What TVM's kernel is, with no search for a cause: "right", "wrong" or "unbuilt".
std::string try_in_tvm(TvmProcess& tvm, const Specimen& specimen, const TvmProgram& program,
                       std::chrono::milliseconds timeout);

struct Confirmation {
  bool differs = false;
  std::string text;
};

/// Has TVM build the function as it is and with the actions applied, and run both on the inputs.
Confirmation confirm_in_tvm(TvmProcess& tvm, const TvmProgram& program, const Arguments& inputs,
                            std::chrono::milliseconds timeout);

}  // namespace tirproof::detail::sweep
