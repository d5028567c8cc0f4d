#include "harness/workloads/named_program.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "support/document.h"
#include "support/error.h"
#include "support/text.h"

namespace tirproof {

namespace {

/// `FILE:PART` as its two halves. A file of the whole name wins, and then the part is empty.
std::pair<std::string, std::string> file_and_part(const std::string& name) {
  std::error_code unreadable;
  if (name.find('\n') != std::string::npos || std::filesystem::exists(name, unreadable)) return {name, ""};
  for (std::size_t colon = name.find(':'); colon != std::string::npos; colon = name.find(':', colon + 1)) {
    const std::string file = name.substr(0, colon);
    if (file == "-" || std::filesystem::is_regular_file(file, unreadable))
      return {file, name.substr(colon + 1)};
  }
  return {name, ""};
}

std::filesystem::path path_of(const std::string& file) { return file == "-" ? "/dev/stdin" : file; }

}  // namespace

bool names_a_workload(const std::string& name) {
  if (const auto [file, part] = file_and_part(name); file == "-" || file != name) return false;
  std::error_code unreadable;
  const std::filesystem::path path = name;
  // A missing `after.py` is still a file, so that reading it gives the cause.
  return exists(symlink_status(path, unreadable)) ? is_directory(path, unreadable) : !path.has_extension();
}

NamedProgram load_program(const std::string& name, std::string_view shape) {
  const std::filesystem::path path = name;
  std::string folder = name;
  if (!names_a_workload(name)) {
    const auto [file, part] = file_and_part(name);
    Source source = detail::with_part(source_from_file(file), part);
    if (shape.empty()) return {.source = std::move(source), .files = {path_of(file)}};
    folder = absolute(path).parent_path();
    if (path.filename() != "program.py" || !exists(std::filesystem::path(folder) / "workload.json"))
      throw InputError(fmt::format("--shape is for workloads, and {} is a plain file", name));
  }
  Workload workload = load_workload(folder);
  const Sizes sizes = shape.empty() ? Sizes() : workload.parse_shape(shape);
  // A size that the program does not define would be passed over in silence.
  if (!shape.empty()) workload.default_sizes();
  const Source source = workload.program(sizes);
  return {source, workload, sizes, {source->name(), workload.folder / "workload.json"}};
}

Source NamedProgram::companion(const std::filesystem::path& file) const {
  const auto [path, part] = file_and_part(file.string());
  // A pipe can be read only once.
  const bool is_own = !workload && std::ranges::count(files, path_of(path)) > 0;
  const Source text = is_own ? source : source_from_file(path);
  return detail::with_part(sizes.empty() ? text : with_constants(text, sizes), part);
}

Source NamedProgram::schedule(const std::string& name, std::string_view target, const Sizes& machine) const {
  if (name.empty()) return nullptr;
  std::error_code unreadable;
  if (!workload || name == "-" || file_and_part(name).first != name ||
      (std::filesystem::exists(name, unreadable) && !std::filesystem::is_directory(name, unreadable)))
    return companion(name);
  const std::vector<std::string> known = schedules_of(*workload);
  for (const std::string& wanted :
       {name, fmt::format("{}/{}", target, name), "cpu/" + name, "cuda/" + name}) {
    if (std::ranges::count(known, wanted) != 0) return own_schedule(wanted, machine);
  }
  throw InputError(fmt::format("`{}` is neither a file nor a schedule of {}; it has {}", name, workload->name,
                               known.empty() ? "none" : fmt::format("{}", fmt::join(known, ", "))));
}

Source NamedProgram::own_schedule(const std::string& name, Sizes machine) const {
  Sizes constants = sizes.empty() ? workload->default_sizes() : sizes;
  constants.merge(machine);
  const std::size_t slash = name.find('/');
  return workload->schedule(name.substr(0, slash), name.substr(slash + 1), constants);
}

bool is_whole_program(const Source& schedule) {
  std::string text;
  for (const std::string_view line : detail::split_lines(schedule->text()))
    text += line.substr(0, line.find('#'));
  return text.find("prim_func") != text.npos && text.find("sch.") == text.npos;
}

std::vector<std::string> schedules_of(const Workload& workload) {
  std::vector<std::string> names;
  for (const char* target : {"cpu", "cuda"}) {
    for (const std::string& name : workload.schedule_names(target))
      names.push_back(fmt::format("{}/{}", target, name));
  }
  return names;
}

}  // namespace tirproof
