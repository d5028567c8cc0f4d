// reduce, reduce_ud and matmul.
#include <fmt/format.h>

#include <algorithm>
#include <iterator>

#include "ir/core/calls.h"
#include "ir/core/combiner.h"
#include "ir/formats/detail/graph/builder.h"
#include "ir/formats/detail/graph/formulas.h"
#include "ir/formats/detail/graph/literals.h"
#include "ir/formats/detail/graph/scalar_region.h"
#include "support/error.h"

namespace tirproof::detail::graph {
namespace {

// The attribute `dimensions` of a reduction over its first operand.
struct Reduced {
  std::vector<std::size_t> dimensions;
  std::vector<Expr> extents;
  std::vector<Expr> result_shape;

  Reduced(Builder& builder, const TypedOp& op) : result_shape(op.tensor(0).shape()) {
    const Literal& list = required_attribute(op.syntax, "dimensions");
    if (integers_of(list).empty()) op.fail("it needs at least one dimension");
    for (const Literal& item : list.items) dimensions.push_back(op.dimension(item, result_shape.size()));
    std::ranges::sort(dimensions);
    if (std::ranges::adjacent_find(dimensions) != dimensions.end()) op.fail("a dimension is repeated");
    for (const std::size_t d : dimensions) {
      extents.push_back(result_shape[d]);
      result_shape[d] = builder.extents().constant(1);
    }
  }

  Indices source(Indices at, const Indices& along) const {
    for (std::size_t k = 0; k < dimensions.size(); ++k) at[dimensions[k]] = along[k];
    return at;
  }
};

struct Accumulation {
  Combiner combiner;
  Type type;
  std::vector<Expr> along;
  std::function<Expr(const Indices& at, const Indices& along)> term;
  /// If set, it is applied to the total.
  std::function<Expr(const Expr& total, const Indices& at)> finish;
};

// A total that must still be rounded or finished takes a second block.
void accumulate(Builder& builder, const TypedOp& op, const Buffer& out, const Accumulation& sum) {
  const bool direct = sum.type == out->type && !sum.finish;
  const Buffer total = direct ? out : builder.temporary(op, "total", sum.type, out->shape);
  builder.fold(op, total, sum.along, [&](const Indices& at, const Indices& along) {
    const Expr next = combine(sum.combiner, make_load(total, at), sum.term(at, along));
    return Fold{Stmt(Store{total, at, identity_of(sum.combiner, sum.type)}, op.syntax.pos),
                Stmt(Store{total, at, next}, op.syntax.pos)};
  });
  if (direct) return;
  builder.compute(op, out, [&](const Indices& at) {
    return converted(sum.finish ? sum.finish(make_load(total, at), at) : make_load(total, at), out->type);
  });
}

struct Mode {
  std::string_view name;
  Combiner combiner;
  Expr (*term)(const Expr&);
};

Expr itself(const Expr& x) { return x; }
Expr square(const Expr& x) { return x * x; }
Expr one_for_zero(const Expr& x) { return choose(eq(x, make_int(0, x.type())), make_int(1, x.type()), x); }

constexpr Mode kModes[] = {
    {"add", Combiner::Add, itself},
    {"mul", Combiner::Mul, itself},
    {"min", Combiner::Min, itself},
    {"max", Combiner::Max, itself},
    {"avg", Combiner::Add, itself},
    {"amax", Combiner::Max, magnitude},
    {"norm1", Combiner::Add, magnitude},
    {"norm2", Combiner::Add, square},
    {"mul_no_zeros", Combiner::Mul, one_for_zero},
};

const Mode& mode_of(const TypedOp& op) {
  const Literal& literal = required_attribute(op.syntax, "reduction_mode");
  const Mode* mode = std::ranges::find(kModes, literal.text, &Mode::name);
  if (mode != std::ranges::end(kModes)) return *mode;
  throw InputError(fmt::format("reduce: `{}` is none of add, mul, min, max, avg, amax, norm1, norm2 and "
                               "mul_no_zeros; reduce_ud takes a formula",
                               literal.text),
                   literal.pos);
}

Expr mean(const Expr& total, const std::vector<Expr>& extents) {
  Expr count = 1;
  for (const Expr& extent : extents) count = count * extent;
  const Type type = is_float(total.type()) || total.type() == Type::UInt64 ? total.type() : Type::Int64;
  return cast(type, total) / cast(type, count);
}

void build_reduce(Builder& builder, const TypedOp& op) {
  op.require_operands(1);
  const Reduced reduced(builder, op);
  const Mode& mode = mode_of(op);
  const Buffer out = builder.define(op, 0, element_type(op.result()), reduced.result_shape);
  const bool rounds = mode.combiner == Combiner::Add || mode.combiner == Combiner::Mul;
  if (rounds && out->type == Type::Bool) op.fail("i1 takes only the modes min and max");
  if (mode.name == "norm2" && !is_float(out->type)) op.fail("norm2 takes floats");

  // A small float may lack the infinity that a minimum or a maximum starts from.
  Accumulation sum{mode.combiner, rounds || is_small_float(out->type) ? working_type(out->type) : out->type,
                   reduced.extents};
  sum.term = [&](const Indices& at, const Indices& along) {
    return mode.term(converted(op.tensor(0).at(reduced.source(at, along)), sum.type));
  };
  if (mode.name == "avg")
    sum.finish = [&](const Expr& total, const Indices&) { return mean(total, reduced.extents); };
  if (mode.name == "norm2")
    sum.finish = [](const Expr& total, const Indices&) { return make_pure_call("sqrt", {total}); };
  accumulate(builder, op, out, sum);
}

void build_user_reduce(Builder& builder, const TypedOp& op) {
  const Reduced reduced(builder, op);
  const std::size_t count = op.operands.size();
  const Literal& identities = required_attribute(op.syntax, "identity");
  if (identities.items.size() != count || op.results.size() != count) {
    op.fail(fmt::format("its {} operands need as many identities and results", count));
  }
  std::vector<Buffer> outs;
  for (std::size_t i = 0; i < count; ++i) {
    const Value& source = op.tensor(i);
    const std::string differ = "its operands must have one shape";
    if (source.type.shape != op.tensor(0).type.shape) op.fail(differ);
    for (std::size_t d = 0; d < source.rank(); ++d) {
      builder.require(op, builder.extents().equate(op.tensor(0).shape()[d], source.shape()[d]), differ);
    }
    outs.push_back(builder.define(op, i, source.buffer->type, reduced.result_shape));
  }
  builder.fold(op, outs[0], reduced.extents, [&](const Indices& at, const Indices& along) {
    std::vector<Stmt> inits;
    std::vector<Expr> accumulators;
    std::vector<Expr> elements;
    for (std::size_t i = 0; i < count; ++i) {
      inits.emplace_back(Store{outs[i], at, signless_constant(identities.items[i], outs[i]->type)},
                         op.syntax.pos);
      accumulators.push_back(make_load(outs[i], at));
      elements.push_back(op.tensor(i).at(reduced.source(at, along)));
    }
    return Fold{make_sequence(inits), region_update(op.syntax, accumulators, elements)};
  });
}

std::vector<Expr> product_shape(Builder& builder, const TypedOp& op) {
  const Value& a = op.tensor(0);
  const Value& b = op.tensor(1);
  const std::size_t rank = a.rank();
  if (rank < 2 || b.rank() != rank) op.fail("its operands need one rank, of at least 2");
  const auto agree = [&](std::size_t in_a, std::size_t in_b) {
    builder.require(op, builder.extents().equate(a.shape()[in_a], b.shape()[in_b]),
                    fmt::format("dimension {} of {} is not dimension {} of {}", in_a, a.type.text(), in_b,
                                b.type.text()));
  };
  agree(rank - 1, rank - 2);
  std::vector<Expr> shape = a.shape();
  shape[rank - 1] = b.shape()[rank - 1];
  for (std::size_t d = 0; d + 2 < rank; ++d) {
    if (a.type.shape[d] == 1) {
      shape[d] = b.shape()[d];
    } else if (b.type.shape[d] != 1) {
      agree(d, d);
    }
  }
  return shape;
}

void build_matmul(Builder& builder, const TypedOp& op) {
  const bool has_accum = op.operands.size() == 3;
  if (!has_accum) op.require_operands(2);
  const Buffer out = builder.define(op, 0, element_type(op.result()), product_shape(builder, op));
  for (const Value& operand : op.operands) {
    const Type type = operand.buffer->type;
    if (is_float(type) == is_float(out->type) && type != Type::Bool && out->type != Type::Bool) continue;
    op.fail(fmt::format("it cannot multiply {} into {}", operand.type.element, op.result().element));
  }
  const std::size_t rank = out->rank();
  Accumulation sum{Combiner::Add, working_type(out->type), {op.tensor(0).shape().back()}};
  sum.term = [&](const Indices& at, const Indices& along) {
    const auto factor = [&](const Value& operand, std::size_t contracted) {
      Indices from = at;
      for (std::size_t d = 0; d + 2 < rank; ++d) {
        if (operand.type.shape[d] == 1) from[d] = builder.extents().constant(0);
      }
      from[contracted] = along[0];
      return cast(sum.type, operand.at(from));
    };
    return factor(op.tensor(0), rank - 1) * factor(op.tensor(1), rank - 2);
  };
  if (has_accum) {
    const Value& base = op.tensor(2);
    const std::string differ =
        fmt::format("`accum` is {}, but the result is {}", base.type.text(), op.result().text());
    if (base.rank() != rank || base.buffer->type != out->type) op.fail(differ);
    for (std::size_t d = 0; d < rank; ++d)
      builder.require(op, builder.extents().equate(out->shape[d], base.shape()[d]), differ);
    sum.finish = [&](const Expr& total, const Indices& at) {
      return cast(sum.type, op.tensor(2).at(at)) + total;
    };
  }
  accumulate(builder, op, out, sum);
}

}  // namespace

bool build_reduction_op(Builder& builder, const TypedOp& op) {
  if (op.syntax.name == "reduce") {
    build_reduce(builder, op);
  } else if (op.syntax.name == "reduce_ud") {
    build_user_reduce(builder, op);
  } else if (op.syntax.name == "matmul") {
    build_matmul(builder, op);
  } else {
    return false;
  }
  return true;
}

}  // namespace tirproof::detail::graph
