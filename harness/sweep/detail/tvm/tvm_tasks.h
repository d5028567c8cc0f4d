// What a sweep asks of real TVM.
#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "harness/sweep/detail/cases/action.h"
#include "harness/tvm/process.h"

namespace tirproof::detail::sweep {

enum class StepStatus : std::uint8_t { Refused, Applied, Changed };

struct TvmResult {
  /// TVM took its process down, and there is nothing else to tell.
  bool crashed = false;
  /// One for each action.
  std::vector<StepStatus> statuses;
  /// As TVM prints them. It cannot print every trace.
  std::string before;
  std::string after;
  std::string trace;
};

/// What TVM is to build: a function as we print it, after any actions that TVM itself applies.
struct TvmProgram {
  Function function;
  std::vector<Action> actions;
};

struct TvmBuild {
  /// Why there is no kernel, in words that are the same for like cases; empty if there is one.
  std::string unbuilt;
  /// The arguments after each run that ended well, in order.
  std::vector<Arguments> results;
  /// What the next run did instead: "crashed (Segmentation fault)", "wrote outside B".
  std::string failure;
};

/// The program as a pass left it.
struct TvmStage {
  std::string pass;
  std::string text;
};

class TvmTasks {
public:
  /// Throws InputError if there is no TVM.
  TvmTasks();

  std::string version() { return tvm_.installation().version; }
  /// TVM skips the actions that it refuses. Unless `in_full`, it prints only the result.
  TvmResult apply(const Function& function, const std::vector<Action>& actions, bool in_full = false);

  // These two work in a copy of TVM's process, which is ended after `timeout`.

  /// Compiles for LLVM by the default pipeline, and runs the kernel on each set of inputs. With `steps`, only
  /// the first so many of `optional_steps` are taken.
  TvmBuild build(const TvmProgram& program, const std::vector<Arguments>& inputs,
                 std::chrono::milliseconds timeout, std::optional<std::int64_t> steps = {});
  /// What each pass that changes the program makes of it, up to and with FlattenBuffer.
  std::vector<TvmStage> lower(const TvmProgram& program, std::chrono::milliseconds timeout);
  /// The passes that a build can do without, in order, and last "LLVM" for its optimiser. Throws
  /// InputError if this TVM cannot compile for LLVM.
  std::vector<std::string> optional_steps();

  /// Schedules, compiles and runs in one process, as a fuzzer on TVM alone would. False if TVM cannot.
  bool run(const TvmProgram& program, const Arguments& inputs);

private:
  TvmProcess tvm_;
};

}  // namespace tirproof::detail::sweep
