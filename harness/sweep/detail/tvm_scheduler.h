// Real TVM in a Python process of its own, which runs scripts/tvm_worker.py.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <cstdio>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "harness/sweep/detail/action.h"

namespace tirproof::detail::sweep {

/// The finding that TVM made a wrong program.
constexpr const char* kWrongTvm = "wrong-tvm";

enum class Fate : std::uint8_t { Refused, Applied, Changed };

struct TvmResult {
  /// TVM took its process down, and there is nothing else to tell.
  bool crashed = false;
  /// One for each action.
  std::vector<Fate> fates;
  /// As TVM prints them. It cannot print every trace.
  std::string before;
  std::string after;
  std::string trace;
};

class TvmScheduler {
public:
  /// Starts $TIRPROOF_PYTHON, or python3. Throws InputError if that has no TVM.
  TvmScheduler() { start(); }
  TvmScheduler(const TvmScheduler&) = delete;
  TvmScheduler& operator=(const TvmScheduler&) = delete;
  ~TvmScheduler() { stop(); }

  const std::string& version() const { return version_; }
  /// TVM skips the actions that it refuses. Unless `in_full`, it prints only the result.
  TvmResult apply(const Function& function, const std::vector<Action>& actions, bool in_full = false);

  struct Confirmation {
    bool differs = false;
    std::string text;
  };
  /// Compiles the function with TVM, as it is and with the actions applied, and runs both on the inputs.
  Confirmation confirm(const Function& function, const std::vector<Action>& actions, const Arguments& inputs);
  /// Schedules, compiles and runs, as a fuzzer on TVM alone would. False if TVM cannot.
  bool run(const Function& function, const std::vector<Action>& actions, const Arguments& inputs);

private:
  void start();
  void stop();
  /// Empty if TVM crashed.
  std::optional<Value> request(const Value& message);
  std::optional<Value> receive();

  pid_t pid_ = 0;
  std::FILE* socket_ = nullptr;
  std::string version_;
};

}  // namespace tirproof::detail::sweep
