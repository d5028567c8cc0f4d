#include "harness/sweep/summary.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cctype>
#include <cstring>
#include <nlohmann/json.hpp>
#include <set>
#include <span>

#include "harness/check/text.h"
#include "support/json.h"
#include "support/junit.h"

namespace tirproof::detail::sweep {
namespace {

void count(Counts& counts, const CaseResult& result) {
  ++counts.cases;
  counts.proved += result.verdict == "proved" ? 1 : 0;
  counts.refuted += result.verdict == "refuted" ? 1 : 0;
  counts.unknown += result.verdict == "unknown" ? 1 : 0;
  counts.findings += result.finding ? 1 : 0;
  counts.unbuilt += result.unbuilt.empty() ? 0 : 1;
  counts.declined += result.verdict.empty() && result.note == kDeclined ? 1 : 0;
  counts.seconds += result.seconds;
}

Json json_of(const Counts& counts) {
  return {{"cases", counts.cases},      {"proved", counts.proved},     {"refuted", counts.refuted},
          {"unknown", counts.unknown},  {"findings", counts.findings}, {"refused_by_target", counts.unbuilt},
          {"declined", counts.declined}};
}

std::string counted(std::int64_t number, std::string_view noun) {
  return fmt::format("{} {}{}", number, noun, number == 1 ? "" : "s");
}

std::string shell_word(const std::string& word) {
  const auto is_plain = [](unsigned char c) {
    return std::isalnum(c) != 0 || std::strchr("_-+=.,:/@", c) != nullptr;
  };
  if (std::ranges::all_of(word, is_plain)) return word;
  std::string quoted = "'";
  for (const char c : word) quoted += c == '\'' ? R"('\'')" : std::string{c};
  return quoted + "'";
}

std::string table_row(std::string_view name, const auto&... cells) {
  return fmt::format("{:<24}", name) + (fmt::format("{:>9}", cells) + ...) + "\n";
}

// Those with most findings stay if there are more than `most` rows.
std::string workload_table(const std::map<std::string, Counts>& workloads, std::size_t most,
                           bool any_declined) {
  std::vector<std::pair<std::string, Counts>> rows(workloads.begin(), workloads.end());
  if (rows.size() > most) {
    std::ranges::stable_sort(rows, std::greater(), [](const auto& row) {
      return std::pair(row.second.findings, row.second.unknown);
    });
    Counts others;
    for (const auto& [name, counts] : std::span(rows).subspan(most - 1)) {
      for (const auto member : {&Counts::cases, &Counts::proved, &Counts::refuted, &Counts::unknown,
                                &Counts::findings, &Counts::declined})
        others.*member += counts.*member;
    }
    rows[most - 1] = {fmt::format("{} others", rows.size() - most + 1), others};
    rows.resize(most);
  }
  const auto row = [&](const auto& declined, const auto&... cells) {
    return any_declined ? table_row(cells..., declined) : table_row(cells...);
  };
  std::string text = row("declined", "workload", "cases", "proved", "refuted", "unknown", "findings");
  for (const auto& [name, counts] : rows)
    text += row(counts.declined, name, counts.cases, counts.proved, counts.refuted, counts.unknown,
                counts.findings);
  return text;
}

// The commonest first.
std::vector<std::string> alike_lines(const std::map<std::int64_t, FoundCase>& findings) {
  std::map<std::string, std::int64_t> counts;
  for (const auto& [index, found] : findings) {
    const auto& [property, detail, signature] = *found.result.finding;
    ++counts[signature.empty() ? property : property + ": " + signature.substr(0, signature.find('\n'))];
  }
  std::vector<std::pair<std::string, std::int64_t>> sorted(counts.begin(), counts.end());
  std::ranges::stable_sort(sorted, std::greater(), [](const auto& entry) { return entry.second; });
  std::vector<std::string> lines;
  for (const auto& [what, cases] : sorted) lines.push_back(fmt::format("{} {}", cases, what));
  return lines;
}

}  // namespace

std::uint64_t stable_hash(std::string_view text) {
  std::uint64_t hash = 0xcbf29ce484222325;
  for (const char byte : text) hash = (hash ^ static_cast<unsigned char>(byte)) * 0x100000001b3;
  return hash;
}

SavedCase FoundCase::shown() const {
  if (!saved || saved->folder.empty()) return {result.shape, {}, result.finding->detail};
  SavedCase whole = *saved;
  whole.folder = beside / saved->folder;
  return whole;
}

std::string FoundCase::text() const {
  const auto [shape, steps, detail, folder, index, blamed, flags] = shown();
  std::string text =
      fmt::format("{}: case {}, {} {}", result.finding->property, result.index, result.workload, shape);
  constexpr std::size_t kMostStepsNamed = 8;
  if (steps.size() > kMostStepsNamed) {
    text += fmt::format(", after {} steps", steps.size());
  } else if (!steps.empty()) {
    text += fmt::format(", after {}", fmt::join(steps, ", "));
  }
  std::string rest = detail + (detail.ends_with('\n') ? "" : "\n");
  std::string command = "tirproof replay " + shell_word(folder);
  for (const std::string& flag : flags) command += " " + shell_word(flag);
  if (saved) rest += (folder.empty() ? "not saved: " + saved->detail : command) + "\n";
  return text + "\n" + check::indented(rest, 2);
}

std::string FoundCase::json() const {
  const auto [shape, steps, detail, folder, index, blamed, flags] = shown();
  Json json = make_record({{"finding", result.finding->property},
                           {"index", result.index},
                           {"workload", result.workload},
                           {"shape", shape},
                           {"detail", detail}});
  if (!folder.empty()) json.update({{"steps", steps}, {"case", folder}});
  json.update(json_of(blamed));
  return json_line(json);
}

Summary::Summary(Header header) : header_(std::move(header)) {
  for (const std::string& name : header_.primitives) primitives_[name];
}

void Summary::add(const CaseResult& result, const std::filesystem::path& beside) {
  if (result.index >= header_.count || has(result.index)) return;
  if (result.index >= std::ssize(seen_)) seen_.resize(result.index + 1);
  seen_[result.index] = true;
  count(total_, result);
  count(workloads_[result.workload], result);
  if (!result.ran_on.empty()) ++ran_on_[result.ran_on];
  if (!result.unbuilt.empty()) ++unbuilt_[result.unbuilt];
  if (!result.unproved_build.empty()) ++unproved_build_[result.unproved_build];
  if (result.invalid_shapes != 0)
    invalid_shapes_.try_emplace(result.workload, 0, result.why_invalid).first->second.first +=
        result.invalid_shapes;
  for (auto name = result.applied.begin(); name != result.applied.end(); ++name) {
    ++primitives_[*name].applied;
    if (std::find(result.applied.begin(), name, *name) == name) count(primitives_[*name].in, result);
  }
  for (const std::string& name : result.refused) ++primitives_[name].refused;
  if (result.finding) findings_[result.index] = {result, {}, beside};
  digest_ += stable_hash(fmt::format("{} {} {} {} {} {}", result.index, result.workload, result.shape,
                                     fmt::join(result.applied, ","), result.verdict,
                                     result.finding ? result.finding->property : ""));
}

void Summary::add(const SavedCase& saved) {
  if (const auto found = findings_.find(saved.index); found != findings_.end()) found->second.saved = saved;
}

std::uintmax_t Summary::add_file(const std::filesystem::path& path) {
  return JournalReader{.on_case = [&](const CaseResult& result) { add(result, path.parent_path()); },
                       .on_saved = [&](const SavedCase& saved) { add(saved); }}
      .read_file(path);
}

bool Summary::is_vacuous(const Counts& counts) const {
  return header_.settings.contains(kSchedulerHash) && counts.cases > 0 &&
         counts.proved + counts.findings == 0;
}

std::string Summary::digest() const { return fmt::format("{:016x}", digest_); }

std::vector<std::string> Summary::notes() const {
  std::vector<std::string> notes;
  for (const auto& [target, cases] : ran_on_) notes.push_back(fmt::format("{} on {}", cases, target));
  if (!notes.empty()) notes = {fmt::format("ran {}", fmt::join(notes, ", "))};
  for (const auto& [why, cases] : unbuilt_) notes.push_back(fmt::format("{} not built: {}", cases, why));
  for (const auto& [kernel, cases] : unproved_build_)
    notes.push_back(fmt::format("{} unknown for TVM's lowering, and its kernel is {}", cases, kernel));
  for (const auto& [name, shapes] : invalid_shapes_)
    notes.push_back(
        fmt::format("{} of {} passed over: {}", counted(shapes.first, "shape"), name, shapes.second));
  return notes;
}

std::string Summary::text(double seconds, bool in_full) const {
  constexpr std::size_t kRowsOfAScreen = 19;
  constexpr std::size_t kMostOfAList = 5;
  std::vector<std::string> lines;
  for (std::vector<std::string> list : {notes(), alike_lines(findings_)}) {
    if (!in_full && list.size() > kMostOfAList) {
      list[kMostOfAList - 1] =
          fmt::format("and {} more, which --verbose lists", list.size() - kMostOfAList + 1);
      list.resize(kMostOfAList);
    }
    lines.insert(lines.end(), list.begin(), list.end());
  }
  std::string text;
  if (in_full) {
    text = table_row("primitive", "applied", "refused", "cases", "proved", "unknown", "findings");
    for (const auto& [name, counts] : primitives_) {
      text += table_row(name, counts.applied, counts.refused, counts.in.cases, counts.in.proved,
                        counts.in.unknown, counts.in.findings);
    }
    text += "\n";
  }
  text += workload_table(workloads_, in_full ? workloads_.size() : kRowsOfAScreen - lines.size(),
                         total_.declined > 0);
  for (const std::string& line : lines) text += "\n" + line;
  return text +
         fmt::format("\n\n{}, {}: {} proved, {} refuted, {} unknown{}; {} refused by the target ({})\n",
                     counted(total_.cases, "case"), counted(total_.findings, "finding"), total_.proved,
                     total_.refuted, total_.unknown,
                     total_.declined > 0 ? fmt::format(", {} declined", total_.declined) : "", total_.unbuilt,
                     check::duration_text(seconds));
}

std::string Summary::json(double seconds) const {
  Json json = make_record(json_of(total_));
  json["seconds"] = seconds;
  json["digest"] = digest();
  json["settings"] = header_.settings;
  json["ran_on"] = ran_on_;
  json["unbuilt"] = unbuilt_;
  json["doubted"] = unproved_build_;
  json["invalid_shapes"] = Json::object();
  for (const auto& [name, shapes] : invalid_shapes_) json["invalid_shapes"][name] = shapes.first;
  json["workloads"] = json["primitives"] = Json::object();
  for (const auto& [name, counts] : workloads_) json["workloads"][name] = json_of(counts);
  for (const auto& [name, counts] : primitives_) {
    Json& entry = json["primitives"][name] = {{"applied", counts.applied}, {"refused", counts.refused}};
    entry.update(json_of(counts.in));
  }
  return json_line(json);
}

std::string Summary::junit() const {
  using Status = JunitCase::Status;
  std::vector<JunitCase> tests;
  for (const auto& [name, counts] : workloads_) {
    if (counts.findings == 0 && !is_vacuous(counts))
      tests.push_back({.name = name, .seconds = counts.seconds});
  }
  for (const auto& [index, found] : findings_) {
    tests.push_back({fmt::format("{}/{}", found.result.workload, index), Status::Failed, found.text(),
                     found.result.seconds});
  }
  if (is_vacuous(total_)) tests.push_back({"scheduler", Status::Error, kVacuous, total_.seconds});
  return junit_xml("tirproof " + header_.shard.file_stem(), tests);
}

std::vector<std::string> gaps_in(const Summary& summary, const std::set<std::int64_t>& present) {
  const Header& header = summary.header();
  std::vector<std::string> gaps;
  for (Shard shard{0, header.shard.of}; shard.number < std::min(shard.of, header.count); ++shard.number) {
    std::int64_t done = 0;
    for (std::int64_t index = shard.number; index < header.count; index += shard.of)
      done += summary.has(index) ? 1 : 0;
    const std::int64_t share = shard.share_of(header.count);
    if (done == share) continue;
    const std::string name = shard.of == 1 ? "the sweep" : fmt::format("shard {}/{}", shard.number, shard.of);
    gaps.push_back(present.contains(shard.number)
                       ? fmt::format("{} is unfinished: {} of its {} cases ran", name, done, share)
                       : name + " is missing");
  }
  if (summary.is_vacuous(summary.total())) gaps.emplace_back(kVacuous);
  return gaps;
}

}  // namespace tirproof::detail::sweep
