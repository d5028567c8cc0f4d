// When loads happen, where the text does not show it. Whatever gives a function its meaning starts here.
#pragma once

#include <cstdint>

#include "ir/core/function.h"

namespace tirproof::detail {

/// Which `T.Select`s keep the loads of the arm that is not chosen from happening.
enum class GuardingSelects : std::uint8_t {
  All,
  /// TVM evaluates both arms if any operand differs between the lanes of a vector, or if each of their loads
  /// stands in the arm of an inner choice.
  AsInTvm,
};

/// The same program, in a form whose expressions may all be evaluated where they stand:
/// - a Select that guards a load becomes an `if_then_else`;
/// - an axis's binding, a view's offset or a loop's start that loads what its own body stores is put at each
///   of its uses, as TVM's lowering does.
/// What needs no change is shared, so applying it twice is applying it once.
Function with_explicit_evaluation(Function function, GuardingSelects selects = GuardingSelects::All);

}  // namespace tirproof::detail
