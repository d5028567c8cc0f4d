#include <algorithm>

#include "backends/llvm/detail/dot_products.h"
#include "backends/llvm/detail/loop_passes.h"

namespace tirproof::detail::cpu {
namespace {

bool has_rolled_loop(const Stmt& stmt) {
  if (is_over_word(stmt)) return false;
  const auto* loop = stmt.as<For>();
  if (loop != nullptr && loop->kind != LoopKind::Unrolled && loop->kind != LoopKind::Vectorized) return true;
  return std::ranges::any_of(children(stmt), has_rolled_loop);
}

Stmt choose(const Stmt& stmt, std::int64_t automatic, std::int64_t most_stores) {
  if (is_over_word(stmt)) return stmt;
  const auto* original = stmt.as<For>();
  const Attribute* pragma =
      original ? find_attribute(original->annotations, "pragma_auto_unroll_max_step") : nullptr;
  if (pragma != nullptr) automatic = pragma->scalar.as_int().value_or(automatic);
  Stmt result = map_children(stmt, [&](const Stmt& child) { return choose(child, automatic, most_stores); });
  if (original == nullptr) return result;

  For loop = *result.as<For>();
  std::erase_if(loop.annotations, [](const auto& annotation) {
    return annotation.first != kPrefetch && annotation.first != kSkipPadding;
  });
  if (loop.kind == LoopKind::Serial || loop.kind == LoopKind::Unrolled) {
    const std::int64_t limit = loop.kind == LoopKind::Unrolled ? most_stores
                               : has_rolled_loop(loop.body)    ? 0
                                                               : std::min(automatic, most_stores);
    const bool fits = loop.extent.as_int() &&
                      loop.extent.int_value() <= limit / std::max<std::int64_t>(code_size(loop.body), 1);
    loop.kind = fits ? LoopKind::Unrolled : LoopKind::Serial;
  }
  return stmt.with(std::move(loop));
}

}  // namespace

std::int64_t code_size(const Stmt& stmt) {
  std::int64_t size = stmt.as<Store>() != nullptr || stmt.as<Evaluate>() != nullptr ? 1 : 0;
  for (const Stmt& child : children(stmt)) size += code_size(child);
  const auto* loop = stmt.as<For>();
  return loop != nullptr && loop->kind == LoopKind::Unrolled ? size * loop->extent.as_int().value_or(1)
                                                             : size;
}

Stmt choose_unrolling(const Stmt& body, std::int64_t most_stores) { return choose(body, 0, most_stores); }

Stmt expand_unrolled(const Stmt& body) {
  return rewrite(body, [](const Stmt& stmt) {
    const auto* loop = stmt.as<For>();
    if (loop == nullptr || loop->kind != LoopKind::Unrolled || !loop->extent.as_int()) return stmt;
    std::vector<Stmt> copies;
    for (std::int64_t i = 0; i < loop->extent.int_value(); ++i)
      copies.push_back(substitute(loop->body, {{loop->var, i}}));
    return make_sequence(copies);
  });
}

}  // namespace tirproof::detail::cpu
