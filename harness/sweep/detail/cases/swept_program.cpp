#include "harness/sweep/detail/cases/swept_program.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <nlohmann/json.hpp>

#include "harness/check/program.h"
#include "harness/workloads/named_program.h"
#include "support/error.h"
#include "support/json.h"
#include "support/shared_library.h"

namespace tirproof::detail::sweep {
namespace {

namespace fs = std::filesystem;

// The text first differs where the constant's digits are.
std::optional<std::int64_t> constant_in(const Source& source, const std::string& name) {
  const std::string text = with_constants(source, {})->text();
  const std::string marked = with_constants(source, {{name, -1}})->text();
  const auto digits = std::ranges::mismatch(text, marked).in1;
  if (digits == text.end()) return std::nullopt;
  std::int64_t value = 0;
  std::from_chars(&*digits, text.data() + text.size(), value);
  return value;
}

// A constant that is small as written is a stride, a padding or a window, and stays small.
Dimension dimension_like(const std::string& name, std::int64_t written) {
  constexpr std::int64_t kSmall = 3;
  if (written > kSmall) return {name};
  return {name, std::min<std::int64_t>(written, 1), std::max<std::int64_t>(written + 1, 2)};
}

void read_references(SweptProgram& program, const Json& json) {
  const std::string named = json.value("reference", "");
  std::error_code absent;
  if (const std::size_t colon = named.rfind(':'); colon != std::string::npos) {
    program.library = fs::absolute(program.folder / named.substr(0, colon));
    program.symbol = named.substr(colon + 1);
    if (program.library.extension() == ".py")
      throw InputError("a NumPy reference is named by its file alone, as in \"reference\": \"mine.py\"");
  } else if (!named.empty() || fs::exists(program.folder / "reference.py", absent)) {
    program.numpy_reference = source_from_file(program.folder / (named.empty() ? "reference.py" : named));
  }
}

SweptProgram own_workload(const Workload& workload, const std::string& function) {
  SweptProgram program = program_from(workload.name, workload.program({}), function);
  program.folder = workload.folder;
  std::vector<Dimension> symbolic = std::exchange(program.dimensions, {});
  read_json(workload.folder / "workload.json", [&](const Json& json) {
    for (const std::string& name : workload.sizes) {
      const std::optional<std::int64_t> written = constant_in(program.source, name);
      if (std::erase_if(symbolic, [&](const Dimension& size) { return size.name == name; }) == 0 && !written)
        throw InputError(
            fmt::format("program.py has no line such as `{} = 128` for the size `{}`", name, name));
      program.dimensions.push_back(written ? dimension_like(name, *written) : Dimension{name});
      if (written) program.constants[name] = *written;
    }
    program.dimensions.insert(program.dimensions.end(), symbolic.begin(), symbolic.end());
    read_references(program, json);
  });
  return program;
}

void read_ranges(SweptProgram& program, const fs::path& folder) {
  read_json(folder / "workload.json", [&](const Json& json) {
    const Json ranges = json.value("ranges", Json::object());
    if (!ranges.is_object()) throw InputError(R"("ranges" is an object, such as {"K": "16..256:16"})");
    for (const auto& [name, range] : ranges.items()) {
      if (std::ranges::count(program.dimensions, name, &Dimension::name) == 0)
        throw InputError(fmt::format("\"ranges\" names `{}`, which is none of the sizes", name));
      const std::string text = range.is_string() ? range.get<std::string>() : range.dump();
      // [1, 64] might be two values or their span.
      if (range.is_array()) throw InputError(fmt::format("give the range {} as \"1..64\" or \"1,64\"", text));
      program.narrow({{name, text}});
    }
  });
}

}  // namespace

bool SweptProgram::fits(const Sizes& sizes) const {
  const auto too_small = [&](const Dimension& dimension) {
    const bool may_be_zero =
        dimension.least == 0 || (reference == nullptr && constants.contains(dimension.name));
    return !sizes.contains(dimension.name) || sizes.at(dimension.name) < (may_be_zero ? 0 : 1);
  };
  return std::ranges::none_of(dimensions, too_small) && (reference == nullptr || reference->fits(sizes));
}

std::string SweptProgram::shape_text(const Sizes& sizes) const {
  std::vector<std::int64_t> values;
  for (const Dimension& dimension : dimensions) values.push_back(sizes.at(dimension.name));
  return fmt::format("{}", fmt::join(values, "x"));
}

std::vector<fs::path> SweptProgram::files() const {
  return {source->name(), numpy_reference ? fs::path(numpy_reference->name()) : library,
          folder.empty() ? folder : folder / "workload.json"};
}

void SweptProgram::narrow(const std::map<std::string, std::string>& ranges, const std::string& shape) {
  if (!shape.empty() && std::ranges::count(shape, 'x') + 1 != std::ssize(dimensions)) {
    std::vector<std::string> names;
    for (const Dimension& dimension : dimensions) names.push_back(dimension.name);
    throw InputError(fmt::format("`{}` is not a shape of {}, whose sizes are {}", shape, name,
                                 names.empty() ? "all fixed" : fmt::format("{}", fmt::join(names, "x"))));
  }
  std::size_t start = 0;
  for (Dimension& dimension : dimensions) {
    if (!shape.empty()) {
      const std::size_t end = shape.find('x', start);
      dimension.given = parse_range(shape.substr(start, end - start));
      start = end + 1;
    }
    if (ranges.contains(dimension.name)) dimension.given = parse_range(ranges.at(dimension.name));
  }
}

void SweptProgram::open_reference() {
  if (library.empty()) return;
  std::string why;
  const std::shared_ptr<void> opened = open_library(library, why, /*pinned=*/true);
  if (!opened) throw InputError(fmt::format("cannot load the reference of {}: {}", name, why));
  native_reference = find_symbol(opened, symbol.c_str());
  if (native_reference == nullptr) {
    throw InputError(
        fmt::format("{} has no function `{}`; in C++ it must be extern \"C\"", library.string(), symbol));
  }
}

SweptProgram program_from(std::string name, const Source& source, const std::string& function) {
  SweptProgram program{std::move(name), source, function};
  const Module module = read_program(source);
  for (const Var& size : module.function(function).sizes) program.dimensions.push_back({size.name()});
  return program;
}

std::vector<SweptProgram> lowering_programs() {
  const Source source = source_from_text(
#include "lowering.py.inc"
      , "lowering.py");
  const Sizes constants = {{"M", constant_in(source, "M").value()}, {"N", constant_in(source, "N").value()}};
  std::vector<SweptProgram> programs;
  for (const Function& function : read_program(source).functions)
    programs.push_back(
        {function.name, source, function.name, nullptr, {{"M", 1, 9}, {"N", 1, 17}}, constants});
  return programs;
}

SweptProgram load_program(const std::string& name, const std::string& function, const fs::path& corpora) {
  std::error_code unreadable;
  const Reference* reference = find_reference(name);
  if (reference == nullptr && !names_a_workload(name)) {
    const fs::path file = name, folder = fs::absolute(file).parent_path();
    if ((file.filename() == "program.py" || file.filename() == "workload.json") &&
        fs::exists(folder / "workload.json", unreadable))
      return load_program(folder, function);
    return program_from(name == "-" ? "stdin" : file.stem().string(), tirproof::load_program(name).source,
                        function);
  }
  if (reference == nullptr && !fs::exists(name, unreadable)) {
    for (SweptProgram& program : lowering_programs()) {
      if (program.name == name) return std::move(program);
    }
  }
  const fs::path shipped = corpora / "workloads" / name;
  const bool is_shipped = !corpora.empty() && name.find('/') == name.npos && fs::exists(shipped, unreadable);
  const Workload workload = load_workload(is_shipped ? shipped.string() : name);
  // A path may lead to one of ours too.
  if (reference == nullptr &&
      fs::equivalent(workload.folder, corpora_folder() / "workloads" / workload.name, unreadable))
    reference = find_reference(workload.name);
  if (reference == nullptr) {
    SweptProgram program = own_workload(workload, function);
    read_ranges(program, workload.folder);
    return program;
  }
  SweptProgram program{workload.name, workload.program({}), {}, reference, reference->dimensions};
  for (const std::string& size : workload.sizes)
    program.constants[size] = constant_in(program.source, size).value();
  return program;
}

}  // namespace tirproof::detail::sweep
