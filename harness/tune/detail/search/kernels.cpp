#include "harness/tune/detail/search/kernels.h"

#include <algorithm>
#include <cstring>

#include "harness/measure/data.h"
#include "ir/core/signature.h"
#include "ir/core/visit.h"

namespace tirproof::detail::tune {
namespace {

constexpr std::size_t kKeptKernels = 8;
/// Beyond this the unscheduled program would take a good part of the search's time.
constexpr std::int64_t kMostUnscheduledIterations = 200'000'000;

std::vector<Step> layouts_of(const std::vector<Step>& steps, std::optional<std::size_t> param = {}) {
  std::vector<Step> layouts;
  std::ranges::copy_if(steps, std::back_inserter(layouts), [&](const Step& step) {
    return step.layout && step.layout->param == param.value_or(step.layout->param);
  });
  return layouts;
}

Function with_serial_loops(Function function) {
  function.body = rewrite(function.body, [](const Stmt& stmt) {
    if (stmt.as<For>() == nullptr) return stmt;
    For loop = *stmt.as<For>();
    loop.kind = LoopKind::Serial;
    return stmt.with(std::move(loop));
  });
  return function;
}

}  // namespace

Kernels::Kernels(Candidates& candidates, const TuneOptions& options)
    : candidates_(candidates),
      options_(options),
      program_(candidates.replay("").function()),
      written_(written_params(program_)),
      cpu_(options.cpu),
      before_(written_.size()) {
  cpu_.safety = candidates.safety();
  for (Tensor& tensor : bench::benchmark_arguments(program_, options.sizes)) {
    if (written_[data_.size()]) before_[data_.size()] = tensor;
    data_.push_back(std::make_shared<Tensor>(std::move(tensor)));
  }
  const bool slow =
      std::ranges::any_of(Space(Schedule(program_), {}, options.sizes, {}).stages(),
                          [](const Stage& stage) { return stage.iterations() > kMostUnscheduledIterations; });
  const Schedule reference =
      candidates.replay(slow ? candidates.guess(Rules::WithoutContractions).script : "");
  expected_ = results_of(compile(reference.function(), {}));
}

std::shared_ptr<Tensor> Kernels::argument(std::size_t param, const std::vector<Step>& layouts) {
  if (layouts.empty()) return data_[param];
  std::string key = std::to_string(param);
  for (const Step& step : layouts) key += step.text;
  if (std::shared_ptr<Tensor> known = laid_out_[key].lock()) return known;
  Arguments alone(data_.size());
  alone[param] = *data_[param];
  const auto made =
      std::make_shared<Tensor>(std::move(bench::laid_out(std::move(alone), layouts, options_.sizes)[param]));
  laid_out_[key] = made;
  return made;
}

Kernels::Kernel Kernels::compile(const Function& function, const std::vector<Step>& steps) {
  Kernel kernel{.layouts = layouts_of(steps)};
  std::vector<void*> params;
  for (std::size_t i = 0; i < data_.size(); ++i)
    params.push_back(kernel.arguments.emplace_back(argument(i, layouts_of(steps, i)))->data());
  std::vector<std::int64_t> sizes;
  for (const Var& size : function.sizes) sizes.push_back(evaluate_size(size, options_.sizes));
  kernel.call = [code = CpuKernel(function, cpu_), params, sizes] { code(params, sizes); };
  return kernel;
}

Arguments Kernels::results_of(const Kernel& kernel) {
  std::vector<Step> layouts = kernel.layouts;
  std::erase_if(layouts, [&](const Step& step) { return !written_[step.layout->param]; });
  Arguments results = bench::laid_out(before_, layouts, options_.sizes);
  for (std::size_t i = 0; i < results.size(); ++i)
    if (written_[i] && results[i].size() > 0)
      std::memcpy(kernel.arguments[i]->data(), results[i].data(), results[i].byte_size());
  kernel.call();
  for (std::size_t i = 0; i < results.size(); ++i)
    if (written_[i]) results[i] = *kernel.arguments[i];
  return bench::laid_back(std::move(results), layouts, options_.sizes);
}

const Kernels::Kernel& Kernels::checked(const std::string& script) {
  if (const auto known = std::ranges::find(kernels_, script, &Kernel::script); known != kernels_.end()) {
    kernels_.splice(kernels_.begin(), kernels_, known);
    return kernels_.front();
  }
  const CheckedScript& proof = candidates_.prove(script);
  if (!proof.proved) throw Unsupported(proof.reason);
  const Schedule schedule = candidates_.replay(script);
  Kernel kernel = compile(schedule.function(), schedule.steps());
  kernel.script = script;
  const Arguments results = results_of(kernel);
  std::optional<std::string> difference = bench::first_error(program_, results, expected_);
  // A long sum in another order may differ by any amount. The proof covers the order, so what is left to
  // check is the code for the schedule's loops.
  if (difference && proof.equivalence != Equivalence::Exact) {
    const Kernel serial = compile(with_serial_loops(schedule.function()), schedule.steps());
    difference = bench::first_error(program_, results, results_of(serial));
  }
  if (difference) throw WrongResult{*difference};
  if (kernels_.size() == kKeptKernels) kernels_.pop_back();
  return kernels_.emplace_front(std::move(kernel));
}

std::vector<bench::Measurement> Kernels::time(const std::vector<std::string>& scripts,
                                              bench::TimingOptions timing, double hopeless) {
  timing.cpu_time = cpu_.threads == 1;
  std::vector<bench::Timer> timers;
  for (const std::string& script : scripts) {
    timers.push_back(bench::host_timer(checked(script).call, timing));
    if (timers.size() > 1 || hopeless <= timing.repetition_seconds) continue;
    if (const double once = timers[0](1); once > hopeless) return {{.median = once, .fastest = once}};
  }
  return bench::measure_together(timers, timing);
}

}  // namespace tirproof::detail::tune
