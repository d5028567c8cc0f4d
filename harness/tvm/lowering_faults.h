// The faults that are known in TVM's lowering, and how each is recognised.
#pragma once

#include <optional>
#include <string>

#include "ir/interp/interpreter.h"

namespace tirproof::detail {

/// In place of a pass, where builds of one kind do not always give one result.
constexpr const char* kNondeterministic = "unsteady";

/// Where in TVM's pipeline a right program goes wrong.
struct FaultyPass {
  /// Empty if the kernel is wrong without any pass that can be left out.
  std::string pass;
  /// What the interpreter finds in the pass's result. Absent if only the kernel shows it.
  std::optional<Fault> fault;
  /// The text of the program after FlattenBuffer; empty if it was not seen.
  std::string flattened;
  /// Whether the kernel is right once the program's annotations are taken off.
  bool needs_annotations = false;
};

struct LoweringFault {
  std::string name;
  std::string pass;
  std::string summary;
};

/// Empty if the blame is ours, as it is whenever there is doubt. `program` is what TVM was to build.
std::optional<LoweringFault> known_lowering_fault(const FaultyPass& faulty, const Function& program);

}  // namespace tirproof::detail
