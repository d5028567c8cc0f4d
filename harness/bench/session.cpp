#include "harness/bench/session.h"

#include <fmt/format.h>
#include <regex.h>

#include <array>
#include <nlohmann/json.hpp>
#include <set>

#include "harness/bench/group.h"
#include "harness/check/json.h"

namespace tirproof::detail::bench {
namespace {

void add_details(Json& json, const Details& details) {
  for (const auto& [key, value] : details) {
    if (const auto* text = std::get_if<std::string>(&value)) {
      json[key] = *text;
    } else if (const double number = std::get<double>(value);
               std::abs(number) < 1e15 && number == std::floor(number)) {
      json[key] = static_cast<std::int64_t>(number);
    } else {
      json[key] = number;
    }
  }
}

void add_unit(Json& json, Arithmetic arithmetic) {
  if (arithmetic == Arithmetic::Int8 || arithmetic == Arithmetic::Integer) json["unit"] = "op";
}

}  // namespace

const char* ceiling_name(Arithmetic arithmetic) {
  switch (arithmetic) {
  case Arithmetic::BFloat16: return "bfloat16";
  case Arithmetic::Int8: return "int8";
  case Arithmetic::Integer: return "int32";
  case Arithmetic::Float: break;
  }
  return "fma";
}

Json record_of(const Entry& entry, const Measurement* measured) {
  Json json = make_record({{"workload", entry.workload},
                           {"shape", entry.shape},
                           {"variant", entry.variant},
                           {"baseline", entry.baseline},
                           {"target", entry.target},
                           {"threads", entry.threads},
                           {"seconds", measured != nullptr ? Json(measured->median) : Json()}});
  if (measured != nullptr) {
    json.update({{"spread", measured->spread},
                 {"fastest", measured->fastest},
                 {"repetitions", measured->repetitions},
                 {"calls", measured->calls},
                 {"samples", measured->samples}});
  }
  if (!entry.suite.empty()) json.update({{"suite", entry.suite}, {"layer", entry.layer}});
  if (!entry.digest.empty()) json["digest"] = entry.digest;
  if (!entry.verdict.empty()) json["verdict"] = entry.verdict;
  if (entry.equivalence) json["equivalence"] = to_string(*entry.equivalence);
  if (entry.proof_seconds) json["proof_seconds"] = *entry.proof_seconds;
  add_details(json, {{"flops", entry.flops}, {"bytes", entry.bytes}});
  add_unit(json, entry.arithmetic);
  if (entry.arithmetic != Arithmetic::Float) json["ceiling"] = ceiling_name(entry.arithmetic);
  if (!entry.note.empty()) json["note"] = entry.note;
  if (!entry.details.empty()) add_details(json["details"], entry.details);
  return json;
}

Json machine_record(const Details& details) {
  Json json = make_record({{"kind", "machine"}});
  add_details(json, details);
  return json;
}

Details describe_timing(const TimingOptions& timing) {
  return {{"cache", timing.cold ? "cold (evicted before each call)" : "warm (the same data in every call)"},
          {"clock", timing.cpu_time ? "thread CPU time" : "wall"},
          {"statistic", fmt::format("median of up to {} interleaved repetitions", timing.repetitions)}};
}

/// POSIX's, as in Google Benchmark's own filter; std::regex can overflow the stack.
struct Session::Filter {
  explicit Filter(const std::string& text) {
    if (const int error = regcomp(&pattern, text.c_str(), REG_EXTENDED | REG_NOSUB)) {
      char why[128];
      regerror(error, &pattern, why, sizeof why);
      throw InputError(fmt::format("the filter `{}` is not a regular expression: {}", text, why));
    }
  }
  Filter(const Filter&) = delete;
  Filter& operator=(const Filter&) = delete;
  ~Filter() { regfree(&pattern); }

  bool occurs_in(const std::string& name) const {
    return regexec(&pattern, name.c_str(), 0, nullptr, 0) == 0;
  }

  regex_t pattern{};
};

Session::Session(Options options, Listener listener)
    : options_(std::move(options)),
      listener_(std::move(listener)),
      filter_(std::make_shared<Filter>(options_.filter)) {
  options_.proof.lowering = Lowering::Tirproof;
}

bool Session::wants(std::string_view workload, std::string_view shape, std::string_view variant) const {
  return filter_->occurs_in(fmt::format("{}/{}/{}", workload, shape, variant));
}

bool Session::wants(const BenchGroup& group, std::string_view variant) const {
  return wants(group.workload, group.shape, variant) ||
         (!group.suite.empty() &&
          (filter_->occurs_in(group.layer) || wants(group.suite, group.layer, variant)));
}

void Session::warn(const std::string& warning) const {
  if (listener_.on_warning) listener_.on_warning(warning);
}

void Session::note_input(const std::filesystem::path& file) const {
  if (listener_.on_input) listener_.on_input(file);
}

void Session::announce(std::string_view what, std::size_t done, std::size_t total) const {
  if (listener_.on_progress) listener_.on_progress(what, done, total);
}

void Session::add_machine(Details more, const std::vector<BenchGroup>& groups) {
  std::set<std::array<std::string, 4>> shapes;
  for (const BenchGroup& group : groups)
    shapes.insert({group.suite, group.layer, group.workload, group.shape});
  more["shapes"] = static_cast<double>(shapes.size());
  more.merge(describe_timing(options_.timing));
  more.merge(describe_host());
  listener_.on_line(json_line(machine_record(more)));
}

void Session::add(const Ceiling& ceiling) {
  Json json = make_record({{"kind", "ceiling"},
                           {"name", ceiling.name},
                           {"target", ceiling.target},
                           {"threads", ceiling.threads},
                           {"per_second", ceiling.per_second},
                           {"spread", ceiling.spread}});
  add_unit(json, ceiling.arithmetic);
  listener_.on_line(json_line(json));
}

void Session::add_timed(const std::vector<Entry>& entries) {
  const auto failed = [](const Entry& entry) {
    return entry.verdict == "refuted" || entry.verdict == "wrong";
  };
  std::vector<Timer> timers;
  for (const Entry& entry : entries) {
    if (entry.timer && !failed(entry)) timers.push_back(entry.timer);
  }
  const std::vector<Measurement> measurements = measure_together(timers, options_.timing);
  std::vector<const Measurement*> measured;
  std::map<int, std::size_t> best_by_threads;
  const Measurement* next = measurements.data();
  for (const Entry& entry : entries) {
    const std::size_t i = measured.size();
    measured.push_back(entry.timer && !failed(entry) ? next++ : nullptr);
    if (measured[i] == nullptr || entry.choice.empty()) continue;
    std::size_t& best = best_by_threads.emplace(entry.threads, i).first->second;
    if (measured[i]->median < measured[best]->median) best = i;
  }
  for (std::size_t i = 0; i < entries.size(); ++i) {
    Entry entry = entries[i];
    if (const auto best = best_by_threads.find(entry.threads);
        best != best_by_threads.end() && best->second == i) {
      entry.note += fmt::format("{}best: {}", entry.note.empty() ? "" : "; ", entry.choice);
      entry.details["best"] = entry.choice;
    }
    if (failed(entry)) outcome_ = Outcome::Refuted;
    if (entry.verdict == "unknown" && outcome_ == Outcome::Proved) outcome_ = Outcome::Unknown;
    listener_.on_line(json_line(record_of(entry, measured[i])));
    entry.timer = nullptr;
    results_.push_back({entry, measured[i] != nullptr ? std::optional(measured[i]->median) : std::nullopt});
  }
}

}  // namespace tirproof::detail::bench
