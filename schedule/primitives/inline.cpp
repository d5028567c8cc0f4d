// Inlining a block into its consumers, or into its producer.
//
// Both solve the block's indices for its axes, which gives its value as a function of the buffer's element.
// compute_inline puts that in place of each load. reverse_compute_inline applies it at each of the producer's
// stores, under the condition that some instance of the consumer would have read that element.
#include <algorithm>

#include "ir/arith/regions.h"
#include "schedule/analysis/instances.h"
#include "schedule/analysis/stages.h"
#include "schedule/analysis/well_formed.h"
#include "schedule/steps/primitive.h"

namespace tirproof::detail::sched {
namespace {

bool is_load_of(const Expr& node, const Buffer& buffer) {
  return node.op() == Op::Load && node.buffer() == buffer;
}

std::size_t size_of(const Expr& expr) {
  std::size_t size = 0;
  visit(expr, [&](const Expr&) { ++size; });
  return size;
}

// The block's one store, with its lets substituted and its value converted.
Store only_store(const Site& site) {
  const Block& block = site.block();
  if (block.init || has_axis(block, AxisKind::Reduce))
    refuse("{} is a reduction, which has no one value to inline; use compute_at or reverse_compute_at",
           describe(site.stmt()));
  const std::vector<Store> stores = plain_stores(block.body);
  if (stores.size() != 1 || !block.views.empty() || !block.allocations.empty() || site.is_root())
    refuse("the body of {} is not a single store", describe(site.stmt()));
  return {stores[0].buffer, stores[0].indices, cast(stores[0].buffer->type, stores[0].value)};
}

// Only a buffer that is private, and reached by plain loads and stores, can vanish.
void require_removable(const Function& function, const Buffer& buffer) {
  if (!allocation_site(function, buffer))
    refuse("{} is no intermediate buffer, so it must still be written", buffer->name);
  visit(function.body, [&](const Stmt& stmt) {
    const auto is_source = [&](const View& view) { return view.source.buffer == buffer; };
    if (stmt.as<Block>() != nullptr && std::ranges::any_of(stmt.as<Block>()->views, is_source))
      refuse("{} reaches {} through T.match_buffer", describe(stmt), buffer->name);
  });
}

// Drops the buffer's allocation, and infers again the regions that named it.
Stmt forget_buffer(const Stmt& body, const Buffer& buffer) {
  return rewrite(body, [&](const Stmt& stmt) {
    const auto* old = stmt.as<Block>();
    if (old == nullptr) return stmt;
    const bool writes = declares(*old, Side::Write, buffer);
    const bool named = writes || declares(*old, Side::Read, buffer);
    if (!named && std::ranges::count(old->allocations, buffer) == 0) return stmt;
    Block block = *old;
    std::erase(block.allocations, buffer);
    if (named) {
      AccessRegions regions = infer_regions(block);
      block.reads = std::move(regions.reads);
      if (writes) block.writes = std::move(regions.writes);
    }
    return stmt.with(std::move(block));
  });
}

// Each axis in terms of `targets`, which stand for the element that the block accesses at `indices`.
Substitution axes_at(const Function& function, const Site& site, const Buffer& buffer,
                     const std::vector<Expr>& indices, const std::vector<Expr>& targets) {
  auto solution = solve(indices, targets, site.block().axes, arith_at(function, site));
  for (const Axis& axis : site.block().axes) {
    if (solution && axis.domain.extent.is_int(1)) solution->emplace(axis.var, axis.domain.min);
    if (!solution || !solution->contains(axis.var))
      refuse("an element of {} does not determine one instance of {}", to_string(make_load(buffer, indices)),
             describe(site.stmt()));
  }
  return *std::move(solution);
}

std::vector<Var> placeholders_for(const std::vector<Expr>& indices) {
  std::vector<Var> vars;
  for (const Expr& index : indices) vars.push_back(make_var("index", index.type()));
  return vars;
}

std::vector<Expr> domain_conditions(const Block& block) {
  std::vector<Expr> conditions;
  for (const Axis& axis : block.axes) {
    conditions.push_back(le(axis.domain.min, axis.var));
    conditions.push_back(lt(axis.var, axis.domain.min + axis.domain.extent));
  }
  return conditions;
}

// What it takes, beyond lying in the buffer, for an instance of the block to exist for `element`.
std::vector<Expr> conditions_to_write(const Function& function, const Site& site, const Buffer& buffer,
                                      const Substitution& axes, const std::vector<Var>& element) {
  Arith arith = arith_at(function, site);
  for (std::size_t d = 0; d < element.size(); ++d) arith.bind(element[d], {0, buffer->shape[d]});
  std::vector<Expr> conditions = substitute(domain_conditions(site.block()), axes);
  std::erase_if(conditions, [&](const Expr& condition) { return arith.can_prove(condition); });
  return conditions;
}

Value compute_inline(Call& call) {
  const Site site = call.site("block");
  const Store store = only_store(site);
  const Buffer& buffer = store.buffer;
  require_removable(call.function, buffer);
  if (any_node(store.value, [&](const Expr& node) { return is_load_of(node, buffer); }))
    refuse("{} reads {}, which it also writes", describe(site.stmt()), buffer->name);
  const std::vector<Var> element = placeholders_for(store.indices);
  const Substitution axes = axes_at(call.function, site, buffer, store.indices, element);
  const Expr value = substitute(store.value, axes);
  const std::vector<Expr> written = conditions_to_write(call.function, site, buffer, axes, element);

  remove(call.function, site);
  const auto writer = find_site(call.function, [&](const Stmt& stmt) {
    return stmt.as<Store>() != nullptr && stmt.as<Store>()->buffer == buffer;
  });
  if (writer) refuse("{} writes {} too", describe(writer->scope().stmt()), buffer->name);
  const std::size_t size = size_of(value);
  std::size_t added = 0;
  Arith arith = arith_at(call.function, Site{{call.function.body}});
  const auto inlined = [&](const Expr& node) {
    if (!is_load_of(node, buffer)) return node;
    if ((added += size * size_of(node)) > kMaxExprNodes * 4)
      refuse("the inlined expressions would be too large");
    const Substitution indices = substitution_of(element, node.args());
    // A copy of a whole buffer also reads its padding, where the value's own loads would leave theirs.
    std::vector<Expr> unproved = substitute(written, indices);
    std::erase_if(unproved, [&](const Expr& condition) { return arith.can_prove(condition); });
    const Expr result = substitute(value, indices);
    if (unproved.empty() || !has_load(value)) return result;
    return make_choice(Op::IfThenElse, arith.simplify(conjunction(unproved)), result,
                       make_int(0, buffer->type));
  };
  visit(call.function.body, [&](const Stmt& stmt) { enter(arith, stmt); });
  const Stmt body = rewrite_exprs(call.function.body, inlined);
  call.function.body = forget_buffer(body, buffer);
  return {};
}

class ReverseInliner {
public:
  explicit ReverseInliner(Function& function, const Site& consumer)
      : function_(function), consumer_(consumer), store_(only_store(consumer)) {
    find_producer();
    require_removable(function_, buffer_);
    const std::vector<Expr> indices = loaded_indices();
    element_ = placeholders_for(indices);
    axes_ = axes_at(function_, consumer_, buffer_, indices, element_);
    // The consumer reads an element if the instance that would is in its domain, runs, and does read it.
    conditions_ = domain_conditions(consumer_.block());
    for (const Expr& condition : instance_conditions(function_, consumer_)) conditions_.push_back(condition);
    for (std::size_t d = 0; d < indices.size(); ++d) conditions_.push_back(eq(indices[d], element_[d]));
    conditions_ = substitute(conditions_, axes_);
  }

  void run() {
    remove(function_, consumer_);
    const Site producer = find_again(function_, producer_);
    Function others = function_;
    remove(others, producer);
    for (const Stmt& other : child_blocks(others.body)) {
      bool touches = false;
      visit(other, [&](const Stmt& stmt) {
        if (stmt.as<Store>() != nullptr)
          touches |= accesses(stmt, Side::Read, buffer_) || accesses(stmt, Side::Write, buffer_);
      });
      if (touches) refuse("{} uses {} too, so it must still be written", describe(other), buffer_->name);
    }
    Arith arith = arith_at(function_, producer);
    Stmt fused = producer.stmt();
    if (accesses(producer.block().body, Side::Read, buffer_) || producer.block().init)
      fused = with_loads_redirected(fused);
    replace(function_, producer, with_stores_fused(fused, arith));
    function_.body = forget_buffer(function_.body, buffer_);
  }

private:
  void find_producer() {
    const std::vector<Stmt> producers = producers_of(consumer_);
    for (const Stmt& block : child_blocks(consumer_.scope().stmt())) {
      if (std::ranges::count(producers, block.node(), &Stmt::node) == 0) continue;
      for (const Region& region : consumer_.block().reads) {
        if (declares(*block.as<Block>(), Side::Write, region.buffer))
          std::tie(producer_, buffer_) = std::pair(block, region.buffer);
      }
    }
    if (!producer_)
      refuse("{} has no producer to be inlined into; use compute_inline", describe(consumer_.stmt()));
    if (buffer_ == store_.buffer)
      refuse("{} reads {}, which it also writes", describe(consumer_.stmt()), buffer_->name);
  }

  std::vector<Expr> loaded_indices() const {
    Expr first;
    visit(store_.value, [&](const Expr& node) {
      if (!is_load_of(node, buffer_)) return;
      if (first && !equal(first, node))
        refuse("{} reads both {} and {}; use reverse_compute_at", describe(consumer_.stmt()),
               to_string(first), to_string(node));
      first = node;
    });
    if (!first) refuse("the value that {} stores does not use {}", describe(consumer_.stmt()), buffer_->name);
    return first.args();
  }

  std::vector<Expr> output_indices(const std::vector<Expr>& element) const {
    return substitute(substitute(store_.indices, axes_), substitution_of(element_, element));
  }

  // A producer that builds on its own results can build on the consumer's, if those are a plain copy.
  Stmt with_loads_redirected(const Stmt& producer) const {
    if (!is_load_of(store_.value, buffer_)) {
      refuse(
          "{} stores each element of {} more than once, so {} would be applied to unfinished values; use "
          "reverse_compute_at or fuse_reduction_epilogue",
          describe(producer), buffer_->name, describe(consumer_.stmt()));
    }
    return rewrite_exprs(producer, [&](const Expr& node) {
      return is_load_of(node, buffer_) ? make_load(store_.buffer, output_indices(node.args())) : node;
    });
  }

  Expr condition_for(const Store& store, const Arith& arith) const {
    std::vector<Expr> needed;
    for (const Expr& condition : substitute(conditions_, substitution_of(element_, store.indices)))
      needed.push_back(arith.simplify(condition));
    return conjunction(needed);
  }

  Stmt fused_store(const Stmt& stmt, const Arith& arith) const {
    const Store& store = *stmt.as<Store>();
    // The loads become a variable first, since the producer's value must not be substituted in.
    const Var loaded = make_var("loaded", buffer_->type);
    const Expr value =
        rewrite(store_.value, [&](const Expr& node) { return is_load_of(node, buffer_) ? loaded : node; });
    if (size_of(value) * size_of(store.value) > kMaxExprNodes * 16)
      refuse("the inlined expression would be too large");
    Substitution values = substitution_of(element_, store.indices);
    values[loaded] = store.value;
    std::vector<Expr> indices = output_indices(store.indices);
    for (Expr& index : indices) index = arith.simplify(index);
    return stmt.with(Store{store_.buffer, indices, substitute(substitute(value, axes_), values)});
  }

  Stmt with_stores_fused(const Stmt& stmt, Arith& arith) const {
    enter(arith, stmt);
    const auto is_target = [&](const Stmt& it) {
      return it.as<Store>() != nullptr && it.as<Store>()->buffer == buffer_;
    };
    if (is_target(stmt)) return guard(fused_store(stmt, arith), condition_for(*stmt.as<Store>(), arith));
    const auto* old = stmt.as<Block>();
    if (old == nullptr || old->init || !is_target(old->body))
      return map_children(stmt, [&](const Stmt& child) { return with_stores_fused(child, arith); });
    Block block = *old;
    block.body = fused_store(old->body, arith);
    const Expr condition = substitute(condition_for(*old->body.as<Store>(), arith), bindings_of(block));
    return guard(stmt.with(std::move(block)), arith.simplify(condition));
  }

  Function& function_;
  Site consumer_;
  Store store_;
  Stmt producer_;
  Buffer buffer_;
  /// An element of the buffer, the consumer's axes that read it, and whether they do.
  std::vector<Var> element_;
  Substitution axes_;
  std::vector<Expr> conditions_;
};

Value reverse_compute_inline(Call& call) {
  ReverseInliner inliner(call.function, call.site("block"));
  warn_of_kept_conditions(call.function, call.site("block"), call.step.warnings);
  inliner.run();
  return {};
}

}  // namespace

Family inline_primitives() {
  return {
      {"compute_inline", {kBlock}, compute_inline},
      {"reverse_compute_inline", {kBlock}, reverse_compute_inline},
  };
}

}  // namespace tirproof::detail::sched
