// NumPy's arrays, each as a rule that gives any one element. Views and elementwise operations cost nothing
// until a statement needs their elements.
#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "ir/arith/arith.h"
#include "ir/formats/evaluator/evaluator.h"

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
  /// A view that holds only within its statement, since an index comes from data.
  bool fleeting = false;
  /// A view, or else a copy: NumPy decides by the strides.
  bool may_be_copy = false;
  /// Its strides may be in another order than its axes, and so may those of an array that is made from it.
  bool permuted = false;
  /// For a view with no storage, the array that it is a view of.
  std::shared_ptr<const Array> owner = nullptr;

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

/// What the reader knows of the integers in an index or a shape.
class Indexing {
public:
  virtual ~Indexing() = default;
  /// As a signed integer of 32 bits or more.
  virtual Expr index(const Value& value) = 0;
  /// The place along an axis, where a negative one counts from the end.
  virtual Expr place(const Value& value, const Array& array, std::size_t axis) = 0;
};

Expr from_front(const Expr& index, const Expr& extent, const Arith& arith);
/// `base[index]`, by integers, slices, None and `...`.
Array indexed(tvmscript::Evaluator& evaluator, Indexing& indexing, const Value& base, const Node& index,
              const Arith& arith);
/// With no `axes`, the reverse order.
Array transposed(const Value& base, std::span<const Value> axes);
Array reshaped(const Value& base, std::vector<Expr> shape, const Arith& arith);
Array padded(const Value& base, const Value& widths, const Expr& filler);
/// An axis as counted from the front.
std::size_t axis_of(const Value& axis, std::size_t rank);

}  // namespace tirproof::detail::numpy
