// How large index arithmetic can grow while every buffer has fewer than 2^30 elements.
#pragma once

#include <cstdint>
#include <unordered_map>
#include <vector>

#include "ir/core/integers.h"
#include "ir/core/visit.h"

namespace tirproof::detail::proof {

struct Node;
class Terms;

class SizeLimits {
public:
  static constexpr std::int64_t kElements = std::int64_t{1} << 30;

  explicit SizeLimits(Terms& terms) : terms_(terms) {}

  void add_buffer(const std::vector<const Node*>& shape);
  /// A size is at most `most`, as its type says.
  void add_size(const Node* size, std::int64_t most);
  /// Wherever `counter` is used, it is below `count`.
  void add_counter(const Node* counter, const Node* count) { counts_[counter] = count; }
  void add_primed(const Node* primed, const Node* original);

  /// Holds every value of `integer` within the limits.
  Interval range_of(const Node* integer);
  /// The limits, for a solver.
  const Node* condition();

private:
  struct Product {
    /// Each is at least 1.
    std::vector<const Node*> factors;
    std::int64_t most;
  };

  void limit(const Node* integer, std::int64_t most);
  Interval evaluate(const Node* integer);
  Interval evaluate_product(std::vector<const Node*> factors);

  Terms& terms_;
  std::vector<std::vector<const Node*>> shapes_;
  std::vector<std::pair<const Node*, std::int64_t>> sizes_;
  std::vector<Product> products_;
  std::unordered_map<const Node*, std::int64_t> most_;
  std::unordered_map<const Node*, const Node*> counts_;
  std::unordered_map<const Node*, Interval> evaluated_;
};

}  // namespace tirproof::detail::proof
