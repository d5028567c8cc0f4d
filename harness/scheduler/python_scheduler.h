// A user's scheduler: a Python file with a function `schedule(program)`. The file is executed.
#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "schedule/intrinsic.h"
#include "schedule/schedule.h"
#include "support/json.h"

namespace tirproof::detail {

/// One call on a schedule.
struct SchedulerCall {
  std::string primitive;
  /// "mine.py:12", and the text of that line. Both are empty if TVM's C++ made the call.
  std::string place;
  std::string code;
};

/// What a scheduler made of a program. It is not proved.
struct ScheduledProgram {
  /// As the scheduler's own library prints it, and as we read that.
  Source text;
  Function function;
  /// Null if the scheduler returned a bare program.
  Source trace;
  /// The steps that laid a parameter out anew, in our replay of the trace.
  std::vector<Step> layout_steps;
  /// TVM applied the trace, so our replay of it may give another program.
  bool by_tvm = false;
  std::vector<SchedulerCall> calls;

  /// For ProveOptions.
  std::map<std::string, IndexMap> layouts() const;
};

/// Throws InputError if we cannot apply the trace.
std::vector<Step> layout_steps_of(const Function& before, const Source& trace,
                                  const Intrinsics& intrinsics = {});

struct SchedulerFailure {
  /// "error", "crash" or "hang".
  std::string kind;
  /// The same for failures that probably have one cause: "KeyError at mine.py:7".
  std::string signature;
  /// A sentence, the last frames of the traceback, and the last lines that it printed.
  std::string detail;
};

struct SchedulerAnswer {
  /// None if it declined, by returning None or an empty list.
  std::vector<ScheduledProgram> schedules;
  /// If a checked schedule refused a step, `schedules` also has the program that the step would have made.
  std::optional<SchedulerFailure> failure;
};

/// Python imports the file once. Each process that uses this object, forked copies included, is then served
/// by a copy of that Python, which is replaced if it crashes. Threads may not share it.
class PythonScheduler {
public:
  /// `name` is FILE or FILE:FUNCTION. Python is $TIRPROOF_PYTHON, or else python3. Throws InputError.
  explicit PythonScheduler(const std::string& name);
  ~PythonScheduler();

  const std::string& name() const { return name_; }
  const std::filesystem::path& file() const { return file_; }
  /// A hash of the user's files that it may import, and of the version of any TVM that it does.
  const std::string& fingerprint() const { return fingerprint_; }

  /// Throws Unsupported for a result that we cannot read.
  SchedulerAnswer schedule(const Function& program, std::uint64_t seed, std::chrono::milliseconds timeout);
  /// Makes only these `calls` of one of the last answer's schedules. Null if that is not possible.
  std::optional<ScheduledProgram> replay(std::size_t schedule, const std::vector<std::size_t>& calls);

private:
  class Client;

  Json request(Json message);

  std::string name_;
  std::filesystem::path file_;
  std::string fingerprint_;
  std::unique_ptr<class ChildProcess> python_;
  std::unique_ptr<Client> client_;
  /// Of the last call of `schedule`.
  Function program_;
  std::chrono::milliseconds timeout_{};
};

}  // namespace tirproof::detail
