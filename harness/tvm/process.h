// Real TVM in a Python process of its own, which runs worker.py.
#pragma once

#include <chrono>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "ir/formats/tvmscript.h"
#include "support/json.h"
#include "support/process.h"

namespace tirproof::detail {

struct TvmInstallation {
  /// Empty if there is no TVM to use; `why_not` then says why.
  std::string version;
  std::string why_not;
  /// It is installed, and cannot be imported.
  bool broken = false;
  Dialect dialect = Dialect::Current;
};

/// It starts at the first use, and again after a crash. Threads may share it.
class TvmProcess {
public:
  /// `python` is by default $TIRPROOF_PYTHON, or else python3. It also looks for TVM in `module_path`.
  explicit TvmProcess(std::string python = {}, std::vector<std::string> module_path = {});

  const std::string& python() const { return python_; }
  /// False if no folder that this Python takes modules from has TVM. It starts no process, which would take
  /// longer than most proofs, and so it answers true where it cannot tell.
  bool may_have_tvm() const;
  TvmInstallation installation(const std::stop_token& stop = {});
  /// The same, but it fails if there is none.
  TvmInstallation require(const std::stop_token& stop = {});
  /// Throws an InputError that says how to get a TVM that can be used.
  [[noreturn]] void fail(std::string_view why) const;

  /// Null if TVM crashed, or gave no answer in time. Throws Unsupported if the task raised an error.
  Json request(const Json& message, std::optional<std::chrono::milliseconds> timeout = {},
               const std::stop_token& stop = {});

private:
  void start(const std::stop_token& stop);

  std::string python_;
  std::vector<std::string> module_path_;
  std::mutex mutex_;
  std::optional<TvmInstallation> installation_;
  std::optional<ChildProcess> child_;
};

}  // namespace tirproof::detail
