// Questions about trees, and the one collector of a statement's accesses.
#pragma once

#include <functional>
#include <vector>

#include "ir/core/visit.h"

namespace tirproof::detail {

/// Every node of the statement's own expressions, parents first.
void visit_own_exprs(const Stmt& stmt, const std::function<void(const Expr&)>& on_node);
/// The same, of every statement at or under `stmt`.
void visit_exprs(const Stmt& stmt, const std::function<void(const Expr&)>& on_node);
bool any_stmt(const Stmt& stmt, const std::function<bool(const Stmt&)>& test);
/// Over the nodes that `visit_exprs` sees.
bool any_expr(const Stmt& stmt, const std::function<bool(const Expr&)>& test);

/// An `assert`, which is tested when the program runs, as a `T.assume` is not.
inline bool is_assert(const Stmt& stmt) { return stmt.as<Assume>() && stmt.as<Assume>()->assert_message; }

bool uses_any(const Expr& expr, const std::vector<Var>& vars);
bool contains(const std::vector<Expr>& exprs, const Expr& expr);

struct BufferAccess {
  /// Through its `data`, any element may be read or written.
  enum class Kind : std::uint8_t { Read, Write, Pointer };

  Kind kind;
  Buffer buffer;
  /// Empty for a pointer.
  std::vector<Expr> indices;
};

/// Those of the statement's own expressions, and then its store. A block's declared regions and its views are
/// no accesses, though their bounds may hold some.
std::vector<BufferAccess> own_accesses(const Stmt& stmt);
/// Those that are stored to at or under `stmt`, or whose address is taken, in order and each once.
std::vector<Buffer> written_buffers(const Stmt& stmt);

}  // namespace tirproof::detail
