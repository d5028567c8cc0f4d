// How each kind of op is added to a random graph. One that does not fit its operand adds nothing.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "harness/sweep/detail/graphs/graph_builder.h"

namespace tirproof::detail::sweep {
namespace {

constexpr std::int64_t kMostElements = 1500;

std::string arrow(const Node& from, const Node& to) {
  return fmt::format("{} -> {}", from.type_text(), to.type_text());
}
std::string list(const Shape& numbers) { return fmt::format("[{}]", fmt::join(numbers, ", ")); }
std::string array(const Shape& numbers) { return fmt::format("array<i64: {}>", fmt::join(numbers, ", ")); }
bool is_static(const Layout& layout) { return std::ranges::count(layout.dynamic, true) == 0; }

Node& define(GraphBuilder& graph, Type type, const Layout& layout,
             const std::function<Element(const Shape&)>& element) {
  return graph.define(layout, Array::build(type, layout.shape, element));
}

// One `dim` for each `?` of `like`.
std::string dynamic_dims(GraphBuilder& graph, const Node& like) {
  std::vector<std::string> names;
  for (std::size_t d = 0; d < like.layout.rank(); ++d) {
    if (!like.layout.dynamic[d]) continue;
    names.push_back(graph.new_name());
    graph.add_op(names.back(), "dim", fmt::format("{} dimension = {} : {}", like.name, d, like.type_text()));
  }
  return names.empty() ? "" : fmt::format(" dynamic_dims({})", fmt::join(names, ", "));
}

Node& filled(GraphBuilder& graph, Type type, const Node& like) {
  const Layout& layout = like.layout;
  const Real value = graph.any_value(type);
  const std::int64_t kind = graph.below(3);
  if (kind == 0 && is_static(layout)) {
    Node& out = define(graph, type, layout, [&](const Shape&) { return Element{value}; });
    const std::string literal = fmt::format("dense<{}> : {}", literal_text(type, value), out.type_text());
    graph.add_op(out, "constant", {}, literal, "value = " + literal);
    return out;
  }
  const std::string extents = dynamic_dims(graph, like);
  if (kind == 1 && type != Type::Bool) {
    const std::int64_t along = graph.below(std::ssize(layout.shape));
    Node& out = define(graph, type, layout, [&](const Shape& at) {
      return convert(Type::Int64, type, {static_cast<Real>(at[along])});
    });
    graph.add_op(out.name, "iota", fmt::format("dimension = {}{} : {}", along, extents, out.type_text()));
    return out;
  }
  const std::string scalar = graph.scalar_input(type, value);
  Node& out = define(graph, type, layout, [&](const Shape&) { return Element{value}; });
  graph.add_op(out.name, "splat", fmt::format("{}{} : {}", scalar, extents, out.type_text()));
  return out;
}

Node& broadcast(GraphBuilder& graph, Node& a, const Layout& layout, const std::string& extents = {}) {
  Node& out = define(graph, a.type(), layout, [&](const Shape& at) { return a.array.at(at); });
  a.used = true;
  graph.add_op(out.name, "broadcast", fmt::format("{}{} : {}", a.name, extents, arrow(a, out)));
  return out;
}

bool grows_to(const Layout& small, const Layout& large) {
  if (small.rank() != large.rank() || small == large) return false;
  for (std::size_t d = 0; d < small.rank(); ++d) {
    const bool same = small.shape[d] == large.shape[d] && small.dynamic[d] == large.dynamic[d];
    if (!same && (small.shape[d] != 1 || small.dynamic[d])) return false;
  }
  return true;
}

// Another operand for an op that has yet to be added: an earlier tensor, a broadcast, a filled one or an
// input.
Node& partner(GraphBuilder& graph, Type type, const Node& like) {
  const bool room = graph.ops_left() >= 2 + std::ranges::count(like.layout.dynamic, true);
  const std::int64_t kind = graph.below(6);
  const auto known = graph.tensors_where([&](const Node& node) {
    return node.type() == type && &node != &like &&
           (node.layout == like.layout || (room && grows_to(node.layout, like.layout)));
  });
  Node* found = kind >= 2 && !known.empty() ? known[graph.below(std::ssize(known))] : nullptr;
  if (found == nullptr && room && kind % 2 == 1) {
    if (kind == 1) return filled(graph, type, like);
    Layout thin = like.layout;
    const std::int64_t d = graph.below(std::ssize(thin.shape));
    thin.shape[d] = 1;
    thin.dynamic[d] = false;
    found = &graph.input(type, thin);
  }
  if (found == nullptr) return graph.input(type, like.layout);
  return found->layout == like.layout ? *found
                                      : broadcast(graph, *found, like.layout, dynamic_dims(graph, like));
}

bool takes(GraphBuilder& graph, const PointwiseOp& op, const Node& a) {
  if (op.takes == Operands::Truths || a.type() == Type::Bool)
    return op.takes == Operands::Truths && a.type() == Type::Bool;
  if (op.takes == Operands::Numbers || !is_float(a.type())) return op.takes == Operands::Numbers;
  // NaN should occur, but not hide everything.
  const auto negative = [](const Element& element) { return element.value < 0; };
  return op.takes == Operands::Floats || std::ranges::none_of(a.array.elements, negative) || graph.one_in(3);
}

void add_pointwise(GraphBuilder& graph, Node& a) {
  std::vector<const PointwiseOp*> ops;
  const int arity = graph.one_in(2) ? 2 : 1;
  for (const PointwiseOp& op : pointwise_ops()) {
    if (op.arity == arity && takes(graph, op, a)) ops.push_back(&op);
  }
  const PointwiseOp& op = *ops[graph.below(std::ssize(ops))];
  Node* b = arity == 2 ? &partner(graph, a.type(), a) : nullptr;
  const bool has_beta = op.name == "softplus_fwd" || op.name == "swish_fwd" || op.name == "elu_fwd";
  const Real beta = has_beta ? graph.one_of({1.0, 0.5, 1.5}) : 1;
  const Node& out = define(graph, a.type(), a.layout, [&](const Shape& at) {
    return apply(op, a.type(), a.array.at(at), b != nullptr ? b->array.at(at) : Element{beta});
  });
  const std::string type = out.type_text();
  if (b != nullptr) {
    const std::string types = op.name == "pow" ? fmt::format("({0}, {0}) -> {0}", type) : type;
    return graph.add_op(out, op.name, {&a, b}, fmt::format("{}, {} : {}", a.name, b->name, types));
  }
  const std::string attribute =
      has_beta ? fmt::format("beta = {} : f32", literal_text(Type::Float32, beta)) : "";
  graph.add_op(out, op.name, {&a},
               fmt::format("{}{} : {}", has_beta ? "<" + attribute + "> " : "", a.name, type), attribute);
}

void add_comparison(GraphBuilder& graph, Node& a) {
  std::string predicate = graph.one_of({"lt", "le", "gt", "ge", "eq", "ne"});
  if (is_float(a.type())) predicate = graph.one_of({"o", "u"}) + predicate;
  if (predicate == "ne") predicate = "neq";
  Node& b = partner(graph, a.type(), a);
  const Node& out = define(graph, Type::Bool, a.layout, [&](const Shape& at) {
    return compare(predicate, a.array.at(at), b.array.at(at));
  });
  a.used = b.used = true;
  graph.add_op(out.name, "cmp", fmt::format("{} {} {} : {}", a.name, predicate, b.name, a.type_text()));
}

void add_selection(GraphBuilder& graph, Node& a) {
  Node& condition = a.type() == Type::Bool ? a : partner(graph, Type::Bool, a);
  Node& first = a.type() == Type::Bool ? partner(graph, graph.any_type(), a) : a;
  Node& second = partner(graph, first.type(), first);
  const Node& out = define(graph, first.type(), a.layout, [&](const Shape& at) {
    const Element& holds = condition.array.at(at);
    return holds.tolerance != 0 ? holds : (holds.value != 0 ? first : second).array.at(at);
  });
  graph.add_op(out, "binary_select", {&condition, &first, &second},
               fmt::format("{}, {}, {} : {}", condition.name, first.name, second.name, out.type_text()));
}

void add_conversion(GraphBuilder& graph, Node& a) {
  const Type type = graph.any_type();
  Array values = Array::build(type, a.layout.shape,
                              [&](const Shape& at) { return convert(a.type(), type, a.array.at(at)); });
  const auto undefined = [](const Element& element) { return element.tolerance != 0; };
  if (type == a.type() || (is_integer(type) && std::ranges::any_of(values.elements, undefined))) return;
  const Node& out = graph.define(a.layout, std::move(values));
  graph.add_op(out, "convert", {&a}, fmt::format("{} : {}", a.name, arrow(a, out)));
}

void add_broadcast(GraphBuilder& graph, Node& a) {
  Layout layout = a.layout;
  for (std::size_t d = 0; d < layout.rank(); ++d) {
    if (layout.shape[d] == 1 && !layout.dynamic[d]) layout.shape[d] = graph.any_extent();
  }
  if (layout != a.layout && layout.size() <= kMostElements) broadcast(graph, a, layout);
}

void add_transpose(GraphBuilder& graph, Node& a) {
  Shape order(a.layout.rank());
  std::iota(order.begin(), order.end(), 0);
  for (std::int64_t d = std::ssize(order); d > 1; --d) std::swap(order[d - 1], order[graph.below(d)]);
  if (std::ranges::is_sorted(order)) return;
  Layout layout;
  for (const std::int64_t d : order) {
    layout.shape.push_back(a.layout.shape[d]);
    layout.dynamic.push_back(a.layout.dynamic[d]);
  }
  const Node& out = define(graph, a.type(), layout, [&](const Shape& at) {
    Shape from(at.size());
    for (std::size_t d = 0; d < at.size(); ++d) from[order[d]] = at[d];
    return a.array.at(from);
  });
  graph.add_op(out, "transpose", {&a},
               fmt::format("{} permutation = {} : {}", a.name, list(order), arrow(a, out)),
               "permutation = " + array(order));
}

void add_slice(GraphBuilder& graph, Node& a) {
  Shape starts;
  Shape limits;
  Shape steps;
  Layout layout{.dynamic = std::vector<bool>(a.layout.rank())};
  for (const std::int64_t extent : a.layout.shape) {
    starts.push_back(graph.below((extent + 2) / 3));
    limits.push_back(extent - graph.below((extent + 2) / 3));
    steps.push_back(graph.one_of({1, 1, 2, 3}));
    layout.shape.push_back((limits.back() - starts.back() + steps.back() - 1) / steps.back());
  }
  const Node& out = define(graph, a.type(), layout, [&](Shape at) {
    for (std::size_t d = 0; d < at.size(); ++d) at[d] = starts[d] + at[d] * steps[d];
    return a.array.at(at);
  });
  graph.add_op(
      out, "slice", {&a},
      fmt::format("{} starts = {} limits = {} strides = {} : {}", a.name, list(starts), list(limits),
                  list(steps), arrow(a, out)),
      fmt::format("starts = {}, limits = {}, strides = {}", array(starts), array(limits), array(steps)));
}

// Any factors of the size, in any order. The `?` extents together become part of one dimension.
void add_reshape(GraphBuilder& graph, Node& a) {
  const auto rank = graph.one_of<std::size_t>({2, 1, 2, 3, 3, 4});
  Layout layout{Shape(rank, 1), std::vector<bool>(rank)};
  const std::int64_t open = graph.below(std::ssize(layout.shape));
  for (std::size_t d = 0; d < a.layout.rank(); ++d) {
    std::int64_t rest = a.layout.shape[d];
    if (a.layout.dynamic[d]) {
      layout.shape[open] *= std::exchange(rest, 1);
      layout.dynamic[open] = true;
    }
    for (std::int64_t factor = 2; rest > 1; ++factor) {
      for (; rest % factor == 0; rest /= factor)
        layout.shape[graph.below(std::ssize(layout.shape))] *= factor;
    }
  }
  if (layout == a.layout) return;
  const Node& out = graph.define(layout, {a.type(), layout.shape, a.array.elements});
  graph.add_op(out, "reshape", {&a}, fmt::format("{} : {}", a.name, arrow(a, out)));
}

void add_concatenation(GraphBuilder& graph, Node& a) {
  if (a.layout.size() * 3 > kMostElements) return;
  const std::int64_t along = graph.below(std::ssize(a.layout.shape));
  std::vector<Node*> parts{&a};
  for (int more = graph.one_of({1, 1, 2}); more > 0; --more) {
    Layout layout = a.layout;
    layout.shape[along] = 1 + graph.below(layout.shape[along]);
    Node& part = graph.one_in(2)   ? partner(graph, a.type(), a)
                 : graph.one_in(4) ? a
                                   : graph.input(a.type(), layout);
    parts.insert(graph.one_in(2) ? parts.begin() : parts.end(), &part);
  }
  Layout layout = a.layout;
  layout.shape[along] = 0;
  std::vector<std::string> names;
  std::vector<std::string> types;
  for (const Node* part : parts) {
    layout.shape[along] += part->layout.shape[along];
    names.push_back(part->name);
    types.push_back(part->type_text());
  }
  const Node& out = define(graph, a.type(), layout, [&](Shape at) {
    auto part = parts.begin();
    for (; at[along] >= (*part)->layout.shape[along]; ++part) at[along] -= (*part)->layout.shape[along];
    return (*part)->array.at(at);
  });
  graph.add_op(out, "concatenate", parts,
               fmt::format("{} dimension = {} : ({}) -> {}", fmt::join(names, ", "), along,
                           fmt::join(types, ", "), out.type_text()),
               fmt::format("dimension = {} : i64", along));
}

// Some dimensions of a tensor, and the terms of each element that is left.
struct Reduction {
  Shape dimensions;
  Layout kept;
  Shape folded;

  Reduction(GraphBuilder& graph, const Layout& layout) : kept(layout), folded(layout.rank(), 1) {
    const std::int64_t surely = graph.below(std::ssize(folded));
    for (std::int64_t d = 0; d < std::ssize(folded); ++d) {
      if (d != surely && !graph.one_in(5)) continue;
      dimensions.push_back(d);
      folded[d] = std::exchange(kept.shape[d], 1);
      kept.dynamic[d] = false;
    }
  }

  std::vector<Element> terms(const Node& node, const Shape& at) const {
    return Array::build(node.type(), folded,
                        [&](Shape index) {
                          for (std::size_t d = 0; d < at.size(); ++d) index[d] += at[d];
                          return node.array.at(index);
                        })
        .elements;
  }
};

void add_reduction(GraphBuilder& graph, Node& a) {
  const std::string_view mode =
      graph.one_of({"add", "add", "max", "min", "mul", "avg", "amax", "norm1", "norm2", "mul_no_zeros"});
  if ((a.type() == Type::Bool && mode != "max" && mode != "min") || (mode == "norm2" && !is_float(a.type())))
    return;
  const Reduction reduction(graph, a.layout);
  const Node& out = define(graph, a.type(), reduction.kept, [&](const Shape& at) {
    return reduce(mode, a.type(), accumulator_of(a.type()), reduction.terms(a, at));
  });
  a.used = true;
  graph.add_op(out.name, "reduce",
               fmt::format("({}) <dimensions = {}, reduction_mode = <{}>> : {}", a.name,
                           list(reduction.dimensions), mode, arrow(a, out)));
}

// The first of the greatest elements that are above 0, and what another tensor has in its place.
void add_coupled_reduction(GraphBuilder& graph, Node& a) {
  if (!is_float(a.type())) return;
  Node& b = partner(graph, Type::Int32, a);
  const Reduction reduction(graph, a.layout);
  const auto winner = [&](const Node& of) {
    return Array::build(of.type(), reduction.kept.shape, [&](const Shape& at) {
      const std::vector<Element> keys = reduction.terms(a, at);
      const std::vector<Element> items = reduction.terms(of, at);
      Element best;
      Element item;
      for (std::size_t i = 0; i < keys.size(); ++i) {
        const Element wins = compare("ogt", keys[i], best);
        if (wins.tolerance != 0) return wins;
        if (wins.value != 0) std::tie(best, item) = std::pair(keys[i], items[i]);
      }
      return item;
    });
  };
  const Node& items = graph.define(reduction.kept, winner(b));
  const Node& keys = graph.define(reduction.kept, winner(a));
  a.used = b.used = true;
  graph.add_op(keys.name + ", " + items.name, "reduce_ud",
               fmt::format("({1}, {2}) <dimensions = {3}, identity = [0.0 : {0}, 0 : i32]> "
                           "(%best: {0}, %held: i32, %key: {0}, %item: i32) {{\n"
                           "    %wins = arith.cmpf ogt, %key, %best : {0}\n"
                           "    %next = arith.select %wins, %key, %best : {0}\n"
                           "    %kept = arith.select %wins, %item, %held : i32\n"
                           "    nv_tensor_ir.yield %next, %kept : {0}, i32\n"
                           "  }} : {4}, {5} -> {6}, {7}",
                           element_text(a.type()), a.name, b.name, list(reduction.dimensions), a.type_text(),
                           b.type_text(), keys.type_text(), items.type_text()));
}

void add_user_reduction(GraphBuilder& graph, Node& a) {
  if (a.type() == Type::Bool) return;
  if (graph.one_in(3)) return add_coupled_reduction(graph, a);
  const bool sums = bits(a.type()) != 16 && !graph.one_in(2);
  const char* greatest = is_float(a.type()) ? "maximumf" : is_signed(a.type()) ? "maxsi" : "maxui";
  const Reduction reduction(graph, a.layout);
  const Node& out = define(graph, a.type(), reduction.kept, [&](const Shape& at) {
    std::vector<Element> terms = reduction.terms(a, at);
    terms.emplace_back();
    return reduce(sums ? "add" : "max", a.type(), a.type(), std::move(terms));
  });
  a.used = true;
  graph.add_op(out.name, "reduce_ud",
               fmt::format("({1}) <dimensions = {2}, identity = [{3} : {0}]> (%acc: {0}, %item: {0}) {{\n"
                           "    %next = arith.{4} %acc, %item : {0}\n"
                           "    nv_tensor_ir.yield %next : {0}\n"
                           "  }} : {5}",
                           element_text(a.type(), false), a.name, list(reduction.dimensions),
                           literal_text(a.type(), 0),
                           !sums                ? greatest
                           : is_float(a.type()) ? "addf"
                                                : "addi",
                           arrow(a, out)));
}

void add_matmul(GraphBuilder& graph, Node& a) {
  const std::size_t rank = a.layout.rank();
  if (rank < 2 || (!is_float(a.type()) && bits(a.type()) != 8)) return;
  const Type type = !is_float(a.type())                            ? Type::Int32
                    : a.type() == Type::Float16 && graph.one_in(2) ? a.type()
                                                                   : accumulator_of(a.type());
  const bool on_left = !graph.one_in(3);
  // Of the other operand, and of the result, this dimension is new.
  const std::size_t fresh = on_left ? rank - 1 : rank - 2;
  const std::size_t shared = on_left ? rank - 2 : rank - 1;
  Layout layout = a.layout;
  layout.shape[fresh] = graph.any_extent();
  layout.dynamic[fresh] = false;
  Layout other = layout;
  other.shape[shared] = a.layout.shape[fresh];
  other.dynamic[shared] = a.layout.dynamic[fresh];
  if (rank > 2 && graph.one_in(3)) {
    other.shape[0] = 1;
    other.dynamic[0] = false;
  }
  if (std::max(layout.size(), other.size()) > kMostElements) return;

  const auto known =
      graph.tensors_where([&](const Node& node) { return node.type() == a.type() && node.layout == other; });
  Node& b = known.empty() ? graph.input(a.type(), other) : *known.back();
  Node& left = on_left ? a : b;
  Node& right = on_left ? b : a;
  const PointwiseOp& times = *std::ranges::find(pointwise_ops(), "mul", &PointwiseOp::name);
  const Node& out = define(graph, type, layout, [&](const Shape& at) {
    std::vector<Element> terms;
    Shape row = at;
    Shape column = at;
    for (std::int64_t k = 0; k < a.layout.shape[fresh]; ++k) {
      row[rank - 1] = column[rank - 2] = k;
      Element& term =
          terms.emplace_back(apply(times, accumulator_of(type), left.array.at(row), right.array.at(column)));
      // A matrix unit may add the product without rounding it.
      const Real exact = left.array.at(row).value * right.array.at(column).value;
      if (std::isfinite(exact)) term.tolerance += std::abs(exact - term.value);
    }
    return reduce("add", type, accumulator_of(type), std::move(terms));
  });
  graph.add_op(out, "matmul", {&left, &right},
               fmt::format("({}, {}) : ({}, {}) -> {}", left.name, right.name, left.type_text(),
                           right.type_text(), out.type_text()));
}

}  // namespace

GraphCase draw_graph(const Chooser& choose, int most_ops) {
  GraphBuilder graph(choose, most_ops);
  while (graph.ops_left() > 0) {
    const auto add = graph.one_of(
        {add_pointwise,      add_pointwise, add_pointwise,  add_pointwise, add_pointwise, add_conversion,
         add_conversion,     add_transpose, add_transpose,  add_reshape,   add_reshape,   add_slice,
         add_concatenation,  add_broadcast, add_comparison, add_selection, add_reduction, add_reduction,
         add_user_reduction, add_matmul,    add_matmul});
    add(graph, graph.any_tensor());
  }
  return graph.finish();
}

}  // namespace tirproof::detail::sweep
