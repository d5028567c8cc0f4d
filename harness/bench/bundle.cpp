#include "harness/bench/bundle.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cctype>
#include <cstring>
#include <nlohmann/json.hpp>

#include "backends/cuda/launches.h"
#include "backends/tile/cubin.h"
#include "harness/bench/reference.h"
#include "harness/measure/data.h"
#include "ir/core/signature.h"
#include "support/outputs.h"

namespace tirproof::detail::bench {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t kExpectedBytesInAll = 2 << 20;
constexpr std::int64_t kMostValues = 2048;

constexpr std::pair<std::string_view, std::string_view> kRunner[] = {{
                                                                         "table.h",
#include "table.h.inc"
                                                                     },
                                                                     {
                                                                         "device.h",
#include "device.h.inc"
                                                                     },
                                                                     {
                                                                         "runner.cpp",
#include "runner.cpp.inc"
                                                                     },
                                                                     {
                                                                         "run.sh",
#include "run.sh.inc"
                                                                     }};

std::string c_string(std::string_view text) {
  std::string result = "\"";
  for (const unsigned char c : text) {
    if (c == '"' || c == '\\') result += '\\';
    result +=
        c >= ' ' && c <= '~' && c != '?' ? std::string(1, static_cast<char>(c)) : fmt::format("\\{:03o}", c);
  }
  return result + '"';
}

/// Without the closing brace, so that the runner can add members.
std::string open_object(const Json& record) {
  const std::string line = json_line(record);
  return c_string(line.substr(0, line.size() - 1));
}

std::string further_member(std::string_view key, const std::string& value) {
  return c_string(value.empty() ? "" : fmt::format(",\"{}\":{}", key, json_line(value)));
}

std::string_view kind_of(Type type) {
  constexpr std::string_view kFloats[] = {"Float16", "BFloat16", "Float32", "Float64"};
  return is_float(type) && !is_small_float(type)
             ? kFloats[static_cast<int>(type) - static_cast<int>(Type::Float16)]
             : "Exact";
}

void copy_element(Tensor& to, std::int64_t place, const Tensor& from, std::size_t index) {
  const std::size_t width = bytes(from.type());
  std::memcpy(static_cast<char*>(to.data()) + place * width,
              static_cast<const char*>(from.data()) + index * width, width);
}

std::string scalar_argument(const Tensor& scalar) {
  std::uint64_t bits = 0;
  std::memcpy(&bits, scalar.data(), scalar.byte_size());
  return fmt::format("{{-1, {:#x}ULL}}", bits);
}

std::string array_argument(std::size_t number) { return fmt::format("{{{}, 0}}", number); }

std::string launch_text(const std::string& kernel, const std::array<unsigned, 3>& grid,
                        const std::array<int, 3>& block, std::size_t shared_bytes,
                        const std::vector<std::string>& arguments) {
  return fmt::format("{{{}, {{{}}}, {{{}}}, {}, {{{}}}}}", c_string(kernel), fmt::join(grid, ", "),
                     fmt::join(block, ", "), shared_bytes, fmt::join(arguments, ", "));
}

std::string kernels_text(std::size_t problem, const std::string& module,
                         const std::vector<std::size_t>& temporaries,
                         const std::vector<std::string>& launches) {
  return fmt::format("Work::Kernels, {}, \"{}\", {{{}}},\n     {{{}}}", problem, module,
                     fmt::join(temporaries, ", "), fmt::join(launches, ",\n      "));
}

}  // namespace

Bundle::Bundle(std::string arch, const TimingOptions& timing, std::size_t problems)
    : arch_(std::move(arch)),
      timing_(timing),
      expected_bytes_(kExpectedBytesInAll / std::max<std::size_t>(problems, 1)),
      files_{{"data.bin", ""}, {"kernels/list", ""}} {}

std::string Bundle::store(const void* data, std::size_t bytes) {
  std::string& file = files_["data.bin"];
  file.append(static_cast<const char*>(data), bytes);
  return fmt::format("{{{}, {}}}", file.size() - bytes, bytes);
}

Bundle::Problem Bundle::add_problem(const Function& program, const Sizes& sizes) {
  Arguments inputs = benchmark_arguments(program, sizes);
  std::vector<std::string> stored_values;
  for (Tensor& input : inputs) {
    Tensor values(input.type(), {std::min(input.size(), kMostValues)});
    for (std::int64_t i = 0; i < values.size(); ++i) copy_element(values, i, input, i);
    for (std::int64_t i = 0; i < input.size(); ++i)
      copy_element(input, i, values, bundle::pick(stored_values.size(), i, values.size()));
    stored_values.push_back(store(values.data(), values.byte_size()));
  }

  const Reference reference = Reference::of(program, inputs);
  const std::vector<bool> written = written_params(program);
  const std::size_t room = expected_bytes_ / std::max<std::size_t>(std::ranges::count(written, true), 1);
  std::string arrays;
  for (std::size_t param = 0; param < inputs.size(); ++param) {
    const Tensor& whole = reference.values[param];
    Shape samples = reference.samples[param];
    if (written[param] && samples.empty() && whole.byte_size() > room) {
      samples = {0, whole.size() - 1};
      while (samples.size() < room / (sizeof samples[0] + bytes(whole.type())))
        samples.push_back(static_cast<std::int64_t>(bundle::pick(param, samples.size(), whole.size())));
    }
    Tensor sampled(whole.type(), {std::ssize(samples)});
    for (std::int64_t i = 0; i < sampled.size(); ++i) copy_element(sampled, i, whole, samples[i]);
    const Tensor& expected = written[param] && samples.empty() ? whole : sampled;
    const std::string stored_expected = store(expected.data(), expected.byte_size());
    arrays +=
        fmt::format("\n     {{{}, Kind::{}, {}, {}, {}, {}, {}}},", c_string(program.params[param].name()),
                    kind_of(whole.type()), bytes(whole.type()), whole.size(), stored_values[param],
                    stored_expected, store(samples.data(), samples.size() * sizeof samples[0]));
  }
  problems_.push_back(
      fmt::format("{{{}, {{{}}}}}", tolerance_for(program) + reference.more_tolerance, arrays));
  return {problems_.size() - 1, std::move(inputs)};
}

std::string Bundle::file_stem(const Entry& entry) const {
  std::string stem =
      fmt::format("{:02}-{:.40}-{:.40}-{:.40}", rows_.size(), entry.workload, entry.shape, entry.variant);
  std::ranges::replace_if(
      stem, [](unsigned char c) { return c > '~' || (std::isalnum(c) == 0 && c != '-'); }, '_');
  return stem;
}

void Bundle::add_row(Entry entry, std::string_view work) {
  const std::string verdict = std::exchange(entry.verdict, ""), note = std::exchange(entry.note, "");
  Json record = record_of(entry);
  record.erase("seconds");
  targets_.insert(entry.target);
  shapes_.emplace(entry.workload, entry.shape);
  rows_.push_back(fmt::format("{{{},\n     {}, {},\n     {}}}", open_object(record),
                              further_member("verdict", verdict), further_member("note", note), work));
}

void Bundle::add_kernels(const Entry& entry, const Problem& problem, const CudaProgram& program) {
  const cuda::LaunchPlan plan = cuda::plan_launches(program, problem.inputs);
  std::vector<std::string> launches;
  for (const cuda::PlannedLaunch& launch : plan.launches) {
    std::vector<std::string> arguments;
    for (const auto& argument : launch.arguments) {
      const auto* array = std::get_if<std::size_t>(&argument);
      arguments.push_back(array ? array_argument(*array) : scalar_argument(std::get<Tensor>(argument)));
    }
    launches.push_back(launch_text(launch.kernel->name, launch.grid, launch.kernel->block,
                                   launch.dynamic_shared_bytes, arguments));
  }
  const std::string stem = file_stem(entry);
  files_[fmt::format("kernels/{}.cu", stem)] = program.source;
  files_["kernels/list"] +=
      program.arch.ends_with('a')
          ? fmt::format("{0} -gencode=arch=compute_{1},code=sm_{1}\n", stem, program.arch.substr(3))
          : stem + '\n';
  add_row(entry,
          kernels_text(problem.number, fmt::format("build/{}.fatbin", stem), plan.temporary_bytes, launches));
}

void Bundle::add_kernels(const Entry& entry, const Problem& problem, const TileProgram& program) {
  const std::vector<Param>& params = program.function.params;
  const Sizes sizes = sizes_of(program.function, problem.inputs);
  std::vector<std::string> arguments, launches;
  std::vector<std::size_t> temporaries;
  for (const auto& [buffer, scalar] : program.arguments) {
    if (buffer && !buffer->strides.empty())
      throw Unsupported(fmt::format("a bundle's arrays are dense, but {} has strides", buffer->name));
    const auto is_it = [&](const Param& param) {
      return buffer ? param.buffer == buffer : param.scalar.same_as(scalar);
    };
    const std::size_t param = std::ranges::find_if(params, is_it) - params.begin();
    if (param < params.size()) {
      arguments.push_back(buffer ? array_argument(param) : scalar_argument(problem.inputs[param]));
    } else if (buffer) {
      arguments.push_back(array_argument(params.size() + temporaries.size()));
      temporaries.push_back(bytes(buffer->type));
      for (const std::int64_t extent : shape_at(buffer, sizes)) temporaries.back() *= extent;
    } else {
      arguments.push_back(fmt::format("{{-1, {}}}", evaluate_size(scalar, sizes)));
    }
  }
  for (const TileKernel& kernel : program.kernels) {
    unsigned blocks = 1;
    for (const Expr& extent : kernel.grid) blocks *= evaluate_size(extent, sizes);
    launches.push_back(launch_text(kernel.name, {blocks, 1, 1}, {1, 1, 1}, 0, arguments));
  }
  const std::string path = fmt::format("kernels/{}.cubin", file_stem(entry));
  files_[path] = assemble_tile(program, arch_);
  add_row(entry, kernels_text(problem.number, path, temporaries, launches));
}

void Bundle::add_cublas(const Entry& entry, const Problem& problem, const bundle::Gemm& gemm) {
  add_row(entry, fmt::format("Work::Cublas, {}, \"\", {{}}, {{}}, {{{}, {}, {}, {}, {}, {}, {}, {}, {}}}",
                             problem.number, gemm.operand_type, gemm.result_type, gemm.compute_type, gemm.one,
                             gemm.batch, gemm.m, gemm.n, gemm.k, gemm.transposes_b));
}

void Bundle::add_copy(const Entry& entry) {
  add_row(entry, fmt::format("Work::Copy, 0, \"\", {{{0}, {0}}}", static_cast<std::size_t>(entry.bytes / 2)));
}

void Bundle::add_untimed(const Entry& entry) { add_row(entry, "Work::None"); }

void Bundle::write(const fs::path& folder) const {
  Details machine = describe_timing(timing_);
  machine["clock"] = kDeviceClock;
  machine["statistic"] = fmt::format("median of up to {} repetitions", timing_.repetitions);
  machine["tirproof"] = describe_host().at("tirproof");
  machine["shapes"] = static_cast<double>(shapes_.size());
  std::vector<std::string> ceilings;
  for (const std::string& target : targets_) {
    ceilings.push_back(open_object(
        make_record({{"kind", "ceiling"}, {"name", "memory"}, {"target", target}, {"threads", 1}})));
  }
  std::map<std::string, std::string> files = files_;
  files["table.cpp"] = fmt::format(
      "// The data, the launches and the labels of this bundle.\n#include \"table.h\"\n\n"
      "tirproof::bundle::Table tirproof::bundle::make_table() {{\n"
      "  return {{{},\n   {{{}}},\n   {}, {}, {}, {},\n   {{{}}},\n   {{{}}}}};\n}}\n",
      open_object(machine_record(machine)), fmt::join(ceilings, ",\n    "), timing_.repetitions,
      timing_.repetition_seconds, timing_.most_seconds, timing_.cold, fmt::join(problems_, ",\n    "),
      fmt::join(rows_, ",\n    "));
  for (const auto& [name, text] : kRunner) {
    // Its files stand side by side here.
    constexpr std::string_view kFolder = "harness/bench/runner/";
    std::string& file = files[std::string(name)] = text;
    for (std::size_t at = 0; (at = file.find(kFolder)) != std::string::npos;) file.erase(at, kFolder.size());
  }
  files["kernels/arch"] = arch_ + '\n';

  Outputs outputs;
  for (auto& [path, bytes] : files) outputs.add_side(folder / path, std::move(bytes));
  outputs.write();
  fs::permissions(folder / "run.sh", fs::perms::owner_exec | fs::perms::group_exec | fs::perms::others_exec,
                  fs::perm_options::add);
}

}  // namespace tirproof::detail::bench
