// What a sweep asks of its source of cases, and what it records of each.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace tirproof::detail::sweep {

/// A disagreement between judges, or a crash.
struct Finding {
  /// Which property failed, such as "wrong-proof"; docs/sweep.md lists them.
  std::string property;
  std::string detail;
  /// Findings of one property and one clue probably have one cause: the primitive to blame, say.
  std::string clue;
};

/// The properties that the runner itself watches.
constexpr const char* kCrash = "crash";
constexpr const char* kHang = "hang";

struct CaseResult {
  std::int64_t index = 0;
  std::string workload;
  std::string shape;
  /// "proved", "refuted" or "unknown"; empty if the case ended before it had one.
  std::string verdict;
  /// The verdict's equivalence, fault or reason.
  std::string note;
  /// The target that ran it.
  std::string ran_on;
  /// The primitives that took effect, in order, and those that were tried and refused.
  std::vector<std::string> applied;
  std::vector<std::string> refused;
  std::optional<Finding> finding;
  double seconds = 0;
  /// Why TVM made no kernel of a case that it was to run.
  std::string unbuilt;
  /// If it is unknown only because of TVM's lowering, what TVM's kernel is: "right", "wrong" or "unbuilt".
  std::string doubted;
};

/// A finding after shrinking.
struct SavedCase {
  std::string shape;
  /// The primitives of the steps that change the program.
  std::vector<std::string> steps;
  std::string detail;
};

/// All that decides the cases. A sweep resumes, and shards merge, only where these are equal.
using Settings = std::map<std::string, std::string>;

/// A numbered sequence of cases: case `index` is the same in every process.
class Campaign {
public:
  virtual ~Campaign() = default;

  virtual Settings settings() const = 0;
  /// The files that it read, which no output may replace.
  virtual std::vector<std::filesystem::path> inputs() const { return {}; }
  /// What a summary lists even if no case applied it.
  virtual std::vector<std::string> primitives() const = 0;
  /// What can be said of a case without the risk of running it: its workload and shape.
  virtual CaseResult outline(std::int64_t index) const = 0;

  // These two are called in worker processes only, so they may crash, hang and start threads.

  virtual CaseResult run(std::int64_t index) = 0;
  /// Shrinks the case and writes its folder. With `isolate`, nothing that may crash runs in this process.
  virtual SavedCase save(std::int64_t index, const Finding& finding, const std::filesystem::path& folder,
                         bool isolate) = 0;
};

}  // namespace tirproof::detail::sweep
