#include "harness/sweep/sweep.h"

#include <fmt/ranges.h>

#include <nlohmann/json.hpp>
#include <set>

#include "harness/sweep/detail/graphs/graph_suite.h"
#include "harness/sweep/detail/schedule_suite.h"

namespace tirproof::detail::sweep {
namespace {

namespace fs = std::filesystem;

std::vector<fs::path> cases_in(const std::vector<std::string>& paths) {
  std::vector<fs::path> cases;
  std::error_code shown_by_reading;
  for (const fs::path path : paths) {
    const fs::path findings = path.filename() == "findings" ? path : path / "findings";
    if (!fs::is_directory(findings, shown_by_reading)) {
      if (fs::exists(path / "sweep.jsonl", shown_by_reading) &&
          !fs::exists(path / "case.json", shown_by_reading))
        throw InputError(fmt::format("the sweep in {} saved no finding", path.string()));
      cases.push_back(path);
      continue;
    }
    std::set<fs::path> sorted;
    for (const fs::path& folder : fs::directory_iterator(findings)) {
      if (fs::exists(folder / "case.json", shown_by_reading)) sorted.insert(folder);
    }
    if (sorted.empty()) throw InputError(fmt::format("{} holds no case", findings.string()));
    cases.insert(cases.end(), sorted.begin(), sorted.end());
  }
  return cases;
}

Replay replay_one(const fs::path& path, const ReplayOptions& options) {
  std::error_code shown_by_reading;
  const bool is_folder = fs::is_directory(path, shown_by_reading);
  const fs::path folder = is_folder ? path : path.parent_path();
  if (!fs::exists(folder / kGraphFile, shown_by_reading))
    return replay_schedule(is_folder ? path / "case.json" : path, options);
  if (options.scheduler || !options.workload.empty() || !options.shape.empty())
    throw InputError(
        fmt::format("{} is a graph, which takes no --scheduler, --workload or --shape", path.string()));
  return {.result = replay_graph(folder, options.timeout), .saved_as = "a graph"};
}

}  // namespace

SweepResult run_sweep(const SweepOptions& options) {
  const CaseOptions& cases = options.cases;
  if (!options.graphs && cases.assemble) throw InputError("--assemble needs --graphs");
  if (!options.graphs) return run_suite(*schedule_suite(options), options);
  if (!options.workloads.empty() || cases.by_tvm || cases.scheduler ||
      cases.target->fusing != check::Fusing::Graphs) {
    std::vector<std::string> names;
    for (const Target& target : targets()) {
      if (target.fusing == check::Fusing::Graphs) names.push_back(target.name);
    }
    throw InputError(fmt::format("--graphs takes no workload and no scheduler, and only the targets {}",
                                 fmt::join(names, ", ")));
  }
  if (cases.fail_on_unknown || !options.sizes.empty() || !options.shape.empty() || !options.function.empty())
    throw InputError("--fail-on-unknown, --size, --shape and --function do not go with --graphs");
  return run_suite(*graph_suite(cases), options);
}

void replay(const std::vector<std::string>& paths, const ReplayOptions& options,
            const std::function<void(const Replay&)>& on_replay) {
  const std::vector<fs::path> cases = cases_in(paths);
  const auto work = [&](std::size_t index) {
    const Replay done = replay_one(cases[index], options);
    return json_line(
        {{"saved_as", done.saved_as}, {"note", done.note}, {"result", Json::parse(to_line(done.result))}});
  };
  const auto deliver = [&](const fs::path& path, const std::string& line) {
    const Json json = Json::parse(line);
    JournalReader{.on_case = [&](const CaseResult& result) {
      on_replay({path, result, json.at("saved_as"), json.at("note")});
    }}.read(json.at("result"));
  };
  if (cases.size() == 1) return deliver(cases[0], work(0));
  // Each case has its own limit already. This one also covers starting TVM.
  const WorkerOptions workers{options.jobs, options.timeout + std::chrono::minutes(5)};
  run_in_workers(cases.size(), workers, work, [&](const WorkResult& done) {
    if (done.status != WorkResult::Status::Done) throw InputError(done.output);
    deliver(cases[done.index], done.output);
    return true;
  });
}

}  // namespace tirproof::detail::sweep
