#include "harness/tvm/detail/block_facts.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "schedule/analysis/instances.h"

namespace tirproof::detail::block_facts {

using namespace sched;

std::vector<Stmt> blocks_in(const Stmt& stmt) {
  std::vector<Stmt> blocks;
  visit(stmt, [&](const Stmt& inner) {
    if (inner.as<Block>() != nullptr) blocks.push_back(inner);
  });
  return blocks;
}

std::vector<Stmt> added_blocks(const Step& step) {
  std::set<const void*> old;
  for (const Stmt& block : blocks_in(step.before.body)) old.insert(block.as<Block>()->id.key());
  std::vector<Stmt> blocks = blocks_in(step.after.body);
  std::erase_if(blocks, [&](const Stmt& block) { return old.contains(block.as<Block>()->id.key()); });
  return blocks;
}

bool touches(const Stmt& stmt, const Buffer& buffer) {
  return accesses(stmt, Side::Read, buffer) || accesses(stmt, Side::Write, buffer);
}

std::size_t axes_in(const Expr& index, const Block& block) {
  return std::ranges::count_if(block.axes, [&](const Axis& axis) { return uses(index, axis.var); });
}

bool has(const Expr& index, Op op) {
  return any_node(index, [&](const Expr& node) { return node.op() == op; });
}

bool overlaps(const Expr& sum, const Arith& arith) {
  std::vector<LinearForm::Term> terms = LinearForm::of(sum).terms;
  std::ranges::sort(terms, {}, [](const LinearForm::Term& term) { return std::abs(term.coefficient); });
  double reach = 0;
  for (const LinearForm::Term& term : terms) {
    const Interval values = arith.bounds(term.atom);
    const double step = std::abs(static_cast<double>(term.coefficient));
    if (values.low != values.high && step <= reach) return true;
    reach += step * (static_cast<double>(values.high) - static_cast<double>(values.low));
  }
  return false;
}

std::vector<Expr> open_guards(const Function& function, const Site& block) {
  std::vector<Expr> guards = guards_of(block);
  const Arith arith = arith_at(function, block);
  std::erase_if(guards, [&](const Expr& guard) { return arith.can_prove(guard); });
  return guards;
}

std::optional<std::string> updates_in_place(const Site& block, const Buffer& buffer) {
  if (!declares(block.block(), Side::Read, buffer)) return {};
  return fmt::format("{} also reads what was in {}", describe(block.stmt()), buffer->name);
}

std::optional<std::string> shares_loops(const Site& block, Side side, const Buffer& buffer) {
  for (const Stmt& other : outer_blocks(outermost_loop_of(block).stmt())) {
    if (other.same_as(block.stmt())) continue;
    if (side == Side::Write ? touches(other, buffer) : accesses(other, Side::Write, buffer))
      return fmt::format("{} uses {} in the same loops", describe(other), buffer->name);
  }
  return {};
}

std::optional<std::string> runs_only(const Site& block, const std::vector<Expr>& conditions) {
  if (conditions.empty()) return {};
  return fmt::format("{} runs only where `{}`", describe(block.stmt()), to_string(conjunction(conditions)));
}

std::string indexes(const Site& block, const Region& region, const Expr& index) {
  return fmt::format("{} indexes {} by `{}`", describe(block.stmt()), region.buffer->name, to_string(index));
}

}  // namespace tirproof::detail::block_facts
