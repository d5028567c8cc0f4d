// The trials of a search, one line of JSON each, from which a later search of the same task goes on.
#pragma once

#include "harness/tune/detail/space/space.h"
#include "harness/tune/tune.h"
#include "support/results_file.h"

namespace tirproof::detail::tune {

/// Of a script, or of a task's description.
std::string digest(const std::string& text);

class Log {
public:
  struct Entry {
    Overrides overrides;
    std::string script_digest;
    std::optional<double> seconds;
  };

  /// Without a path it keeps nothing. Throws InputError if the file is in use, or is no such log.
  Log(const Function& function, const TuneOptions& options);

  /// Those of this task. The lines of other tasks stay in the file.
  const std::vector<Entry>& earlier() const { return earlier_; }
  void add(const Trial& trial, const Overrides& overrides, const std::string& script);

private:
  std::string task_;
  std::optional<ResultsFile> file_;
  std::vector<Entry> earlier_;
};

}  // namespace tirproof::detail::tune
