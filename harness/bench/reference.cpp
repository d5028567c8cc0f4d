#include "harness/bench/reference.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "backends/llvm/cpu.h"
#include "harness/bench/detail/libraries.h"
#include "harness/measure/data.h"
#include "harness/measure/work.h"
#include "ir/core/signature.h"
#include "ir/core/visit.h"
#include "ir/gpu/placement.h"
#include "ir/interp/run.h"
#include "support/error.h"

namespace tirproof::detail::bench {

namespace {

constexpr double kMostCompiledOperations = 1e9;
constexpr double kMostInterpretedOperations = 3e7;

InputError no_reference(const Function& program, const Fault& fault) {
  return InputError("the program has no right results to check against: " + fault.summary, program.pos);
}

bool adds_to_itself(const Store& store) {
  return store.value.op() == Op::Add && equal(store.value.arg(0), make_load(store.buffer, store.indices));
}

/// A long sum in 16 bits, taken in order, is further from the truth than any kernel that reorders it.
Function with_wide_sums(Function program) {
  std::vector<Buffer> sums;
  bool has_views = false;
  visit(program.body, [&](const Stmt& stmt) {
    has_views |= stmt.as<Block>() != nullptr && !stmt.as<Block>()->views.empty();
    const auto* store = stmt.as<Store>();
    if (store != nullptr && is_float(store->buffer->type) && bits(store->buffer->type) == 16 &&
        adds_to_itself(*store) && std::ranges::count(sums, store->buffer) == 0)
      sums.push_back(store->buffer);
  });
  if (has_views) return program;
  for (const Buffer& narrow : sums) {
    BufferNode description = *narrow;
    description.type = Type::Float32;
    const Buffer wide = make_buffer(std::move(description));
    program.body = rewrite(program.body, [&](const Stmt& stmt) {
      const auto* store = stmt.as<Store>();
      if (store == nullptr || store->buffer != narrow || !adds_to_itself(*store)) return stmt;
      return stmt.with(Store{wide, store->indices, make_load(wide, store->indices) + store->value.arg(1)});
    });
    program.body = rewrite_exprs(program.body, [&](const Expr& node) {
      return node.op() == Op::Load && node.buffer() == narrow
                 ? cast(narrow->type, make_load(wide, node.args()))
                 : node;
    });
    program.body = replace_buffer(program.body, narrow, wide);
    for (Param& param : program.params) {
      if (param.buffer == narrow) param.buffer = wide;
    }
  }
  return program;
}

/// A lattice over the shape that takes in both ends of each dimension.
std::vector<std::int64_t> lattice(const Shape& shape) {
  constexpr double kPoints = 1024;
  const auto long_axes = std::max<std::ptrdiff_t>(
      std::ranges::count_if(shape, [](std::int64_t extent) { return extent > 1; }), 1);
  std::vector<std::int64_t> indices{0};
  for (const std::int64_t extent : shape) {
    const std::int64_t count =
        std::min<std::int64_t>(extent, std::lround(std::pow(kPoints, 1.0 / static_cast<double>(long_axes))));
    for (const std::int64_t outer : std::exchange(indices, {})) {
      for (std::int64_t i = 0; i < count; ++i)
        indices.push_back(outer * extent + i * (extent - 1) / std::max<std::int64_t>(count - 1, 1));
    }
  }
  return indices;
}

/// The interpreter runs only what the sampled elements depend on, and finds out what that is as it goes.
Reference sampled(const Function& program, Arguments inputs) {
  Reference reference{std::move(inputs)};
  const std::vector<bool> written = written_params(program);
  interp::Slice slice;
  for (std::size_t param = 0; param < written.size(); ++param) {
    const Shape& shape = reference.values[param].shape();
    for (const std::int64_t index : reference.samples.emplace_back(written[param] ? lattice(shape) : Shape{}))
      slice.cells[program.params[param].buffer.get()].add(interp::unflatten(index, shape));
  }
  interp::Run run(program, {sizes_of(program, reference.values), &reference.values}, {.slice = &slice});
  interp::Outcome outcome = run.execute();
  for (int round = 0; !outcome.fault && !outcome.wanted.empty(); ++round, outcome = run.execute()) {
    constexpr int kRoundsBeforeWidening = 6;
    for (const auto& [buffer, cells] : outcome.wanted) {
      if (round >= kRoundsBeforeWidening) slice.cells[buffer].widen(cells);
      slice.cells[buffer].add(cells);
    }
  }
  if (outcome.fault) throw no_reference(program, *outcome.fault);
  for (std::size_t param = 0; param < written.size(); ++param) {
    for (const std::int64_t index : reference.samples[param])
      set_element(reference.values[param], index, run.element(param, index));
  }
  return reference;
}

Reference as_written(const Function& program, Arguments inputs) {
  const double operations = work_of(program, sizes_of(program, inputs)).operations;
  const bool compiled = Placement(program).kernels().empty();
  if (operations > (compiled ? kMostCompiledOperations : kMostInterpretedOperations))
    return sampled(program, std::move(inputs));
  return {reference_results(program, std::move(inputs)),
          std::vector<std::vector<std::int64_t>>(program.params.size())};
}

/// As a share of the element's size plus the typical one.
double largest_difference(const Tensor& given, const Tensor& right, std::vector<std::int64_t> indices) {
  if (indices.empty()) {
    indices.resize(right.size());
    std::iota(indices.begin(), indices.end(), 0);
  }
  std::erase_if(indices, [&](std::int64_t i) { return !std::isfinite(given.get(i) - right.get(i)); });
  double squares = 0, largest = 0;
  for (const std::int64_t i : indices) squares += right.get(i) * right.get(i);
  if (squares == 0) return 0;
  const double typical = std::sqrt(squares / static_cast<double>(indices.size()));
  for (const std::int64_t i : indices)
    largest = std::max(largest, std::abs(given.get(i) - right.get(i)) / (std::abs(right.get(i)) + typical));
  return largest;
}

}  // namespace

Arguments reference_results(const Function& program, Arguments arguments) {
  if (Placement(program).kernels().empty()) {
    CpuKernel(program, {.contract = false})(arguments);
  } else if (const auto fault = interpret(program, arguments)) {
    throw no_reference(program, *fault);
  }
  return arguments;
}

Reference Reference::of(const Function& program, Arguments inputs) {
  const Function accurate = with_wide_sums(program);
  if (accurate.body.same_as(program.body)) return as_written(program, std::move(inputs));
  const Reference rough = as_written(program, inputs);
  Reference reference = as_written(accurate, typed_for(accurate, std::move(inputs)));
  reference.values = typed_for(program, std::move(reference.values));
  for (std::size_t param = 0; param < rough.values.size(); ++param) {
    if (rough.values[param] == reference.values[param]) continue;
    const double off =
        largest_difference(rough.values[param], reference.values[param], reference.samples[param]);
    reference.more_tolerance = std::max(reference.more_tolerance, 2 * off);
  }
  return reference;
}

Reference Reference::of(const BenchGroup& group, Arguments arguments) {
  std::optional<Arguments> results;
  if (group.op && work_of(group.program, {}).operations > kMostCompiledOperations)
    results = results_by_eigen(*group.op, group.program, arguments);
  if (!results) return of(group.program, std::move(arguments));
  return {std::move(*results), std::vector<std::vector<std::int64_t>>(group.program.params.size())};
}

std::optional<std::string> Reference::first_error(const Function& program, const Arguments& results) const {
  // An element that was not sampled is taken to be right.
  Arguments right = values;
  for (std::size_t param = 0; param < samples.size(); ++param) {
    if (samples[param].empty()) continue;
    right[param] = results[param];
    for (const std::int64_t i : samples[param])
      set_element(right[param], i, interp::element_of(values[param], i));
  }
  return bench::first_error(program, results, right, more_tolerance);
}

}  // namespace tirproof::detail::bench
