// Two instances are ordered by the first of their common loops in which they differ, or else by the text. A
// concurrent loop orders nothing. A serial loop and the text order the instances of one thread, but two
// threads of a block only where a barrier surely runs between them. A barrier that is overlooked can only
// lose a proof, since SOURCE must show an order, and RACE must cover each pair that has none.
#include "verify/detail/flat/order.h"

#include <algorithm>

namespace tirproof::detail::proof {
namespace {

bool in_one_launch(const Access& a, const Access& b) {
  return a.place->launch && a.place->launch == b.place->launch;
}

Term on_one_thread(Terms& terms, const Event& a, const Event& b) {
  if (!in_one_launch(*a.access, *b.access)) return terms.flag(true);
  return terms.equal(a.binding(terms)(a.access->thread), b.binding(terms)(b.access->thread));
}

/// `ordered(level)` is what else must hold if they first differ there.
template <typename Ordered>
Term precedes(Terms& terms, const Event& a, const Event& b, Ordered ordered) {
  const std::size_t common = common_loops(*a.access->place, *b.access->place);
  Term result = textually_before(*a.access, *b.access) ? ordered(common) : terms.flag(false);
  for (std::size_t level = common; level-- > 0;) {
    const Term x = a.values[level], y = b.values[level];
    if (x == y) continue;
    const Term across = a.access->place->loops[level]->unordered ? terms.flag(false) : ordered(level);
    result = result == across
                 ? terms.both(terms.at_most(x, y), result)
                 : terms.either(terms.both(terms.less(x, y), across), terms.both(terms.equal(x, y), result));
  }
  return result;
}

}  // namespace

std::size_t common_loops(const Place& a, const Place& b) {
  return std::ranges::mismatch(a.loops, b.loops).in1 - a.loops.begin();
}

bool textually_before(const Access& a, const Access& b) {
  return a.place->position != b.place->position ? a.place->position < b.place->position
                                                : !a.is_store() && b.is_store();
}

bool may_precede(const Access& a, const Access& b) {
  if (textually_before(a, b)) return true;
  for (std::size_t level = common_loops(*a.place, *b.place); level-- > a.storage->depth;) {
    if (!a.place->loops[level]->unordered) return true;
  }
  return false;
}

bool may_be_unordered(const Access& a, const Access& b) {
  for (std::size_t level = common_loops(*a.place, *b.place); level-- > a.storage->depth;) {
    if (a.place->loops[level]->unordered) return true;
  }
  if (!in_one_launch(a, b) || (a.owner == a.thread && b.owner == b.thread)) return false;
  return !std::ranges::all_of(a.place->launch->threads, &Node::is_constant);
}

bool is_fenced(Terms& terms, const Program& program, const Access& a, const Access& b, std::size_t level) {
  const Place &first = *a.place, &second = *b.place;
  // A kernel ends before anything after it starts.
  if (!in_one_launch(a, b) || level < first.launch->depth) return true;
  const bool carried = level < common_loops(first, second);
  // The barrier that lowering is assumed to add cannot stand inside one statement.
  if (a.storage->shared && a.is_store() != b.is_store()) return carried || first.position != second.position;
  const auto separates = [&](const Place& fence, bool surely_runs) {
    const bool after = fence.position > first.position, before = fence.position <= second.position;
    // Across iterations it must be in their loop, and then follows `a` in the one or precedes `b` in the
    // other. Within one iteration it must stand between them. Either way, it must run whenever that access
    // does.
    if (carried ? common_loops(fence, first) <= level : !after || !before) return false;
    return (after && (surely_runs || terms.given(first.guard, fence.guard)->is_true())) ||
           (before && (surely_runs || terms.given(second.guard, fence.guard)->is_true()));
  };
  if (std::ranges::any_of(program.barriers, [&](const Place* barrier) { return separates(*barrier, false); }))
    return true;
  // Lowering puts no barrier between two writes, but one before a read that stands between them.
  return a.storage->shared && std::ranges::any_of(a.storage->reads, [&](std::size_t read) {
           return separates(*program.accesses[read].place, true);
         });
}

Term earlier(Terms& terms, const Event& a, const Event& b) {
  return precedes(terms, a, b, [&](std::size_t) { return terms.flag(true); });
}

Term happens_before(Terms& terms, const Program& program, const Event& a, const Event& b) {
  const Term together = on_one_thread(terms, a, b);
  return precedes(terms, a, b, [&](std::size_t level) {
    return together->is_true() || is_fenced(terms, program, *a.access, *b.access, level) ? terms.flag(true)
                                                                                         : together;
  });
}

Term unordered(Terms& terms, const Program& program, const Event& a, const Event& b) {
  const Term apart = terms.negate(on_one_thread(terms, a, b));
  const auto unfenced = [&](const Access& first, const Access& second, std::size_t level) {
    return apart->is_false() || is_fenced(terms, program, first, second, level) ? terms.flag(false) : apart;
  };
  const Access &x = *a.access, &y = *b.access;
  const std::size_t common = common_loops(*x.place, *y.place);
  Term result = x.place == y.place       ? apart
                : textually_before(x, y) ? unfenced(x, y, common)
                                         : unfenced(y, x, common);
  for (std::size_t level = common; level-- > 0;) {
    const Term i = a.values[level], j = b.values[level];
    if (i == j) continue;
    if (x.place->loops[level]->unordered) {
      result = terms.either(terms.negate(terms.equal(i, j)), result);
      continue;
    }
    const Term forward = unfenced(x, y, level), backward = unfenced(y, x, level);
    if (forward == result && backward == result) continue;
    result = terms.any({terms.both(terms.equal(i, j), result), terms.both(terms.less(i, j), forward),
                        terms.both(terms.less(j, i), backward)});
  }
  return result;
}

}  // namespace tirproof::detail::proof
