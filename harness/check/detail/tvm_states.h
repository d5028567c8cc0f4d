// What real TVM makes of a trace.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "harness/check/proof.h"
#include "harness/tvm/process.h"

namespace tirproof::detail::check {

/// The functions that the trace names, after one of its instructions.
struct TvmState {
  std::size_t instruction = 0;
  Module module;
};

struct TvmFailure {
  enum class Kind : std::uint8_t {
    /// TVM says that the step is not allowed.
    Refused,
    /// Any other error, which may come of how the program or the step was put to it.
    Failed,
    /// There is no knowing what TVM makes of the trace: it crashed or hung, or its blocks and loops are not
    /// those that the trace was recorded on.
    NoResult,
  };

  Kind kind = Kind::Failed;
  /// Null if no one instruction is at fault.
  const Instruction* instruction = nullptr;
  /// What follows "TVM 0.27.0": "refuses it: the loop is not...".
  std::string what;
};

using TvmAnswer = std::variant<std::vector<TvmState>, TvmFailure>;

// TVM gets only our printing of the program and the calls. These need a TVM that is installed.

enum class Printing : std::uint8_t { LastState, EveryChange };
TvmAnswer apply_in_tvm(TvmProcess& tvm, const Schedule& schedule, Printing printing,
                       const ProofOptions& options);
/// Gives the last state of a JSON trace, which is data, on the whole module.
TvmAnswer apply_json_in_tvm(TvmProcess& tvm, const Module& module, std::string_view trace,
                            const ProofOptions& options);

}  // namespace tirproof::detail::check
