#include "harness/report/detail/runs.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <iterator>
#include <limits>
#include <nlohmann/json.hpp>
#include <span>
#include <sstream>

#include "harness/report/detail/records.h"

namespace tirproof::detail::report {
namespace {

std::string plain(const Json& value) {
  if (value.is_string()) return value;
  if (value.is_number_float()) {
    const double number = value;
    return number == std::floor(number) ? fmt::format("{:.0f}", number) : figure_text(number);
  }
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

Timing timing_of(const Json& record, const Run& run) {
  Timing timing{.problem = {record.at("workload"), record.at("shape"), record.value("target", "cpu"),
                            text_at(record, "suite"), text_at(record, "layer")},
                .digest = text_at(record, "digest"),
                .variant = record.at("variant"),
                .baseline = record.value("baseline", false),
                .threads = record.value("threads", 1),
                .spread = number_at(record, "spread").value_or(0),
                .verdict = text_at(record, "verdict"),
                .equivalence = text_at(record, "equivalence"),
                .proof_seconds = number_at(record, "proof_seconds"),
                .flops = number_at(record, "flops").value_or(0),
                .bytes = number_at(record, "bytes").value_or(0),
                .integer = text_at(record, "unit") == "op",
                .note = text_at(record, "note"),
                .run = &run};
  timing.ceiling = record.value("ceiling", timing.integer ? "" : "fma");
  if (const double seconds = number_at(record, "seconds").value_or(0); seconds > 0) {
    const Problem& problem = timing.problem;
    timing.seconds = estimate_median(seconds, record.value("samples", std::vector<double>()),
                                     fmt::format("{}/{}/{}/{}/{}", problem.layer, problem.workload,
                                                 problem.shape, timing.variant, timing.threads));
  }
  const Json details = record.value("details", Json::object());
  for (const auto& [key, value] : details.items()) timing.details.emplace_back(key, plain(value));
  return timing;
}

bool is_machine(const Json& record) { return text_at(record, "kind") == "machine"; }

/// From "1, 2".
std::set<int> counts_in(std::string text) {
  std::ranges::replace(text, ',', ' ');
  std::istringstream words(text);
  return {std::istream_iterator<int>(words), {}};
}

/// Dates are to the second, and `bench` moves each earlier run to the next of NAME.old1.jsonl,
/// NAME.old2.jsonl.
int place_in_folder(const std::filesystem::path& path) {
  const std::string suffix = path.stem().extension();
  int number = std::numeric_limits<int>::max();
  if (suffix.starts_with(".old")) std::from_chars(suffix.data() + 4, suffix.data() + suffix.size(), number);
  return number;
}

std::unique_ptr<Run> run_of(std::span<const Json> records, const ResultFile& file) {
  auto run = std::make_unique<Run>();
  run->label = file.label;
  double planned = 0;
  std::set<Problem> done;
  for (const Json& record : records) {
    if (is_machine(record)) {
      for (const auto& [key, value] : record.items()) {
        if (key != "format" && key != "kind" && key != "shapes") run->facts.emplace_back(key, plain(value));
      }
      planned = number_at(record, "shapes").value_or(0);
    } else if (text_at(record, "kind") == "ceiling") {
      run->ceilings.push_back({record.at("name"), record.value("target", "cpu"), record.value("threads", 1),
                               record.at("per_second"), text_at(record, "unit") == "op"});
    } else {
      const Timing& timing = run->timings.emplace_back(timing_of(record, *run));
      run->places.emplace(timing.kernel(), run->timings.size() - 1);
      done.insert(timing.problem);
    }
  }
  run->order = {fact(run->facts, "date"), place_in_folder(file.path)};
  run->threads = counts_in(fact(run->facts, "threads"));
  const bool lists_threads = !run->threads.empty();
  for (const Timing& timing : run->timings) {
    if (!lists_threads || timing.threads != 1) run->threads.insert(timing.threads);
  }
  if (static_cast<double>(done.size()) < planned)
    run->gap =
        fmt::format("{} is unfinished: it has {} of its {} shapes", file.path.string(), done.size(), planned);
  return run;
}

}  // namespace

std::string fact(const Facts& facts, std::string_view key) {
  const auto found = std::ranges::find(facts, key, &Facts::value_type::first);
  return found == facts.end() ? "" : found->second;
}

std::optional<double> Timing::limit(std::string_view name) const {
  for (const Ceiling& known : run->ceilings) {
    if (known.name == name && known.target == problem.target && known.threads == threads &&
        known.per_second > 0)
      return known.per_second;
  }
  return std::nullopt;
}

bool Timing::memory_bound() const {
  constexpr double kTypicalFlopsPerByte = 4;
  const auto arithmetic = limit(ceiling);
  const auto memory = limit("memory");
  return flops < bytes * (arithmetic && memory ? *arithmetic / *memory : kTypicalFlopsPerByte);
}

const Timing* Timing::baseline_named(const std::string& name) const {
  for (const int count : {threads, 1}) {
    const auto found = run->places.find({problem, name, count});
    if (found != run->places.end() && run->timings[found->second].seconds)
      return &run->timings[found->second];
  }
  return nullptr;
}

std::vector<std::unique_ptr<Run>> runs_of(const std::vector<ResultFile>& files) {
  std::vector<std::unique_ptr<Run>> runs;
  for (const ResultFile& file : files) {
    std::span<const Json> rest = file.bench;
    read_at(file.path.string(), [&] {
      while (!rest.empty()) {
        // Sorting may have put a file's only machine anywhere.
        const auto first = std::ranges::find_if(rest, is_machine);
        const auto next = first == rest.end() ? first : std::find_if(first + 1, rest.end(), is_machine);
        runs.push_back(run_of({rest.begin(), next}, file));
        rest = {next, rest.end()};
      }
    });
  }
  return runs;
}

}  // namespace tirproof::detail::report
