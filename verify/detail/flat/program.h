// A function flattened to its reads and stores, each with the loops round it and a condition.
//
// Threads are no loops here. The threads of a block go through the statements together, so a statement has an
// instance for each iteration of its loops and each thread. The grid is the outermost loops of its kernel.
#pragma once

#include <deque>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "ir/core/function.h"
#include "ir/core/search.h"
#include "ir/gpu/intrinsics.h"
#include "verify/detail/logic/term.h"
#include "verify/detail/tvm/allocation.h"
#include "verify/prove.h"

namespace tirproof::detail::proof {

struct Loop {
  /// Counts iterations from 0. Where its range and extent allow more than the loop runs, the guard says so.
  Term variable;
  bool unordered = false;
  /// Null for a thread axis.
  const For* source = nullptr;

  bool is_vectorized() const { return source && source->kind == LoopKind::Vectorized; }
};

/// One kernel.
struct Launch {
  /// How many loops stand round it.
  std::size_t depth = 0;
  /// A variable for each threadIdx axis.
  TermList threads;
  /// How many loops stand round its statements, the grid's included.
  std::size_t grid_depth = 0;
  /// What each of `threads` counts for in a thread's number, by which it has its warp. Empty if that varies.
  std::vector<std::int64_t> strides;
  /// It is a `T.launch_thread`, and then `has_assumed_barriers` only if ThreadSync is still to come.
  bool is_launched = false;
  bool has_assumed_barriers = true;
};

/// Where a statement stands.
struct Place {
  Stmt statement;
  /// Counts in the order of the text.
  std::size_t position = 0;
  std::vector<const Loop*> loops;
  /// Null on the host.
  const Launch* launch = nullptr;
  /// Those of the loops, and then those of the threads: together they name an instance.
  TermList variables;
  Term guard = nullptr;
  /// What the `assert`s that stand before it, in the suites round it, have checked.
  Term checked = nullptr;
  /// The function's own loop variables.
  std::vector<std::pair<Var, Term>> loop_values;
  /// The iterators of the innermost block that has some.
  TermList axes;
  /// The hardware picks the order of its sums: a matrix intrinsic, or a reduction across threads.
  bool any_order = false;
  /// In a reduction across threads, whose threads take turns in loops of their own: how many loops stand
  /// round the whole reduction.
  std::optional<std::size_t> reduction_depth;
  /// Its accesses may happen at any time before the wait that covers them.
  bool is_async = false;
};

/// A parameter, or an intermediate as the host or one kernel has it.
struct Storage {
  Buffer buffer;
  std::optional<std::size_t> param;
  TermList shape;
  /// Each iteration of this many outer loops, which all its accesses share, has a fresh copy.
  std::size_t depth = 0;
  /// The function's own loops that renew it.
  std::vector<const For*> loops;
  /// The same for its bytes, if no barrier is assumed between the accesses to one copy and to the next.
  std::size_t race_depth = 0;
  bool shared = false;
  /// A barrier is assumed between its writes and its reads.
  bool gets_barriers = false;
  /// A parameter that no statement stores to: its reads are Input terms from the start.
  bool constant = false;
  /// Access numbers, in order.
  std::vector<std::size_t> stores, reads;
};

struct Access {
  std::size_t number = 0;
  const Place* place = nullptr;
  const Storage* storage = nullptr;
  TermList index;
  /// For each thread axis: whose copy it is, and which thread acts.
  TermList owner, thread;
  /// The guard, and for a read the `if_then_else`s round it.
  Term condition = nullptr;
  /// In the buffer's type; null for a read.
  Term value = nullptr;

  bool is_store() const { return value != nullptr; }
};

/// Something else that must hold at a place: `condition` implies `claim`.
struct Demand {
  enum class Kind : std::uint8_t {
    InView,    // an index is inside its view
    NoWrap,    // index arithmetic fits its type, and divides by no zero
    Asserted,  // `T.assume` or `assert`
    Decides,   // there is no claim, but a term with reads that must have been written
    Fits,      // as NoWrap, of arithmetic on what nothing bounds: BEFORE may take it for granted
    Divides,   // a division of data does not trap: so may this
  };

  Kind kind;
  const Place* place;
  Term condition;
  Term claim;
  /// For a division: the values that the claim is about.
  TermList operands;

  bool is_assert() const { return kind == Kind::Asserted && detail::is_assert(place->statement); }
  bool is_relative() const { return kind == Kind::Fits || kind == Kind::Divides; }
};

/// A thread waits for all its groups of asynchronous copies but the newest `in_flight`.
struct Wait {
  const Place* place;
  Term in_flight;
};

/// A value that both programs of a pair must have, wherever they reach cut points of one number and key.
struct CutPoint {
  const Place* place;
  Term condition;
  std::size_t number;
  TermList key;
  Term value;
};

struct Program {
  /// Owns the loops that a call stands for, which the rest may point to.
  std::shared_ptr<const IntrinsicCalls> intrinsics;
  std::deque<Loop> loops;
  std::deque<Launch> launches;
  std::deque<Place> places;
  std::deque<Storage> storages;
  /// In the order of the text; a statement's reads come before its store.
  std::deque<Access> accesses;
  std::vector<Demand> demands;
  /// Only the equations check them.
  std::vector<CutPoint> cut_points;
  std::vector<const Place*> barriers, warp_barriers;
  /// Only of kernels with asynchronous copies. Every thread runs a commit in each iteration of its loops.
  std::vector<const Place*> commits;
  std::vector<Wait> waits;
  /// By position; null for a scalar.
  std::vector<const Storage*> params;
  /// For each loop that is reached: how many flat loops stand round its body.
  std::unordered_map<const For*, std::size_t> depths;
  /// The variables that are defined inside a vectorized loop, with their values.
  std::vector<std::pair<const Place*, Term>> vector_variables;
  /// The buffers that are not where they are as written.
  std::vector<Relocation> relocations;
  /// What it takes for granted of lowering.
  std::vector<std::string> assumptions;
  /// One of those is that arithmetic on data in an index does not wrap.
  bool assumes_data_fits = false;
};

/// What a function's arguments stand for.
struct Interface {
  /// The sizes and integer scalar parameters.
  ExprMap<Term> integers;
  /// By position, where a parameter's element `i` is the input's element `map(i)`.
  std::unordered_map<std::size_t, std::pair<TermList, TermList>> layouts;

  TermList laid_out(Terms& terms, std::size_t param, const TermList& index) const;
  Term entry_value(Terms& terms, const Storage& param, const TermList& index) const;
};

/// The function is `with_explicit_evaluation`, and `lowering` places its buffers. Throws Unsupported for what
/// is not modelled.
Program flatten(Terms& terms, const Function& function, const Interface& interface,
                Lowering lowering = Lowering::Tirproof);

}  // namespace tirproof::detail::proof
