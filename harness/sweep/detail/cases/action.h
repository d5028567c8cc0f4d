// A call of a primitive that names its blocks and loops, so that it still means something when the calls
// before it are dropped, and so that TVM can make it too.
#pragma once

#include <string>
#include <vector>

#include "ir/core/tensor.h"
#include "schedule/schedule.h"
#include "support/error.h"
#include "support/json.h"

namespace tirproof::detail::sweep {

/// Its arguments are JSON values, among which these objects stand for what JSON lacks:
///
///   {"block": "product"}                              a block
///   {"block": "product", "loop": "j_1", "depth": 2}   one of its loops
///   {"map": "lambda i, j: (j, i)"}                    an index map
///   {"previous": true}                                what the action before returned
struct Action {
  std::string primitive;
  Value::List arguments;
  Value::Dict keywords;
};

inline Value index_map(std::string text) { return Value::Dict{{"map", std::move(text)}}; }
inline Value previous_result() { return Value::Dict{{"previous", true}}; }

/// Puts such objects in place of the references to the function's blocks and loops.
Value by_name(const Function& function, const Value& value);

/// Where a block or loop has lost its name, the one with the most similar name stands in. Throws InputError
/// if the step is refused.
Value perform(Schedule& schedule, const Action& action, const Value& previous);

/// [primitive, arguments, keywords] for each
Json to_json(const std::vector<Action>& actions);
/// Call it within `read_at`.
std::vector<Action> actions_from(const Json& json);

/// Everything that a shrinker may make smaller.
struct TestCase {
  Sizes sizes;
  std::vector<Action> actions;
  /// Compile it as `run` would: fully optimised, with contraction and threads. That takes ten times as long.
  bool optimize = false;
  /// Round-trip through TVM 0.20's dialect, and through a JSON trace.
  bool old_dialect = false;
  bool json_trace = false;
  /// For a user's scheduler, which takes no actions.
  std::uint64_t seed = 0;
};

/// Those of corpora/intrinsics/sweep.py.
std::string_view intrinsics_text();
/// An empty schedule that knows them.
Schedule start_schedule(const Function& function);

}  // namespace tirproof::detail::sweep
