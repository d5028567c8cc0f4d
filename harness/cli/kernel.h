// The one function that `run` and `emit` compile.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "harness/cli/flags.h"

namespace tirproof::detail::cli {

struct Kernel {
  /// As the file has it, and as it is to be compiled.
  Function original;
  Function function;
  /// Absent if nothing was done to the function, or under --unchecked.
  std::optional<Proof> proof;
  Intrinsics intrinsics;
};

/// FILE, --schedule, --unchecked and the flags of a proof.
class KernelFlags {
public:
  std::vector<Argument> arguments();
  /// Reads the function, schedules it and proves the result. Throws Unproved.
  Kernel load() const;

private:
  std::string file_;
  std::string schedule_;
  bool unchecked_ = false;
  ProofFlags proof_;
};

}  // namespace tirproof::detail::cli
