#include "harness/check/cases.h"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "harness/check/json.h"
#include "harness/check/program.h"
#include "schedule/trace.h"
#include "verify/assumptions.h"

namespace tirproof::detail::check {
namespace {

namespace fs = std::filesystem;

void add_records(const fs::path& folder, const fs::path& name, std::vector<Case>& cases) {
  const std::string file = (name / "database_tuning_record.json").lexically_normal().string();
  try {
    const auto database = std::make_shared<const Database>(folder);
    for (const int line : database->lines())
      cases.push_back({fmt::format("{}:{}", file, line), folder, database, line});
  } catch (const InputError& error) {
    cases.push_back({.name = file, .folder = folder, .error = error.what()});
  }
}

// A link to a folder is followed unless it leads back to one of `ancestors`.
void search(const fs::path& folder, const fs::path& name, std::vector<fs::path> ancestors,
            std::vector<Case>& cases) {
  const std::string label = name.lexically_normal().string();
  std::vector<fs::path> children;
  try {
    const fs::path real = fs::canonical(folder);
    if (std::ranges::count(ancestors, real) != 0) return;
    ancestors.push_back(real);
    for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
      // A link that may not be followed could lead to cases, so it is tried, and reported.
      std::error_code failure;
      if ((entry.is_directory(failure) || failure == std::errc::permission_denied) &&
          !entry.path().filename().string().starts_with('.'))
        children.push_back(entry.path().filename());
    }
    // Half a case is reported, not passed over.
    if (fs::exists(folder / "before.py") || fs::exists(folder / "after.py")) cases.push_back({label, folder});
    if (Database::is_at(folder)) add_records(folder, name, cases);
  } catch (const fs::filesystem_error& error) {
    cases.push_back(
        {.name = label, .error = fmt::format("cannot read {}: {}", folder.string(), error.code().message())});
    return;
  }
  std::ranges::sort(children);
  for (const fs::path& child : children) search(folder / child, name / child, ancestors, cases);
}

template <typename Enum>
Enum one_of(const Json& word, std::initializer_list<Enum> choices) {
  for (const Enum choice : choices) {
    if (word == to_string(choice)) return choice;
  }
  throw InputError(fmt::format("{} is neither `{}` nor `{}`", json_line(word), to_string(choices.begin()[0]),
                               to_string(choices.begin()[1])));
}

}  // namespace

std::vector<fs::path> files_of(const Case& item) {
  std::vector<fs::path> files;
  if (item.folder.empty()) return files;
  for (const char* name : {"before.py", "after.py", "schedule.py", "intrinsic.py", "case.json",
                           "database_tuning_record.json", "database_workload.json", "workload.json"})
    files.push_back(item.folder / name);
  for (const Source& source : {item.sources.program, item.sources.schedule, item.after}) {
    if (source) files.emplace_back(source->name());
  }
  return files;
}

std::vector<Case> find_cases(const fs::path& root, std::vector<Case> cases) {
  if (!fs::is_directory(root))
    throw InputError(
        fmt::format("{}: {}", root.string(), fs::exists(root) ? "not a folder" : "no such folder"));
  search(root, ".", {}, cases);
  if (cases.empty()) {
    throw InputError(fmt::format(
        "{} holds nothing to prove: no folder with before.py and after.py, and no MetaSchedule record",
        root.string()));
  }
  return cases;
}

Expectation read_expectation(const fs::path& folder) {
  const fs::path file = folder / "case.json";
  Expectation expectation;
  if (!fs::exists(file)) return expectation;
  read_json(file, [&](const Json& json) {
    expectation.outcome =
        one_of(json.value("expect", Json("proved")), {Outcome::Proved, Outcome::Refuted, Outcome::Unknown});
    if (const Json word = json.value("equivalence", Json()); !word.is_null())
      expectation.equivalence =
          one_of(word, {Equivalence::Exact, Equivalence::Reassociated, Equivalence::Algebraic});
    expectation.assumptions = json.value("assume", std::vector<std::string>());
    expectation.assume_barriers = json.value("assume_barriers", false);
    expectation.algebraic = json.value("algebraic", false);
    expectation.ignore_casts = json.value("ignore_casts", false);
    for (const auto& [name, map] : json.value("layouts", std::map<std::string, std::string>()))
      expectation.layouts.push_back(fmt::format("{}={}", name, map));
  });
  return expectation;
}

void drop_foreign_assumptions(ProofOptions& options, const Module& module) {
  std::erase_if(options.assumptions, [&](const std::string& text) {
    return std::ranges::none_of(module.functions,
                                [&](const Function& f) { return assumption_applies(f, text); });
  });
}

Proof prove_case_folder(Prover& prover, const fs::path& folder, ProofOptions options,
                        const TraceProver& traces, Scheduler scheduler) {
  const Expectation expectation = read_expectation(folder);
  if (fs::exists(folder / "intrinsic.py")) {
    for (auto& intrinsic : read_intrinsics(source_from_file(folder / "intrinsic.py")))
      options.intrinsics.push_back(std::move(intrinsic));
  }
  const bool replay = !fs::exists(folder / "after.py") && fs::exists(folder / "schedule.py");
  const Source source = source_from_file(folder / "before.py");
  const Module after = read_program(replay ? source : source_from_file(folder / "after.py"));
  const Module before = replay ? after : read_before(source, after);
  drop_foreign_assumptions(options, before);
  options.assumptions.insert(options.assumptions.end(), expectation.assumptions.begin(),
                             expectation.assumptions.end());
  options.algebraic |= expectation.algebraic;
  options.ignore_casts |= expectation.ignore_casts;
  if (!replay) {
    options.assume_barriers |= expectation.assume_barriers;
    for (const std::string& layout : expectation.layouts) options.add_layout(layout);
    return prove_modules(prover, before, after, options);
  }
  Schedule schedule(before);
  for (const auto& intrinsic : options.intrinsics) schedule.add_intrinsic(intrinsic);
  apply_script(schedule, source_from_file(folder / "schedule.py"));
  return traces.prove(prover, schedule, options, scheduler);
}

}  // namespace tirproof::detail::check
