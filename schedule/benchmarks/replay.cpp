// How long it takes to replay a tuned trace, from its text to the scheduled program. No proof is run.
#include <benchmark/benchmark.h>

#include <algorithm>
#include <chrono>
#include <filesystem>
#include <functional>

#include "schedule/database.h"
#include "schedule/trace.h"

namespace tirproof {
namespace {

using Replays = std::vector<std::function<void()>>;

Replays traces_of(const std::string& family) {
  Replays replays;
  for (const auto& entry : std::filesystem::directory_iterator("corpora/cases/" + family)) {
    if (!exists(entry.path() / "schedule.py")) continue;
    replays.emplace_back([module = read_tvmscript(source_from_file(entry.path() / "before.py")),
                          script = source_from_file(entry.path() / "schedule.py")] {
      Schedule schedule(module);
      apply_script(schedule, script);
    });
  }
  return replays;
}

Replays records_of(const std::string& version) {
  const Database database("corpora/databases/" + version);
  Replays replays;
  for (const int line : database.lines())
    replays.emplace_back([record = database.record(line)] { record.replay(); });
  return replays;
}

double median_of(std::vector<double> values) {
  std::ranges::sort(values);
  return values[values.size() / 2];
}

// An iteration replays every trace once. The counters are over the traces, each at its own median.
void replay(benchmark::State& state, Replays (*load)(const std::string&), const std::string& name) {
  const Replays replays = load(name);
  std::vector<std::vector<double>> times(replays.size());
  while (state.KeepRunning()) {
    for (std::size_t i = 0; i < replays.size(); ++i) {
      const auto start = std::chrono::steady_clock::now();
      replays[i]();
      times[i].push_back(
          std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count());
    }
  }
  std::vector<double> medians(times.size());
  std::ranges::transform(times, medians.begin(), median_of);
  state.counters["traces"] = static_cast<double>(medians.size());
  state.counters["median_ms"] = median_of(medians);
  state.counters["slowest_ms"] = std::ranges::max(medians);
}

BENCHMARK_CAPTURE(replay, tuned_cpu, traces_of, "tuned-cpu")->Unit(benchmark::kMillisecond)->Iterations(9);
BENCHMARK_CAPTURE(replay, tuned_gpu, traces_of, "tuned-gpu")->Unit(benchmark::kMillisecond)->Iterations(9);
BENCHMARK_CAPTURE(replay, dlight, traces_of, "dlight")->Unit(benchmark::kMillisecond)->Iterations(9);
BENCHMARK_CAPTURE(replay, database, records_of, "tvm-0.27.dev")->Unit(benchmark::kMillisecond)->Iterations(9);

}  // namespace
}  // namespace tirproof

BENCHMARK_MAIN();
