// `audit --keep-proved`: a tuning database cut down to the records whose result in TVM itself is proved.
#pragma once

#include <cstddef>
#include <filesystem>
#include <map>
#include <vector>

#include "backends/runtime/detail/process.h"
#include "harness/check/detail/cases.h"

namespace tirproof::detail::cli {

class KeepProved {
public:
  /// Has TVM replay the records among `cases`, and points each at TVM's result. Throws InputError if there is
  /// no record or no TVM, or if `destination` already holds a database.
  KeepProved(const std::filesystem::path& root, const std::filesystem::path& destination,
             std::vector<check::Case>& cases);

  void keep(const check::Case& item);
  /// Each database goes to its own path under the destination. Returns the number of records.
  std::size_t write() const;

private:
  struct Kept {
    std::filesystem::path destination;
    std::filesystem::path replays;
    std::vector<int> lines;
  };

  TemporaryFolder scratch_;
  std::map<std::filesystem::path, Kept> databases_;
};

}  // namespace tirproof::detail::cli
