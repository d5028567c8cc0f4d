// Real TVM in a Python process of its own, which runs apply_in_tvm.py.
#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "harness/check/json.h"
#include "ir/formats/tvmscript.h"
#include "support/process.h"

namespace tirproof::detail::check {

/// False if no folder that this Python takes modules from has TVM. It starts no process, which would take
/// longer than most proofs, and so it answers true where it cannot tell.
bool may_have_tvm(const std::string& python, const std::vector<std::string>& module_path);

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
    Lost,
  };

  Kind kind = Kind::Failed;
  /// Null if no one instruction is at fault.
  const Instruction* instruction = nullptr;
  /// What follows "TVM 0.27.0": "refuses it: the loop is not...".
  std::string what;
};

using TvmAnswer = std::variant<std::vector<TvmState>, TvmFailure>;

/// It starts at the first use, and again after a crash. Threads may share it.
class TvmProcess {
public:
  TvmProcess(std::string python, std::vector<std::string> module_path);

  struct Presence {
    /// Empty if there is no TVM to use; `why_not` then says why.
    std::string version;
    std::string why_not;
    /// It is installed, and cannot be imported.
    bool broken = false;
    Dialect dialect = Dialect::Current;
  };
  Presence presence(const std::stop_token& stop);

  // TVM gets only our printing of the program and the calls. These need a TVM that is present.

  enum class States : std::uint8_t { Last, EveryChange };
  TvmAnswer apply(const Schedule& schedule, States states, const ProofOptions& options);
  /// Gives the last state of a JSON trace, which is data, on the whole module.
  TvmAnswer apply_json(const Module& module, std::string_view trace, const ProofOptions& options);

private:
  void start(const std::stop_token& stop);
  TvmAnswer request(const Json& message, const std::vector<Instruction>& trace, const ProofOptions& options);

  std::string python_;
  std::vector<std::string> module_path_;
  std::mutex mutex_;
  std::optional<Presence> presence_;
  std::unique_ptr<ChildProcess> child_;
};

}  // namespace tirproof::detail::check
