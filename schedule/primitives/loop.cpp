// Splitting, joining and permuting loops.
#include <algorithm>

#include "schedule/analysis/stages.h"
#include "schedule/steps/primitive.h"

namespace tirproof::detail::sched {
namespace {

// A new loop could not say which of its pieces keeps the thread or the annotation.
void require_plain(const Stmt& stmt) {
  const For& loop = *stmt.as<For>();
  if (loop.kind == LoopKind::ThreadBinding)
    refuse("{} is bound to {}; bind it afterwards", describe(stmt), loop.thread);
  if (!loop.annotations.empty())
    refuse("{} has the annotation `{}`; annotate it afterwards", describe(stmt), loop.annotations[0].first);
}

void require_distinct(const std::vector<Site>& loops) {
  for (auto loop = loops.begin(); loop != loops.end(); ++loop) {
    const auto same = [&](const Site& other) { return other.stmt().same_as(loop->stmt()); };
    if (std::any_of(loops.begin(), loop, same)) refuse("{} is given twice", describe(loop->stmt()));
  }
}

// The loops from `outer` down to `inner`, which must hold nothing else.
std::vector<Stmt> perfect_nest(const Site& outer, const Site& inner) {
  if (!inner.is_within(outer.stmt()))
    refuse("{} is not inside {}", describe(inner.stmt()), describe(outer.stmt()));
  std::vector<Stmt> nest(inner.path.begin() + std::ssize(outer.path) - 1, inner.path.end());
  for (std::size_t i = 1; i < nest.size(); ++i) {
    if (nest[i].as<For>() == nullptr)
      refuse("{} holds more than the loops down to {}", describe(nest[i - 1]), describe(inner.stmt()));
  }
  return nest;
}

bool bounds_use(const For& loop, const Var& var) {
  return uses(loop.min, var) || uses(loop.extent, var) || uses(loop.step, var);
}

// The value of a loop's variable in its iteration number `count`.
Expr value_at(const For& loop, const Expr& count) {
  return loop.min + cast(loop.var.type(), count) * loop.step;
}

Var loop_var(const std::string& name, const For& like) { return make_var(name, like.var.type()); }

std::vector<Stmt> outer_loops(Stmt nest, std::size_t count) {
  std::vector<Stmt> loops;
  for (; loops.size() < count; nest = nest.as<For>()->body) loops.push_back(nest);
  return loops;
}

// Absent for None.
std::vector<Expr> factors_of(const Value& list) {
  std::vector<Expr> factors;
  for (const Value& item : list.get<Value::List>()) {
    Expr& factor = factors.emplace_back();
    if (const auto* integer = item.as<std::int64_t>()) factor = *integer;
    if (const auto* sample = item.as<Sample>()) factor = sample->value;
    if (const auto* expr = item.as<Expr>()) factor = *expr;
    if (factor.as_int().value_or(1) <= 0)
      refuse("factors must be positive, and one is {}", factor.int_value());
  }
  if (factors.empty()) refuse("it needs at least one factor");
  if (std::ranges::count(factors, nullptr, &Expr::node) > 1) refuse("only one factor may be None");
  return factors;
}

// Refuses constants whose product the loop's variable could not hold.
Expr checked_product(const std::vector<Expr>& factors, Type type) {
  Expr product = make_int(1, type);
  std::int64_t constant = 1;
  for (const Expr& factor : factors) {
    if (!factor) continue;
    if (__builtin_mul_overflow(constant, factor.as_int().value_or(1), &constant) ||
        constant > max_value(type))
      refuse("the product of the extents does not fit in {}", to_string(type));
    product = product * cast(type, factor);
  }
  return product;
}

bool stores_outside_blocks(const Stmt& stmt) {
  return stmt.as<Store>() != nullptr ||
         (stmt.as<Block>() == nullptr && std::ranges::any_of(children(stmt), stores_outside_blocks));
}

Value split(Call& call) {
  const Site site = call.site("loop");
  const For& loop = site.loop();
  require_plain(site.stmt());
  const Type type = loop.var.type();
  const Arith arith = arith_at(call.function, site);
  const Expr count = arith.simplify(trip_count(loop));
  std::vector<Expr> factors = factors_of(call.value("factors"));
  const Expr given = checked_product(factors, type);
  if (const auto open = std::ranges::find(factors, nullptr, &Expr::node); open != factors.end()) {
    *open = arith.simplify(count.as_int() && given.as_int()
                               ? Expr(floor_div(count.int_value() - 1, given.int_value()) + 1)
                               : ceildiv(count, given));
  } else if (!arith.can_prove(ge(given, count))) {
    refuse("the factors' product {} does not cover the {} iterations of {}; make one of them None",
           to_string(given), to_string(count), describe(site.stmt()));
  }
  checked_product(factors, type);

  Arith inside = arith;
  std::vector<VarRange> pieces;
  Expr iteration = make_int(0, type);
  for (const Expr& factor : factors) {
    const Var var = loop_var(fmt::format("{}_{}", loop.var.name(), pieces.size()), loop);
    pieces.push_back({var, {make_int(0, type), cast(type, factor)}});
    inside.bind(var, pieces.back().range);
    iteration = iteration * pieces.back().range.extent + var;
  }
  iteration = inside.simplify(iteration);
  Stmt body = substitute(loop.body, {{loop.var, value_at(loop, iteration)}});
  const Expr in_range = lt(iteration, count);
  if (!call.flag("disable_predication") && !inside.can_prove(in_range)) body = guard(body, in_range);
  const Stmt nest =
      simplify_bindings(make_nest(pieces, body, site.stmt().pos()), arith, call.flag("preserve_unit_iters"));
  replace(call.function, site, nest);
  if (!call.flag("disable_predication") && stores_outside_blocks(loop.body) && !inside.can_prove(in_range))
    call.step.warnings.emplace_back("a store outside any block is guarded too; TVM leaves it unguarded");
  if (!loop.step.is_int(1))
    call.step.warnings.emplace_back("the loop keeps its step, which TVM's split ignores");
  return call.refs(outer_loops(nest, pieces.size()));
}

Value fuse(Call& call) {
  const std::vector<Site> sites = call.sites("loops");
  if (sites.empty()) refuse("it needs at least one loop");
  require_distinct(sites);
  std::string name;
  Type type = Type::Int32;
  std::vector<Expr> counts;
  for (std::size_t i = 0; i < sites.size(); ++i) {
    const For& loop = sites[i].loop();
    require_plain(sites[i].stmt());
    if (i > 0 && perfect_nest(sites[i - 1], sites[i]).size() != 2)
      refuse("{} is not directly inside {}; reorder them first", describe(sites[i].stmt()),
             describe(sites[i - 1].stmt()));
    for (std::size_t outer = 0; outer < i; ++outer) {
      if (bounds_use(loop, sites[outer].loop().var))
        refuse("the bounds of {} depend on {}", describe(sites[i].stmt()), describe(sites[outer].stmt()));
    }
    name += loop.var.name() + "_";
    if (bits(loop.var.type()) > bits(type)) type = Type::Int64;
    counts.push_back(trip_count(loop));
  }
  const Arith arith = arith_at(call.function, sites[0]);
  // Two empty loops must not multiply to a full one.
  for (Expr& count : counts) {
    if (sites.size() > 1 && !arith.can_prove(ge(count, 0))) count = maximum(count, 0);
  }
  const Expr total = arith.simplify(checked_product(counts, type));
  // Splitting and fusing in turn would double the name each time.
  constexpr std::size_t kLongestName = 120;
  const Var fused = make_var(name.size() > kLongestName ? "fused" : name + "fused", type);
  Substitution values;
  Expr lower = make_int(1, type);
  for (std::size_t i = sites.size(); i-- > 0;) {
    const Expr upper = lower * cast(type, counts[i]);
    const bool trivial = counts[i].as_int().value_or(2) <= 1 || upper.is_int(0);
    const Expr digit = trivial ? Expr(0) : floordiv(i == 0 ? fused : floormod(fused, upper), lower);
    values[sites[i].loop().var] = value_at(sites[i].loop(), digit);
    lower = upper;
  }
  const Stmt body = substitute(sites.back().loop().body, values);
  const Stmt loop = simplify_bindings(make_nest({{fused, {0, total}}}, body, sites[0].stmt().pos()), arith,
                                      call.flag("preserve_unit_iters"));
  replace(call.function, sites[0], loop);
  return call.ref(loop);
}

Value reorder(Call& call) {
  const std::vector<Site> sites = call.sites("loops");
  require_distinct(sites);
  if (sites.size() < 2) return {};
  const auto [outer, inner] =
      std::ranges::minmax_element(sites, {}, [](const Site& site) { return site.path.size(); });
  for (const Site& site : sites) {
    if (!inner->is_within(site.stmt()))
      refuse("{} and {} are not in one nest", describe(site.stmt()), describe(inner->stmt()));
  }
  const std::vector<Stmt> nest = perfect_nest(*outer, *inner);
  std::vector<Stmt> ordered = nest;
  auto next = sites.begin();
  for (Stmt& loop : ordered) {
    if (std::ranges::any_of(sites, [&](const Site& site) { return site.stmt().same_as(loop); }))
      loop = next++->stmt();
  }
  if (std::ranges::equal(ordered, nest, {}, &Stmt::node, &Stmt::node)) return {};
  Stmt body = inner->loop().body;
  for (std::size_t i = ordered.size(); i-- > 0;) {
    for (std::size_t above = 0; above < i; ++above) {
      if (bounds_use(*ordered[above].as<For>(), ordered[i].as<For>()->var))
        refuse("the bounds of {} depend on {}, so it must stay inside", describe(ordered[above]),
               describe(ordered[i]));
    }
    body = with_body(ordered[i], body);
  }
  replace(call.function, *outer, body);
  return {};
}

Value merge(Call& call) {
  const std::vector<Site> sites = call.sites("loops");
  if (sites.size() < 2) refuse("it needs at least two loops");
  require_distinct(sites);
  const Arith arith = arith_at(call.function, sites[0]);
  std::vector<Site> tops;
  std::vector<VarRange> merged;
  std::vector<Stmt> bodies;
  for (const Site& site : sites) {
    const std::vector<Stmt> nest = perfect_nest(tops.emplace_back(own_nest(site)), site);
    if (tops.back().path.size() != tops[0].path.size() || !tops.back().is_within(tops[0].path.end()[-2]))
      refuse("the nests of {} and {} do not stand side by side", describe(sites[0].stmt()),
             describe(site.stmt()));
    if (!bodies.empty() && nest.size() != merged.size())
      refuse("{} and {} are at different depths", describe(sites[0].stmt()), describe(site.stmt()));
    Substitution values;
    for (std::size_t i = 0; i < nest.size(); ++i) {
      require_plain(nest[i]);
      const For& loop = *nest[i].as<For>();
      const Expr count = substitute(trip_count(loop), values);
      if (bodies.empty()) merged.push_back({loop_var(loop.var.name() + "_m", loop), {0, count}});
      if (!arith.can_prove_equal(count, merged[i].range.extent))
        refuse("{} runs {} times, and its counterpart {}", describe(nest[i]), to_string(count),
               to_string(merged[i].range.extent));
      values[loop.var] = substitute(value_at(loop, merged[i].var), values);
    }
    bodies.push_back(substitute(site.loop().body, values));
  }
  const Stmt nest = make_nest(merged, make_sequence(bodies), sites[0].stmt().pos());
  const Site parent = tops[0].at(tops[0].path.size() - 2);
  replace(call.function, parent, map_children(parent.stmt(), [&](const Stmt& item) {
            if (item.same_as(tops.back().stmt())) return nest;
            return std::ranges::any_of(tops, [&](const Site& top) { return top.stmt().same_as(item); })
                       ? make_sequence({})
                       : item;
          }));
  return call.ref(outer_loops(nest, merged.size()).back());
}

Stmt wrap_in_block(std::string name, const Stmt& body, const SourcePos& pos) {
  return Stmt(with_inferred_regions({.name = std::move(name), .body = body}), pos);
}

// A copy of the loop over some of its iterations, whose blocks have `suffix` on their names.
Stmt piece_of(const Stmt& whole, const Range& iterations, std::size_t number, const Arith& arith) {
  const Stmt copy = fresh_copy(whole);
  For piece = *copy.as<For>();
  const std::string name = piece.var.name() + std::to_string(number);
  const Var var = loop_var(name, piece);
  const Range range{arith.simplify(value_at(piece, iterations.min)),
                    arith.simplify(iterations.extent * piece.step)};
  piece.body = rewrite(substitute(piece.body, {{piece.var, var}}), [&](const Stmt& stmt) {
    if (stmt.as<Block>() == nullptr) return stmt;
    Block block = *stmt.as<Block>();
    block.name += "_" + name;
    // A reduce axis keeps its domain, whose start decides when the init runs.
    for (Axis& axis : block.axes) {
      if (axis.binding.same_as(var) && axis.kind == AxisKind::Spatial) axis.domain = range;
    }
    return stmt.with(std::move(block));
  });
  piece.var = var;
  piece.min = range.min;
  piece.extent = range.extent;
  return whole.with(std::move(piece));
}

bool feeds_an_init(const Stmt& loop) {
  return std::ranges::any_of(outer_blocks(loop), [&](const Stmt& stmt) {
    const Block& block = *stmt.as<Block>();
    return block.init && std::ranges::any_of(block.axes, [&](const Axis& axis) {
             return axis.kind == AxisKind::Reduce && uses(axis.binding, loop.as<For>()->var);
           });
  });
}

Value loop_partition(Call& call) {
  const Site site = call.site("loop");
  require_plain(site.stmt());
  const Arith arith = arith_at(call.function, site);
  const Expr count = trip_count(site.loop());
  std::vector<Expr> lengths = factors_of(call.value("factors"));
  if (std::ranges::count(lengths, nullptr, &Expr::node) == 0) lengths.emplace_back();
  Expr rest = cast(Type::Int64, count);
  for (const Expr& length : lengths) {
    if (length) rest = rest - length;
  }
  if (!arith.can_prove(gt(rest, 0)))
    refuse("the factors must add up to less than the {} iterations of {}", to_string(count),
           describe(site.stmt()));
  const std::vector<Stmt> blocks = outer_blocks(site.stmt());
  const std::string stem =
      (blocks.empty() ? "loop" : blocks[0].as<Block>()->name) + "_" + site.loop().var.name();
  std::vector<Stmt> loops;
  std::vector<Stmt> parts;
  Expr start = make_int(0, count.type());
  for (const Expr& given : lengths) {
    const Expr length = cast(count.type(), given ? given : rest);
    loops.push_back(simplify_bindings(piece_of(site.stmt(), {start, length}, loops.size(), arith), arith,
                                      call.flag("preserve_unit_iters")));
    parts.push_back(
        wrap_in_block(fmt::format("{}{}_partition", stem, parts.size()), loops.back(), site.stmt().pos()));
    start = start + length;
  }
  replace(call.function, site, wrap_in_block(stem + "_common", make_sequence(parts), site.stmt().pos()));
  if (feeds_an_init(site.stmt()))
    call.step.warnings.emplace_back("the init runs once; TVM's runs again in every piece");
  return call.refs(loops);
}

Value add_unit_loop(Call& call) {
  const Site site = call.site("block_or_loop");
  if (site.is_root()) refuse("the root block cannot be put in a loop");
  const Stmt loop = make_nest({{make_var("u"), {0, 1}}}, site.stmt());
  replace(call.function, site, loop);
  return call.ref(loop);
}

}  // namespace

Family loop_primitives() {
  const Parameter loops{"loops", Takes::Loops};
  const Parameter factors{"factors", Takes::Factors};
  return {
      {"split", {kLoop, factors, kPreserveUnitIters, {"disable_predication", Takes::Bool, false}}, split},
      {"fuse", {loops, kPreserveUnitIters}, fuse},
      {"reorder", {loops}, reorder},
      {"merge", {loops}, merge},
      {"loop_partition", {kLoop, factors, kPreserveUnitIters}, loop_partition},
      {"add_unit_loop", {kBlockOrLoop}, add_unit_loop},
  };
}

}  // namespace tirproof::detail::sched
