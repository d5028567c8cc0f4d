#include "ir/formats/detail/numpy/array.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

namespace tirproof::detail::numpy {
namespace {

constexpr std::size_t kMostDimensions = 32;
constexpr int kMostRules = 50;
constexpr int kLargestIndex = 500;

void require_small(const Expr& index) {
  int room = kLargestIndex;
  if (any_node(index, [&](const Expr&) { return --room < 0; })) throw Unsupported("so long an index");
}

// NumPy cuts a slice's bounds to the array.
Expr slice_bound(const Expr& written, const Expr& extent, const Arith& arith) {
  Expr bound = from_front(written, extent, arith);
  if (!arith.can_prove(ge(bound, 0))) bound = maximum(bound, 0);
  return arith.can_prove(le(bound, extent)) ? bound : minimum(bound, extent);
}

Expr product(const std::vector<Expr>& shape) {
  return std::accumulate(shape.begin(), shape.end(), Expr(1), std::multiplies());
}

}  // namespace

Expr from_front(const Expr& index, const Expr& extent, const Arith& arith) {
  if (arith.bounds(index).high < 0) return arith.simplify(extent + index);
  if (arith.can_prove(ge(index, 0))) return index;
  return make_choice(Op::Select, lt(index, 0), extent + index, index);
}

Value to_value(Array array) {
  if (array.rank() > kMostDimensions || array.depth > kMostRules) throw Unsupported("so intricate an array");
  std::ranges::for_each(array.shape, require_small);
  return {.kind = Is::Array, .array = std::make_shared<const Array>(std::move(array))};
}

Array whole(const Buffer& buffer) {
  return {buffer->shape, buffer->type, [buffer](const Indices& at) { return make_load(buffer, at); }, buffer};
}

Array view(const Value& base, std::vector<Expr> shape, std::function<Indices(const Indices&)> place) {
  const auto& inner = base.array;
  const auto element = [inner, place = std::move(place)](const Indices& at) {
    const Indices inside = place(at);
    std::ranges::for_each(inside, require_small);
    return inner->element(inside);
  };
  Array result = *inner;
  result.shape = std::move(shape);
  result.element = element;
  ++result.depth;
  if (!result.storage && !result.owner) result.owner = inner;
  return result;
}

std::vector<Expr> shape_of(const Value& value) {
  return value.array ? value.array->shape : std::vector<Expr>{};
}

std::vector<Expr> broadcast(const std::vector<Expr>& a, const std::vector<Expr>& b, const Arith& arith) {
  if (a.size() < b.size()) return broadcast(b, a, arith);
  std::vector<Expr> shape = a;
  for (std::size_t d = 0; d < b.size(); ++d) {
    Expr& extent = shape[a.size() - b.size() + d];
    if (extent.is_int(1)) extent = b[d];
    if (b[d].is_int(1) || arith.can_prove_equal(extent, b[d])) continue;
    const std::string both = fmt::format("extents {} and {}", to_string(extent), to_string(b[d]));
    if (extent.as_int() && b[d].as_int())
      throw InputError(fmt::format("arrays with the {} do not match", both));
    throw Unsupported(fmt::format("an operation on arrays with the {}", both));
  }
  return shape;
}

Value element_at(const Value& value, const Indices& indices) {
  if (!value.array) return value;
  Indices own(indices.end() - std::ssize(value.array->shape), indices.end());
  for (std::size_t d = 0; d < own.size(); ++d) {
    if (value.array->shape[d].is_int(1)) own[d] = 0;
  }
  return Value::of(value.array->element(own));
}

Array indexed(tvmscript::Evaluator& evaluator, Indexing& indexing, const Value& base, const Node& index,
              const Arith& arith) {
  // An index of the base is `start`, plus `step` times the view's index along `axis` if there is a step.
  struct Source {
    Expr start;
    Expr step;
    std::size_t axis = 0;
  };
  struct Item {
    const Node* node;
    Value value;
  };
  std::vector<Item> items;
  for (const Node& node : index.is(Kind::Tuple) ? index.children() : std::span(&index, 1)) {
    const bool is_syntax = node.is(Kind::Slice) || node.is(Kind::Ellipsis);
    const Value value = is_syntax ? Value::of_int(0) : evaluator.evaluate(node);
    if (value.is(Is::Tuple) && (&node != &index || node.is(Kind::List) || value.is_mutable()))
      throw Unsupported("indexing by a list");
    for (const Value& part : value.as_list())
      items.push_back({&node, part.text == "np.newaxis" ? Value{} : part});
  }
  const std::vector<Expr>& extents = base.array->shape;
  const std::size_t used = std::ranges::count_if(
      items, [](const Item& item) { return item.value && !item.node->is(Kind::Ellipsis); });
  if (used > extents.size()) {
    throw InputError(
        fmt::format("this array has {} dimensions, but is indexed with {}", extents.size(), used));
  }
  std::vector<Source> sources;
  std::vector<Expr> shape;
  const auto keep = [&](const Expr& start, const Expr& step, const Expr& count) {
    sources.push_back({start, step, shape.size()});
    shape.push_back(count);
  };
  std::size_t spare = extents.size() - used;
  const auto keep_the_rest = [&] {
    for (; spare > 0; --spare) keep(0, 1, extents[sources.size()]);
  };
  for (const auto& [node, value] : items) {
    if (node->is(Kind::Ellipsis) || !value) {
      value ? keep_the_rest() : shape.push_back(1);
      continue;
    }
    const Expr& extent = extents[sources.size()];
    if (!node->is(Kind::Slice)) {
      sources.push_back({indexing.place(value, *base.array, sources.size())});
      require_small(sources.back().start);
      continue;
    }
    const Node& slice = *node;
    const std::int64_t step = slice.step() ? to_integer(evaluator.evaluate(slice.step())) : 1;
    if (step == -1 && !slice.start() && !slice.stop()) {
      keep(extent - 1, -1, extent);
      continue;
    }
    if (step <= 0) throw Unsupported("a slice that counts down");
    const auto bound = [&](const Node& written, const Expr& otherwise) {
      const Value given = written ? evaluator.evaluate(written) : Value{};
      if (!given) return otherwise;
      const Expr end = indexing.index(given);
      require_small(end);
      if (has_load(end)) throw Unsupported("a slice whose bounds depend on data");
      return slice_bound(end, extent, arith);
    };
    const Expr start = bound(slice.start(), 0);
    const Expr stop = bound(slice.stop(), extent);
    const auto count_to = [&](const Expr& end) { return arith.simplify(ceildiv(end - start, step)); };
    const Expr count =
        stop.op() == Op::Min ? minimum(count_to(stop.arg(0)), count_to(stop.arg(1))) : count_to(stop);
    keep(start, step, arith.can_prove(ge(count, 0)) ? count : maximum(count, 0));
  }
  keep_the_rest();
  const auto is_data = [](const Source& source) { return has_load(source.start); };
  Array result = view(base, shape, [sources](const Indices& at) {
    Indices inside;
    for (const auto& [start, step, axis] : sources) inside.push_back(step ? start + at[axis] * step : start);
    return inside;
  });
  if (std::ranges::any_of(sources, is_data)) result.fleeting = true;
  return result;
}

std::size_t axis_of(const Value& axis, std::size_t rank) {
  const std::int64_t given = to_integer(axis);
  const auto count = static_cast<std::int64_t>(rank);
  if (given < -count || given >= count)
    throw InputError(fmt::format("an array of {} dimensions has no axis {}", rank, given));
  return given < 0 ? given + count : given;
}

Array transposed(const Value& base, std::span<const Value> axes) {
  const std::size_t rank = base.array->rank();
  std::vector<std::size_t> order(rank);
  std::iota(order.rbegin(), order.rend(), 0);
  if (!axes.empty()) {
    std::vector<std::size_t> given;
    for (const Value& axis : axes) given.push_back(axis_of(axis, rank));
    if (!std::ranges::is_permutation(given, order)) throw InputError("a transpose must list each axis once");
    order = given;
  }
  std::vector<Expr> shape;
  for (const std::size_t axis : order) shape.push_back(base.array->shape[axis]);
  Array result = view(base, shape, [order](const Indices& at) {
    Indices inside(at.size());
    for (std::size_t d = 0; d < at.size(); ++d) inside[order[d]] = at[d];
    return inside;
  });
  result.permuted |= !std::ranges::is_sorted(order);
  return result;
}

Array reshaped(const Value& base, std::vector<Expr> shape, const Arith& arith) {
  if (shape.size() > kMostDimensions) throw Unsupported("so intricate an array");
  const std::vector<Expr> old = base.array->shape;
  std::ranges::for_each(shape, require_small);
  if (std::ranges::any_of(shape, has_load)) throw Unsupported("a shape that depends on data");
  const auto open = std::ranges::find_if(shape, [](const Expr& extent) { return extent.is_int(-1); });
  if (open != shape.end()) {
    *open = 1;
    if (product(shape).is_int(0)) throw Unsupported("a reshape that may change the number of elements");
    *open = arith.simplify(floordiv(product(old), product(shape)));
  }
  const auto is_negative = [](const Expr& extent) { return extent.as_int().value_or(0) < 0; };
  if (std::ranges::any_of(shape, is_negative) || !arith.can_prove_equal(product(old), product(shape))) {
    throw Unsupported("a reshape that may change the number of elements");
  }
  Array result = view(base, shape, [old, shape](const Indices& at) {
    Expr flat = 0;
    for (std::size_t d = 0; d < at.size(); ++d) flat = flat * shape[d] + at[d];
    Indices inside(old.size());
    for (std::size_t d = old.size(); d-- > 0; flat = floordiv(flat, old[d]))
      inside[d] = d == 0 ? flat : floormod(flat, old[d]);
    return inside;
  });
  // Whether NumPy copies any other array depends on its strides.
  result.may_be_copy |= base.array->depth > 0 || base.array->permuted;
  return result;
}

Array padded(const Value& base, const Value& widths, const Expr& filler) {
  const auto inner = base.array;
  const auto given = widths.as_list();
  const auto width = [](const Value& value) {
    if (!value.is(Is::Int) || value.integer < 0) throw Unsupported("np.pad by a width that is no constant");
    return Expr(value.integer);
  };
  const bool each_its_own = !given.empty() && given[0].is(Is::Tuple);
  std::vector<Expr> shape;
  std::vector<std::pair<Expr, Expr>> margins;
  for (std::size_t d = 0; d < inner->rank(); ++d) {
    const auto pair = each_its_own ? given[given.size() == inner->rank() ? d : 0].as_list() : given;
    if (pair.empty() || pair.size() > 2 ||
        (each_its_own && given.size() != 1 && given.size() != inner->rank())) {
      throw InputError("np.pad takes a width, or (before, after) for each axis");
    }
    const auto& [before, after] = margins.emplace_back(width(pair[0]), width(pair.back()));
    shape.push_back(inner->shape[d] + (before + after));
  }
  const auto element = [inner, margins, filler](const Indices& at) {
    Indices inside;
    std::vector<Expr> conditions;
    for (std::size_t d = 0; d < at.size(); ++d) {
      require_small(at[d]);
      const auto& [before, after] = margins[d];
      inside.push_back(at[d] - before);
      if (!before.is_int(0)) conditions.push_back(le(before, at[d]));
      if (!after.is_int(0)) conditions.push_back(lt(at[d], inner->shape[d] + before));
    }
    return make_choice(Op::IfThenElse, conjunction(conditions), inner->element(inside), filler);
  };
  return {.shape = shape,
          .type = inner->type,
          .element = element,
          .depth = inner->depth + 1,
          .permuted = inner->permuted};
}

}  // namespace tirproof::detail::numpy
