#include "harness/bench/cpu_bench.h"

#include <fmt/format.h>
#include <malloc.h>

#include <algorithm>
#include <map>
#include <set>

#include "backends/llvm/target.h"
#include "harness/bench/detail/group_runner.h"
#include "harness/measure/data.h"

namespace tirproof::detail::bench {
namespace {

void measure_ceilings(Session& session, const Library& native, const std::vector<BenchGroup>& groups) {
  constexpr std::int64_t kRounds = 1 << 19;
  Tensor memory(Type::Float32, {bytes_beyond_caches() / bytes(Type::Float32)});
  TimingOptions timing = session.options().timing;
  timing.cold = false;

  std::map<Arithmetic, ArithmeticLoop> loops{{Arithmetic::Float, native.float_loop},
                                             {Arithmetic::BFloat16, native.bfloat16_loop},
                                             {Arithmetic::Int8, native.int8_loop},
                                             {Arithmetic::Integer, native.integer_loop}};
  std::set<Arithmetic> needed{Arithmetic::Float};
  for (const BenchGroup& group : groups)
    needed.insert(work_of(group.program, session.options().sizes).arithmetic);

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
    for (const Arithmetic arithmetic : needed) {
      const ArithmeticLoop loop = loops[arithmetic];
      if (loop == nullptr) continue;
      add(ceiling_name(arithmetic), [loop](float*, std::int64_t) { return loop(kRounds); });
      ceilings.back().arithmetic = arithmetic;
    }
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

}  // namespace

void bench_cpu(Session& session) {
  const Options& options = session.options();
  std::vector<LoadedLibrary> libraries = load_libraries();
  // The quick tour fits a terminal, and a suite's table has each library once.
  if (options.quick && options.workloads.empty() && options.suites.empty()) libraries.resize(1);
  if (!options.suites.empty())
    std::erase_if(libraries, [](const LoadedLibrary& each) { return each.name == kEigenByGcc; });
  const cpu::Target target = cpu::find_target({});
  Details machine{
      {"llvm", fmt::format("{} for {}, {}-bit vectors", cpu::llvm_version(), target.cpu, target.vector_bits)},
      {"threads", fmt::format("{}", fmt::join(options.threads, ", "))}};
  std::vector<std::string> names;
  for (const LoadedLibrary& each : libraries) {
    machine[each.name] = each.version;
    if (each.library.prepare != nullptr) names.push_back(each.name);
  }
  const std::vector<BenchGroup> groups = plan_groups(
      session, "cpu", names,
      {{"LANES", target.vector_bits / bits(Type::Float32)}, {"REGISTERS", target.vector_registers}});
  for (const LoadedLibrary& each : libraries) {
    const auto misses_it = [&](const BenchGroup& group) {
      return group.op && session.wants(group, each.name);
    };
    if (!each.advice.empty() && std::ranges::any_of(groups, misses_it)) session.warn(each.advice);
  }
  OwnBaselines own(groups, options);
  if (!own.tvm_version().empty()) machine["tvm"] = own.tvm_version();

  if (std::ranges::any_of(groups, is_unfused_graph, &BenchGroup::program)) keep_freed_memory();

  // Every proof comes first, so that a bad schedule is reported at once.
  Prover prover;
  std::vector<std::vector<ProvedVariant>> proved;
  for (const BenchGroup& group : groups) {
    session.announce("proving " + entry_for(group, "", options).problem(), 0, groups.size());
    std::vector<ProvedVariant>& variants = proved.emplace_back();
    for (const Variant& variant : group.variants)
      variants.push_back(prove_variant(prover, group, variant, options));
  }

  session.add_machine(machine, groups);
  if (options.ceilings) {
    session.announce("ceilings", 0, groups.size());
    measure_ceilings(session, libraries[0].library, groups);
  }
  for (std::size_t i = 0; i < groups.size(); ++i) {
    session.announce(entry_for(groups[i], "", options).problem(), i, groups.size());
    time_group(session, groups[i], proved[i], libraries, own);
  }
}

}  // namespace tirproof::detail::bench
