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

/// Each comment lists the children, by the names of Node's accessors. A child marked ? may be Absent.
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
  BoolOp,         // (left, rest...) joined by `text`: and, or
  Compare,        // (left, rest...), where each of the rest is a Comparison
  Comparison,     // `text`(value): < <= > >= == != in is, "not in", "is not"
  IfExp,          // (condition, body, otherwise)
  Lambda,         // (parameters, body)
  Tuple,          // (items...)
  List,           // (items...)
  Set,            // (items...)
  Dict,           // (Pairs and DoubleStarreds...)
  Pair,           // (key, value)
  /// (element, clauses...); `text` is list, set, generator or dict, whose element is a Pair.
  Comprehension,
  Clause,      // for (target) in (iterable) if (conditions...)
  Parameters,  // (each Parameter...), without the markers `/` and `*`
  Parameter,   // `text`: (annotation?) = (default_value?); `integer` counts its stars
  /// What only needs stepping over, such as `yield`, `(target) := (value)`, `1j` or an integer past 64 bits.
  /// `text` says which.
  OtherExpression,

  Suite,       // (statements...)
  Expression,  // (value)
  Assign,      // (targets..., value)
  AugAssign,   // (target) `text`= (value), with `text` as in Binary
  AnnAssign,   // (target): (annotation) = (value?)
  For,         // (target, iterable, body, otherwise?)
  While,       // (condition, body, otherwise?)
  If,          // (condition, body, otherwise?); an `elif` is an If alone in `otherwise`
  With,        // (with_items..., body)
  WithItem,    // (value) as (target?)
  Def,     // `text`(decorators, parameters, result's annotation?, body, type_parameters); `integer` if async
  Class,   // `text`(decorators, bases, body)
  Return,  // (value?)
  Assert,  // (condition, message?)
  Import,  // (Aliases...); `text` is the module after `from`, or empty
  Alias,   // the dotted name `text`, or "*", as (new_name?)
  Pass,
  Break,
  Continue,
  /// try, match, raise, del, global, nonlocal or type, named in `text`: (its expressions and Suites...).
  /// A name that a handler or a pattern binds is the target of a WithItem.
  OtherStatement,
};

struct Node;
using Nodes = std::span<const Node>;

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
  bool is_statement() const { return kind >= Kind::Suite; }
  bool is_name_or_literal() const { return kind <= Kind::Ellipsis; }

  // All the children: the items of a list, or the way down for a walk of the whole tree.
  std::size_t size() const { return child_count; }
  const Node* begin() const { return first_child; }
  const Node* end() const { return first_child + child_count; }
  Nodes children() const { return {begin(), end()}; }

  // The fields. Each may be asked only of the kinds that list it.
  const Node& value() const {
    const bool is_last =
        is(Kind::Pair) || is(Kind::OtherExpression) || (kind >= Kind::Assign && kind <= Kind::AnnAssign);
    return is_last ? children().back() : first_child[0];
  }
  const Node& index() const { return first_child[1]; }
  const Node& start() const { return first_child[0]; }
  const Node& stop() const { return first_child[1]; }
  const Node& step() const { return first_child[2]; }
  const Node& callee() const { return first_child[0]; }
  Nodes arguments() const { return children().subspan(1); }
  /// Absent unless there is exactly one.
  const Node& only_argument() const;
  const Node& left() const { return first_child[0]; }
  const Node& right() const { return first_child[1]; }
  Nodes rest() const { return children().subspan(1); }
  const Node& key() const { return first_child[0]; }
  const Node& element() const { return first_child[0]; }
  Nodes clauses() const { return children().subspan(1); }
  const Node& iterable() const { return first_child[1]; }
  Nodes conditions() const { return children().subspan(2); }
  const Node& condition() const { return first_child[0]; }
  const Node& message() const { return first_child[1]; }
  const Node& body() const;
  const Node& otherwise() const { return children().back(); }
  /// The first, if there are several.
  const Node& target() const { return first_child[is(Kind::WithItem) ? 1 : 0]; }
  /// Of any kind: what it assigns to or deletes.
  Nodes targets() const;
  Nodes with_items() const { return children().first(size() - 1); }
  const Node& annotation() const { return first_child[is(Kind::AnnAssign) ? 1 : 0]; }
  const Node& default_value() const { return first_child[1]; }
  /// Of any kind: a List, or Absent.
  const Node& decorators() const;
  const Node& parameters() const { return first_child[is(Kind::Def) ? 1 : 0]; }
  const Node& type_parameters() const { return children().back(); }
  const Node& bases() const { return first_child[1]; }
  const Node& new_name() const { return first_child[0]; }
  /// The names after `global` or `nonlocal`.
  Nodes names() const;

  bool is_async() const { return integer != 0; }
  bool imports_all() const { return first_child->text == "*"; }
  /// `*args`
  bool gathers_positional() const { return integer == 1; }
  /// `**kwargs`
  bool gathers_keywords() const { return integer == 2; }
  bool gathers() const { return integer != 0; }
  bool is_required() const { return !gathers() && !default_value(); }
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
Nodes items_of(const Node& node);
/// `f`, for `f(x)` as for `f`.
inline const Node& without_call(const Node& node) { return node.is(Kind::Call) ? node.callee() : node; }
/// The name that an Alias binds.
std::string_view imported_name(const Node& alias);
/// Each name that an assignment to `target` binds.
void each_target_name(const Node& target, const std::function<void(std::string_view)>& action);
/// Each name that running `node` may bind in its own scope.
void each_bound_name(const Node& node, const std::function<void(std::string_view)>& action);
/// Whether `test` holds for the node or for one below it.
bool any_node(const Node& node, const std::function<bool(const Node&)>& test);

}  // namespace tirproof::detail::python
