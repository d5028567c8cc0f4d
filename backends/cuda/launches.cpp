#include "backends/cuda/launches.h"

#include <fmt/format.h>

#include <algorithm>

#include "backends/cuda/architecture.h"
#include "backends/cuda/detail/kernel.h"
#include "support/error.h"

namespace tirproof::detail::cuda {
namespace {

class Planner {
public:
  Planner(const CudaProgram& program, const Arguments& arguments) : program_(program), arguments_(arguments) {
    const Sizes sizes = sizes_of(program.function, arguments);
    for (const Var& size : program.function.sizes) values_[size] = evaluate_size(size, sizes);
    for (std::size_t i = 0; i < arguments.size(); ++i) {
      const Var& scalar = program.function.params[i].scalar;
      if (scalar && !is_float(scalar.type())) values_[scalar] = arguments[i].get_int(0);
    }
    for (const Buffer& buffer : program.temporaries) {
      const std::int64_t size = value_of(element_count(buffer) * bytes(buffer->type), buffer->pos);
      plan.temporary_bytes.push_back(static_cast<std::size_t>(std::max<std::int64_t>(size, 0)));
    }
  }

  void run(const Stmt& stmt) {
    if (const auto* call = stmt.as<Evaluate>()) {
      add_launch(*std::ranges::find(program_.kernels, call->value.name(), &CudaKernel::name));
    } else if (const auto* loop = stmt.as<For>()) {
      const std::int64_t extent = value_of(loop->extent, stmt.pos());
      for (std::int64_t i = 0; i < extent; ++i) {
        values_[loop->var] = i;
        run(loop->body);
      }
    } else if (const auto* branch = stmt.as<If>()) {
      const Stmt& arm = value_of(branch->condition, stmt.pos()) != 0 ? branch->then_body : branch->else_body;
      if (arm) run(arm);
    } else if (const auto* assume = stmt.as<Assume>()) {
      if (folded(assume->condition).is_int(0)) {
        throw InputError(fmt::format("the arguments break `{}`{}", to_string(assume->condition),
                                     assume->assert_message ? ": " + *assume->assert_message : ""),
                         stmt.pos());
      }
    } else {
      for (const Stmt& child : children(stmt)) run(child);
    }
  }

  LaunchPlan plan;

private:
  Expr folded(const Expr& expr) const { return Arith().simplify(substitute(expr, values_)); }

  std::int64_t value_of(const Expr& expr, const SourcePos& pos) const {
    if (const auto value = folded(expr).as_int()) return *value;
    throw Unsupported(fmt::format("the host cannot work out `{}` to launch a kernel", to_string(expr)), pos);
  }

  std::variant<std::size_t, Tensor> argument_for(const Param& wanted, const SourcePos& pos) const {
    const std::vector<Param>& params = program_.function.params;
    for (std::size_t i = 0; i < params.size(); ++i) {
      if (wanted.buffer && params[i].buffer == wanted.buffer) return i;
      if (wanted.scalar && params[i].scalar.same_as(wanted.scalar)) return arguments_[i];
    }
    if (wanted.buffer) {
      const auto temporary = std::ranges::find(program_.temporaries, wanted.buffer);
      return params.size() + static_cast<std::size_t>(temporary - program_.temporaries.begin());
    }
    Tensor scalar(wanted.type(), {});
    scalar.set_int(0, value_of(wanted.scalar, pos));
    return scalar;
  }

  void add_launch(const CudaKernel& kernel) {
    PlannedLaunch launch{.kernel = &kernel};
    for (std::size_t axis = 0; axis < launch.grid.size(); ++axis) {
      const std::int64_t blocks = value_of(kernel.grid[axis], kernel.pos);
      if (blocks < 1) return;
      check_grid_axis(axis, blocks, kernel);
      launch.grid[axis] = static_cast<unsigned>(blocks);
    }
    const std::int64_t dynamic_bytes = value_of(kernel.dynamic_shared_bytes, kernel.pos);
    check_shared_memory(kernel.static_shared_bytes + dynamic_bytes, "at these sizes",
                        Architecture::named(program_.arch), kernel);
    launch.dynamic_shared_bytes = static_cast<std::size_t>(dynamic_bytes);
    for (const Param& param : kernel.arguments) launch.arguments.push_back(argument_for(param, kernel.pos));
    plan.launches.push_back(std::move(launch));
  }

  const CudaProgram& program_;
  const Arguments& arguments_;
  Substitution values_;
};

}  // namespace

CudaLaunch PlannedLaunch::at(std::span<const std::uint64_t> addresses) const {
  CudaLaunch launch{.kernel = kernel->name, .grid = grid, .dynamic_shared_bytes = dynamic_shared_bytes};
  std::ranges::copy(kernel->block, launch.block.begin());
  for (const auto& argument : arguments) {
    const auto* array = std::get_if<std::size_t>(&argument);
    launch.arguments.push_back(
        const_cast<void*>(array != nullptr ? &addresses[*array] : std::get<Tensor>(argument).data()));
  }
  return launch;
}

LaunchPlan plan_launches(const CudaProgram& program, const Arguments& arguments) {
  Planner planner(program, arguments);
  planner.run(program.host);
  return std::move(planner.plan);
}

}  // namespace tirproof::detail::cuda
