// Vectors, while a function is read. The IR has none: a vector is an expression of its elements' type with a
// Ramp, a Broadcast or a masked load in it, and the reader takes it apart at the statement that uses it.
#pragma once

#include <optional>

#include "ir/formats/evaluator/evaluator.h"

namespace tirproof::detail::tvmscript {

struct VectorType {
  Type element;
  int lanes = 1;
};

/// As `to_type`, for "float32x4" too.
VectorType to_vector_type(const Value& value);

/// Whether this very node makes a vector.
bool makes_vector(const Expr& node);
/// 1 for a scalar. Throws Unsupported if its parts disagree, or if one does not act lane by lane.
int lanes_of(const Expr& expr);
/// Throws Unsupported unless `expr` has so many lanes.
const Expr& with_lanes(const Expr& expr, int lanes);

/// Lane `l` is `base + stride * l`. With one lane it is the scalar `base`.
Expr make_ramp(const Expr& base, const Expr& stride, int lanes);
/// The index that `start:stop:step` stands for.
Expr slice_index(Evaluator& evaluator, const Node& slice);
/// A Load node. Only the last index may be a vector, and none if each element of the buffer is one.
Expr element_at(const Value& buffer, std::vector<Expr> indices);

/// One lane of a vector that `lanes_of` accepts. `masked_off` stands for what a masked load leaves out.
Expr lane_of(const Expr& vector, const Expr& lane, const Expr& masked_off = {});

/// T.Ramp, T.Broadcast, T.Shuffle, T.masked_load and T.get_active_lane_mask; absent for any other `name`.
Expr call_vector_function(Evaluator& evaluator, std::string_view name, const Call& call);

}  // namespace tirproof::detail::tvmscript
