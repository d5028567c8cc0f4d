// Walking and rewriting trees. A rewrite shares every subtree that it leaves alone.
#pragma once

#include <functional>
#include <unordered_map>
#include <vector>

#include "ir/core/stmt.h"

namespace tirproof {

/// Keyed by tree, and so by variable. Its order of iteration must never reach a result.
template <typename Value>
using ExprMap = std::unordered_map<Expr, Value, ExprHash, ExprEqual>;
using Substitution = ExprMap<Expr>;

/// Every node, parents first.
void visit(const Expr& expr, const std::function<void(const Expr&)>& on_node);
void visit(const Stmt& stmt, const std::function<void(const Stmt&)>& on_node);
bool any_node(const Expr& expr, const std::function<bool(const Expr&)>& test);
bool uses(const Expr& expr, const Var& var);
bool has_load(const Expr& expr);
/// In order of first use.
std::vector<Var> free_vars(const Expr& expr);

/// The statements directly inside, in order of execution.
std::vector<Stmt> children(const Stmt& stmt);
/// The expressions that this one statement holds, declared regions included; not those of its children,
/// nor the variables it defines, nor the shapes of its buffers.
std::vector<Expr> own_exprs(const Stmt& stmt);
Stmt map_children(const Stmt& stmt, const std::function<Stmt(const Stmt&)>& change);
Stmt map_own_exprs(const Stmt& stmt, const std::function<Expr(const Expr&)>& change);

/// Children first: `change` gets each node with its children already rewritten.
Expr rewrite(const Expr& expr, const std::function<Expr(const Expr&)>& change);
Stmt rewrite(const Stmt& stmt, const std::function<Stmt(const Stmt&)>& change);
/// Rewrites every expression node in a statement.
Stmt rewrite_exprs(const Stmt& stmt, const std::function<Expr(const Expr&)>& change);

/// Replaces variables, all at once and without folding. A value is cast to its variable's type.
Expr substitute(const Expr& expr, const Substitution& values);
std::vector<Expr> substitute(const std::vector<Expr>& exprs, const Substitution& values);
Stmt substitute(const Stmt& stmt, const Substitution& values);

/// Puts `to` wherever `from` is accessed, declared or allocated. They have one rank.
Stmt replace_buffer(const Stmt& stmt, const Buffer& from, const Buffer& to);

/// The operands of nested `and`s, left to right; none for an absent or true condition.
std::vector<Expr> conjuncts(const Expr& condition);
/// True for no conditions.
Expr conjunction(const std::vector<Expr>& conditions);

}  // namespace tirproof
