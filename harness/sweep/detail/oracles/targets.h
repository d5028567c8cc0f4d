// The back ends that can run a case.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "ir/core/tensor.h"

namespace tirproof::detail::sweep {

/// Runs in place, and gives the fault that it saw, if any.
using Executable = std::function<std::optional<std::string>(Arguments&)>;

struct Target {
  std::string name;
  /// Of the schedules drawn for it, how many in a hundred bind threads.
  int gpu_percent;
  /// Empty for a function that the target does not take, which the interpreter then runs. Without `optimize`,
  /// and if `rounds_like_interpreter`, results must be the interpreter's bit for bit, but for maths calls.
  Executable (*compile)(const Function& function, bool optimize);
  bool rounds_like_interpreter = true;
  /// Throws an InputError that says what this machine lacks. Null if any machine will do.
  void (*require)() = nullptr;
  /// What takes longer to set up than a case to run, and is shared while this is held.
  std::shared_ptr<void> (*hold)() = [] { return std::shared_ptr<void>(); };
};

/// Real TVM, which compiles for LLVM.
constexpr const char* kTvmTarget = "tvm";

/// The first is the default.
const std::vector<Target>& targets();
/// Throws InputError.
const Target& target_named(const std::string& name);

}  // namespace tirproof::detail::sweep
