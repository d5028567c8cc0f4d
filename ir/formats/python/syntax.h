// Python's syntax, as a tree of uniform nodes. Nothing here knows of TVM, and nothing is executed.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <memory_resource>
#include <span>
#include <string>
#include <string_view>

#include "support/source.h"

namespace tirproof::detail::python {

/// Of brackets, and of indented blocks.
constexpr int kMaxNesting = 200;
/// Of the tree, which a flat `a + b + c + ...` or a run of `elif`s also deepens.
constexpr int kMaxHeight = 1000;

/// Each comment lists the children. A child marked ? is Absent when it is left out.
enum class Kind : std::uint8_t {
  Absent,

  Name,           // `text`
  Int,            // `integer`, never negative: -1 is a Unary
  Float,          // `real`
  String,         // `text`, with escapes decoded and neighbours joined
  Bool,           // `integer`
  None,           //
  Ellipsis,       //
  FString,        // Strings and Formatteds
  Formatted,      // (value); `text` is what follows the value in the braces, such as "!r" or ":03d"
  Attribute,      // (value).`text`
  Subscript,      // (value, index); several indices are one Tuple
  Slice,          // (start?, stop?, step?)
  Call,           // (callee, arguments...); an argument may be a Keyword, Starred or DoubleStarred
  Keyword,        // `text`=(value)
  Starred,        // *(value)
  DoubleStarred,  // **(value)
  Unary,          // `text`(value): - + ~ not
  Binary,         // (left) `text` (right): + - * / // % ** @ << >> & | ^
  BoolOp,         // (operands...) joined by `text`: and, or
  Compare,        // (first, Comparisons...)
  Comparison,     // `text`(operand): < <= > >= == != in is, "not in", "is not"
  IfExp,          // (condition, if true, if false)
  Lambda,         // (Parameters, body)
  Tuple,          // (items...)
  List,           // (items...)
  Set,            // (items...)
  Dict,           // (Pairs and DoubleStarreds...)
  Pair,           // (key, value)
  /// (element, Clauses...); `text` is list, set, generator or dict, whose element is a Pair.
  Comprehension,
  Clause,      // for (target) in (iterable) if (conditions...)
  Parameters,  // (Parameters...), without the markers `/` and `*`
  Parameter,   // `text`: (annotation?) = (default?); `integer` counts its stars
  /// What only needs stepping over, such as `yield`, `x := y`, `1j` or an integer past 64 bits. `text` says
  /// which.
  OtherExpression,

  Suite,       // (statements...)
  Expression,  // (value)
  Assign,      // (targets..., value)
  AugAssign,   // (target) `text`= (value), with `text` as in Binary
  AnnAssign,   // (target): (annotation) = (value?)
  For,         // (target, iterable, Suite, else Suite?)
  While,       // (condition, Suite, else Suite?)
  If,          // (condition, Suite, else Suite?); an `elif` is an If alone in the else Suite
  With,        // (WithItems..., Suite)
  WithItem,    // (value) as (target?)
  /// `text`(decorators List, Parameters, return annotation?, Suite, type parameters as Parameters);
  /// `integer` is 1 if it is async.
  Def,
  Class,   // `text`(decorators List, bases List, Suite)
  Return,  // (value?)
  Assert,  // (condition, message?)
  Import,  // (Aliases...); `text` is the module after `from`, or empty
  Alias,   // the dotted name `text`, or "*", as (Name?)
  Pass,
  Break,
  Continue,
  /// try, match, raise, del, global, nonlocal or type, named in `text`: (its expressions and Suites...).
  /// A name that a handler or a pattern binds is the target of a WithItem.
  OtherStatement,
};

/// A view into its SyntaxTree, which must outlive it.
struct Node {
  Kind kind = Kind::Absent;
  /// Levels from here down to the deepest leaf.
  std::uint16_t height = 0;
  int line = 0;
  int column = 0;
  /// A literal of 2^63 or more is here as its bit pattern, and so negative.
  std::int64_t integer = 0;
  double real = 0;
  std::string_view text;
  /// The node as written. A definition's includes its decorators.
  std::string_view source;
  const Node* first_child = nullptr;
  std::size_t child_count = 0;

  explicit operator bool() const { return kind != Kind::Absent; }
  bool is(Kind other) const { return kind == other; }
  bool is(Kind other, std::string_view other_text) const { return kind == other && text == other_text; }
  std::size_t size() const { return child_count; }
  const Node& operator[](std::size_t index) const { return first_child[index]; }
  const Node& back() const { return first_child[child_count - 1]; }
  const Node* begin() const { return first_child; }
  const Node* end() const { return first_child + child_count; }
  std::span<const Node> children(std::size_t from = 0) const { return {begin() + from, end()}; }
};

class SyntaxTree {
public:
  /// The root is a Suite. The text may be indented as a whole. Throws InputError.
  static SyntaxTree of_file(Source source);
  /// The root is an expression. Throws InputError.
  static SyntaxTree of_expression(Source source);

  const Node& root() const { return root_; }
  const Source& source() const { return source_; }
  SourcePos pos(const Node& node) const { return {source_, node.line, node.column}; }
  /// Throws an InputError at the node.
  [[noreturn]] void fail(const Node& node, std::string cause) const;

private:
  explicit SyntaxTree(Source source);

  Source source_;
  std::unique_ptr<std::pmr::monotonic_buffer_resource> arena_;
  Node root_;
};

/// "a.b.c" for a chain of attributes on a name; empty for anything else.
std::string dotted_name(const Node& node);
/// The value of a Call's keyword argument, or null.
const Node* keyword_argument(const Node& call, std::string_view name);
/// A Tuple's or List's items, or the node alone.
std::span<const Node> items_of(const Node& node);
/// What a statement assigns to or deletes, and the target of a `:=`, a Clause or a WithItem.
std::span<const Node> targets_of(const Node& node);
/// The name that an Alias binds.
std::string_view imported_name(const Node& alias);
/// Each name that running `node` may bind in its own scope.
void each_bound_name(const Node& node, const std::function<void(std::string_view)>& action);
/// The Parameters of a Def or a Lambda.
inline const Node& parameters_of(const Node& function) { return function[function.is(Kind::Def) ? 1 : 0]; }
/// The Suite of a Def, or the expression of a Lambda.
inline const Node& body_of(const Node& function) { return function[function.is(Kind::Def) ? 3 : 1]; }
/// Whether `test` holds for the node or for one below it.
bool any_node(const Node& node, const std::function<bool(const Node&)>& test);

}  // namespace tirproof::detail::python
