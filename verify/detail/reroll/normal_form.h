// One spelling for the copies of an unrolled statement.
#pragma once

#include "ir/core/stmt.h"

namespace tirproof::detail::proof {

/// The same statement, which holds no view, with its lets inlined where that changes nothing. Each int32 or
/// int64 expression is a constant, or a sum that ends in one, even if that is 0. It overflows, traps and
/// loads exactly where `body` does.
Stmt in_normal_form(const Stmt& body);

/// Whether it is a call that may do more than give a value.
bool has_effects(const Expr& node);

}  // namespace tirproof::detail::proof
