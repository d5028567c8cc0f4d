// The results file of one shard: a header, then a line for each case as it ends.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "harness/sweep/campaign.h"

namespace tirproof::detail::sweep {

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

/// What became of a finding. With no folder, `shrunk.detail` says why.
struct SavedRecord {
  std::int64_t index = 0;
  /// Relative to the results file.
  std::string folder;
  SavedCase shrunk;
};

// One line each, without its end.
std::string to_line(const Header& header);
std::string to_line(const CaseResult& result);
std::string to_line(const SavedRecord& saved);

struct JournalReader {
  std::function<void(const Header&)> on_header = [](const Header&) {};
  std::function<void(const CaseResult&)> on_case = [](const CaseResult&) {};
  std::function<void(const SavedRecord&)> on_saved = [](const SavedRecord&) {};

  void read_line(std::string_view line) const;
  /// Skips a last line that a kill cut short, and returns the length without it. Throws InputError.
  std::uintmax_t read_file(const std::filesystem::path& path) const;
};

/// Whether the file starts as a sweep's results do.
bool is_journal(const std::filesystem::path& path);

}  // namespace tirproof::detail::sweep
