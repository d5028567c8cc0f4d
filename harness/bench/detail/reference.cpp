#include "harness/bench/detail/reference.h"

#include <algorithm>

#include "backends/llvm/cpu.h"
#include "harness/bench/detail/baselines.h"
#include "harness/bench/detail/work.h"
#include "ir/core/detail/placement.h"
#include "ir/core/error.h"
#include "ir/core/visit.h"
#include "ir/interp/interpreter.h"

namespace tirproof::detail::bench {

namespace {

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

Tensor converted(Tensor tensor, Type type) {
  if (tensor.type() == type) return tensor;
  Tensor result(type, tensor.shape());
  for (std::int64_t i = 0; i < tensor.size(); ++i) result.set(i, tensor.get(i));
  return result;
}

Arguments typed_for(const Function& program, Arguments arguments) {
  for (std::size_t i = 0; i < arguments.size(); ++i)
    arguments[i] = converted(std::move(arguments[i]), program.params[i].type());
  return arguments;
}

}  // namespace

Arguments reference_results(const Function& program, Arguments arguments) {
  const Function accurate = with_wide_sums(program);
  arguments = typed_for(accurate, std::move(arguments));
  if (Placement(program).kernels().empty()) {
    CpuKernel(accurate, {.contract = false})(arguments);
  } else if (const auto fault = interpret(accurate, arguments)) {
    throw InputError("the program has no right results to check against: " + fault->summary, program.pos);
  }
  return typed_for(program, std::move(arguments));
}

Arguments reference_results(const Contest& contest, Arguments arguments) {
  constexpr double kMostNaiveOperations = 3e8;
  if (!contest.library_sizes || work_of(contest.program, {}).operations <= kMostNaiveOperations)
    return reference_results(contest.program, std::move(arguments));
  // Eigen's baselines take float32, which holds every float16.
  Problem problem{contest.workload == "mm_relu_half" ? "mm_relu" : contest.workload, *contest.library_sizes};
  problem.share = [](std::int64_t count, const Problem::Piece& piece) { piece(0, count); };
  for (Tensor& argument : arguments) {
    argument = converted(std::move(argument), Type::Float32);
    problem.data.push_back(static_cast<float*>(argument.data()));
  }
  const std::function<void()> call = load_baselines()[0].library.prepare(problem);
  if (call) call();
  arguments = typed_for(contest.program, std::move(arguments));
  return call ? std::move(arguments) : reference_results(contest.program, std::move(arguments));
}

}  // namespace tirproof::detail::bench
