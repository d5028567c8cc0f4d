// What each op of a graph computes, written again on whole arrays. It shares no code with the graph reader.
#pragma once

#include <cstddef>
#include <functional>
#include <limits>
#include <span>
#include <string_view>
#include <vector>

#include "ir/core/tensor.h"

namespace tirproof::detail::sweep {

/// Holds every 64-bit integer exactly.
using Real = long double;

struct Element {
  static constexpr Real kAnything = std::numeric_limits<Real>::infinity();

  Real value = 0;
  /// How far a right program may be from `value`, by its rounding, its order of summation or its maths
  /// library.
  Real tolerance = 0;
};

struct Array {
  Type type = Type::Float32;
  Shape shape;
  /// Row-major.
  std::vector<Element> elements;

  static Array build(Type type, Shape shape, const std::function<Element(const Shape& index)>& element);
  const Element& at(const Shape& index) const;
  Tensor values() const;
  Tensor tolerances() const;
};

Real real_at(const Tensor& tensor, std::int64_t index);

enum class Operands : std::uint8_t { Numbers, Floats, PositiveFloats, Truths };

struct PointwiseOp {
  std::string_view name;
  int arity;
  Operands takes;
  /// An activation's second operand is its `beta`.
  Real (*function)(Real, Real);
  enum class Accuracy : std::uint8_t {
    /// Correctly rounded.
    Exact,
    /// The same, but it jumps between inputs that are near each other.
    Steps,
    /// Within a few units in the last place.
    Library,
    /// A formula that may cancel, and so is only as precise as its operands are large.
    Formula,
  } accuracy = Accuracy::Exact;
};

/// All but `cmp`, `convert` and `binary_select`.
std::span<const PointwiseOp> pointwise_ops();

Element apply(const PointwiseOp& op, Type type, Element a, Element b);
/// `predicate` is as `cmp` spells it.
Element compare(std::string_view predicate, Element a, Element b);
/// The tolerance is infinite where the conversion may be undefined.
Element convert(Type from, Type to, Element a);
/// `mode` is one of `reduce`'s. Sums and products are rounded to `accumulator` at each step.
Element reduce(std::string_view mode, Type type, Type accumulator, std::vector<Element> terms);
/// float32 for the 16-bit floats.
Type accumulator_of(Type type);

}  // namespace tirproof::detail::sweep
