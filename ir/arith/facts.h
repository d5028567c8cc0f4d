// What is known at each place in a program, and which of its conditions Arith may learn from.
#pragma once

#include <functional>
#include <vector>

#include "ir/arith/arith.h"
#include "ir/core/function.h"

namespace tirproof::detail {

/// That each symbolic size is at least 1.
Arith facts_about(const Function& function);

/// Like `map_children`, but `change` is also told what holds in each child.
Stmt map_scopes(const Stmt& stmt, const Arith& known,
                const std::function<Stmt(const Stmt&, const Arith&)>& change);

/// Whether it has a 32-bit product whose bounds pass its type, as those of a hash do. Arith does not know
/// that such a product wraps.
bool may_wrap(const Expr& expr, const Arith& known);

/// Whether Arith may reason about `comparison`: it uses no load and none of `data`, and does not wrap.
bool compares_indices(const Expr& comparison, const std::vector<Var>& data, const Arith& known);

/// The negation, as a comparison where that is exact, since Arith learns from comparisons alone.
Expr opposite(const Expr& condition);

}  // namespace tirproof::detail
