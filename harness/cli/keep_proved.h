// `audit --keep-proved`: a tuning database cut down to the records that are proved.
#pragma once

#include <cstddef>
#include <filesystem>
#include <map>
#include <vector>

#include "harness/check/cases.h"
#include "support/outputs.h"

namespace tirproof::detail::cli {

class KeepProved {
public:
  /// Throws InputError if `cases` has no record, or if `destination` already holds a database.
  KeepProved(const std::filesystem::path& root, const std::filesystem::path& destination,
             const std::vector<check::Case>& cases);

  void keep(const check::Case& item);
  /// Each database goes to its own path under the destination. Returns the number of records.
  std::size_t add_to(Outputs& outputs) const;

private:
  struct Kept {
    std::filesystem::path destination;
    std::vector<int> lines;
  };

  std::map<std::filesystem::path, Kept> databases_;
};

}  // namespace tirproof::detail::cli
