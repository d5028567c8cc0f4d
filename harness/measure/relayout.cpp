#include "harness/measure/relayout.h"

#include <algorithm>
#include <array>

#include "backends/llvm/cpu.h"
#include "ir/core/visit.h"
#include "support/error.h"

namespace tirproof::detail::bench {

std::function<void(Tensor&, Tensor&)> Relayout::copier(Direction direction) const {
  const auto buffer = [&](const char* name, const Shape& shape) {
    return make_buffer({.name = name, .type = type, .shape = {shape.begin(), shape.end()}});
  };
  const Buffer old_buffer = buffer("old_layout", old_shape);
  const Buffer new_buffer = buffer("new_layout", new_shape);
  Stmt body(direction == Direction::Out ? Store{new_buffer, map.outputs, make_load(old_buffer, map.inputs)}
                                        : Store{old_buffer, map.inputs, make_load(new_buffer, map.outputs)});
  for (std::size_t axis = old_shape.size(); axis-- > 0;) {
    const Var& var = map.inputs[axis];
    body = Stmt(For{.var = var,
                    .min = make_int(0, var.type()),
                    .extent = make_int(old_shape[axis], var.type()),
                    .step = make_int(1, var.type()),
                    .body = body});
  }
  const Function copy{.params = {{old_buffer}, {new_buffer}},
                      .body = Stmt(Block{.name = "root", .body = body})};
  return [*this, kernel = CpuKernel(copy, {.threads = 1})](Tensor& old_layout, Tensor& new_layout) {
    if (old_layout.shape() != old_shape || new_layout.shape() != new_shape || old_layout.type() != type ||
        new_layout.type() != type)
      throw InputError("an argument that is laid out anew must have its parameter's type and shape");
    kernel(std::array{old_layout.data(), new_layout.data()});
  };
}

std::vector<Relayout> relayouts_of(const std::vector<Step>& steps, const Sizes& sizes) {
  std::vector<Relayout> all;
  for (const Step& step : steps) {
    if (!step.layout) continue;
    const auto& [param, map] = *step.layout;
    auto relayout = std::ranges::find(all, param, &Relayout::param);
    if (relayout == all.end()) {
      const Buffer& old_buffer = step.before.params[param].buffer;
      relayout = all.insert(
          all.end(), {param, old_buffer->type, shape_at(old_buffer, sizes), {}, {map.inputs, map.inputs}});
    }
    Substitution values;
    for (const Var& size : step.before.sizes)
      if (sizes.contains(size.name())) values[size] = evaluate_size(size, sizes);
    relayout->map.outputs = substitute(map(relayout->map.outputs), values);
    relayout->new_shape = shape_at(step.after.params[param].buffer, sizes);
  }
  return all;
}

}  // namespace tirproof::detail::bench
