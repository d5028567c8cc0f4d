// Finding, replacing and copying statements.
#pragma once

#include <fmt/format.h>

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "ir/arith/arith.h"
#include "ir/core/function.h"
#include "support/error.h"

namespace tirproof::detail::sched {

/// Refuses a step. `apply` adds the primitive's name and its position.
template <typename... Parts>
[[noreturn]] void refuse(fmt::format_string<Parts...> cause, Parts&&... parts) {
  throw InputError(fmt::format(cause, std::forward<Parts>(parts)...));
}

/// A statement and everything around it. It is stale once the function changes: `find_again`.
struct Site {
  /// The root block first, the statement itself last.
  std::vector<Stmt> path;

  const Stmt& stmt() const { return path.back(); }
  const Block& block() const { return *stmt().as<Block>(); }
  const For& loop() const { return *stmt().as<For>(); }
  bool is_root() const { return path.size() == 1; }
  /// The site of `path[depth]`.
  Site at(std::size_t depth) const;
  /// The nearest block above. Refuses for the root.
  Site scope() const;
  /// The loops between that block and the statement, outermost first.
  std::vector<Stmt> loops() const;
  /// True if `outer` is this statement or one around it.
  bool is_within(const Stmt& outer) const;
};

/// "block `C`" or "loop `i_0`"
std::string describe(const Stmt& block_or_loop);

/// The first statement, parents first, that passes the test.
std::optional<Site> find_site(const Function& function, const std::function<bool(const Stmt&)>& test);
/// Where a block (by its id), a loop (by its variable) or any other statement (by its node) stands now.
Site find_again(const Function& function, const Stmt& stmt);

/// The outermost blocks at or under a statement, in order.
std::vector<Stmt> outer_blocks(const Stmt& stmt);
/// The outermost blocks strictly inside a block's body or a loop.
std::vector<Stmt> child_blocks(const Stmt& block_or_loop);
/// True if `inner`, by its node, is at or under `outer`.
bool contains(const Stmt& outer, const Stmt& inner);

void replace(Function& function, const Site& site, const Stmt& replacement);
/// Removes a statement, and the loops that hold nothing else.
void remove(Function& function, const Site& site);
/// The outermost statement that holds nothing but the site's: itself, or the top of its own loops.
Site own_nest(const Site& site);
/// The first of the statement's loops, or itself if it has none.
Site outermost_loop_of(const Site& site);
/// Declares a buffer in the block that `scope` is, wherever that now stands.
void allocate_in(Function& function, const Stmt& scope, const Buffer& buffer);
/// The block that allocates the buffer, if one does.
std::optional<Site> allocation_site(const Function& function, const Buffer& buffer);
bool is_parameter(const Function& function, const Buffer& buffer);

/// A copy with variables, buffers and block identities of its own for all that it defines.
Stmt fresh_copy(const Stmt& stmt);

/// Serial loops around a body, the first outermost, at `pos` or else the body's position.
Stmt make_nest(const std::vector<VarRange>& loops, Stmt body, const SourcePos& pos = {});
/// The same loop around another body.
Stmt with_body(const Stmt& loop, Stmt body);
/// The values of a loop's variable, or a range that holds them if it has a step.
VarRange range_of(const For& loop);
Expr trip_count(const For& loop);
/// The stores of a body that has only stores and lets, with the lets substituted; otherwise none.
std::vector<Store> plain_stores(const Stmt& body);

/// What is known of the sizes, and of the loops and block axes strictly above a site.
Arith arith_at(const Function& function, const Site& site);
/// The same, and of the site's own loop or axes.
Arith arith_inside(const Function& function, const Site& site);
/// Adds a loop's variable or a block's axes.
void enter(Arith& arith, const Stmt& stmt);
/// Each axis to its binding.
Substitution bindings_of(const Block& block);
/// Simplifies the bindings and predicates of the outermost blocks at or under `stmt`; `arith` holds above it.
Stmt simplify_bindings(const Stmt& stmt, const Arith& arith, bool preserve_unit_iters = true);
/// Adds a condition to the predicates of the outermost blocks, and puts any statement outside them in an
/// `if`.
Stmt guard(const Stmt& stmt, const Expr& condition);

}  // namespace tirproof::detail::sched
