// NumPy's arrays, each as a rule that gives any one element. Views and elementwise operations cost nothing
// until a statement needs their elements.
#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "ir/core/detail/arith.h"
#include "ir/formats/detail/tvmscript/evaluator.h"

namespace tirproof::detail::numpy {

using python::Kind;
using python::Node;
using tvmscript::Call;
using tvmscript::Is;
using tvmscript::Value;
using Indices = std::vector<Expr>;

struct Array {
  std::vector<Expr> shape;
  Type type;
  std::function<Expr(const Indices&)> element;
  /// Set for a view, each of whose elements is a Load of this buffer.
  Buffer storage;
  /// How many rules `element` goes through.
  int depth = 0;
  /// A view that holds only within its statement: an index comes from data, or NumPy may have copied it.
  bool fleeting = false;

  std::size_t rank() const { return shape.size(); }
};

// Each throws with no position.

Value to_value(Array array);
Array whole(const Buffer& buffer);
/// `place` gives the indices in `base` for those in the view.
Array view(const Value& base, std::vector<Expr> shape, std::function<Indices(const Indices&)> place);

/// None for a scalar.
std::vector<Expr> shape_of(const Value& value);
std::vector<Expr> broadcast(const std::vector<Expr>& a, const std::vector<Expr>& b, const Arith& arith);
/// The element at `indices` of the value broadcast to their rank. A scalar is its own every element.
Value element_at(const Value& value, const Indices& indices);

/// `base[index]`, by integers, slices, None and `...`. A negative index counts from the end, unless it comes
/// from data: from a load, or from one of the `loaded` variables.
Array indexed(tvmscript::Evaluator& evaluator, const Value& base, const Node& index, const Arith& arith,
              const ExprMap<bool>& loaded);
/// With no `axes`, the reverse order.
Array transposed(const Value& base, std::span<const Value> axes);
Array reshaped(const Value& base, std::span<const Value> shape, const Arith& arith);
Array padded(const Value& base, const Value& widths, const Expr& filler);
/// An axis as counted from the front.
std::size_t axis_of(const Value& axis, std::size_t rank);

}  // namespace tirproof::detail::numpy
