#include "harness/bench/gpu_bench.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "backends/cuda/architecture.h"
#include "harness/bench/detail/gpu_runners.h"
#include "harness/measure/work.h"
#include "ir/core/visit.h"
#include "ir/gpu/placement.h"

namespace tirproof::detail::bench {
namespace {

constexpr std::string_view kCuda = "cuda";
constexpr std::string_view kTile = "tile";
constexpr const char* kCublas = "cublas";
constexpr const char* kCopy = "device-copy";

/// Of several kernels, the shapes are listed and each figure is the worst.
void add_launch_details(Details& details, const CudaProgram& program, const Sizes& sizes) {
  std::vector<std::string> grids, blocks;
  std::int64_t shared_bytes = 0;
  for (const CudaKernel& kernel : program.kernels) {
    const auto at_sizes = [&](const Expr& expr) {
      const auto is_size = [&](const Var& var) { return sizes.contains(var.name()); };
      return std::ranges::all_of(free_vars(expr), is_size) ? Expr(evaluate_size(expr, sizes)) : expr;
    };
    grids.push_back(fmt::format("{}x{}x{}", to_string(at_sizes(kernel.grid[0])),
                                to_string(at_sizes(kernel.grid[1])), to_string(at_sizes(kernel.grid[2]))));
    blocks.push_back(fmt::format("{}", fmt::join(kernel.block, "x")));
    shared_bytes = std::max(shared_bytes, kernel.static_shared_bytes +
                                              at_sizes(kernel.dynamic_shared_bytes).as_int().value_or(0));
  }
  details["grid"] = fmt::format("{}", fmt::join(grids, ", "));
  details["block"] = fmt::format("{}", fmt::join(blocks, ", "));
  details["shared_bytes"] = static_cast<double>(shared_bytes);
}

void add_resource_details(Details& details, const Cubin& cubin) {
  double registers = 0, spill_bytes = 0, occupancy = 1;
  for (const KernelResources& used : cubin.resources) {
    registers = std::max<double>(registers, used.registers);
    spill_bytes = std::max(spill_bytes, static_cast<double>(used.spill_bytes));
    occupancy = std::min(occupancy, used.occupancy);
  }
  details["registers"] = registers;
  details["spill_bytes"] = spill_bytes;
  details["occupancy_percent"] = std::round(100 * occupancy);
}

/// Adds to the entry what is known without a device, and hands the kernels on.
void add_cuda(GpuRunner& runner, const ProvedVariant& variant, const std::string& arch, const Sizes& sizes,
              Entry& entry) {
  std::optional<CudaProgram> program;
  try {
    program = lower_to_cuda(*variant.function, arch, variant.safety);
  } catch (const Unsupported& error) {
    entry.verdict = "unknown";
    entry.note = error.cause();
    return runner.add_untimed(entry);
  }
  add_launch_details(entry.details, *program, sizes);
  runner.add_cuda(entry, variant, *program, [&] {
    Cubin cubin = compile_cubin(*program);
    add_resource_details(entry.details, cubin);
    return cubin;
  });
}

/// A group on one target, with its proofs.
struct Table {
  const BenchGroup* group = nullptr;
  std::string_view target;
  /// For cuBLAS. Without one, the baseline is a copy.
  std::optional<MatrixProduct> product;
  std::vector<ProvedVariant> variants;

  const char* baseline() const { return product ? kCublas : kCopy; }
};

void add_table(Session& session, const Table& table, GpuRunner& runner, const std::string& arch) {
  const Options& options = session.options();
  const BenchGroup& group = *table.group;
  std::vector<Entry> entries;
  for (const ProvedVariant& variant : table.variants) {
    Entry& entry = entries.emplace_back(variant.entry);
    entry.target = table.target;
    if (!variant.function) {
      runner.add_untimed(entry);
    } else if (table.target == kTile) {
      runner.add_tile(entry, variant);
    } else {
      add_cuda(runner, variant, arch, options.sizes, entry);
    }
  }
  if (session.wants(group.workload, group.shape, table.baseline())) {
    const std::optional<MatrixProduct>& product = table.product;
    Entry& entry = entries.emplace_back(entry_for(group, table.baseline(), options));
    entry.target = table.target;
    entry.baseline = true;
    const double flops = product ? work_of(product->function, options.sizes).operations : 0;
    if (product && flops < entry.flops) entry.note = "the product alone";
    entry.flops = flops;
    product ? runner.add_cublas(entry, *product) : runner.add_copy(entry);
  }
  session.add_timed(entries);
}

/// A graph has Tile kernels. One that is named for a bundle of CUDA kernels has both kinds.
std::vector<Table> prove_tables(Session& session, const std::vector<BenchGroup>& groups,
                                std::string_view target) {
  const Options& options = session.options();
  Prover prover;
  std::vector<Table> tables;
  for (const BenchGroup& group : groups) {
    session.announce(fmt::format("proving {}/{}", group.workload, group.shape), 0, groups.size());
    const bool is_graph = is_unfused_graph(group.program);
    const auto product = find_product(group.program, options.sizes);
    Table cuda{&group, kCuda, product};
    Table tile{&group, kTile, product};
    for (const Variant& variant : group.variants) {
      // A program as it stands is timed only if it is bound to threads, or has no rival.
      if (!variant.source && !variant.fusion && group.variants.size() > 1 &&
          Placement(group.program).kernels().empty())
        continue;
      cuda.variants.push_back(prove_variant(prover, group, variant, options));
      if (variant.fusion) tile.variants.push_back(cuda.variants.back());
    }
    if (cuda.variants.empty() && !session.wants(group.workload, group.shape, cuda.baseline())) continue;
    if (target == kCuda && !(is_graph && options.workloads.empty())) tables.push_back(std::move(cuda));
    if (!tile.variants.empty() && (target == kTile || !options.bundle.empty()))
      tables.push_back(std::move(tile));
  }
  return tables;
}

void bench_gpu(Session& session, const std::vector<BenchGroup>& groups, std::string_view target) {
  const Options& options = session.options();
  cuda::Architecture::named(options.arch);
  std::vector<Table> tables = prove_tables(session, groups, target);
  std::optional<Bundle> bundle;
  std::optional<CudaDevice> device;
  std::string why_not_measured;
  if (!options.bundle.empty()) {
    // A product has a second problem, for cuBLAS.
    bundle.emplace(options.arch, options.timing, 2 * tables.size());
    // Minutes on a GPU may be few, so what is most wanted comes first.
    std::ranges::stable_sort(tables, std::greater(),
                             [&](const Table& table) { return entry_for(*table.group, "", options).flops; });
  } else {
    try {
      device.emplace();
    } catch (const CudaUnavailable& error) {
      if (target == kTile) throw;
      why_not_measured = error.missing() == CudaUnavailable::Missing::Device ? "not measured: no CUDA device"
                                                                             : "not measured: no CUDA driver";
    }
  }
  const std::string arch = device ? device->arch() : options.arch;
  std::vector<BenchGroup> timed;
  for (const Table& table : tables) timed.push_back(*table.group);
  session.add_machine({{"gpu", device ? device->name() : "none, so no kernel has run"},
                       {"arch", arch},
                       {"clock", device ? kDeviceClock : "none"}},
                      timed);
  if (device) session.add(memory_ceiling(target, options.timing));
  for (std::size_t i = 0; i < tables.size(); ++i) {
    const BenchGroup& group = *tables[i].group;
    session.announce(fmt::format("{}/{}", group.workload, group.shape), i, tables.size());
    const auto runner = device   ? device_runner(group, options)
                        : bundle ? bundle_runner(group, options, *bundle)
                                 : simulator_runner(options, why_not_measured);
    add_table(session, tables[i], *runner, arch);
  }
  if (bundle) bundle->write(options.bundle);
}

}  // namespace

void bench_cuda(Session& session) {
  bench_gpu(session, plan_groups(session, kCuda, {kCublas, kCopy}), kCuda);
}

void bench_tile(Session& session) {
  const Options& options = session.options();
  const char* const only_graphs = "--target tile times tensor graphs, without a schedule; name an .mlir file";
  if (options.workloads.empty() || !options.schedules.empty() || !options.afters.empty())
    throw InputError(only_graphs);
  const std::vector<BenchGroup> groups = plan_groups(session, "cpu", {});
  if (!std::ranges::all_of(groups, is_unfused_graph, &BenchGroup::program)) throw InputError(only_graphs);
  bench_gpu(session, groups, kTile);
}

}  // namespace tirproof::detail::bench
