#include "verify/detail/refute/runner.h"

#include <algorithm>
#include <map>
#include <utility>

namespace tirproof::detail::refute {

using interp::Run;
using interp::RunOptions;
using interp::Slice;

Runner::Runner(const Problem& problem, Side side, const TestInput& test, StepBudget& budget)
    : function_(problem.program(side)),
      side_(side),
      test_(test),
      budget_(budget),
      sizes_(problem.sizes_for(side, test.sizes)) {
  for (const InputRule& rule : test.inputs) layouts_.emplace_back(rule, side, test.sizes);
  plan_ = compile({});
}

std::unique_ptr<Run> Runner::compile(RunOptions options) const {
  constexpr std::int64_t kStepsOfCompiling = 4000;
  budget_.steps -= kStepsOfCompiling;
  interp::Inputs inputs{.sizes = sizes_};
  inputs.element = [this](std::size_t param, std::int64_t index) {
    const std::optional<std::int64_t> source = layouts_[param].to_before(index);
    if (!source) return interp::Value{};
    return draw_element(test_.inputs[param], function_.params[param].type(), test_.seed, param, *source);
  };
  for (std::size_t i = 0; i < test_.inputs.size(); ++i)
    inputs.ranges.push_back(range_of_elements(test_.inputs[i], function_.params[i].type()));
  options.arbitrary_externs = true;
  options.distrusts_assumptions = side_ == Side::After;
  options.deadline = budget_.deadline;
  return std::make_unique<Run>(function_, std::move(inputs), std::move(options));
}

Execution Runner::execute(RunOptions options, Slice* slice) const {
  // A recurrence gains one cell a round, so after this many it takes its whole axis.
  constexpr int kRoundsBeforeWidening = 6;
  constexpr std::int64_t kStepsOfStarting = 100;
  std::int64_t left = options.max_steps > 0 ? options.max_steps : budget_.steps;
  const bool wants_values = slice && !slice->cells.empty();
  options.slice = slice;
  Execution result{.run = compile(options)};
  std::map<const BufferNode*, int> rounds;
  while (left > 0 && !budget_.spent()) {
    result.run->limit_steps(std::min(left, budget_.steps));
    try {
      result.outcome = result.run->execute();
    } catch (const interp::OutOfSteps&) {
      budget_.steps -= result.run->steps();
      return result;
    }
    budget_.steps -= result.run->steps() + kStepsOfStarting;
    left -= result.run->steps() + kStepsOfStarting;
    if (result.outcome.carried) {
      slice->carried.insert(result.outcome.carried);
      result.run = compile(options);
      continue;
    }
    if (result.outcome.fault || result.outcome.wanted.empty() || (!wants_values && result.outcome.reliable)) {
      result.complete = result.outcome.reliable && !result.outcome.fault;
      return result;
    }
    for (const auto& [buffer, cells] : result.outcome.wanted) {
      if (++rounds[buffer] > kRoundsBeforeWidening) slice->cells[buffer].widen(cells);
      slice->cells[buffer].add(cells);
    }
  }
  return result;
}

Slice Runner::slice_of(std::size_t param, const std::vector<std::int64_t>& indices) const {
  Slice slice;
  interp::CellSet& cells = slice.cells[function_.params[param].buffer.get()];
  for (const std::int64_t index : indices)
    cells.add(interp::unflatten(layouts_[param].from_before(index), layouts_[param].shape()));
  return slice;
}

}  // namespace tirproof::detail::refute
