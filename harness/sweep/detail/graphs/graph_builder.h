// A random graph in the making: its text, and the value of each tensor on its inputs.
#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

#include "harness/sweep/detail/graphs/graph_values.h"
#include "schedule/fuse_graph.h"

namespace tirproof::detail::sweep {

/// A graph, how to fuse it, and what it must compute.
struct GraphCase {
  std::string text;
  FuseOptions options;
  /// The name of each op, in order.
  std::vector<std::string> ops;
  /// For the graph's arguments alone.
  Arguments inputs;
  /// For each result, its elements and how far each may be off.
  Arguments expected;
  Arguments tolerances;
};

/// Returns a number from 0 to `count - 1`. Smaller ones make simpler graphs.
using Chooser = std::function<std::int64_t(std::int64_t count)>;

GraphCase draw_graph(const Chooser& choose, int most_ops);

/// The shape of a tensor, and which of its extents the text gives as `?`.
struct Layout {
  Shape shape;
  std::vector<bool> dynamic;

  bool operator==(const Layout&) const = default;
  std::size_t rank() const { return shape.size(); }
  std::int64_t size() const;
};

struct Node {
  std::string name;
  Layout layout;
  Array array;
  bool used = false;

  Type type() const { return array.type; }
  std::string type_text() const;
};

/// "si8"; without the sign, "i8".
std::string element_text(Type type, bool with_sign = true);
/// As MLIR writes a number of this type.
std::string literal_text(Type type, Real value);

class GraphBuilder {
public:
  GraphBuilder(const Chooser& choose, int most_ops);

  std::int64_t below(std::int64_t count) { return choose_(count); }
  /// The simpler choice is false.
  bool one_in(std::int64_t count) { return below(count) == count - 1; }
  template <typename Item>
  Item one_of(std::initializer_list<Item> items) {
    return items.begin()[below(std::ssize(items))];
  }
  Type any_type();
  std::int64_t any_extent();
  /// A few bits, so that much of the arithmetic on it is exact.
  Real any_value(Type type);

  int ops_left() const { return wanted_ops_ - static_cast<int>(ops_.size()); }
  /// Mostly the newest tensor.
  Node& any_tensor();
  /// The tensors so far that pass the test.
  std::vector<Node*> tensors_where(const std::function<bool(const Node&)>& test);
  Node& input(Type type, const Layout& layout);
  /// Returns its name.
  std::string scalar_input(Type type, Real value);

  /// A tensor that the next `add_op` defines.
  Node& define(Layout layout, Array array);
  std::string new_name();
  /// `%result = NAME text`
  void add_op(std::string_view results, std::string_view name, std::string_view text);
  /// The same, but at times in the generic form. `attributes` is as that form has them.
  void add_op(const Node& result, std::string_view name, const std::vector<Node*>& operands,
              std::string_view text, std::string_view attributes = {});

  /// The tensors that nothing uses become the results.
  GraphCase finish();

private:
  std::string port_attributes(const Node& node);
  FuseOptions any_options(const std::vector<Node*>& results);

  const Chooser& choose_;
  int wanted_ops_;
  std::uint64_t seed_;
  std::deque<Node> nodes_;
  std::vector<std::string> arguments_;
  Arguments inputs_;
  std::vector<std::string> ops_;
  std::string body_;
  int names_ = 0;
};

}  // namespace tirproof::detail::sweep
