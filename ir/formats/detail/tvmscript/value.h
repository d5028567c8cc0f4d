// What a Python expression stands for while a program is read.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "ir/core/expr.h"
#include "ir/formats/detail/python_syntax.h"

namespace tirproof::detail::numpy {
struct Array;
}

namespace tirproof::detail::tvmscript {

using python::Kind;
using python::Node;
using python::SyntaxTree;

struct Scope;

struct Value {
  enum class Is : std::uint8_t {
    None,
    Bool,      // `integer`
    Int,       // `integer`
    Float,     // `real`
    String,    // `text`
    Symbol,    // `text` is a module or one of its members: "T.axis.spatial", "np", "len"
    Expr,      // `expr`; a NumPy reference notes in `integer` whether it is a number of Python's
    Buffer,    // `buffer`; with no name, it is the type that T.Buffer(...) describes
    Array,     // `array`, in a NumPy reference
    Cell,      // `buffer`, of rank 0, holds a variable that is assigned to again
    Tuple,     // `items`; a list too
    Dict,      // `items` are keys and values in turn
    Function,  // `node` is a Def or a Lambda, written in `scope`
    Unknown,   // only running the statement `node` would tell
  };

  Is kind = Is::None;
  std::int64_t integer = 0;
  double real = 0;
  std::string text;
  Expr expr;
  Buffer buffer;
  std::shared_ptr<const std::vector<Value>> shared_items;
  std::shared_ptr<const numpy::Array> array;
  const Node* node = nullptr;
  Scope* scope = nullptr;

  static Value of(Expr expr) { return {.kind = Is::Expr, .expr = std::move(expr)}; }
  static Value of(Buffer buffer) { return {.kind = Is::Buffer, .buffer = std::move(buffer)}; }
  static Value of(std::vector<Value> items, Is kind = Is::Tuple);
  static Value of_bool(bool value) { return {.kind = Is::Bool, .integer = value ? 1 : 0}; }
  static Value of_int(std::int64_t value) { return {.kind = Is::Int, .integer = value}; }
  static Value of_real(double value) { return {.kind = Is::Float, .real = value}; }
  static Value of_text(std::string_view text) { return {.kind = Is::String, .text = std::string(text)}; }
  /// Gives each module the one name that it goes by here.
  static Value symbol(std::string path);

  /// False for None, which also stands for an argument that was left out.
  explicit operator bool() const { return kind != Is::None; }
  bool is(Is other) const { return kind == other; }
  /// A number of Python's, not a constant of the IR.
  bool is_number() const { return kind >= Is::Bool && kind <= Is::Float; }
  double number() const { return is(Is::Float) ? real : static_cast<double>(integer); }
  std::span<const Value> items() const;
  /// A Tuple's items, or this value alone.
  std::span<const Value> as_list() const { return is(Is::Tuple) ? items() : std::span(this, 1); }
};

using Is = Value::Is;

/// For messages: "the string "a"", "the buffer A".
std::string describe(const Value& value);

/// As `parse_type`, with the short names too: "f32", "boolean".
std::optional<Type> type_called(std::string_view name);
/// A type of TVM's that the IR lacks: float32x4, int4, float8_e4m3fn.
bool is_other_type(std::string_view name);

// These throw InputError with no position.

/// A Python integer is int32 if it fits, and a Python float float32.
Expr to_expr(const Value& value);
/// As a cast would convert it, but a Python float is rounded only once.
Expr to_expr(const Value& value, Type type);
/// As `to_expr`, but a Python float keeps its digits beside a float64.
Expr to_expr(const Value& value, const Value& beside);
/// A number is true unless it is zero.
Expr to_condition(const Value& value);
std::int64_t to_integer(const Value& value);
const std::string& to_text(const Value& value);
/// From "float32", `T.float32` or `np.float32`. Throws Unsupported for a type of TVM's that the IR lacks.
Type to_type(const Value& value);

struct Scope {
  struct Entry {
    Value value;
    /// The number of nodes that a use of the name stands for.
    std::size_t weight = 1;
  };

  Scope* parent = nullptr;
  std::map<std::string, Entry, std::less<>> names;
};

/// A call whose arguments have been evaluated.
struct Call {
  std::string name;
  std::vector<Value> args;
  std::vector<std::pair<std::string, Value>> keywords;

  /// One value for each parameter, None where it is left out. Throws InputError unless the first `required`
  /// are given, and Unsupported for a keyword that is not listed.
  std::vector<Value> match(std::initializer_list<std::string_view> parameters, std::size_t required) const;
  /// Removes a keyword argument; None if there is none.
  Value take(std::string_view keyword);
};

}  // namespace tirproof::detail::tvmscript
