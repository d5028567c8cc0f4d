#include "harness/sweep/detail/graphs/graph_builder.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

namespace tirproof::detail::sweep {
namespace {

constexpr std::int64_t kSeeds = 1 << 20;

// From a uniform number in [-1, 1).
Real value_from(Type type, double uniform) {
  if (is_float(type)) return std::round(uniform * 16) / 8;
  if (type == Type::Bool) return uniform < 0 ? 0 : 1;
  return std::round((is_signed(type) ? uniform : uniform + 1) * 100);
}

std::size_t wide_rank(const Node* node) {
  std::size_t rank = 0;
  for (std::size_t d = 0; d < node->layout.rank(); ++d)
    rank += node->layout.dynamic[d] || node->layout.shape[d] > 1 ? 1 : 0;
  return rank;
}

}  // namespace

std::int64_t Layout::size() const {
  return std::accumulate(shape.begin(), shape.end(), std::int64_t{1}, std::multiplies());
}

std::string element_text(Type type, bool with_sign) {
  if (is_float(type)) return fmt::format("{}f{}", type == Type::BFloat16 ? "b" : "", bits(type));
  return fmt::format("{}i{}",
                     !with_sign || type == Type::Bool ? ""
                     : is_signed(type)                ? "s"
                                                      : "u",
                     bits(type));
}

std::string literal_text(Type type, Real value) {
  if (type == Type::Bool) return value != 0 ? "true" : "false";
  return is_float(type) ? fmt::format("{:e}", static_cast<double>(value))
                        : std::to_string(std::llround(value));
}

std::string Node::type_text() const {
  std::string extents;
  for (std::size_t d = 0; d < layout.rank(); ++d)
    extents += layout.dynamic[d] ? "?x" : fmt::format("{}x", layout.shape[d]);
  return fmt::format("tensor<{}{}>", extents, element_text(type()));
}

GraphBuilder::GraphBuilder(const Chooser& choose, int most_ops)
    : choose_(choose), wanted_ops_(1 + static_cast<int>(below(most_ops))), seed_(below(kSeeds)) {
  constexpr std::int64_t kMostElements = 600;
  const bool some_dynamic = one_in(5);
  Layout layout;
  for (int rank = one_of({1, 2, 2, 2, 3, 3, 4}); rank > 0; --rank) {
    layout.shape.push_back(std::min(any_extent(), kMostElements / layout.size()));
    layout.dynamic.push_back(some_dynamic && one_in(2));
  }
  input(any_type(), layout);
}

Type GraphBuilder::any_type() {
  using enum Type;
  if (!one_in(2)) return Float32;
  return one_of({Float16, Float16, Float16, BFloat16, BFloat16, Float64, Float64, Int32, Int32, Int8, Int16,
                 Int64, UInt8, UInt16, UInt32, UInt64, Bool});
}

std::int64_t GraphBuilder::any_extent() { return one_of({2, 1, 3, 4, 5, 6, 7, 8, 9, 12, 16, 20, 33}); }

Real GraphBuilder::any_value(Type type) {
  return value_from(type, static_cast<double>((below(32) + 24) % 32) / 16 - 1);
}

Node& GraphBuilder::any_tensor() { return one_in(5) ? nodes_[below(std::ssize(nodes_))] : nodes_.back(); }

std::vector<Node*> GraphBuilder::tensors_where(const std::function<bool(const Node&)>& test) {
  std::vector<Node*> found;
  for (Node& node : nodes_) {
    if (test(node)) found.push_back(&node);
  }
  return found;
}

// The strides are those of some order of the dimensions, with gaps. Past a `?` extent they are `?` too.
std::string GraphBuilder::port_attributes(const Node& node) {
  const Layout& layout = node.layout;
  std::vector<std::string> attributes;
  if (layout.rank() > 0 && one_in(5)) {
    std::vector<std::string> strides(layout.rank());
    const bool column_major = one_in(3);
    std::int64_t stride = one_in(4) ? 2 : 1;
    bool open = false;
    for (std::size_t step = 0; step < layout.rank(); ++step) {
      const std::size_t d = column_major ? step : layout.rank() - 1 - step;
      strides[d] = open ? "?" : std::to_string(stride);
      open = open || layout.dynamic[d] || one_in(8);
      stride = stride * layout.shape[d] + below(4);
    }
    attributes.push_back(fmt::format("nv_tensor_ir.stride = \"({})\"", fmt::join(strides, ",")));
  }
  if (one_in(4)) attributes.emplace_back("nv_tensor_ir.alignment = 16");
  return attributes.empty() ? "" : fmt::format(" {{{}}}", fmt::join(attributes, ", "));
}

Node& GraphBuilder::input(Type type, const Layout& layout) {
  std::int64_t index = 0;
  const auto noise = [&](const Shape&) {
    return Element{value_from(type, noise_at(Noise::Reals, Type::Float64, seed_, inputs_.size(), index++))};
  };
  Node& node = nodes_.emplace_back(
      Node{fmt::format("%in{}", inputs_.size()), layout, Array::build(type, layout.shape, noise)});
  arguments_.push_back(fmt::format("{}: {}{}", node.name, node.type_text(), port_attributes(node)));
  inputs_.push_back(node.array.values());
  return node;
}

std::string GraphBuilder::scalar_input(Type type, Real value) {
  std::string name = fmt::format("%in{}", inputs_.size());
  arguments_.push_back(fmt::format("{}: {}", name, element_text(type)));
  inputs_.push_back(Array{type, {}, {{value}}}.values());
  return name;
}

std::string GraphBuilder::new_name() { return fmt::format("%{}{}", seed_ % 2 == 0 ? "t" : "", names_++); }

Node& GraphBuilder::define(Layout layout, Array array) {
  return nodes_.emplace_back(Node{new_name(), std::move(layout), std::move(array)});
}

void GraphBuilder::add_op(std::string_view results, std::string_view name, std::string_view text) {
  ops_.emplace_back(name);
  body_ += fmt::format("  {} = {}{}{}{}\n", results, one_in(6) ? "nv_tensor_ir." : "", name,
                       text.starts_with('(') ? "" : " ", text);
}

void GraphBuilder::add_op(const Node& result, std::string_view name, const std::vector<Node*>& operands,
                          std::string_view text, std::string_view attributes) {
  std::vector<std::string> names;
  std::vector<std::string> types;
  for (Node* operand : operands) {
    operand->used = true;
    names.push_back(operand->name);
    types.push_back(operand->type_text());
  }
  if (!one_in(5)) return add_op(result.name, name, text);
  ops_.emplace_back(name);
  body_ += fmt::format("  {} = \"nv_tensor_ir.{}\"({}){} : ({}) -> {}\n", result.name, name,
                       fmt::join(names, ", "), attributes.empty() ? "" : fmt::format(" <{{{}}}>", attributes),
                       fmt::join(types, ", "), result.type_text());
}

// The heuristic would cover such small tensors with one tile, so most cases choose their own.
FuseOptions GraphBuilder::any_options(const std::vector<Node*>& results) {
  FuseOptions options{.allow_split = true};
  if (below(4) == 0) return options;
  for (std::size_t d = wide_rank(*std::ranges::max_element(results, {}, wide_rank)); d > 0; --d)
    options.tile_sizes.push_back(one_of({4, 2, 8, 4, 1, 8, 16}));
  options.reduction_tile_size = one_of({4, 2, 8, 16, 1, 32});
  options.keep_order = one_in(6);
  return options;
}

GraphCase GraphBuilder::finish() {
  const std::vector<Node*> results =
      tensors_where([&](const Node& node) { return !node.used || one_in(24); });
  GraphCase drawn{.options = any_options(results), .ops = ops_, .inputs = inputs_};
  std::vector<std::string> ports;
  std::vector<std::string> names;
  std::vector<std::string> types;
  for (const Node* result : results) {
    ports.push_back(result->type_text() + port_attributes(*result));
    names.push_back(result->name);
    types.push_back(result->type_text());
    drawn.expected.push_back(result->array.values());
    drawn.tolerances.push_back(result->array.tolerances());
  }
  drawn.text = fmt::format("nv_tensor_ir.graph @random(\n    {})\n    -> ({}) {{\n{}  results {} : {}\n}}\n",
                           fmt::join(arguments_, ",\n    "), fmt::join(ports, ", "), body_,
                           fmt::join(names, ", "), fmt::join(types, ", "));
  return drawn;
}

}  // namespace tirproof::detail::sweep
