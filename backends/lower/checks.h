// Checks that run: of indices, and of what a proof assumed. They are calls in the IR, which each back end
// translates.
#pragma once

#include <cstdint>
#include <string_view>

#include "ir/arith/arith.h"
#include "ir/core/safety.h"

namespace tirproof::detail::lower {

/// (index, extent, String buffer's name, String place): the index as an int64. It stops the kernel unless
/// 0 <= index < extent.
constexpr std::string_view kCheckedIndex = "tirproof.checked_index";
/// (condition, String text): stops the kernel unless the assumption holds.
constexpr std::string_view kRequire = "tirproof.require";
/// (data, count): sorts int64s.
constexpr std::string_view kSort = "tirproof.sort";

enum class IndexChecks : std::uint8_t {
  None,
  /// Those that Arith cannot show. The rest are safe if no index arithmetic overflows.
  Unproved,
  All,
};

Expr checked_index(const Expr& index, const Expr& extent, const Buffer& buffer, const SourcePos& pos);
bool is_checked_index(const Expr& expr);

/// Leaves the bare index where the loops and guards round a check show that it passes. Likewise an
/// `if_then_else` on data becomes a Select, which needs no branch, if its arms are cheap and safe without it.
/// `body` has no blocks but those that `remove_blocks` leaves.
Stmt drop_proved_checks(const Stmt& body, const Arith& known);

/// Plain loops that stop the kernel unless the precondition holds. They read, and write no parameter.
Stmt entry_check(const Precondition& precondition);

}  // namespace tirproof::detail::lower
