// Which instances of a store write a given cell. The store's index is solved for its loops, and ONCE checks
// that the solution leaves none out. If that is not shown, every loop stays free, which leaves none out
// either.
#pragma once

#include <map>
#include <tuple>

#include "verify/detail/logic/solve.h"
#include "verify/detail/obligations/obligations.h"

namespace tirproof::detail::proof {

/// For each `free` in their ranges that satisfy `domain`, `event` is another instance that writes the cell.
struct Writers {
  Event event;
  TermList free;
  /// What each of `free` is, over the store's own variables.
  TermList meanings;
  Term domain;
};

class WriterFinder {
public:
  explicit WriterFinder(Obligations& obligations) : obligations_(obligations), terms_(obligations.terms) {}

  /// Some of those that write the cell of `at`, and share its first `shared` loops.
  Writers some(const Access& store, const Access& at, std::size_t shared);
  /// All of them.
  Writers all(const Access& store, const Access& at, std::size_t shared);
  /// `value`, of an instance of `store`, as a function of `cell`, the index stored to. Null if it was not
  /// shown to be one.
  Term by_cell(const Access& store, Term value, const TermList& cell);

  /// New variables for any index into `storage`.
  TermList any_index(const Storage& storage);

private:
  /// For any cell.
  struct Inverse {
    TermList cell;
    Writers writers;
    std::optional<bool> complete;
  };

  Inverse& inverse(const Access& store, std::size_t shared, bool with_owner);
  Inverse make_inverse(const Access& store, std::size_t shared, bool with_owner, bool solved);
  bool is_complete(Inverse& inverse);
  Writers instantiate(const Inverse& inverse, const Access& at);

  Obligations& obligations_;
  Terms& terms_;
  std::map<std::tuple<std::size_t, std::size_t, bool>, Inverse> inverses_;
};

}  // namespace tirproof::detail::proof
