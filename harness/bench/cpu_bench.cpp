#include "harness/bench/cpu_bench.h"

#include <fmt/format.h>
#include <malloc.h>

#include <algorithm>
#include <cstring>
#include <map>

#include "backends/llvm/cpu.h"
#include "backends/llvm/target.h"
#include "backends/runtime/thread_pool.h"
#include "harness/bench/detail/baselines.h"
#include "harness/bench/group.h"
#include "harness/measure/data.h"
#include "ir/core/search.h"

namespace tirproof::detail::bench {
namespace {

/// Beyond this the naive program takes seconds, so Eigen gives the expected results where it can.
constexpr double kMostNaiveOperations = 3e8;

using Share = decltype(Problem::share);

Share share_among(int threads) {
  return [pool = std::make_shared<runtime::ThreadPool>(threads)](std::int64_t count,
                                                                 const Problem::Piece& piece) {
    const std::int64_t parts = std::min<std::int64_t>(pool->threads(), count);
    auto run = [&](std::int64_t begin, std::int64_t end) {
      piece(count * begin / parts, count * end / parts);
    };
    const auto task = [](void* closure, std::int64_t begin, std::int64_t end) {
      (*static_cast<decltype(run)*>(closure))(begin, end);
      return 0;
    };
    pool->parallel_for(task, &run, parts);
  };
}

void add_ceilings(Session& session, const Library& native) {
  constexpr std::int64_t kRounds = 1 << 19;
  Tensor memory(Type::Float32, {bytes_beyond_caches() / bytes(Type::Float32)});
  TimingOptions timing = session.options().timing;
  timing.cold = false;

  std::vector<Ceiling> ceilings;
  std::vector<Timer> timers;
  for (const int threads : session.options().threads) {
    const auto add = [&](const char* name, const std::function<double(float*, std::int64_t)>& loop) {
      const std::int64_t part = memory.size() / threads / native.lanes * native.lanes;
      const auto on_thread = [=, data = static_cast<float*>(memory.data())](std::int64_t thread,
                                                                            std::int64_t) {
        return loop(data + thread * part, part);
      };
      ceilings.push_back({.name = name, .threads = threads, .per_second = threads * on_thread(0, 1)});
      timers.push_back(host_timer([=, share = share_among(threads)] { share(threads, on_thread); }, timing));
    };
    add("fma", [&](float*, std::int64_t) { return native.multiply_add(kRounds); });
    add("memory", native.read_memory);
    add("memory", native.update_memory);
  }
  const std::vector<Measurement> measured = measure_together(timers, timing);
  std::map<std::pair<std::string, int>, Ceiling> highest;
  for (std::size_t i = 0; i < ceilings.size(); ++i) {
    ceilings[i].per_second /= measured[i].median;
    ceilings[i].spread = measured[i].spread;
    Ceiling& best = highest[{ceilings[i].name, ceilings[i].threads}];
    if (ceilings[i].per_second > best.per_second) best = ceilings[i];
  }
  for (const auto& [key, ceiling] : highest) session.add(ceiling);
}

/// Otherwise every call of an unfused graph would also pay for the kernel's fresh pages under its
/// temporaries.
void keep_freed_memory() {
#ifdef __GLIBC__
  mallopt(M_MMAP_MAX, 0);
  mallopt(M_TRIM_THRESHOLD, -1);
#endif
}

bool is_parallel_loop(const Stmt& stmt) {
  return stmt.as<For>() && stmt.as<For>()->kind == LoopKind::Parallel;
}

/// All variants work on the same memory, so that none is favoured by where its data happens to lie.
class GroupRunner {
public:
  GroupRunner(const Session& session, const BenchGroup& group, const Baseline& eigen)
      : options_(session.options()), group_(group), eigen_(eigen) {}

  void add(const ProvedVariant& variant) {
    if (!variant.function) return entries_.push_back(variant.entry);
    const bool forks = any_stmt(variant.function->body, is_parallel_loop);
    any_forks_ |= forks;
    for (const int threads : forks ? options_.threads : std::vector{1}) {
      Entry& entry = entries_.emplace_back(variant.entry);
      entry.threads = threads;
      try {
        enter(entry,
              CpuKernel(*variant.function,
                        {.threads = threads, .libraries = options_.libraries, .safety = variant.safety}),
              variant);
      } catch (const Unsupported& error) {
        entry.verdict = "unknown";
        entry.note = error.cause();
        return;
      } catch (const KernelFault& fault) {
        entry.verdict = fault.kind() == KernelFault::Kind::Bounds ? "refuted" : "unknown";
        entry.equivalence.reset();
        entry.note = fault.cause();
        return;
      }
    }
  }

  /// After the variants, on as many threads as they use.
  void add(const Baseline& baseline) {
    for (const int threads : any_forks_ || group_.variants.empty() ? options_.threads : std::vector{1}) {
      const std::function<void()> call = prepare(baseline, threads);
      if (!call && !entries_.empty()) return;
      Entry& entry = entries_.emplace_back(entry_for(group_, baseline.name, options_));
      entry.baseline = true;
      if (!call) {
        // Each shape has a line, by which a report tells that the run is whole.
        entry.note = "it has no kernel for this workload";
        return;
      }
      entry.threads = threads;
      const Arguments& right = expected();
      call();
      admit(entry, call, first_error(group_.program, shared_, right));
    }
  }

  const std::vector<Entry>& entries() const { return entries_; }

private:
  /// Puts the inputs back, and noise in the outputs, where they are.
  Arguments& fresh() {
    if (inputs_.empty()) {
      shared_ = benchmark_arguments(group_.program, options_.sizes);
      inputs_ = shared_;
    }
    for (std::size_t i = 0; i < inputs_.size(); ++i) {
      if (inputs_[i].size() > 0) std::memcpy(shared_[i].data(), inputs_[i].data(), inputs_[i].byte_size());
    }
    return shared_;
  }

  std::function<void()> prepare(const Baseline& baseline, int threads) {
    if (!group_.library_sizes || baseline.library.prepare == nullptr) return {};
    Problem problem{group_.workload, *group_.library_sizes, {}, threads, share_among(threads)};
    for (Tensor& argument : fresh()) problem.data.push_back(static_cast<float*>(argument.data()));
    return baseline.library.prepare(problem);
  }

  const Arguments& expected() {
    if (expected_) return *expected_;
    const bool slow = entry_for(group_, "", options_).flops > kMostNaiveOperations;
    if (const std::function<void()> call = slow ? prepare(eigen_, 1) : nullptr) {
      call();
    } else {
      CpuKernel(group_.program, {.threads = 1, .contract = false, .libraries = options_.libraries})(fresh());
    }
    expected_ = shared_;
    fresh();
    return *expected_;
  }

  void enter(Entry& entry, const CpuKernel& kernel, const ProvedVariant& variant) {
    const Arguments& right = expected();
    const auto own = std::make_shared<Arguments>();
    if (!variant.layouts.empty()) *own = laid_out(inputs_, variant.layouts, options_.sizes);
    Arguments& arguments = variant.layouts.empty() ? fresh() : *own;
    kernel(arguments);
    const auto error =
        variant.layouts.empty()
            ? first_error(group_.program, arguments, right)
            : first_error(group_.program, laid_back(arguments, variant.layouts, options_.sizes), right);
    std::vector<void*> params;
    for (Tensor& argument : arguments) params.push_back(argument.data());
    const Sizes by_name = sizes_of(*variant.function, arguments);
    std::vector<std::int64_t> sizes;
    for (const Var& size : variant.function->sizes) sizes.push_back(evaluate_size(size, by_name));
    admit(entry, [kernel, own, params, sizes] { kernel(params, sizes); }, error);
  }

  void admit(Entry& entry, const std::function<void()>& call, const std::optional<std::string>& error) const {
    if (error) {
      entry.verdict = "wrong";
      entry.note = *error;
    } else {
      entry.timer = host_timer(call, options_.timing);
    }
  }

  const Options& options_;
  const BenchGroup& group_;
  const Baseline& eigen_;
  bool any_forks_ = false;
  Arguments inputs_;
  Arguments shared_;
  std::optional<Arguments> expected_;
  std::vector<Entry> entries_;
};

}  // namespace

void bench_cpu(Session& session) {
  std::vector<Baseline> baselines = load_baselines();
  // The quick tour fits a terminal.
  if (session.options().quick && session.options().workloads.empty()) baselines.resize(1);
  const cpu::Target target = cpu::find_target({});
  Details machine{
      {"llvm", fmt::format("{} for {}, {}-bit vectors", cpu::llvm_version(), target.cpu, target.vector_bits)},
      {"threads", fmt::format("{}", fmt::join(session.options().threads, ", "))}};
  std::vector<std::string> names;
  for (const auto& [name, version, library] : baselines) {
    machine[name] = version;
    if (library.prepare != nullptr) names.push_back(name);
  }
  const std::vector<BenchGroup> groups = plan_groups(
      session, "cpu", names,
      {{"LANES", target.vector_bits / bits(Type::Float32)}, {"REGISTERS", target.vector_registers}});

  if (std::ranges::any_of(groups, is_unfused_graph, &BenchGroup::program)) keep_freed_memory();

  // Every proof comes first, so that a bad schedule is reported at once.
  Prover prover;
  std::vector<std::vector<ProvedVariant>> proved;
  for (const BenchGroup& group : groups) {
    session.announce(fmt::format("proving {}/{}", group.workload, group.shape), 0, groups.size());
    std::vector<ProvedVariant>& variants = proved.emplace_back();
    for (const Variant& variant : group.variants)
      variants.push_back(prove_variant(prover, group, variant, session.options()));
  }

  session.add_machine(machine, groups);
  session.announce("ceilings", 0, groups.size());
  add_ceilings(session, baselines[0].library);
  for (std::size_t i = 0; i < groups.size(); ++i) {
    const BenchGroup& group = groups[i];
    session.announce(fmt::format("{}/{}", group.workload, group.shape), i, groups.size());
    GroupRunner runner(session, group, baselines[0]);
    for (const ProvedVariant& variant : proved[i]) runner.add(variant);
    for (const Baseline& baseline : baselines) {
      if (session.wants(group.workload, group.shape, baseline.name)) runner.add(baseline);
    }
    session.add_timed(runner.entries());
  }
}

}  // namespace tirproof::detail::bench
