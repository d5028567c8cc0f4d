#include "backends/cuda/bundle.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cstring>

#include "backends/cuda/detail/bundle_main.h"
#include "backends/cuda/detail/names.h"
#include "backends/cuda/launches.h"
#include "ir/core/signature.h"
#include "support/error.h"
#include "support/outputs.h"

namespace tirproof {
namespace {

namespace fs = std::filesystem;
using detail::cuda::identifier_for;

constexpr std::string_view kScript = R"sh(#!/bin/sh
# Builds the kernels, checks and times them on the first GPU, and writes results.jsonl for `tirproof report`.
# ARCH chooses another architecture; `run.sh build` stops after building.
set -eu
cd "$(dirname "$0")"
nvcc -std=c++17 -arch="${{ARCH:-{}}}" -fatbin kernels.cu -o kernels.fatbin
nvcc -std=c++17 -O1 -x c++ -cudart none main.cu -o check -lcuda
[ "${{1:-}}" = build ] && exit 0
status=0
./check > results.part || status=$?
if [ "$status" -le 1 ]; then
  mv results.part results.jsonl
  cat results.jsonl
else
  rm results.part
fi
exit "$status"
)sh";

/// `escape` is the format of a byte that cannot stand for itself.
std::string in_quotes(std::string_view text, bool (*is_plain)(unsigned char), std::string_view escape) {
  std::string result = "\"";
  for (const unsigned char c : text) {
    if (c == '"' || c == '\\') result += '\\';
    result += is_plain(c) ? std::string(1, static_cast<char>(c)) : fmt::format(fmt::runtime(escape), c);
  }
  return result + '"';
}

std::string json_string(std::string_view text) {
  return in_quotes(text, [](unsigned char c) { return c >= ' '; }, "\\u{:04x}");
}

std::string c_string(std::string_view text) {
  return in_quotes(text, [](unsigned char c) { return c >= ' ' && c <= '~' && c != '?'; }, "\\{:03o}");
}

std::string_view kind_of(Type type) {
  constexpr std::string_view kFloats[] = {"Float16", "BFloat16", "Float32", "Float64"};
  return is_float(type) ? kFloats[static_cast<int>(type) - static_cast<int>(Type::Float16)] : "Exact";
}

Tensor gathered(const Tensor& tensor, const std::vector<std::int64_t>& sample) {
  if (sample.empty()) return tensor;
  Tensor result(tensor.type(), {std::ssize(sample)});
  const std::size_t size = bytes(tensor.type());
  for (std::size_t i = 0; i < sample.size(); ++i) {
    if (sample[i] < 0 || sample[i] >= tensor.size())
      throw InputError(fmt::format("the sample {} is no element", sample[i]));
    std::memcpy(static_cast<char*>(result.data()) + i * size,
                static_cast<const char*>(tensor.data()) + sample[i] * size, size);
  }
  return result;
}

std::string launch_row(const detail::cuda::PlannedLaunch& launch) {
  std::vector<std::string> arguments;
  for (const auto& argument : launch.arguments) {
    if (const auto* array = std::get_if<std::size_t>(&argument)) {
      arguments.push_back(fmt::format("{{{}, 0}}", *array));
      continue;
    }
    std::uint64_t bits = 0;
    std::memcpy(&bits, std::get<Tensor>(argument).data(), std::get<Tensor>(argument).byte_size());
    arguments.push_back(fmt::format("{{-1, {:#x}ULL}}", bits));
  }
  return fmt::format("    {{\"{}\", {{{}}}, {{{}}}, {}, {{{}}}}},\n", launch.kernel->name,
                     fmt::join(launch.grid, ", "), fmt::join(launch.kernel->block, ", "),
                     launch.dynamic_shared_bytes, fmt::join(arguments, ", "));
}

}  // namespace

void write_cuda_bundle(const CudaProgram& program, const BundleCase& test, const fs::path& folder) {
  const Function& function = program.function;
  const detail::cuda::LaunchPlan plan = detail::cuda::plan_launches(program, test.inputs);
  sizes_of(function, test.expected);
  const std::vector<bool> written = detail::written_params(function);
  detail::Outputs outputs;
  const auto save = [&](const Tensor& tensor, std::size_t param, std::string_view role) {
    const std::string path =
        fmt::format("data/{}_{}.{}.bin", param, identifier_for(function.params[param].name()), role);
    outputs.add_side(folder / path, {static_cast<const char*>(tensor.data()), tensor.byte_size()});
    return c_string(path);
  };

  std::string arrays, launches;
  std::size_t total_bytes = 0;
  for (std::size_t i = 0; i < function.params.size(); ++i) {
    const Tensor& input = test.inputs[i];
    total_bytes += input.byte_size();
    const Shape sample = i < test.samples.size() ? test.samples[i] : Shape{};
    arrays += fmt::format("    {{\"{}\", {}, {}, {}, {}, {}, {{{}}}}},\n",
                          identifier_for(function.params[i].name()), kind_of(input.type()),
                          bytes(input.type()), input.byte_size(), save(input, i, "input"),
                          written[i] ? save(gathered(test.expected[i], sample), i, "expected") : "nullptr",
                          fmt::join(sample, ", "));
  }
  for (std::size_t i = 0; i < program.temporaries.size(); ++i) {
    arrays += fmt::format("    {{\"{}\", Exact, 1, {}, nullptr, nullptr, {{}}}},\n",
                          identifier_for(program.temporaries[i]->name), plan.temporary_bytes[i]);
  }
  for (const auto& launch : plan.launches) launches += launch_row(launch);
  const std::string keys = fmt::format(
      R"("format": 1, "workload": {}, "shape": {}, "variant": {}, "baseline": false, "target": "cuda", "threads": 1, )"
      R"("flops": {}, "bytes": {})",
      json_string(test.workload), json_string(test.shape), json_string(test.variant), test.flops,
      total_bytes);
  outputs.add_side(
      folder / "case.h",
      fmt::format("// The data, the launches and the labels of this bundle.\n"
                  "static const char kKeys[] = {};\nstatic const char kVerdict[] = {};\n"
                  "static const double kTolerance = {};\n"
                  "static const std::vector<Array> kArrays = {{\n{}}};\n"
                  "static const std::vector<Launch> kLaunches = {{\n{}}};\n",
                  c_string(keys), c_string(json_string(test.verdict)), test.tolerance, arrays, launches));
  outputs.add_side(folder / "kernels.cu", program.source);
  outputs.add_side(folder / "main.cu", std::string(detail::cuda::bundle_main()));
  outputs.add_side(folder / "run.sh", fmt::format(kScript, program.arch));
  outputs.write();
  fs::permissions(folder / "run.sh", fs::perms::owner_exec | fs::perms::group_exec | fs::perms::others_exec,
                  fs::perm_options::add);
}

}  // namespace tirproof
