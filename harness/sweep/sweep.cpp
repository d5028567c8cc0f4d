#include "harness/sweep/sweep.h"

#include <fmt/ranges.h>

#include "harness/sweep/detail/graphs/graph_suite.h"
#include "harness/sweep/detail/schedule_suite.h"

namespace tirproof::detail::sweep {

SweepResult run_sweep(const SweepOptions& options) {
  const CaseOptions& cases = options.cases;
  if (!options.graphs && cases.assemble) throw InputError("--assemble needs --graphs");
  if (!options.graphs) return run_suite(*schedule_suite(options), options);
  if (!options.workloads.empty() || cases.by_tvm || cases.target->fusing != check::Fusing::Graphs) {
    std::vector<std::string> names;
    for (const Target& target : targets()) {
      if (target.fusing == check::Fusing::Graphs) names.push_back(target.name);
    }
    throw InputError(fmt::format("--graphs takes no workload and no scheduler, and only the targets {}",
                                 fmt::join(names, ", ")));
  }
  if (cases.fail_on_unknown || !options.sizes.empty() || !options.function.empty())
    throw InputError("--fail-on-unknown, --size and --function do not go with --graphs");
  return run_suite(*graph_suite(cases), options);
}

Replay replay(const std::filesystem::path& path, std::chrono::milliseconds timeout) {
  std::error_code shown_by_reading;
  const bool is_folder = std::filesystem::is_directory(path, shown_by_reading);
  const std::filesystem::path folder = is_folder ? path : path.parent_path();
  if (std::filesystem::exists(folder / kGraphFile, shown_by_reading))
    return {replay_graph(folder, timeout), "a graph"};
  return replay_schedule(is_folder ? path / "case.json" : path, timeout);
}

}  // namespace tirproof::detail::sweep
