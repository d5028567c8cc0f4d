#include "backends/tile/detail/host.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>

#include "backends/tile/detail/op_emitter.h"
#include "ir/core/search.h"
#include "support/error.h"

namespace tirproof::detail::tile {
namespace {

// Upstream's `? {div = N}` promises a multiple; this one is a multiple of every likely N.
constexpr std::int64_t kStrideMultiple = 16;

std::int64_t span_of(const Shape& shape, const Shape& strides) {
  std::int64_t span = 1;
  for (std::size_t d = 0; d < shape.size(); ++d) span += (shape[d] - 1) * strides[d];
  return span;
}

// A stride that is left open steps over everything that the others span. Its value joins the sizes.
Shape choose_strides(const Buffer& buffer, const Shape& shape, Sizes& sizes) {
  const auto is_open = [&](std::size_t d) {
    return !buffer->strides.empty() && buffer->strides[d].op() == Op::Var &&
           !sizes.contains(buffer->strides[d].name());
  };
  const std::vector<Expr> declared = element_strides(buffer);
  Shape strides(shape.size());
  for (std::size_t d = 0; d < shape.size(); ++d)
    strides[d] = is_open(d) ? 0 : evaluate_size(declared[d], sizes);
  for (std::size_t d = shape.size(); d-- > 0;) {
    if (is_open(d)) {
      const std::int64_t span = span_of(shape, strides);
      sizes[buffer->strides[d].name()] = span == 1 ? 1 : (span / kStrideMultiple + 1) * kStrideMultiple;
    }
    strides[d] = evaluate_size(declared[d], sizes);
  }
  return strides;
}

const void* element_at(const Tensor& tensor, std::int64_t index) {
  return static_cast<const char*>(tensor.data()) + index * bytes(tensor.type());
}

void copy_element(Tensor& to, std::int64_t index, const void* element) {
  std::memcpy(static_cast<char*>(to.data()) + index * bytes(to.type()), element, bytes(to.type()));
}

// Strides may make elements of an input share an address, but then they must hold one value.
void lay_out(HostArgument& argument, const Tensor* values) {
  std::vector<bool> taken(argument.memory.size());
  argument.for_each_element([&](std::int64_t element, std::int64_t offset) {
    const void* value = argument.written || values == nullptr ? nullptr : element_at(*values, element);
    const auto size = static_cast<std::size_t>(bytes(argument.memory.type()));
    if (taken[offset] &&
        (value == nullptr || std::memcmp(value, element_at(argument.memory, offset), size) != 0)) {
      throw InputError(fmt::format("with the strides ({}), different elements of {} ({}) share an address",
                                   fmt::join(argument.strides, ", "), argument.buffer->name,
                                   fmt::join(argument.shape, "x")),
                       argument.buffer->pos);
    }
    taken[offset] = true;
    if (value != nullptr) copy_element(argument.memory, offset, value);
  });
}

void check_assertions(const Function& function, const Sizes& sizes) {
  for (const Stmt& item : items_of(function.root().body)) {
    const Assume* assertion = item.as<Assume>();
    if (!assertion || evaluate_size(assertion->condition, sizes) != 0) continue;
    throw InputError(fmt::format("the arguments break `{}`: {}", to_string(assertion->condition),
                                 assertion->assert_message.value_or("it is assumed")),
                     item.pos());
  }
}

std::int64_t block_count(const TileKernel& kernel, const Sizes& sizes) {
  std::int64_t blocks = 1;
  for (const Expr& count : kernel.grid) {
    if (__builtin_mul_overflow(blocks, evaluate_size(count, sizes), &blocks) ||
        blocks > max_value(Type::Int32))
      throw InputError(
          fmt::format("{} needs more than 2^31 - 1 tile blocks; choose larger tiles", kernel.name));
  }
  return blocks;
}

}  // namespace

void HostArgument::for_each_element(const std::function<void(std::int64_t, std::int64_t)>& visit) const {
  Shape index(shape.size());
  for (std::int64_t element = 0, offset = 0;; ++element) {
    visit(element, offset);
    std::size_t d = shape.size();
    for (; d > 0 && ++index[d - 1] == shape[d - 1]; --d) {
      offset -= (shape[d - 1] - 1) * strides[d - 1];
      index[d - 1] = 0;
    }
    if (d == 0) return;
    offset += strides[d - 1];
  }
}

HostLaunch::HostLaunch(const TileProgram& program, const Arguments& given) {
  const std::vector<Param>& params = program.function.params;
  Sizes sizes = sizes_of(program.function, given);
  check_assertions(program.function, sizes);
  const std::vector<Buffer> written = written_buffers(program.function.body);

  for (const TileArgument& wanted : program.arguments) {
    HostArgument& argument = arguments.emplace_back(HostArgument{.buffer = wanted.buffer});
    const auto param = std::ranges::find_if(params, [&](const Param& candidate) {
      return candidate.buffer == wanted.buffer && candidate.scalar.same_as(wanted.scalar);
    });
    if (param != params.end()) argument.param = param - params.begin();
    const Tensor* value = argument.param ? &given[*argument.param] : nullptr;
    if (wanted.buffer) {
      argument.written = std::ranges::count(written, wanted.buffer) > 0;
      argument.shape = shape_at(wanted.buffer, sizes);
      argument.strides = choose_strides(wanted.buffer, argument.shape, sizes);
      argument.memory = Tensor(memory_type(wanted.buffer->type), {span_of(argument.shape, argument.strides)});
      lay_out(argument, value);
    } else {
      argument.memory = value != nullptr ? *value : Tensor(wanted.scalar.type(), {});
      if (value == nullptr) argument.memory.set_int(0, evaluate_size(wanted.scalar, sizes));
    }
  }
  for (const TileKernel& kernel : program.kernels) blocks.push_back(block_count(kernel, sizes));
}

void HostLaunch::copy_results(Arguments& to) const {
  for (const HostArgument& argument : arguments) {
    if (!argument.written || !argument.param) continue;
    argument.for_each_element([&](std::int64_t element, std::int64_t offset) {
      copy_element(to[*argument.param], element, element_at(argument.memory, offset));
    });
  }
}

}  // namespace tirproof::detail::tile
