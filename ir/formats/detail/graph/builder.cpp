#include "ir/formats/detail/graph/builder.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <utility>

#include "ir/arith/regions.h"
#include "ir/formats/detail/graph/literals.h"
#include "ir/gpu/tile_kernel.h"
#include "support/error.h"

namespace tirproof::detail::graph {
namespace {

// `%r` stands for `%r#0`.
std::string key_of(const ValueName& name) {
  return name.text.ends_with("#0") ? name.text.substr(0, name.text.size() - 2) : name.text;
}

std::string identifier(const ValueName& name) {
  std::string text = name.text;
  std::ranges::replace_if(text, [](char c) { return c == '#' || c == '.' || c == '-' || c == '$'; }, '_');
  const bool like_result = text.size() > 6 && text.starts_with("result") &&
                           text.find_first_not_of("0123456789", 6) == std::string::npos;
  return like_result ? text + "_" : text;
}

std::string temporary_name(const TypedOp& op, std::size_t result) {
  const std::string name = identifier(op.syntax.results[result]);
  return name[0] >= '0' && name[0] <= '9' ? fmt::format("{}_{}", op.syntax.name, name) : name;
}

// Taken from the smallest stride up, each must step over all that the smaller ones span.
bool may_overlap(const TypeSyntax& type, const std::vector<std::int64_t>& strides) {
  std::vector<std::pair<std::int64_t, std::int64_t>> steps;
  for (std::size_t d = 0; d < strides.size(); ++d) {
    if (strides[d] != kDynamic && type.shape[d] > 1) steps.emplace_back(strides[d], type.shape[d]);
  }
  std::ranges::sort(steps);
  std::int64_t last_offset = 0;
  for (const auto& [stride, extent] : steps) {
    if (stride <= last_offset) return true;
    last_offset += stride * (extent - 1);
  }
  return false;
}

std::vector<Expr> declared_strides(const Port& port, const BufferNode& buffer, bool written, Type index) {
  const Literal* literal = port.attributes.find("stride");
  if (!literal) return {};
  const std::vector<std::int64_t> strides = strides_of(*literal);
  if (strides.size() != buffer.rank()) {
    throw InputError(
        fmt::format("{} needs {} strides, not {}", port.type.text(), buffer.rank(), strides.size()),
        literal->pos);
  }
  std::vector<Expr> result;
  for (std::size_t d = 0; d < strides.size(); ++d) {
    if (strides[d] == 0 && port.type.shape[d] != 1) {
      throw InputError("only an extent of 1 may have stride 0; declare it so, and broadcast it",
                       literal->pos);
    }
    result.push_back(strides[d] == kDynamic ? make_var(fmt::format("{}_stride{}", buffer.name, d), index)
                                            : make_int(std::max<std::int64_t>(strides[d], 1), index));
  }
  if (written && may_overlap(port.type, strides)) {
    throw InputError("with these strides, elements of the result may share an address", literal->pos);
  }
  return result;
}

// A `?` under a larger fixed stride, as in rows at a fixed pitch, must leave the elements apart.
std::vector<Expr> pitch_conditions(const BufferNode& buffer) {
  std::vector<std::pair<std::int64_t, Expr>> steps;
  for (std::size_t d = 0; d < buffer.strides.size(); ++d) {
    if (buffer.strides[d].as_int() && !buffer.shape[d].is_int(1))
      steps.emplace_back(buffer.strides[d].int_value(), buffer.shape[d]);
  }
  std::ranges::stable_sort(steps, {}, [](const auto& step) { return step.first; });
  std::vector<Expr> conditions;
  std::int64_t last_offset = 0;
  for (std::size_t i = 0; i + 1 < steps.size(); ++i) {
    const auto& [stride, extent] = steps[i];
    const std::int64_t most = (steps[i + 1].first - 1 - last_offset) / stride + 1;
    if (most < 2 || extent.as_int() > most) break;
    if (!extent.as_int()) conditions.push_back(le(extent, make_int(most, extent.type())));
    last_offset += stride * (extent.as_int().value_or(most) - 1);
  }
  return conditions;
}

Buffer parameter_buffer(const Port& port, BufferNode buffer, bool written, Type index) {
  buffer.pos = port.type.pos;
  buffer.strides = declared_strides(port, buffer, written, index);
  if (const Literal* literal = port.attributes.find("alignment")) {
    constexpr std::int64_t kLargest = 1 << 30;
    const std::int64_t alignment = integer_of(*literal);
    if (alignment < 1 || alignment > kLargest ||
        !std::has_single_bit(static_cast<std::uint64_t>(alignment))) {
      throw InputError("an alignment is a power of two, in bytes", literal->pos);
    }
    buffer.alignment = static_cast<int>(alignment);
  }
  return make_buffer(std::move(buffer));
}

std::string shape_text(const std::vector<Expr>& shape) {
  std::string text;
  for (const Expr& extent : shape)
    text += (text.empty() ? "" : "x") + (extent.as_int() ? to_string(extent) : "?");
  return shape.empty() ? "of rank 0" : text;
}

}  // namespace

void TypedOp::fail(const std::string& cause) const {
  throw InputError(fmt::format("{}: {}", syntax.name, cause), syntax.pos);
}

void TypedOp::require_operands(std::size_t count) const {
  if (operands.size() == count) return;
  fail(fmt::format("it takes {} operand{}, but has {}", count, count == 1 ? "" : "s", operands.size()));
}

const Value& TypedOp::tensor(std::size_t operand) const {
  if (operand >= operands.size()) fail("an operand is missing");
  if (operands[operand].buffer) return operands[operand];
  fail(fmt::format("%{} is a scalar; `splat` makes a tensor of it", syntax.operands[operand].text));
}

const TypeSyntax& TypedOp::result() const {
  if (results.size() != 1 || !results[0].is_tensor) fail("it has one result, which is a tensor");
  return results[0];
}

std::size_t TypedOp::dimension(const Literal& literal, std::size_t rank) const {
  const std::int64_t value = integer_of(literal);
  if (value >= 0 && static_cast<std::size_t>(value) < rank) return value;
  throw InputError(fmt::format("{}: a tensor of rank {} has no dimension {}", syntax.name, rank, value),
                   literal.pos);
}

Builder::Builder(const GraphSyntax& graph, Extents& extents)
    : graph_(graph), extents_(extents), results_(graph.results.size()) {
  for (const Port& port : graph.op.arguments) declare_argument(port);
  const std::vector<ValueName>& names = graph.op.body.back().operands;
  for (std::size_t i = 0; i < std::min(names.size(), results_.size()); ++i)
    returned_.emplace(key_of(names[i]), i);
}

void Builder::declare_argument(const Port& port) {
  Value value{.type = port.type};
  const std::string name = identifier(port.name);
  if (port.type.is_tensor) {
    BufferNode buffer{.name = name, .type = element_type(port.type)};
    for (const std::int64_t extent : port.type.shape) {
      buffer.shape.push_back(extent == kDynamic ? extents_.unknown() : extents_.constant(extent));
    }
    value.buffer = parameter_buffer(port, std::move(buffer), false, extents_.type());
  } else {
    value.scalar =
        port.type.element == "index" ? extents_.argument(name) : make_var(name, scalar_type(port.type));
  }
  arguments_.push_back({value.buffer, value.scalar});
  bind(port.name, std::move(value));
}

void Builder::bind(const ValueName& name, Value value) {
  if (values_.emplace(key_of(name), std::move(value)).second) return;
  throw InputError(fmt::format("%{} is already defined", name.text), name.pos);
}

const Value& Builder::find(const ValueName& name) const {
  const auto found = values_.find(key_of(name));
  if (found == values_.end()) throw InputError(fmt::format("%{} is not defined above", name.text), name.pos);
  return found->second;
}

void Builder::require(const TypedOp& op, const Expr& condition, const std::string& otherwise) {
  if (condition.is_int(0)) op.fail(otherwise);
  if (condition.is_int(1)) return;
  assertions_.emplace_back(Assume{condition, fmt::format("{}: {}", op.syntax.name, otherwise)},
                           op.syntax.pos);
}

std::vector<Expr> Builder::fit(const TypedOp& op, const TypeSyntax& declared, Type element,
                               std::vector<Expr> shape) {
  const std::string mismatch = fmt::format("the result is {} {}, but is declared as {}", to_string(element),
                                           shape_text(shape), declared.text());
  if (declared.shape.size() != shape.size() || element_type(declared) != element) op.fail(mismatch);
  for (std::size_t d = 0; d < shape.size(); ++d) {
    shape[d] = extents_.simplify(shape[d]);
    if (declared.shape[d] == kDynamic) continue;
    const Expr extent = extents_.constant(declared.shape[d]);
    require(op, extents_.equate(shape[d], extent), mismatch);
    shape[d] = extent;
  }
  return shape;
}

Buffer Builder::result_buffer(std::size_t index, Type element, std::vector<Expr> shape) {
  BufferNode buffer{.name = fmt::format("result{}", index), .type = element, .shape = std::move(shape)};
  return results_[index] = parameter_buffer(graph_.results[index], std::move(buffer), true, extents_.type());
}

Buffer Builder::define(const TypedOp& op, std::size_t result, Type element, std::vector<Expr> shape,
                       Expr fill) {
  const TypeSyntax& declared = op.results[result];
  const ValueName& name = op.syntax.results[result];
  if (!declared.is_tensor) op.fail("its result is a tensor");
  shape = fit(op, declared, element, std::move(shape));
  const auto returned = returned_.find(key_of(name));
  Buffer buffer;
  if (returned != returned_.end() && graph_.results[returned->second].type.text() == declared.text()) {
    buffer = result_buffer(returned->second, element, std::move(shape));
  } else {
    buffer = temporaries_.emplace_back(make_buffer(
        {.name = temporary_name(op, result), .type = element, .shape = std::move(shape), .pos = name.pos}));
  }
  bind(name, {declared, buffer, std::move(fill)});
  return buffer;
}

void Builder::define_scalar(const TypedOp& op, Expr value) {
  bind(op.syntax.results[0], {.type = op.results[0], .scalar = std::move(value)});
}

Buffer Builder::temporary(const TypedOp& op, std::string_view role, Type element, std::vector<Expr> shape) {
  return temporaries_.emplace_back(make_buffer({.name = fmt::format("{}_{}", temporary_name(op, 0), role),
                                                .type = element,
                                                .shape = std::move(shape),
                                                .pos = op.syntax.pos}));
}

void Builder::compute(const TypedOp& op, const Buffer& out,
                      const std::function<Expr(const Indices&)>& value) {
  fold(op, out, {}, [&](const Indices& at, const Indices&) {
    return Fold{.update = Stmt(Store{out, at, value(at)}, op.syntax.pos)};
  });
}

void Builder::fold(const TypedOp& op, const Buffer& out, const std::vector<Expr>& along,
                   const FoldBody& body) {
  Block block{.name = op.syntax.results.empty() ? out->name : temporary_name(op, 0)};
  if (out->name.starts_with(block.name + "_")) block.name = out->name;
  const auto add_axes = [&](const std::vector<Expr>& extents, AxisKind kind, char letter) {
    Indices iterators;
    for (const Expr& extent : extents) {
      const std::string name = fmt::format("{}{}", letter, iterators.size());
      iterators.push_back(make_var("v_" + name, extents_.type()));
      block.axes.push_back({iterators.back(), kind, {0, extent}, make_var(name, extents_.type())});
    }
    return iterators;
  };
  const Indices at = add_axes(out->shape, AxisKind::Spatial, 'i');
  Fold parts = body(at, add_axes(along, AxisKind::Reduce, 'k'));
  block.init = std::move(parts.init);
  block.body = std::move(parts.update);
  block = with_inferred_regions(std::move(block));

  Stmt nest(block, op.syntax.pos);
  for (auto axis = block.axes.rbegin(); axis != block.axes.rend(); ++axis) {
    nest = Stmt(For{.var = axis->binding, .extent = axis->domain.extent, .body = nest}, op.syntax.pos);
  }
  blocks_.push_back(std::move(nest));
}

void Builder::collect_sizes(Function& function) const {
  ExprMap<bool> seen;
  const auto add_sizes = [&](const Buffer& buffer) {
    for (const Expr& extent : buffer->shape) {
      for (const Var& size : free_vars(extent)) {
        if (seen.emplace(size, true).second) function.sizes.push_back(size);
      }
    }
  };
  for (const Param& param : function.params) {
    if (param.buffer) add_sizes(param.buffer);
  }
  for (const Buffer& buffer : temporaries_) add_sizes(buffer);
}

Function Builder::finish(const TypedOp& op) {
  if (op.operands.size() != results_.size()) {
    op.fail(fmt::format("the graph declares {} results, but gives {}", results_.size(), op.operands.size()));
  }
  Function function{.name = graph_.name, .params = arguments_, .pos = graph_.op.pos};
  for (std::size_t i = 0; i < results_.size(); ++i) {
    const Value& value = op.tensor(i);
    const TypeSyntax& declared = graph_.results[i].type;
    if (declared.text() != value.type.text()) {
      op.fail(fmt::format("%{} is {}, but the graph declares {}", op.syntax.operands[i].text,
                          value.type.text(), declared.text()));
    }
    if (!results_[i]) {
      compute(op, result_buffer(i, value.buffer->type, value.shape()),
              [&](const Indices& at) { return value.at(at); });
    }
    function.params.push_back({.buffer = results_[i]});
  }
  collect_sizes(function);
  // It is the caller's promise, as the strides are.
  for (const Param& param : function.params) {
    for (const Expr& condition : param.buffer ? pitch_conditions(*param.buffer) : std::vector<Expr>())
      assertions_.emplace_back(Assume{condition}, param.buffer->pos);
  }
  set_attribute(function.attributes, "noalias", {.scalar = make_bool(true)});
  set_attribute(function.attributes, std::string(kGraphAttribute), {.scalar = make_bool(true)});
  if (const Literal* sizes = graph_.op.attributes.find(kTileSizeAttribute)) {
    Attribute list{.kind = Attribute::Kind::List};
    for (const std::int64_t size : integers_of(*sizes)) list.items.push_back({.scalar = size});
    set_attribute(function.attributes, std::string(kTileSizeAttribute), std::move(list));
  }
  blocks_.insert(blocks_.begin(), assertions_.begin(), assertions_.end());
  function.body =
      Stmt(Block{.name = "root", .allocations = temporaries_, .body = make_sequence(blocks_)}, function.pos);
  return function;
}

}  // namespace tirproof::detail::graph
