// Arrays of values: the arguments of a run.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "ir/core/function.h"

namespace tirproof {

using Shape = std::vector<std::int64_t>;
/// The value of each symbolic size, by name.
using Sizes = std::map<std::string, std::int64_t>;

/// Dense, row-major, zeroed at first and aligned to 64 bytes. A scalar has an empty shape.
class Tensor {
public:
  Tensor() : Tensor(Type::Float32, {}) {}
  /// Throws InputError if it would take more than half of the memory that this process may have.
  Tensor(Type type, Shape shape);

  Type type() const { return type_; }
  const Shape& shape() const { return shape_; }
  std::int64_t size() const { return size_; }
  std::size_t byte_size() const { return static_cast<std::size_t>(size_) * bytes(type_); }
  void* data() { return lines_.data(); }
  const void* data() const { return lines_.data(); }

  // Elements by flat index, converted as a cast would.
  double get(std::int64_t index) const;
  std::int64_t get_int(std::int64_t index) const;
  void set(std::int64_t index, double value);
  void set_int(std::int64_t index, std::int64_t value);

  /// The same type, shape and bits.
  bool operator==(const Tensor& other) const;

private:
  struct alignas(64) Line {
    std::byte bytes[64];
  };

  Type type_;
  Shape shape_;
  std::int64_t size_ = 1;
  std::vector<Line> lines_;
};

/// One tensor for each parameter, by position.
using Arguments = std::vector<Tensor>;

/// The value of an integer expression over symbolic sizes. Throws an InputError that names a missing size.
std::int64_t evaluate_size(const Expr& expr, const Sizes& sizes);
Shape shape_at(const Buffer& buffer, const Sizes& sizes);
/// Reads the sizes off the arguments. Throws InputError unless their number, types and shapes fit.
Sizes sizes_of(const Function& function, std::span<const Tensor> arguments);

enum class Noise : std::uint8_t {
  /// From -4 to 4 (0 to 4 if unsigned), which keeps float sums exact in any order.
  SmallIntegers,
  /// Floats are uniform in [-1, 1); integers are as above.
  Reals,
};

/// One element of a parameter's noise. It depends on nothing else, so it can be had without the rest.
double noise_at(Noise noise, Type type, std::uint64_t seed, std::size_t param, std::int64_t index);
Arguments noise_arguments(const Function& function, const Sizes& sizes, Noise noise, std::uint64_t seed);

}  // namespace tirproof
