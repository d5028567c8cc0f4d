#include "harness/workloads/workloads.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <nlohmann/json.hpp>

#include "harness/workloads/keys.h"
#include "support/error.h"
#include "support/json.h"
#include "support/text.h"

namespace tirproof {
namespace {

namespace fs = std::filesystem;
using detail::Json;

std::vector<std::string> stems_in(const fs::path& folder, const auto& wanted) {
  std::vector<std::string> stems;
  std::error_code missing;
  for (const fs::path& path : fs::directory_iterator(folder, missing)) {
    if (wanted(path)) stems.push_back(path.stem().string());
  }
  std::ranges::sort(stems);
  return stems;
}

bool is_workload(const fs::path& folder) {
  std::error_code unreadable;
  return fs::exists(folder / "workload.json", unreadable);
}

/// The length of the number that `line` assigns to `name`, which starts at `start`; 0 if it is another kind
/// of line.
std::size_t assigned_number(std::string_view line, std::string_view name, std::size_t& start) {
  const std::size_t equals = line.starts_with(name) ? line.find_first_not_of(' ', name.size()) : line.npos;
  if (equals == line.npos || line[equals] != '=') return 0;
  start = std::min(line.find_first_not_of(' ', equals + 1), line.size());
  const std::size_t end = std::min(line.find_first_not_of("0123456789", start), line.size());
  const std::size_t next = line.find_first_not_of(' ', end);
  return next == line.npos || line[next] == '#' ? end - start : 0;
}

/// In any way at the top level, such as `M, N = 8, 8` or `M = 2 * 4`, which `with_constants` cannot change.
bool assigns(std::string_view line, const std::string& name) {
  const std::string_view code = line.substr(0, line.find_first_of("#(\"'"));
  if (code.find('=') == code.npos || code[0] == ' ' || code[0] == '\t') return false;
  std::string targets = fmt::format(" {} ", code.substr(0, code.rfind('=')));
  std::ranges::replace_if(targets, [](char c) { return c == ',' || c == ':' || c == '='; }, ' ');
  return targets.find(" " + name + " ") != targets.npos;
}

InputError unset_size(const std::string& size, const Source& program) {
  return InputError(fmt::format("workload.json has the size {0}, but {1} has no line such as `{0} = 128`",
                                size, program->name()));
}

}  // namespace

Grade read_grade(const Json& json) {
  return {json.value("algebraic", false), json.value("ignore_casts", false)};
}

Source with_constants(const Source& source, const Sizes& constants) {
  std::string text;
  for (const std::string_view written : detail::split_lines(source->text())) {
    std::string line(written);
    for (const auto& [name, value] : constants) {
      std::size_t start = 0;
      if (const std::size_t length = assigned_number(line, name, start))
        line.replace(start, length, std::to_string(value));
    }
    text += line + '\n';
  }
  return source_from_text(text, source->name());
}

Source Workload::program(const Sizes& constants) const {
  const Source source = source_from_file(folder / "program.py");
  const std::vector<std::string_view> lines = detail::split_lines(source->text());
  for (const auto& [size, value] : constants) {
    const auto sets = [&](std::string_view line) {
      std::size_t start = 0;
      return assigned_number(line, size, start) != 0;
    };
    const auto fixes = [&](std::string_view line) { return assigns(line, size); };
    if (std::ranges::none_of(lines, sets) && std::ranges::any_of(lines, fixes))
      throw unset_size(size, source);
  }
  return with_constants(source, constants);
}

Source Workload::schedule(std::string_view target, std::string_view schedule_name,
                          const Sizes& constants) const {
  const std::vector<std::string> names = schedule_names(target);
  if (std::ranges::find(names, schedule_name) == names.end()) {
    throw InputError(fmt::format("{} has no {} schedule `{}`; it has {}", name, target, schedule_name,
                                 names.empty() ? "none" : fmt::format("{}", fmt::join(names, ", "))));
  }
  return with_constants(source_from_file(folder / target / fmt::format("{}.py", schedule_name)), constants);
}

std::vector<LadderRun> Workload::ladder(std::string_view target) const {
  std::vector<LadderRun> runs;
  const fs::path path = folder / target / "ladder.json";
  if (!fs::exists(path)) return runs;
  detail::read_json(path, [&](const Json& json) {
    detail::refuse_misspelt_keys(json, {"format", "runs", "algebraic", "ignore_casts"});
    detail::require_format(json);
    for (const Json& run : json.at("runs")) {
      detail::refuse_misspelt_keys(run, {"shape", "variants", "quick"});
      runs.push_back({parse_shape(run.at("shape").get<std::string>()), run.at("variants"),
                      run.value("quick", false), read_grade(json)});
    }
  });
  return runs;
}

std::string Workload::shape_text(const Sizes& values) const {
  std::string text;
  for (const std::string& size : sizes) text += fmt::format("{}{}", text.empty() ? "" : "x", values.at(size));
  return text;
}

Sizes Workload::parse_shape(std::string_view text) const {
  Sizes values;
  const char* next = text.data();
  const char* const end = next + text.size();
  for (const std::string& size : sizes) {
    if (!values.empty() && (next == end || *next++ != 'x')) break;
    std::int64_t value = -1;
    next = std::from_chars(next, end, value).ptr;
    if (value < 0) break;
    values[size] = value;
  }
  if (values.size() == sizes.size() && next == end) return values;
  throw InputError(
      fmt::format("`{}` is not a shape of {}: give whole numbers for {}", text, name, fmt::join(sizes, "x")));
}

Sizes Workload::default_sizes() const {
  const Source source = source_from_file(folder / "program.py");
  Sizes values;
  for (const std::string& size : sizes) {
    for (const std::string_view line : detail::split_lines(source->text())) {
      std::size_t start = 0;
      if (const std::size_t length = assigned_number(line, size, start))
        std::from_chars(line.data() + start, line.data() + start + length, values[size]);
    }
    if (!values.contains(size)) throw unset_size(size, source);
  }
  return values;
}

std::vector<std::string> Workload::schedule_names(std::string_view target) const {
  return stems_in(folder / target, [](const fs::path& path) { return path.extension() == ".py"; });
}

fs::path corpora_folder() {
  std::error_code unknown;
  const fs::path installed =
      fs::read_symlink("/proc/self/exe", unknown).parent_path() / TIRPROOF_INSTALLED_CORPORA;
  return fs::exists(installed / "workloads", unknown) ? installed.lexically_normal()
                                                      : TIRPROOF_SOURCE_CORPORA;
}

std::vector<std::string> workload_names() { return stems_in(corpora_folder() / "workloads", is_workload); }

Workload load_workload(const std::string& name) {
  Workload workload{.folder = corpora_folder() / "workloads" / name};
  if (name.find('/') != std::string::npos || !is_workload(workload.folder)) workload.folder = name;
  if (!is_workload(workload.folder)) {
    throw InputError(fmt::format("`{}` is neither a file nor a workload; the workloads are {}", name,
                                 fmt::join(workload_names(), ", ")));
  }
  workload.name = fs::canonical(workload.folder).filename().string();
  detail::read_json(workload.folder / "workload.json", [&](const Json& json) {
    detail::refuse_misspelt_keys(
        json, {"format", "summary", "sizes", "operator", "baselines", "ranges", "reference"});
    detail::require_format(json);
    workload.summary = json.value("summary", "");
    workload.sizes = json.at("sizes");
  });
  return workload;
}

}  // namespace tirproof
