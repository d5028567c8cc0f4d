// Which accesses of a function must keep their order, and what that allows each loop.
//
// The function is read as its text runs, one iteration after another. Two accesses depend on each other if
// they touch one cell and one of them writes it, whatever happens between them.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "verify/prove.h"

namespace tirproof {

/// One load or store in the text.
struct AccessSite {
  /// The innermost block round it, or "root".
  std::string block;
  SourcePos pos;
  std::string buffer;
  bool writes = false;
  /// The innermost loop round it that has more than one iteration; empty if there is none.
  std::string loop;
  /// How far it moves, in elements, in one step of that loop: "1", "0", "n * 4". Empty if that varies.
  std::string stride;
};

/// In one loop: the sink's iteration minus the source's.
struct Distance {
  enum class Direction : std::uint8_t { Same, Later, SameOrLater, Earlier, SameOrEarlier, Any };

  Direction direction = Direction::Any;
  /// If it is always the same.
  std::optional<std::int64_t> exact;
};

struct Dependence {
  enum class Kind : std::uint8_t { Flow, Anti, Output };

  Kind kind = Kind::Flow;
  /// In `Dependences::accesses`. The source runs first.
  std::size_t source = 0;
  std::size_t sink = 0;
  /// In `Dependences::loops`: those round both, outermost first, and a distance for each.
  std::vector<std::size_t> loops;
  std::vector<Distance> distances;
  /// The outermost loop in which they differ; none if they meet within one iteration of all.
  std::optional<std::size_t> carrier;
  /// Both belong to a reduction, whose steps may run in any order but not at once.
  bool reduction = false;
};

struct LoopFacts {
  std::string name;
  SourcePos pos;
  /// How many loops stand round it.
  std::size_t depth = 0;
  /// "serial", "parallel", "vectorized", "unrolled", or its thread axis.
  std::string kind;
  /// Shown to carry no dependence, but on `private_buffers`.
  bool may_be_parallel = false;
  /// Lowering would give each iteration its own copy of these, and none reads what another wrote.
  std::vector<std::string> private_buffers;
};

struct Dependences {
  /// Each in the order of the text.
  std::vector<LoopFacts> loops;
  std::vector<AccessSite> accesses;
  /// None that a run can have is left out. One that the solver could not rule out is in.
  std::vector<Dependence> dependences;
};

std::string to_string(Dependence::Kind kind);
/// "1", "-2", or a direction as it is usually written: "<" for later, ">", "<=", ">=", "*".
std::string to_string(const Distance& distance);

/// For all sizes that the options' assumptions allow. Throws Unsupported for what is not modelled, and when
/// the time runs out.
Dependences find_dependences(const Function& function, const ProveOptions& options = {});

}  // namespace tirproof
