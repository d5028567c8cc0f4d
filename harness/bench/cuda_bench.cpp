#include "harness/bench/cuda_bench.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "backends/cuda/architecture.h"
#include "backends/cuda/loaded_program.h"
#include "harness/bench/contest.h"
#include "harness/bench/data.h"
#include "harness/bench/detail/cublas.h"
#include "harness/bench/reference.h"
#include "ir/core/visit.h"
#include "ir/gpu/placement.h"

namespace tirproof::detail::bench {
namespace {

constexpr const char* kTarget = "cuda";
constexpr const char* kCublas = "cublas";
constexpr const char* kCopy = "device-copy";
/// More than any GPU's cache holds.
constexpr std::size_t kBeyondCaches = 256 << 20;

std::optional<MatrixProduct> product_of(const Contest& contest) {
  constexpr std::string_view kProducts[] = {"matmul", "mm_relu", "mm_relu_half", "bmm_relu"};
  if (!contest.library_sizes || std::ranges::count(kProducts, contest.workload) == 0) return std::nullopt;
  const Sizes& sizes = *contest.library_sizes;
  const auto size = [&](const char* name) {
    return sizes.contains(name) ? static_cast<int>(sizes.at(name)) : 1;
  };
  return MatrixProduct{contest.program.params[0].type(), size("BATCH"), size("M"), size("N"), size("K")};
}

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

struct Compiled {
  CudaProgram program;
  Cubin cubin;
};

/// Adds to the entry what is known without a device. Empty, with a note, if it cannot be compiled.
std::optional<Compiled> compile(const ProvedVariant& variant, const std::string& arch, const Sizes& sizes,
                                Entry& entry) {
  try {
    Compiled compiled{lower_to_cuda(*variant.function, arch, variant.safety)};
    add_launch_details(entry.details, compiled.program, sizes);
    compiled.cubin = compile_cubin(compiled.program);
    add_resource_details(entry.details, compiled.cubin);
    return compiled;
  } catch (const CudaUnavailable& error) {
    entry.note = "not measured: " + error.cause();
  } catch (const Unsupported& error) {
    entry.verdict = "unknown";
    entry.note = error.cause();
  }
  return std::nullopt;
}

/// One contest on the device. All contenders work on the same memory, which goes with the arena.
class Arena {
public:
  Arena(const Contest& contest, const Options& options)
      : contest_(contest),
        options_(options),
        inputs_(benchmark_arguments(contest.program, options.sizes)),
        expected_(Reference::of(contest, inputs_)),
        shared_(device_, inputs_) {}

  void enter(Entry& entry, Compiled compiled, const std::vector<Step>& layouts) {
    Arguments results = laid_out(inputs_, layouts, options_.sizes);
    const cuda::DeviceArguments memory = layouts.empty() ? shared_ : cuda::DeviceArguments(device_, results);
    memory.upload(results);
    const auto loaded =
        std::make_shared<cuda::LoadedProgram>(std::move(compiled.program), compiled.cubin, results, memory);
    loaded->enqueue();
    memory.download(results);
    admit(entry, laid_back(std::move(results), layouts, options_.sizes), [loaded] { loaded->enqueue(); });
  }

  void enter_cublas(Entry& entry, const MatrixProduct& product) {
    try {
      cublas_.emplace();
    } catch (const CudaUnavailable& error) {
      entry.note = "not measured: " + error.cause();
      return;
    }
    const auto call = [this, product] { cublas_->multiply(product, shared_.addresses()); };
    Arguments results = inputs_;
    shared_.upload(results);
    call();
    shared_.download(results);
    if (contest_.workload != "matmul") {
      entry.note = "the product alone, without the ReLU";
      for (std::int64_t i = 0; i < results[2].size(); ++i)
        results[2].set(i, std::max(results[2].get(i), 0.0));
    }
    admit(entry, results, call);
  }

  /// It reads and writes as many bytes in all as the program must.
  void enter_copy(Entry& entry) {
    const auto half = static_cast<std::size_t>(entry.bytes / 2);
    entry.timer = timer_for([this, half, to = device_.allocate(half), from = device_.allocate(half)] {
      device_.copy(to, from, half);
    });
  }

private:
  void admit(Entry& entry, const Arguments& results, const std::function<void()>& enqueue) {
    if (const auto error = expected_.first_error(contest_.program, results)) {
      entry.verdict = "wrong";
      entry.note = *error;
    } else {
      entry.timer = timer_for(enqueue);
    }
  }

  Timer timer_for(const std::function<void()>& enqueue) {
    if (!options_.timing.cold) {
      return [this, enqueue](std::int64_t calls) {
        return device_.time([&] {
          for (std::int64_t i = 0; i < calls; ++i) enqueue();
        });
      };
    }
    if (evictor_ == 0) evictor_ = device_.allocate(2 * kBeyondCaches);
    return [this, enqueue](std::int64_t calls) {
      double seconds = 0;
      for (std::int64_t i = 0; i < calls; ++i) {
        device_.copy(evictor_, evictor_ + kBeyondCaches, kBeyondCaches);
        seconds += device_.time(enqueue);
      }
      return seconds;
    };
  }

  const Contest& contest_;
  const Options& options_;
  CudaDevice device_;
  std::optional<Cublas> cublas_;
  Arguments inputs_;
  Reference expected_;
  cuda::DeviceArguments shared_;
  CudaDevice::Address evictor_ = 0;
};

void add_memory_ceiling(Session& session) {
  CudaDevice device;
  const CudaDevice::Address memory = device.allocate(2 * kBeyondCaches);
  const Timer copy = [&](std::int64_t calls) {
    return device.time([&] {
      for (std::int64_t i = 0; i < calls; ++i) device.copy(memory, memory + kBeyondCaches, kBeyondCaches);
    });
  };
  const Measurement measured = measure_together({copy}, session.options().timing)[0];
  session.add({.name = "memory",
               .target = kTarget,
               .per_second = 2 * kBeyondCaches / measured.median,
               .spread = measured.spread});
}

struct Machine {
  std::string arch;
  /// Empty if there is none.
  std::string device;
  std::string why_not_measured;
};

Machine find_machine(const std::string& fallback_arch) {
  try {
    const CudaDevice device;
    return {device.arch(), device.name()};
  } catch (const CudaUnavailable& error) {
    const bool has_driver = error.missing() == CudaUnavailable::Missing::Device;
    return {fallback_arch, "", has_driver ? "not measured: no CUDA device" : "not measured: no CUDA driver"};
  }
}

void hold(Session& session, const Contest& contest, const std::vector<ProvedVariant>& variants,
          const Machine& machine) {
  const Options& options = session.options();
  std::optional<Arena> arena;
  if (!machine.device.empty()) arena.emplace(contest, options);
  std::vector<Entry> entries;
  for (const ProvedVariant& variant : variants) {
    Entry& entry = entries.emplace_back(variant.entry);
    if (!variant.function) continue;
    std::optional<Compiled> compiled = compile(variant, machine.arch, options.sizes, entry);
    if (compiled && arena) arena->enter(entry, std::move(*compiled), variant.layouts);
    if (entry.note.empty()) entry.note = machine.why_not_measured;
  }
  const auto product = product_of(contest);
  const char* baseline = product ? kCublas : kCopy;
  if (session.wants(contest.workload, contest.shape, baseline)) {
    Entry& entry = entries.emplace_back(entry_for(contest, baseline, options));
    entry.baseline = true;
    entry.note = machine.why_not_measured;
    if (!product) entry.flops = 0;
    if (arena) product ? arena->enter_cublas(entry, *product) : arena->enter_copy(entry);
  }
  for (Entry& entry : entries) entry.target = kTarget;
  session.add_timed(entries);
}

}  // namespace

void bench_cuda(Session& session, const std::string& arch) {
  cuda::Architecture::named(arch);
  std::vector<Contest> contests = plan_contests(session, kTarget, {kCublas, kCopy});
  std::erase_if(contests, [&](const Contest& contest) {
    return contest.variants.empty() &&
           !session.wants(contest.workload, contest.shape, product_of(contest) ? kCublas : kCopy);
  });
  Prover prover;
  std::vector<std::vector<ProvedVariant>> proved;
  for (Contest& contest : contests) {
    session.announce(fmt::format("proving {}/{}", contest.workload, contest.shape), 0, contests.size());
    // A program as it stands is a contender only if it is bound to threads, or has no rival.
    if (contest.variants.size() > 1 && Placement(contest.program).kernels().empty())
      std::erase_if(contest.variants,
                    [](const Variant& variant) { return !variant.source && !variant.fusion; });
    std::vector<ProvedVariant>& variants = proved.emplace_back();
    for (const Variant& variant : contest.variants)
      variants.push_back(prove_variant(prover, contest, variant, session.options()));
  }

  const Machine machine = find_machine(arch);
  const bool measures = !machine.device.empty();
  session.add_machine({{"gpu", measures ? machine.device : "none, so no kernel has run"},
                       {"arch", machine.arch},
                       {"clock", measures ? "CUDA events" : "none"}},
                      contests);
  if (measures) add_memory_ceiling(session);
  for (std::size_t i = 0; i < contests.size(); ++i) {
    session.announce(fmt::format("{}/{}", contests[i].workload, contests[i].shape), i, contests.size());
    hold(session, contests[i], proved[i], machine);
  }
}

}  // namespace tirproof::detail::bench
