// The one function that `run` and `emit` compile.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "harness/cli/fusion.h"
#include "support/outputs.h"

namespace tirproof::detail::cli {

struct Kernel {
  /// As the file has it, and as it is to be compiled.
  Function original;
  Function function;
  /// Absent if nothing was done to the function, or under --unchecked.
  std::optional<Proof> proof;
  ProofOptions options;
  bool unchecked = false;
};

/// Which functions are fused without a flag that asks for it.
enum class Fusing : std::uint8_t { None, Graphs, All };

/// FILE, --schedule, --unchecked and the flags of fusion and of a proof.
class KernelFlags {
public:
  std::vector<Argument> arguments();
  /// Reads the function, schedules or fuses it, and proves the result. Throws Unproved.
  Kernel load(Fusing fusing = Fusing::Graphs) const;
  /// With the files that `load` reads as its inputs.
  Outputs outputs() const;

private:
  std::string file_;
  std::string schedule_;
  bool unchecked_ = false;
  FuseFlags fusion_;
  ProofFlags proof_;
};

}  // namespace tirproof::detail::cli
