// Many proofs, each in a process that may crash or hang without harm to the rest.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "harness/check/cases.h"

namespace tirproof::detail::check {

struct AuditResult {
  enum class Status : std::uint8_t { Proved, Refuted, Unknown, BadInput, Bug };

  Status status = Status::Proved;
  /// Empty if the verdict is as case.json says; otherwise what that is.
  std::string expected;
  /// For a record: its workload's parameters and blocks.
  std::string workload;
  /// The verdict, for people and for programs.
  std::string text;
  std::string json;
  double seconds = 0;
  Subject subject = Subject::Pair;
};

/// `on_result` gets each case in turn. It uses `options.jobs` processes, and each starts TVM once at most.
void audit(const std::vector<Case>& cases, const ProofOptions& options, Scheduler scheduler, bool colour,
           const std::function<void(const Case&, const AuditResult&)>& on_result);

}  // namespace tirproof::detail::check
