// The ops that fill a tensor or move elements about.
#include <fmt/format.h>

#include <algorithm>
#include <iterator>
#include <numeric>
#include <span>
#include <utility>

#include "ir/arith/arith.h"
#include "ir/formats/detail/graph/builder.h"
#include "ir/formats/detail/graph/formulas.h"
#include "ir/formats/detail/graph/literals.h"
#include "support/error.h"

namespace tirproof::detail::graph {
namespace {

// The result's extents, with those of `dynamic_dims`, which start at operand `first`. Without them a `?` is
// absent.
std::vector<Expr> declared_shape(Builder& builder, const TypedOp& op, std::size_t first) {
  const std::vector<std::int64_t>& declared = op.result().shape;
  const auto wanted = static_cast<std::size_t>(std::ranges::count(declared, kDynamic));
  const std::size_t given = op.operands.size() - first;
  if (given != 0 && given != wanted) {
    op.fail(fmt::format("{} needs {} values in dynamic_dims, not {}", op.result().text(), wanted, given));
  }
  std::vector<Expr> shape;
  for (const std::int64_t extent : declared) {
    if (extent != kDynamic) {
      shape.push_back(builder.extents().constant(extent));
    } else if (given == 0) {
      shape.emplace_back();
    } else {
      const Value& value = op.operands[first++];
      if (value.type.text() != "index")
        op.fail(fmt::format("dynamic_dims takes index, not {}", value.type.text()));
      if (value.scalar.as_int().value_or(1) < 1) op.fail("an extent is at least 1");
      shape.push_back(value.scalar);
    }
  }
  return shape;
}

// A `?` that is not given is left for the ops that use the result to decide.
std::vector<Expr> open_shape(Builder& builder, const TypedOp& op, std::size_t first) {
  std::vector<Expr> shape = declared_shape(builder, op, first);
  for (Expr& extent : shape) {
    if (!extent) extent = builder.extents().unknown();
  }
  return shape;
}

void fill(Builder& builder, const TypedOp& op, const Expr& value, std::size_t first_extent) {
  const Buffer out = builder.define(op, 0, value.type(), open_shape(builder, op, first_extent), value);
  builder.compute(op, out, [&](const Indices&) { return value; });
}

// Each level of brackets is one dimension.
void add_elements(const TypedOp& op, const Literal& list, std::size_t dimension,
                  std::vector<Expr>& elements) {
  constexpr std::size_t kMostElements = 4096;
  const TypeSyntax& type = op.result();
  const bool is_element = dimension == type.shape.size();
  if (is_element ? list.kind == Literal::Kind::List : std::ssize(list.items) != type.shape[dimension])
    throw InputError(fmt::format("constant: these elements do not have the shape of {}", type.text()),
                     list.pos);
  if (elements.size() == kMostElements)
    throw Unsupported(fmt::format("a constant of over {} elements (pass it as an argument)", kMostElements),
                      op.syntax.pos);
  if (is_element) return elements.push_back(constant_of(list, element_type(type)));
  for (const Literal& item : list.items) add_elements(op, item, dimension + 1, elements);
}

// A balanced tree of choices among the `elements` under the indices before `dimension`, from index `first`
// on.
Expr element_at(const Extents& extents, const std::vector<std::int64_t>& shape,
                std::span<const Expr> elements, const Indices& at, std::size_t dimension, std::int64_t first,
                std::int64_t count) {
  if (std::ranges::all_of(elements, [&](const Expr& element) { return equal(element, elements[0]); }))
    return elements[0];
  if (count == 1) return element_at(extents, shape, elements, at, dimension + 1, 0, shape[dimension + 1]);
  const std::int64_t half = count / 2;
  const std::size_t split = elements.size() / count * half;
  return make_choice(
      Op::Select, lt(at[dimension], extents.constant(first + half)),
      element_at(extents, shape, elements.first(split), at, dimension, first, half),
      element_at(extents, shape, elements.subspan(split), at, dimension, first + half, count - half));
}

void build_constant_list(Builder& builder, const TypedOp& op, const Literal& list) {
  std::vector<Expr> elements;
  add_elements(op, list, 0, elements);
  const std::vector<std::int64_t>& shape = op.result().shape;
  const bool is_splat =
      std::ranges::all_of(elements, [&](const Expr& element) { return equal(element, elements[0]); });
  if (is_splat) return fill(builder, op, elements[0], 0);
  builder.compute(
      op, builder.define(op, 0, elements[0].type(), open_shape(builder, op, 0)),
      [&](const Indices& at) { return element_at(builder.extents(), shape, elements, at, 0, 0, shape[0]); });
}

void build_constant(Builder& builder, const TypedOp& op) {
  op.require_operands(0);
  const Literal& literal = required_attribute(op.syntax, "value");
  const TypeSyntax& type = op.results[0];
  if (type.is_tensor && literal.items.size() == 1 && literal.items[0].kind == Literal::Kind::List)
    return build_constant_list(builder, op, literal.items[0]);
  if (type.is_tensor) return fill(builder, op, constant_of(literal, element_type(type)), 0);
  builder.define_scalar(
      op, constant_of(literal, type.element == "index" ? builder.extents().type() : scalar_type(type)));
}

void build_splat(Builder& builder, const TypedOp& op) {
  if (op.operands.empty() || op.operands[0].buffer) op.fail("it takes a scalar; `broadcast` takes a tensor");
  const Value& scalar = op.operands[0];
  const Type type = element_type(op.result());
  // A signless integer or an index takes the tensor's sign.
  const bool signless = scalar.type.element.starts_with('i') && is_integer(scalar.scalar.type());
  fill(builder, op, signless && is_integer(type) ? cast(type, scalar.scalar) : scalar.scalar, 1);
}

void build_iota(Builder& builder, const TypedOp& op) {
  const std::size_t along =
      op.dimension(required_attribute(op.syntax, "dimension"), op.result().shape.size());
  const Type type = element_type(op.result());
  builder.compute(op, builder.define(op, 0, type, open_shape(builder, op, 0)),
                  [&](const Indices& at) { return converted(at[along], type); });
}

void build_dim(Builder& builder, const TypedOp& op) {
  op.require_operands(1);
  const Value& source = op.tensor(0);
  if (op.results[0].text() != "index") op.fail("its result is an index");
  builder.define_scalar(
      op, source.shape()[op.dimension(required_attribute(op.syntax, "dimension"), source.rank())]);
}

void build_broadcast(Builder& builder, const TypedOp& op) {
  const Value& source = op.tensor(0);
  std::vector<Expr> shape = declared_shape(builder, op, 1);
  if (shape.size() != source.rank()) op.fail("it keeps the rank; `reshape` adds dimensions of extent 1");
  for (std::size_t d = 0; d < shape.size(); ++d) {
    if (source.type.shape[d] == 1) {
      if (!shape[d]) shape[d] = builder.extents().unknown();
      continue;
    }
    if (!shape[d]) shape[d] = source.shape()[d];
    builder.require(op, builder.extents().equate(source.shape()[d], shape[d]),
                    fmt::format("only an extent of 1 can grow, and dimension {} of {} is not one", d,
                                source.type.text()));
  }
  builder.compute(op, builder.define(op, 0, source.buffer->type, shape), [&](Indices at) {
    for (std::size_t d = 0; d < at.size(); ++d) {
      if (source.type.shape[d] == 1) at[d] = builder.extents().constant(0);
    }
    return source.at(at);
  });
}

// A product of extents as a number and its symbolic factors.
struct Product {
  std::int64_t number = 1;
  std::vector<Expr> factors;

  void multiply(const Expr& extent) {
    if (const auto constant = extent.as_int()) {
      if (__builtin_mul_overflow(number, *constant, &number))
        throw InputError("its size does not fit in 64 bits");
    } else if (extent.op() == Op::Mul) {
      for (const Expr& factor : extent.args()) multiply(factor);
    } else {
      factors.push_back(extent);
    }
  }

  Expr value(const Extents& extents) const {
    Expr product = extents.constant(1);
    for (const Expr& factor : factors) product = product * factor;
    return product * extents.constant(number);
  }
};

// from / to in lowest terms, without the absent extents.
std::pair<Expr, Expr> size_ratio(const Extents& extents, const std::vector<Expr>& from,
                                 const std::vector<Expr>& to) {
  Product above;
  Product below;
  for (const Expr& extent : from) above.multiply(extent);
  for (const Expr& extent : to) {
    if (extent) below.multiply(extent);
  }
  const std::int64_t common = std::max<std::int64_t>(std::gcd(above.number, below.number), 1);
  above.number /= common;
  below.number /= common;
  std::erase_if(below.factors, [&](const Expr& factor) {
    const auto twin =
        std::ranges::find_if(above.factors, [&](const Expr& other) { return equal(factor, other); });
    if (twin == above.factors.end()) return false;
    above.factors.erase(twin);
    return true;
  });
  return {above.value(extents), below.value(extents)};
}

// Row-major order is kept. Runs of dimensions with equal products are mapped apart, which needs the fewest
// divisions.
Indices reshaped_indices(const Extents& extents, const std::vector<Expr>& from, const std::vector<Expr>& to,
                         const Indices& at) {
  Indices result(from.size(), extents.constant(0));
  std::size_t from_start = 0;
  std::size_t to_start = 0;
  const auto end_of_run = [&] {
    for (std::size_t f = from_start + 1; f <= from.size(); ++f) {
      for (std::size_t t = to_start + 1; t <= to.size(); ++t) {
        const auto [above, below] = size_ratio(extents, {from.begin() + from_start, from.begin() + f},
                                               {to.begin() + to_start, to.begin() + t});
        if (equal(above, below)) return std::pair(f, t);
      }
    }
    return std::pair(from.size(), to.size());
  };
  while (from_start < from.size()) {
    const auto [from_end, to_end] = end_of_run();
    Expr flat = extents.constant(0);
    for (; to_start < to_end; ++to_start) {
      if (!to[to_start].is_int(1)) flat = flat * to[to_start] + at[to_start];
    }
    for (; from_start < from_end; ++from_start) {
      Expr inner = extents.constant(1);
      for (std::size_t d = from_start + 1; d < from_end; ++d) inner = inner * from[d];
      if (from[from_start].is_int(1)) continue;
      result[from_start] = floordiv(flat, inner);
      flat = floormod(flat, inner);
    }
  }
  return result;
}

void build_reshape(Builder& builder, const TypedOp& op) {
  const Value& source = op.tensor(0);
  std::vector<Expr> shape = declared_shape(builder, op, 1);
  const auto is_open = [](const Expr& extent) { return !extent; };
  if (std::ranges::count_if(shape, is_open) > 1)
    op.fail("with several `?` in its result it needs dynamic_dims");
  const std::string differ = fmt::format("{} and {} differ in size", source.type.text(), op.result().text());
  const auto [above, below] = size_ratio(builder.extents(), source.shape(), shape);
  if (const auto open = std::ranges::find_if(shape, is_open); open != shape.end()) {
    builder.require(op, eq(floormod(above, below), 0), differ);
    *open = floordiv(above, below);
  } else {
    builder.require(op, builder.extents().equate(above, below), differ);
  }
  const Buffer out = builder.define(op, 0, source.buffer->type, shape);
  builder.compute(op, out, [&](const Indices& at) {
    return source.at(reshaped_indices(builder.extents(), source.shape(), out->shape, at));
  });
}

const Literal& list_by_dimension(const TypedOp& op, std::string_view key) {
  const Literal& list = required_attribute(op.syntax, key);
  const std::size_t rank = op.tensor(0).rank();
  if (integers_of(list).size() == rank) return list;
  throw InputError(fmt::format("{}: `{}` needs {} values, one a dimension", op.syntax.name, key, rank),
                   list.pos);
}

void build_transpose(Builder& builder, const TypedOp& op) {
  op.require_operands(1);
  const Value& source = op.tensor(0);
  std::vector<std::size_t> order;
  std::vector<Expr> shape;
  for (const Literal& item : list_by_dimension(op, "permutation").items) {
    const std::size_t d = op.dimension(item, source.rank());
    if (std::ranges::count(order, d) != 0) op.fail(fmt::format("the permutation repeats dimension {}", d));
    order.push_back(d);
    shape.push_back(source.shape()[d]);
  }
  builder.compute(op, builder.define(op, 0, source.buffer->type, shape), [&](const Indices& at) {
    Indices from(at.size());
    for (std::size_t d = 0; d < at.size(); ++d) from[order[d]] = at[d];
    return source.at(from);
  });
}

void build_slice(Builder& builder, const TypedOp& op) {
  op.require_operands(1);
  const Value& source = op.tensor(0);
  const Extents& extents = builder.extents();
  const std::vector<std::int64_t> starts = integers_of(list_by_dimension(op, "starts"));
  const std::vector<std::int64_t> limits = integers_of(list_by_dimension(op, "limits"));
  std::vector<std::int64_t> strides = integers_of(list_by_dimension(op, "strides"));
  std::vector<Expr> shape;
  for (std::size_t d = 0; d < source.rank(); ++d) {
    if (strides[d] < 1) op.fail("its strides must be positive");
    const std::string outside = fmt::format("[{}, {}) is empty or outside dimension {} of {}", starts[d],
                                            limits[d], d, source.type.text());
    if (starts[d] < 0 || limits[d] <= starts[d] || limits[d] > max_value(extents.type())) op.fail(outside);
    builder.require(op, le(extents.constant(limits[d]), source.shape()[d]), outside);
    strides[d] = std::min(strides[d], limits[d] - starts[d]);
    shape.push_back(extents.constant((limits[d] - starts[d] - 1) / strides[d] + 1));
  }
  builder.compute(op, builder.define(op, 0, source.buffer->type, shape), [&](Indices at) {
    for (std::size_t d = 0; d < at.size(); ++d)
      at[d] = at[d] * extents.constant(strides[d]) + extents.constant(starts[d]);
    return source.at(at);
  });
}

// A balanced tree of choices among the parts [first, last), so that its depth stays small.
Expr part_at(const TypedOp& op, const std::vector<Expr>& starts, std::size_t along, Indices at,
             std::size_t first, std::size_t last) {
  if (last - first == 1) {
    at[along] = at[along] - starts[first];
    return op.tensor(first).at(at);
  }
  const std::size_t middle = std::midpoint(first, last);
  return make_choice(Op::IfThenElse, lt(at[along], starts[middle]),
                     part_at(op, starts, along, at, first, middle),
                     part_at(op, starts, along, at, middle, last));
}

void build_concatenate(Builder& builder, const TypedOp& op) {
  const Value& first = op.tensor(0);
  const std::size_t along = op.dimension(required_attribute(op.syntax, "dimension"), first.rank());
  std::vector<Expr> starts{builder.extents().constant(0)};
  for (std::size_t i = 0; i < op.operands.size(); ++i) {
    const Value& part = op.tensor(i);
    const std::string differ =
        fmt::format("{} and {} differ in more than dimension {}", first.type.text(), part.type.text(), along);
    if (part.rank() != first.rank() || part.buffer->type != first.buffer->type) op.fail(differ);
    for (std::size_t d = 0; d < first.rank(); ++d) {
      if (d != along)
        builder.require(op, builder.extents().equate(first.shape()[d], part.shape()[d]), differ);
    }
    starts.push_back(builder.extents().simplify(starts.back() + part.shape()[along]));
  }
  std::vector<Expr> shape = first.shape();
  shape[along] = starts.back();
  builder.compute(op, builder.define(op, 0, first.buffer->type, shape),
                  [&](const Indices& at) { return part_at(op, starts, along, at, 0, op.operands.size()); });
}

constexpr std::pair<std::string_view, void (*)(Builder&, const TypedOp&)> kLayoutOps[] = {
    {"constant", build_constant}, {"arith.constant", build_constant},
    {"splat", build_splat},       {"iota", build_iota},
    {"dim", build_dim},           {"broadcast", build_broadcast},
    {"reshape", build_reshape},   {"transpose", build_transpose},
    {"slice", build_slice},       {"concatenate", build_concatenate},
};

}  // namespace

bool build_layout_op(Builder& builder, const TypedOp& op) {
  for (const auto& [name, build] : kLayoutOps) {
    if (name != op.syntax.name) continue;
    build(builder, op);
    return true;
  }
  return false;
}

}  // namespace tirproof::detail::graph
