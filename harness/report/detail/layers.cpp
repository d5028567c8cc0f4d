#include "harness/report/detail/layers.h"

#include <fmt/format.h>

#include <algorithm>

#include "harness/report/detail/tables.h"
#include "support/error.h"

namespace tirproof::detail::report {
namespace {

/// Of a baseline. The others are the unscheduled program, and TVM's builds of the variants.
bool is_library(const std::string& name, const std::vector<System>& systems) {
  const auto is_built_from = [&](const System& system) { return name == "tvm-" + system.name; };
  return name != "naive" && std::ranges::none_of(systems, is_built_from);
}

/// A kernel with no parallel loop is timed on one thread, and stands for each number that its run asked for.
bool stands_for(const Timing& timing, int threads) {
  const Run& run = *timing.run;
  return timing.threads == threads || (timing.threads == 1 && run.threads.contains(threads) &&
                                       !run.places.contains({timing.problem, timing.variant, threads}));
}

void add_timing(Grid& grid, Numbering<Problem>& problems, const Machine& machine, const Timing& timing) {
  if (grid.machines.empty() || grid.machines.back() != &machine) grid.machines.push_back(&machine);
  const Problem& problem = timing.problem;
  const std::size_t number = problems.of(problem);
  if (number == grid.layers.size())
    grid.layers.push_back({problem.layer.empty() ? problem.shape : problem.layer, problem, {}});
  std::vector<Scores>& scores = grid.layers[number].scores;
  scores.resize(grid.machines.size());
  Score& score = scores.back()[timing.variant];
  if (score.timing == nullptr || timing.run->order >= score.timing->run->order) score.timing = &timing;
  if (std::ranges::count(grid.systems, timing.variant, &System::name) == 0)
    grid.systems.push_back({timing.variant, timing.variant, timing.baseline});
}

/// Those that were asked for; or else the libraries; or where there is none, the other baselines.
std::vector<std::string> baselines_in(const Grid& grid, const Options& options) {
  std::set<std::string> named;
  std::set<std::string> libraries;
  std::set<std::string> others;
  for (const Layer& layer : grid.layers) {
    for (const Scores& scores : layer.scores) {
      for (const auto& [name, score] : scores) {
        if (!score.timing->seconds) continue;
        if (std::ranges::count(options.baselines, name) != 0) named.insert(name);
        if (score.timing->baseline) (is_library(name, grid.systems) ? libraries : others).insert(name);
      }
    }
  }
  const auto& chosen = !options.baselines.empty() ? named : libraries.empty() ? others : libraries;
  return {chosen.begin(), chosen.end()};
}

void find_baseline(Score& score, const Scores& scores, const Grid& grid) {
  if (!score.timing->seconds) return;
  const Run& run = *score.timing->run;
  for (const std::string& name : grid.baselines) {
    const auto latest = scores.find(name);
    if (latest == scores.end() || !latest->second.timing->seconds) continue;
    const Timing* candidate = latest->second.timing;
    if (const auto own = run.places.find(candidate->kernel());
        own != run.places.end() && run.timings[own->second].seconds)
      candidate = &run.timings[own->second];
    if (score.baseline == nullptr || candidate->seconds->value < score.baseline->seconds->value)
      score.baseline = candidate;
  }
}

void settle_grid(Grid& grid, const Options& options, const std::vector<System>& chosen) {
  grid.baselines = baselines_in(grid, options);
  std::map<std::string, int> uses;
  for (const Layer& layer : grid.layers) ++uses[layer.name];
  for (Layer& layer : grid.layers) {
    // The suite's file has changed between two runs.
    if (uses[layer.name] > 1)
      layer.name += fmt::format(" ({} {})", layer.problem.workload, layer.problem.shape);
    layer.scores.resize(grid.machines.size());
    for (Scores& scores : layer.scores) {
      for (auto& [name, score] : scores) find_baseline(score, scores, grid);
    }
  }
  const std::vector<System> all = grid.systems;
  std::ranges::stable_sort(grid.systems, {}, [&](const System& system) {
    return std::tuple(system.baseline, system.baseline && !is_library(system.name, all),
                      system.baseline ? system.name : "");
  });
  if (chosen.empty()) return;
  grid.systems.clear();
  for (const System& wanted : chosen) {
    const auto found = std::ranges::find(all, wanted.name, &System::name);
    if (found != all.end()) grid.systems.push_back({wanted.name, wanted.heading, found->baseline});
  }
}

/// The systems of --column. Throws InputError if it or --baseline names one that no run has.
std::vector<System> chosen_systems(const std::vector<Machine>& machines, const Options& options) {
  std::set<std::string> known;
  for (const Machine& machine : machines) {
    for (const Timing* timing : machine.timings) known.insert(timing->variant);
  }
  const auto require_known = [&](const char* flag, const std::string& name) {
    if (known.contains(name)) return;
    throw InputError(fmt::format("{} {}: no run has that system; {}", flag, name,
                                 known.empty() ? "there are no results of bench"
                                               : "they have " + listed({known.begin(), known.end()})));
  };
  for (const std::string& name : options.baselines) require_known("--baseline", name);
  std::vector<System> chosen;
  for (const std::string& text : options.columns) {
    if (text == "shape" && !known.contains(text)) continue;
    const std::size_t sign = known.contains(text) ? std::string::npos : text.rfind('=');
    const System system{text.substr(0, sign), sign == std::string::npos ? text : text.substr(sign + 1)};
    require_known("--column", system.name);
    if (std::ranges::count(chosen, system.heading, &System::heading) != 0)
      throw InputError(fmt::format("--column {}: two columns would have that heading", text));
    chosen.push_back(system);
  }
  return chosen;
}

}  // namespace

std::string Grid::baseline_text() const {
  std::vector<std::string> headings;
  for (const std::string& baseline : baselines) {
    const auto shown = std::ranges::find(systems, baseline, &System::name);
    headings.push_back(shown == systems.end() ? baseline : shown->heading);
  }
  return (headings.size() > 2    ? "the fastest of "
          : headings.size() == 2 ? "the faster of "
                                 : "") +
         listed(headings);
}

std::string Grid::setting() const {
  return target == "cpu" ? fmt::format("cpu, {}", counted(threads, "thread")) : target;
}

bool Grid::is_contender(const System& system) const {
  return !system.baseline && !baselines.empty() && baselines != std::vector{system.name};
}

const Score* Grid::score(const Layer& layer, std::size_t machine, const System& system) const {
  const auto found = layer.scores[machine].find(system.name);
  return found == layer.scores[machine].end() ? nullptr : &found->second;
}

const Score* Grid::best_proved(const Layer& layer, std::size_t machine) const {
  const Score* best = nullptr;
  for (const System& system : systems) {
    const Score* one = score(layer, machine, system);
    if (one == nullptr || !is_contender(system) || !one->timing->seconds || one->timing->verdict != "proved")
      continue;
    if (best == nullptr || one->timing->seconds->value < best->timing->seconds->value) best = one;
  }
  return best;
}

std::vector<Grid> grids_of(const std::vector<Machine>& machines, const Options& options) {
  const std::vector<System> chosen = chosen_systems(machines, options);
  Numbering<std::tuple<std::string, bool, std::string>> groups;
  // By their threads, and then in the order of the runs.
  std::map<std::pair<int, std::size_t>, std::pair<Grid, Numbering<Problem>>> found;
  std::set<std::int64_t> counts;
  for (const Machine& machine : machines) {
    std::set<int> asked;
    for (const auto& run : machine.runs) asked.insert(run->threads.begin(), run->threads.end());
    for (const Timing* timing : machine.timings) {
      const Problem& problem = timing->problem;
      const std::size_t group = groups.of({problem.group(), !problem.suite.empty(), problem.target});
      for (const int threads : asked) {
        if (!stands_for(*timing, threads)) continue;
        counts.insert(threads);
        if (!options.threads.empty() && std::ranges::count(options.threads, threads) == 0) continue;
        auto& [grid, problems] = found[{threads, group}];
        if (grid.layers.empty()) grid = {problem.group(), !problem.suite.empty(), problem.target, threads};
        add_timing(grid, problems, machine, *timing);
      }
    }
  }
  for (const std::int64_t threads : options.threads) {
    if (!counts.contains(threads))
      throw InputError(fmt::format("--threads {}: no run was timed on that many", threads));
  }
  std::vector<Grid> grids;
  for (auto& [key, made] : found) {
    settle_grid(made.first, options, chosen);
    if (!made.first.systems.empty()) grids.push_back(std::move(made.first));
  }
  return grids;
}

}  // namespace tirproof::detail::report
