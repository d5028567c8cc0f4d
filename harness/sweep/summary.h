// The totals of a sweep, from one shard or from all.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "harness/sweep/journal.h"

namespace tirproof::detail::sweep {

struct Counts {
  std::int64_t cases = 0;
  std::int64_t proved = 0;
  std::int64_t refuted = 0;
  std::int64_t unknown = 0;
  std::int64_t findings = 0;
  /// Refused by the target.
  std::int64_t unbuilt = 0;
  /// By the user's scheduler.
  std::int64_t declined = 0;
  /// Summed over the cases.
  double seconds = 0;
};

struct PrimitiveCounts {
  std::int64_t applied = 0;
  std::int64_t refused = 0;
  /// Of the cases that it was applied in.
  Counts in;
};

struct FoundCase {
  CaseResult result;
  std::optional<SavedCase> saved;
  /// Where the results file is.
  std::filesystem::path beside;

  /// The shrunk case and the whole path of its folder, or else the case as it was found.
  SavedCase shown() const;
  /// Some lines, the last of which says how to see it again.
  std::string text() const;
  std::string json() const;
};

/// It grows by one bit a case, and by the findings.
class Summary {
public:
  explicit Summary(Header header);

  /// A case that is here already, or is past the header's count, is ignored.
  void add(const CaseResult& result, const std::filesystem::path& beside);
  void add(const SavedCase& saved);
  /// Adds every case of a results file, and returns the length of its whole lines.
  std::uintmax_t add_file(const std::filesystem::path& path);

  const Header& header() const { return header_; }
  bool has(std::int64_t index) const { return index < std::ssize(seen_) && seen_[index]; }
  const Counts& total() const { return total_; }
  const std::map<std::string, Counts>& workloads() const { return workloads_; }
  const std::map<std::string, PrimitiveCounts>& primitives() const { return primitives_; }
  /// A line on where the cases ran, and one for each reason why some did not run on the target.
  std::vector<std::string> notes() const;
  const std::map<std::int64_t, FoundCase>& findings() const { return findings_; }
  /// Whether a user's scheduler passed these cases only because it declined them, or none was decided.
  bool is_vacuous(const Counts& counts) const;
  /// A hash of every case's workload, shape, steps and outcome, whatever their order.
  std::string digest() const;

  /// A screenful: the workloads, the findings that look alike, and a last line of totals. `in_full` cuts no
  /// table short, and adds one by primitive. `seconds` is by the clock.
  std::string text(double seconds, bool in_full = false) const;
  std::string json(double seconds) const;
  /// A test for each workload that was tested, and one for each finding.
  std::string junit() const;

private:
  Header header_;
  std::vector<bool> seen_;
  Counts total_;
  std::map<std::string, Counts> workloads_;
  std::map<std::string, PrimitiveCounts> primitives_;
  std::map<std::string, std::int64_t> ran_on_;
  std::map<std::string, std::int64_t> unbuilt_;
  std::map<std::string, std::int64_t> unproved_build_;
  /// By workload: how many, and one reason.
  std::map<std::string, std::pair<std::int64_t, std::string>> invalid_shapes_;
  std::map<std::int64_t, FoundCase> findings_;
  std::uint64_t digest_ = 0;
};

constexpr const char* kVacuous = "no result of the scheduler was proved";

/// FNV-1a, which is the same on every machine.
std::uint64_t stable_hash(std::string_view text);

/// A sentence for each shard that is missing or unfinished, and one if it is vacuous. `present` are those
/// that have a results file.
std::vector<std::string> gaps_in(const Summary& summary, const std::set<std::int64_t>& present);

}  // namespace tirproof::detail::sweep
