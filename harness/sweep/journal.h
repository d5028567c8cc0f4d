// The results file of one shard: a header, then a line for each case as it ends.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "support/json.h"

namespace tirproof::detail::sweep {

/// A disagreement between oracles, or a crash.
struct Finding {
  /// Which property failed, such as "wrong-proof"; docs/sweep.md lists them.
  std::string property;
  std::string detail;
  /// Findings of one property and one signature probably have one cause: the primitive to blame, say.
  std::string signature;
};

struct CaseResult {
  std::int64_t index = 0;
  std::string workload;
  std::string shape;
  /// "proved", "refuted" or "unknown"; empty if the case ended before it had one.
  std::string verdict;
  /// The verdict's equivalence, fault or reason.
  std::string note;
  /// The target that ran it; empty if it has a fault that makes it unfit to run.
  std::string ran_on;
  /// The primitives that took effect, in order, and those that were tried and refused.
  std::vector<std::string> applied;
  std::vector<std::string> refused;
  std::optional<Finding> finding;
  double seconds = 0;
  /// Why the target refused a case that it was to run, in words that are the same for like cases.
  std::string unbuilt;
  /// If it is unknown only because of TVM's lowering, what TVM's kernel is: "right", "wrong" or "unbuilt".
  std::string unproved_build;
  /// How many shapes were drawn for it that make no program, and why the first does not.
  std::int64_t invalid_shapes = 0;
  std::string why_invalid;
};

/// The setting that only a sweep of a user's scheduler has.
constexpr const char* kSchedulerHash = "scheduler hash";
/// The note of a case for which the user's scheduler returned nothing.
constexpr const char* kDeclined = "declined";

/// The step of a user's scheduler that broke the program.
struct BlamedStep {
  /// From 1, among all that the scheduler took. Queries do not count.
  std::int64_t number = 0;
  std::string text;
  /// "mine.py:12", if Python took it.
  std::string place;
};

/// All that decides the cases. A sweep resumes, and shards merge, only where these are equal.
using Settings = std::map<std::string, std::string>;

/// The cases whose index is `number` modulo `of`.
struct Shard {
  std::int64_t number = 0;
  std::int64_t of = 1;

  /// From "I/N". Shard N/N is shard 0/N, so that they may be counted from 0 or from 1. Throws InputError.
  static Shard parse(std::string_view text);
  /// "sweep", or "sweep-1-of-4"
  std::string file_stem() const;
  /// How many of the first `count` cases are its own.
  std::int64_t share_of(std::int64_t count) const { return count / of + (number < count % of ? 1 : 0); }
};

struct Header {
  Settings settings;
  /// Over all shards.
  std::int64_t count = 0;
  Shard shard;
  std::vector<std::string> primitives;
};

/// A finding after shrinking. With no folder, `detail` says why it was not saved.
struct SavedCase {
  std::string shape;
  /// The primitives of the steps that change the program.
  std::vector<std::string> steps;
  std::string detail;
  /// Relative to the results file.
  std::string folder;
  std::int64_t index = 0;
  std::optional<BlamedStep> blamed;
  /// What `replay` needs beside the folder.
  std::vector<std::string> flags;
};

/// "step", "step_text" and "step_place", or nothing.
Json json_of(const std::optional<BlamedStep>& step);

// One line each, without its end.
std::string to_line(const Header& header);
std::string to_line(const CaseResult& result);
std::string to_line(const SavedCase& saved);

struct JournalReader {
  std::function<void(const Header&)> on_header = [](const Header&) {};
  std::function<void(const CaseResult&)> on_case = [](const CaseResult&) {};
  std::function<void(const SavedCase&)> on_saved = [](const SavedCase&) {};

  /// Call it within `read_at`, which explains a missing member.
  void read(const Json& record) const;
  /// A line at a time, since there may be millions. Skips a last line that a kill cut short, and returns the
  /// length without it. Throws InputError.
  std::uintmax_t read_file(const std::filesystem::path& path) const;
};

}  // namespace tirproof::detail::sweep
