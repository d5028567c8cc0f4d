#include "harness/bench/detail/group_runner.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <list>

#include "backends/llvm/cpu.h"
#include "harness/measure/data.h"
#include "harness/measure/relayout.h"
#include "ir/core/search.h"

namespace tirproof::detail::bench {
namespace {

/// Beyond this Eigen gives the expected results, where it can, since the naive program would hold up the run.
constexpr double kMostReferenceOperations = 2e7;

bool forks(const ProvedVariant& variant) {
  return variant.function && any_stmt(variant.function->body, [](const Stmt& stmt) {
           return stmt.as<For>() && stmt.as<For>()->kind == LoopKind::Parallel;
         });
}

/// All variants work on the same memory, so that none is favoured by where its data happens to lie.
class GroupRunner {
public:
  GroupRunner(const BenchGroup& group, const Options& options) : options_(options), group_(group) {}

  void add(const ProvedVariant& variant, const std::vector<int>& thread_counts) {
    for (const int threads : thread_counts) {
      Entry& entry = entries_.emplace_back(variant.entry);
      entry.threads = threads;
      if (!variant.function) continue;
      try {
        const CpuKernel kernel(
            *variant.function,
            {.threads = threads, .libraries = options_.libraries, .safety = variant.safety});
        Arguments& arguments = arguments_for(variant.layouts);
        std::vector<void*> params;
        for (Tensor& argument : arguments) params.push_back(argument.data());
        const Sizes by_name = sizes_of(*variant.function, arguments);
        std::vector<std::int64_t> sizes;
        for (const Var& size : variant.function->sizes) sizes.push_back(evaluate_size(size, by_name));
        const auto call = with_layout_copies([kernel, params, sizes] { kernel(params, sizes); },
                                             variant.layouts, arguments, entry);
        admit(entry, {{.call = call}}, arguments, variant.layouts);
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

  /// `prepare` gives no routine where the baseline has no kernel, or throws Unsupported to say why it has
  /// none.
  void add_baseline(const std::string& name, const std::vector<int>& thread_counts,
                    const std::function<std::vector<Routine>(Arguments&, int threads)>& prepare,
                    const std::vector<Step>& layouts = {}) {
    for (const int threads : thread_counts) {
      Entry entry = entry_for(group_, name, options_);
      entry.baseline = true;
      entry.threads = threads;
      try {
        Arguments& arguments = arguments_for(layouts);
        const std::vector<Routine> routines = prepare(arguments, threads);
        // Each shape has a line, by which a report tells that the run is whole.
        if (routines.empty() && !entries_.empty()) return;
        if (routines.empty()) throw Unsupported("it has no kernel for this workload");
        admit(entry, routines, arguments, layouts);
      } catch (const Unsupported& error) {
        entry.note = error.cause();
      }
      entries_.push_back(std::move(entry));
    }
  }

  const std::vector<Entry>& entries() const { return entries_; }

private:
  const Arguments& inputs() {
    if (!inputs_) inputs_ = benchmark_arguments(group_.program, options_.sizes);
    return *inputs_;
  }

  /// The inputs, and noise in the outputs.
  Arguments& arguments_for(const std::vector<Step>& layouts) {
    if (!layouts.empty()) return laid_out_.emplace_back(laid_out(copy_of(inputs()), layouts, options_.sizes));
    if (!shared_) return shared_.emplace(copy_of(inputs()));
    for (std::size_t i = 0; i < shared_->size(); ++i)
      std::memcpy((*shared_)[i].data(), inputs()[i].data(), inputs()[i].byte_size());
    return *shared_;
  }

  /// A baseline may lay out only constant weights ahead. So where there is one, a kernel pays for every other
  /// layout in each call.
  std::function<void()> with_layout_copies(std::function<void()> call, const std::vector<Step>& layouts,
                                           Arguments& arguments, Entry& entry) {
    if (!group_.op && group_.functions.empty()) return call;
    for (const Relayout& relayout : relayouts_of(layouts, options_.sizes)) {
      if (is_layout_free(group_.program, relayout.param)) continue;
      const Param& param = group_.program.params[relayout.param];
      const bool is_result = is_written(group_.program, relayout.param);
      call = [call, is_result,
              copy = relayout.copier(is_result ? Relayout::Direction::Back : Relayout::Direction::Out),
              &given = arguments_for({})[relayout.param], &own = arguments[relayout.param]] {
        if (!is_result) copy(given, own);
        call();
        if (is_result) copy(given, own);
      };
      entry.note += fmt::format("{}includes laying out {}, which is not in layout_free_buffers",
                                entry.note.empty() ? "" : "; ", param.name());
    }
    return call;
  }

  /// Eigen's results are only as good as the workload's word on its operator, so the program itself settles
  /// any dispute.
  std::optional<std::string> error_in(const Arguments& results) {
    if (!expected_ && group_.op &&
        work_of(group_.program, options_.sizes).operations > kMostReferenceOperations)
      expected_ = results_by_eigen(*group_.op, group_.program, inputs());
    if (!is_settled_ && expected_ && !first_error(group_.program, results, *expected_)) return std::nullopt;
    if (!is_settled_) {
      Arguments by_program = inputs();
      CpuKernel(group_.program,
                {.threads = 1, .contract = false, .libraries = options_.libraries})(by_program);
      expected_ = std::move(by_program);
      is_settled_ = true;
    }
    return first_error(group_.program, results, *expected_);
  }

  /// Gives the entry the timer of the fastest routine that is right.
  void admit(Entry& entry, const std::vector<Routine>& routines, Arguments& arguments,
             const std::vector<Step>& layouts) {
    std::vector<Timer> timers;
    std::vector<std::string> names;
    std::optional<std::string> error;
    for (const Routine& routine : routines) {
      // Only a library has several, and it takes the shared arguments.
      if (&routine != routines.data()) arguments_for({});
      routine.call();
      error = layouts.empty() ? error_in(arguments)
                              : error_in(laid_back(copy_of(arguments), layouts, options_.sizes));
      if (error) continue;
      timers.push_back(routine.timer ? routine.timer : host_timer(routine.call, options_.timing));
      names.push_back(routine.name);
    }
    if (timers.empty()) {
      entry.verdict = "wrong";
      entry.note = *error;
      return;
    }
    const std::size_t best = fastest_of(timers);
    entry.timer = timers[best];
    if (!names[best].empty()) entry.details["routine"] = names[best];
  }

  /// By a trial of its own, since the least of several medians would be too low.
  std::size_t fastest_of(const std::vector<Timer>& timers) const {
    if (timers.size() == 1) return 0;
    TimingOptions trial = options_.timing;
    trial.repetitions = (trial.repetitions + 1) / 2;
    trial.repetition_seconds /= 8;
    trial.most_seconds = std::min(trial.most_seconds, trial.repetitions * 0.01);
    const std::vector<Measurement> measured = measure_together(timers, trial);
    return std::ranges::min_element(measured, {}, &Measurement::fastest) - measured.begin();
  }

  const Options& options_;
  const BenchGroup& group_;
  std::optional<Arguments> inputs_;
  std::optional<Arguments> shared_;
  std::list<Arguments> laid_out_;
  std::optional<Arguments> expected_;
  /// Whether those are the program's own results.
  bool is_settled_ = false;
  std::vector<Entry> entries_;
};

}  // namespace

void time_group(Session& session, const BenchGroup& group, const std::vector<ProvedVariant>& variants,
                const std::vector<LoadedLibrary>& libraries, OwnBaselines& own) {
  const Options& options = session.options();
  const bool on_all_threads = options.on_all_threads || !group.suite.empty();
  const auto threads_if = [&](bool parallel) {
    return parallel || on_all_threads ? options.threads : std::vector{1};
  };
  GroupRunner runner(group, options);
  for (const ProvedVariant& variant : variants) runner.add(variant, threads_if(forks(variant)));

  const std::vector<int> threads = threads_if(variants.empty() || std::ranges::any_of(variants, forks));
  for (const LoadedLibrary& each : libraries) {
    if (!group.op || each.library.prepare == nullptr || !session.wants(group, each.name)) continue;
    runner.add_baseline(each.name, threads, [&](Arguments& arguments, int count) {
      return routines_of(each.library, *group.op, arguments, is_layout_free(group.program, 1), count);
    });
  }
  for (const BaselineFunction& function : group.functions) {
    runner.add_baseline(function.name, threads, [&](Arguments& arguments, int count) {
      return std::vector{own.routine_of(function, group, arguments, count)};
    });
  }
  for (const ProvedVariant& variant : variants) {
    if (own.tvm_version().empty() || !variant.function) continue;
    const auto build = [&](Arguments& arguments, int count) {
      return std::vector{own.tvm_routine(*variant.function, arguments, count)};
    };
    runner.add_baseline(built_by_tvm(variant.entry.variant), threads_if(forks(variant)), build,
                        variant.layouts);
  }
  session.add_timed(runner.entries());
}

}  // namespace tirproof::detail::bench
