// Where a group's variants come from: files, a user's schedulers, and the tuner.
#pragma once

#include <filesystem>
#include <list>
#include <set>
#include <string>
#include <vector>

#include "harness/bench/group.h"
#include "harness/scheduler/python_scheduler.h"

namespace tirproof::detail::bench {

bool is_file(const std::filesystem::path& path);

/// A ladder's rung or a suite's stored schedule, either of which may be a whole program.
Variant stored_variant(std::string name, const Source& source);

class VariantMaker {
public:
  /// Imports the schedulers. Throws InputError.
  explicit VariantMaker(const Session& session);

  /// Whether the options give variants, which then take the place of a ladder or of the stored schedules.
  bool has_given() const;

  struct Request {
    /// For the top-level constants of files.
    Sizes constants;
    /// Adds `tuned` though the options do not give it.
    bool tuned = false;
    /// The schedule of `tuned`, if there is such a file.
    std::filesystem::path stored;
  };

  /// Adds those that the filter wants, each under a name that is not yet among `names`, which gains it.
  void add_to(BenchGroup& group, const Request& request, std::set<std::string>& names);

private:
  Variant tuned_variant(const BenchGroup& group, const std::filesystem::path& stored) const;
  void add_scheduled(BenchGroup& group, PythonScheduler& scheduler, const std::string& name) const;

  const Session& session_;
  const Options& options_;
  std::list<PythonScheduler> schedulers_;
};

}  // namespace tirproof::detail::bench
