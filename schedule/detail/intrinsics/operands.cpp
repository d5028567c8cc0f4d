#include "schedule/detail/intrinsics/operands.h"

#include <algorithm>
#include <map>

namespace tirproof::detail::sched {
namespace {

class StoreCollector {
public:
  StoreCollector(Arith arith, const std::string& owner) : arith_(std::move(arith)), owner_(owner) {}

  std::vector<TileStore> stores;

  void collect(const Stmt& stmt, TileStore around) {
    if (const auto* store = stmt.as<Store>()) return add(*store, std::move(around));
    if (const auto* block = stmt.as<Block>()) return collect_block(*block, std::move(around));
    if (const auto* branch = stmt.as<If>()) {
      if (branch->else_body) collect(branch->else_body, with(around, logical_not(branch->condition)));
      return collect(branch->then_body, with(around, branch->condition));
    }
    if (const auto* loop = stmt.as<For>()) {
      if (!loop->step.is_int(1)) refuse("{} has a loop with a step, which cannot be matched", owner_);
      around.loops.push_back({loop->var, {value(loop->min), value(loop->extent)}});
      arith_.bind(loop->var, around.loops.back().range);
    }
    if (const auto* let = stmt.as<Let>()) values_[let->var] = value(let->value);
    if (stmt.as<Evaluate>() != nullptr)
      refuse("{} holds a call, and only stores can be matched; is it tensorized already?", owner_);
    for (const Stmt& child : children(stmt)) collect(child, around);
  }

private:
  Expr value(const Expr& expr) const { return substitute(expr, values_); }

  TileStore with(TileStore around, const Expr& condition) const {
    for (const Expr& part : conjuncts(condition)) around.conditions.push_back(value(part));
    return around;
  }

  void collect_block(const Block& block, TileStore around) {
    if (!block.views.empty())
      refuse("{} holds a view, which cannot be matched; is it tensorized already?", owner_);
    around = with(std::move(around), block.predicate);
    std::vector<Expr> at_start;
    for (const Axis& axis : block.axes) {
      values_[axis.var] = value(axis.binding);
      if (axis.kind == AxisKind::Reduce) at_start.push_back(eq(axis.var, axis.domain.min));
    }
    if (block.init) collect(block.init, with(around, conjunction(at_start)));
    collect(block.body, std::move(around));
  }

  void add(const Store& store, TileStore found) {
    found.store = {store.buffer, substitute(store.indices, values_),
                   cast(store.buffer->type, value(store.value))};
    const auto is_used = [&](const VarRange& loop) {
      return uses(found.store.value, loop.var) ||
             std::ranges::any_of(found.store.indices,
                                 [&](const Expr& index) { return uses(index, loop.var); });
    };
    std::erase_if(found.conditions, [&](const Expr& condition) {
      const auto is_in_it = [&](const VarRange& loop) { return uses(condition, loop.var); };
      const bool picks_step = condition.op() == Op::Eq && !has_load(condition) &&
                              std::ranges::none_of(found.loops, [&](const VarRange& loop) {
                                return is_in_it(loop) && is_used(loop);
                              });
      if (picks_step) std::erase_if(found.loops, is_in_it);
      return picks_step || arith_.can_prove(condition);
    });
    stores.push_back(std::move(found));
  }

  Arith arith_;
  const std::string& owner_;
  Substitution values_;
};

// What pairing has fixed so far.
struct Pairing {
  struct Window {
    Buffer buffer;
    Indices start;
  };

  /// By the description's buffer.
  std::map<Buffer, Window> windows;
  /// The description's sizes and loop variables.
  Substitution values;
};

class StoreMatcher {
public:
  StoreMatcher(const TileStore& described, const TileStore& real, const std::vector<Var>& sizes,
               const Arith& arith)
      : described_(described), real_(real), sizes_(sizes), arith_(arith) {
    for (const VarRange& loop : real.loops) {
      arith_.bind(loop.var, loop.range);
      real_vars_.push_back(loop.var);
      if (loop.range.extent.is_int(1)) units_[loop.var] = loop.range.min;
    }
  }

  // Tries each way to pair the description's loops, from `next` on, with loops of the same extents.
  bool match(Pairing& pairing, std::size_t next = 0, const std::vector<Var>& taken = {}) {
    if (next == described_.loops.size()) return --attempts_left_ > 0 && match_bodies(pairing, taken);
    const VarRange& loop = described_.loops[next];
    const bool is_free_size = uses_any(loop.range.extent, sizes_) && loop.range.extent.op() == Op::Var &&
                              !pairing.values.contains(loop.range.extent);
    const Expr extent = substitute(loop.range.extent, pairing.values);
    const auto attempt = [&](const Expr& offset, const Expr& real_extent, const std::vector<Var>& now_taken) {
      Pairing trial = pairing;
      if (is_free_size) trial.values[loop.range.extent] = real_extent;
      trial.values[loop.var] = substitute(loop.range.min, trial.values) + offset;
      if (!match(trial, next + 1, now_taken)) return false;
      pairing = std::move(trial);
      return true;
    };
    for (const VarRange& partner : real_.loops) {
      if (attempts_left_ <= 0 || units_.contains(partner.var) || uses_any(partner.var, taken)) continue;
      if (is_free_size ? uses_any(partner.range.extent, real_vars_)
                       : !arith_.can_prove_equal(extent, partner.range.extent))
        continue;
      std::vector<Var> now_taken = taken;
      now_taken.push_back(partner.var);
      if (attempt(partner.var - partner.range.min, partner.range.extent, now_taken)) return true;
    }
    return (is_free_size || extent.is_int(1)) && attempt(0, 1, taken);
  }

private:
  bool match_bodies(Pairing& pairing, const std::vector<Var>& taken) const {
    if (taken.size() + units_.size() != real_.loops.size() ||
        described_.conditions.size() != real_.conditions.size())
      return false;
    for (std::size_t c = 0; c < real_.conditions.size(); ++c) {
      if (!match_expr(described_.conditions[c], real_.conditions[c], pairing)) return false;
    }
    const auto cell = [](const Store& store) { return make_load(store.buffer, store.indices); };
    return match_expr(cell(described_.store), cell(real_.store), pairing) &&
           match_expr(described_.store.value, real_.store.value, pairing);
  }

  // real = start + described in the last dimensions, and real = start in those before.
  bool match_load(const Expr& described, const Expr& real, Pairing& pairing) const {
    if (real.args().size() < described.args().size()) return false;
    const std::size_t dropped = real.args().size() - described.args().size();
    Pairing::Window window{real.buffer()};
    for (std::size_t d = 0; d < real.args().size(); ++d) {
      const Expr within = d < dropped ? Expr(0) : described.arg(d - dropped);
      if (has_load(within)) {
        if (!match_expr(within, real.arg(d), pairing)) return false;
        window.start.push_back(make_int(0, real.arg(d).type()));
        continue;
      }
      const Expr start = real.arg(d) - cast(real.arg(d).type(), widened(within, pairing));
      window.start.push_back(arith_.simplify(substitute(start, units_)));
      if (uses_any(window.start.back(), real_vars_)) return false;
    }
    const Pairing::Window& known = pairing.windows.emplace(described.buffer(), window).first->second;
    return known.buffer == window.buffer &&
           std::ranges::equal(known.start, window.start,
                              [&](const Expr& a, const Expr& b) { return arith_.can_prove_equal(a, b); });
  }

  // Unlike `substitute`, it lets an int32 description take int64 values without casts.
  static Expr widened(const Expr& index, const Pairing& pairing) {
    return rewrite(index, [&](const Expr& node) {
      const auto found = pairing.values.find(node);
      return found == pairing.values.end() ? node : found->second;
    });
  }

  bool match_expr(const Expr& described, const Expr& real, Pairing& pairing) const {
    if (is_integer(described.type()) && is_integer(real.type()) && !has_load(described) && !has_load(real)) {
      return arith_.can_prove_equal(widened(described, pairing), substitute(real, units_));
    }
    if (described.op() != real.op() || described.type() != real.type()) return false;
    if (described.op() == Op::Load) return match_load(described, real, pairing);
    if (described.args().empty()) return equal(described, real);
    if (described.name() != real.name() || described.args().size() != real.args().size()) return false;
    const bool commutes = described.op() == Op::Add || described.op() == Op::Mul ||
                          described.op() == Op::Min || described.op() == Op::Max;
    std::vector<Expr> operands = real.args();
    for (int order = 0; order < (commutes ? 2 : 1); ++order, std::ranges::reverse(operands)) {
      Pairing trial = pairing;
      if (!std::ranges::equal(described.args(), operands,
                              [&](const Expr& a, const Expr& b) { return match_expr(a, b, trial); }))
        continue;
      pairing = std::move(trial);
      return true;
    }
    return false;
  }

  const TileStore& described_;
  const TileStore& real_;
  const std::vector<Var>& sizes_;
  Arith arith_;
  std::vector<Var> real_vars_;
  Substitution units_;
  /// Every order of seven loops of one extent.
  int attempts_left_ = 5041;
};

Region operand_region(const std::string& form_name, const Buffer& param, const Pairing& pairing,
                      const std::vector<Var>& sizes) {
  const auto found = pairing.windows.find(param);
  if (found == pairing.windows.end())
    refuse("the description of `{}` never uses its parameter {}", form_name, param->name);
  const Pairing::Window& window = found->second;
  Region region{window.buffer};
  const std::size_t dropped = window.start.size() - param->rank();
  for (std::size_t d = 0; d < window.start.size(); ++d) {
    const Expr extent = d < dropped
                            ? Expr(1)
                            : rewrite(
                                  param->shape[d - dropped],
                                  [&](const Expr& node) {
                                    return pairing.values.contains(node) ? pairing.values.at(node) : node;
                                  });
    if (uses_any(extent, sizes))
      refuse("the size `{}` of `{}` must be the extent of a loop in its description", to_string(extent),
             form_name);
    region.ranges.push_back({window.start[d], Arith().simplify(cast(window.start[d].type(), extent))});
  }
  return region;
}

}  // namespace

std::vector<TileStore> tile_stores(const Stmt& stmt, const Arith& arith, const std::string& owner) {
  StoreCollector collector(arith, owner);
  if (stmt) collector.collect(stmt, {});
  return std::move(collector.stores);
}

std::string store_text(const TileStore& store) {
  std::string text = fmt::format("{} = {}", to_string(make_load(store.store.buffer, store.store.indices)),
                                 to_string(store.store.value));
  for (const VarRange& loop : store.loops) {
    text += fmt::format("{} {} in {}", &loop == store.loops.data() ? " for" : ",", loop.var.name(),
                        to_string(loop.range.extent));
  }
  return store.conditions.empty() ? text : text + " if " + to_string(conjunction(store.conditions));
}

Operands find_operands(const std::string& form_name, const Function& description,
                       const std::vector<TileStore>& tile, const Arith& arith) {
  Operands operands{.described = std::vector<bool>(tile.size())};
  Pairing pairing;
  for (const TileStore& described :
       tile_stores(description.body, {}, fmt::format("the description of `{}`", form_name))) {
    std::size_t partner = 0;
    while (partner < tile.size() &&
           (operands.described[partner] ||
            !StoreMatcher(described, tile[partner], description.sizes, arith).match(pairing))) {
      ++partner;
    }
    if (partner == tile.size()) {
      std::string candidates;
      for (const TileStore& store : tile)
        candidates += fmt::format("\n  {}  ({})", store_text(store), to_string(store.store.buffer->type));
      refuse(
          "`{}` describes\n  {}  ({})\nwhich matches no store of the tile in its operations, types and "
          "extents:{}",
          form_name, store_text(described), to_string(described.store.buffer->type), candidates);
    }
    operands.described[partner] = true;
  }
  for (const Param& param : description.params)
    operands.regions.push_back(operand_region(form_name, param.buffer, pairing, description.sizes));
  return operands;
}

}  // namespace tirproof::detail::sched
