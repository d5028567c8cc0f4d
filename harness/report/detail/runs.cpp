#include "harness/report/detail/runs.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>
#include <span>

namespace tirproof::detail::report {
namespace {

std::string plain(const Json& value) {
  if (value.is_string()) return value;
  if (value.is_number_float()) return figure_text(value);
  if (!value.is_structured()) return value.is_null() ? "" : value.dump();
  std::vector<std::string> parts;
  for (const auto& [key, item] : value.items())
    parts.push_back(value.is_object() ? fmt::format("{} {}", key, plain(item)) : plain(item));
  return fmt::format("{}", fmt::join(parts, ", "));
}

std::optional<double> number_at(const Json& record, const char* key) {
  return record.contains(key) && !record[key].is_null() ? std::optional(record[key].get<double>())
                                                        : std::nullopt;
}

std::string text_at(const Json& record, const char* key) { return plain(record.value(key, Json())); }

Timing timing_of(const Json& record) {
  Timing timing{.workload = record.at("workload"),
                .shape = record.at("shape"),
                .variant = record.at("variant"),
                .target = record.value("target", "cpu"),
                .baseline = record.value("baseline", false),
                .threads = static_cast<int>(number_at(record, "threads").value_or(1)),
                .seconds = number_at(record, "seconds"),
                .spread = number_at(record, "spread").value_or(0),
                .verdict = text_at(record, "verdict"),
                .proof_seconds = number_at(record, "proof_seconds"),
                .flops = number_at(record, "flops").value_or(0),
                .bytes = number_at(record, "bytes").value_or(0),
                .note = text_at(record, "note")};
  if (timing.seconds && !(*timing.seconds > 0)) timing.seconds.reset();
  const Json details = record.value("details", Json::object());
  for (const auto& [key, value] : details.items()) timing.details.emplace_back(key, plain(value));
  return timing;
}

std::string machine_of(const Json& record) {
  std::vector<std::string> parts;
  for (const auto& [key, value] : record.items()) {
    if (key != "format" && key != "kind" && key != "shapes")
      parts.push_back(fmt::format("{}: {}", key, plain(value)));
  }
  return fmt::format("{}", fmt::join(parts, "; "));
}

bool is_machine(const Json& record) { return text_at(record, "kind") == "machine"; }

Run run_of(std::span<const Json> records, const std::filesystem::path& path) {
  Run run;
  double planned = 0;
  std::set<Timing::Problem> done;
  for (const Json& record : records) {
    if (is_machine(record)) {
      run.machine = machine_of(record);
      planned = number_at(record, "shapes").value_or(0);
    } else if (text_at(record, "kind") == "ceiling") {
      run.ceilings.push_back({record.at("name"), record.value("target", "cpu"), record.value("threads", 1),
                              record.at("per_second")});
    } else {
      const Timing& timing = run.timings.emplace_back(timing_of(record));
      if (timing.baseline && timing.seconds) run.baselines.emplace(timing.kernel(), run.timings.size() - 1);
      done.insert(timing.problem());
    }
  }
  if (static_cast<double>(done.size()) < planned)
    run.gap =
        fmt::format("{} is unfinished: it has {} of its {} shapes", path.string(), done.size(), planned);
  return run;
}

}  // namespace

std::optional<double> Run::ceiling(std::string_view name, const Timing& timing) const {
  for (const Ceiling& known : ceilings) {
    if (known.name == name && known.target == timing.target && known.threads == timing.threads)
      return known.per_second;
  }
  return std::nullopt;
}

bool Run::memory_bound(const Timing& timing) const {
  constexpr double kTypicalFlopsPerByte = 4;
  const auto fma = ceiling("fma", timing);
  const auto memory = ceiling("memory", timing);
  return timing.flops < timing.bytes * (fma && memory ? *fma / *memory : kTypicalFlopsPerByte);
}

const Timing* Run::baseline_for(const Timing& timing, const std::string& variant) const {
  for (const int threads : {timing.threads, 1}) {
    const auto found = baselines.find({timing.problem(), variant, threads});
    if (found != baselines.end()) return &timings[found->second];
  }
  return nullptr;
}

std::vector<Run> runs_of(const std::vector<ResultFile>& files) {
  std::vector<Run> runs;
  for (const ResultFile& file : files) {
    std::span<const Json> rest = file.bench;
    read_at(file.path.string(), [&] {
      while (!rest.empty()) {
        // Sorting may have put a file's only machine anywhere.
        const auto first = std::ranges::find_if(rest, is_machine);
        const auto next = first == rest.end() ? first : std::find_if(first + 1, rest.end(), is_machine);
        runs.push_back(run_of({rest.begin(), next}, file.path));
        rest = {next, rest.end()};
      }
    });
  }
  return runs;
}

}  // namespace tirproof::detail::report
