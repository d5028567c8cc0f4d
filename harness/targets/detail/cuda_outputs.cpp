#include "harness/targets/detail/cuda_outputs.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "harness/bench/bundle.h"
#include "harness/measure/data.h"
#include "harness/measure/work.h"

namespace tirproof::detail {

std::string describe_kernels(const CudaProgram& program, const Cubin& cubin) {
  std::string text;
  for (std::size_t i = 0; i < program.kernels.size(); ++i) {
    const CudaKernel& kernel = program.kernels[i];
    const KernelResources& used = cubin.resources[i];
    std::vector<std::string> grid, arguments;
    for (const Expr& extent : kernel.grid) grid.push_back(to_string(extent));
    for (const Param& param : kernel.arguments) arguments.push_back(param.name());
    text += fmt::format(
        "{}({}): grid ({}), block ({}), {} registers, {} bytes shared ({} dynamic), {} bytes spilled, "
        "occupancy {:.0f}% on {}\n",
        kernel.name, fmt::join(arguments, ", "), fmt::join(grid, ", "), fmt::join(kernel.block, ", "),
        used.registers, used.shared_bytes, to_string(kernel.dynamic_shared_bytes), used.spill_bytes,
        100 * used.occupancy, program.arch);
  }
  return text;
}

std::string write_bundle(const check::Kernel& kernel, const CudaProgram& program, const Sizes& sizes,
                         const std::filesystem::path& folder) {
  // A schedule may have laid the parameters out anew.
  const bool same_signature =
      std::ranges::equal(kernel.original.params, kernel.function.params, {}, &Param::buffer, &Param::buffer);
  const Function& reference = same_signature ? kernel.original : kernel.function;
  const auto stem = [](const SourcePos& pos) {
    return pos ? std::filesystem::path(pos.file->name()).stem().string() : "main";
  };
  const bench::Work work = bench::work_of(kernel.original, sizes);
  const bench::Entry entry{
      .workload = reference.name == "main" ? stem(reference.pos) : reference.name,
      .shape = bench::shape_label(reference, sizes),
      .variant = std::filesystem::absolute(folder / "").parent_path().filename().string(),
      .target = "cuda",
      .verdict = kernel.proof ? to_string(kernel.proof->outcome()) : "unchecked",
      .flops = work.operations,
      .bytes = work.bytes};
  bench::Bundle bundle(program.arch, {}, 1);
  bundle.add_kernels(entry, bundle.add_problem(reference, sizes), program);
  bundle.write(folder);
  return fmt::format("Take {} to a machine with a GPU and nvcc, and run run.sh there.\n", folder.string());
}

}  // namespace tirproof::detail
