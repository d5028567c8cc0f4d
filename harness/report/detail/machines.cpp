// Merges the runs of each machine, and names the machines.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>

#include "harness/report/detail/runs.h"
#include "harness/report/detail/tables.h"

namespace tirproof::detail::report {
namespace {

/// Runs that differ in one of these are not merged.
constexpr std::array<const char*, 5> kIdentity = {"gpu", "cpu", "cpus", "clock", "cache"};

std::string fact_of(const Machine& machine, const char* key) { return fact(machine.runs[0]->facts, key); }

std::string name_of(const Machine& machine) {
  for (const std::string& name : {machine.runs[0]->label, fact_of(machine, "gpu"), fact_of(machine, "cpu")}) {
    if (!name.empty()) return name;
  }
  return "an unnamed machine";
}

/// Its name, and whatever tells it from others of that name.
std::string label_among(const Machine& machine, const std::vector<Machine>& all) {
  std::string label = name_of(machine);
  for (const char* key : kIdentity) {
    const std::string value = fact_of(machine, key);
    const auto differs = [&](const Machine& other) {
      return name_of(other) == name_of(machine) && fact_of(other, key) != value;
    };
    if (std::ranges::any_of(all, differs))
      label += fmt::format(", {}: {}", key, value.empty() ? "not recorded" : value);
  }
  return label;
}

/// Leaves out the times of a program that a later run had in another form.
std::size_t drop_outdated(Machine& machine) {
  std::map<Problem, std::string> digests;
  for (const auto& run : machine.runs) {
    for (const Timing& timing : run->timings) digests[timing.problem] = timing.digest;
  }
  return std::erase_if(machine.timings, [&](const Timing* timing) {
    const std::string& latest = digests.at(timing->problem);
    return !latest.empty() && !timing->digest.empty() && timing->digest != latest;
  });
}

/// In the order in which they were first measured. Lines that repeat a kernel within one run all stay.
std::vector<const Timing*> latest_timings(const Machine& machine) {
  Numbering<Problem> problems;
  Numbering<Timing::Kernel> kernels;
  std::map<std::pair<std::size_t, std::size_t>, std::vector<const Timing*>> latest;
  for (const auto& run : machine.runs) {
    for (const Timing& timing : run->timings) {
      std::vector<const Timing*>& lines = latest[{problems.of(timing.problem), kernels.of(timing.kernel())}];
      if (!lines.empty() && lines[0]->run != timing.run) {
        if (lines[0]->settled() && !timing.settled() && lines[0]->digest == timing.digest) continue;
        lines.clear();
      }
      lines.push_back(&timing);
    }
  }
  std::vector<const Timing*> timings;
  for (const auto& [place, lines] : latest) timings.insert(timings.end(), lines.begin(), lines.end());
  // A proof holds or fails on any number of threads, so a later verdict outdates the lines for the others.
  std::map<std::pair<Problem, std::string>, const Timing*> last;
  for (const auto& run : machine.runs) {
    for (const Timing& timing : run->timings) {
      if (timing.settled()) last[{timing.problem, timing.variant}] = &timing;
    }
  }
  std::erase_if(timings, [&](const Timing* timing) {
    const Timing* newest = timing->settled() ? last.at({timing->problem, timing->variant}) : timing;
    return newest->run != timing->run && newest->failed() != timing->failed() && timing->verdict != "wrong";
  });
  return timings;
}

}  // namespace

Facts Machine::facts() const {
  Numbering<std::string> keys;
  for (const char* key : kIdentity) keys.of(key);
  std::map<std::string, Numbering<std::string>> values;
  for (const auto& run : runs) {
    for (const auto& [key, value] : run->facts) {
      keys.of(key);
      values[key].of(value);
    }
  }
  Facts merged;
  for (const std::string& key : keys.keys()) {
    const std::vector<std::string>& all = values[key].keys();
    if (all.size() > 3) {
      merged.emplace_back(key, fmt::format("{} at first, {} at last", all.front(), all.back()));
    } else if (!all.empty()) {
      merged.emplace_back(key, fmt::format("{}", fmt::join(all, ", then ")));
    }
  }
  if (runs.size() > 1) merged.emplace_back("runs", std::to_string(runs.size()));
  if (outdated > 0)
    merged.emplace_back("left out", counted(outdated, "time") + " of programs that have changed");
  return merged;
}

std::vector<Machine> machines_of(std::vector<std::unique_ptr<Run>> runs) {
  Numbering<std::vector<std::string>> identities;
  std::vector<Machine> machines;
  for (auto& run : runs) {
    std::vector identity = {run->label};
    for (const char* key : kIdentity) identity.push_back(fact(run->facts, key));
    const std::size_t number = identities.of(identity);
    (number == machines.size() ? machines.emplace_back() : machines[number]).runs.push_back(std::move(run));
  }
  for (Machine& machine : machines) {
    std::ranges::stable_sort(machine.runs, {}, &Run::order);
    machine.label = label_among(machine, machines);
    machine.timings = latest_timings(machine);
    machine.outdated = drop_outdated(machine);
  }
  return machines;
}

Facts differences(const Machine& a, const Machine& b) {
  Facts found;
  for (const char* key : kIdentity) {
    const auto shown = [&](const Machine& machine) {
      return fact_of(machine, key).empty() ? "not recorded" : fact_of(machine, key);
    };
    if (shown(a) != shown(b)) found.emplace_back(key, fmt::format("was {} and is {}", shown(a), shown(b)));
  }
  return found;
}

void describe_machines(const std::vector<std::pair<std::string, const Machine*>>& machines, bool as_table,
                       Report& report) {
  Table table{
      .title = machines.size() == 1 ? "machine" : "machines", .columns = {{"fact"}}, .kind = "machines"};
  Numbering<std::string> keys;
  for (const auto& [heading, machine] : machines) {
    table.columns.push_back({heading.empty() ? "value" : heading});
    std::vector<std::string> parts;
    for (const auto& [key, value] : machine->facts()) {
      const std::size_t row = keys.of(key);
      if (row == table.rows.size()) table.rows.emplace_back(machines.size() + 1)[0] = key;
      table.rows[row][table.columns.size() - 1] = value;
      if (value != heading) parts.push_back(fmt::format("{}: {}", key, value));
    }
    if (!as_table && !parts.empty())
      report.notes.push_back(
          fmt::format("{}{}{}", heading, heading.empty() ? "" : ": ", fmt::join(parts, "; ")));
  }
  if (as_table && !table.rows.empty()) report.tables.push_back(std::move(table));
}

}  // namespace tirproof::detail::report
