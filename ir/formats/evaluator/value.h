// What a Python expression stands for while a program is read.
#pragma once

#include <any>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "ir/core/expr.h"
#include "ir/formats/python/syntax.h"
#include "support/error.h"

namespace tirproof::detail::numpy {
struct Array;
}

namespace tirproof::detail::tvmscript {

using python::Kind;
using python::Node;
using python::SyntaxTree;

struct Parts;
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
    Buffer,    // `buffer`; with no name, it is the type that T.Buffer(...) describes. If each element is a
               // vector, `integer` is its lanes, for which the buffer has a last dimension
    Array,     // `array`, in a NumPy reference
    Cell,      // `buffer`, of rank 0, holds a variable that is assigned to again
    Tuple,     // `items`; a list too
    Dict,      // `items` are keys and values in turn
    Iterator,  // a range, a view of a dict, or an iterator proper; see Evaluator::iterate
    Function,  // `node` is a Def or a Lambda, written in `scope`; `text` is "T.macro" for a macro
    Object,    // a schedule, or something that it gave; `text` says which
    Unknown,   // only running `node` would tell; `text` says what stood in the way
  };

  /// What Python knows of an Expr or an Unknown besides.
  enum class Note : std::uint8_t {
    None,
    /// A Python integer of 2^63 or more.
    Huge,
    /// Plain Python made it with `==` or `!=`, so its truth is that of `is` or `is not`: False, True, or more
    /// than we know.
    False,
    True,
    Identity,
    /// NumPy or TVM made it.
    Library,
  };

  Is kind = Is::None;
  Note note = Note::None;
  std::int64_t integer = 0;
  double real = 0;
  std::string text;
  Expr expr;
  Buffer buffer;
  std::shared_ptr<Parts> parts;
  std::shared_ptr<const numpy::Array> array;
  /// For an Expr that is the value of a TVMScript variable, the name in the assignment that gave it.
  const Node* node = nullptr;
  Scope* scope = nullptr;

  static Value of(Expr expr) { return {.kind = Is::Expr, .expr = std::move(expr)}; }
  static Value of(Buffer buffer) { return {.kind = Is::Buffer, .buffer = std::move(buffer)}; }
  /// Nothing can change it. The Evaluator makes the lists and dicts that can be changed.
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
  /// A list, or a dict that Python made.
  bool is_mutable() const;
  /// Of a Tuple or a Dict. Throws Unsupported if code that was stepped over may have changed them.
  std::span<const Value> items() const;
  /// A Tuple's items, or this value alone.
  std::span<const Value> as_list() const { return is(Is::Tuple) ? items() : std::span(this, 1); }
};

using Is = Value::Is;
using Note = Value::Note;

/// Gives the next item, or nothing at the end.
using Next = std::function<std::optional<Value>()>;

/// What all the names for one object share.
struct Parts {
  enum class Form : std::uint8_t { Fixed, Mutable, Range, Keys, Values, Items, Once };

  /// A container's items, a function's defaults by parameter, a range's bounds, what an iterator draws on, or
  /// a class's attributes.
  std::vector<Value> values;
  Form form = Form::Fixed;
  /// Code that was stepped over has it.
  bool escaped = false;
  /// It was changed, or called, after it was made.
  bool used = false;
  /// When it was made; see Evaluator::require_own.
  std::size_t epoch = 0;
  /// The code that may have changed it.
  const Node* lost = nullptr;
  Next next;
  /// What an Object stands for.
  std::any object;
};

using Form = Parts::Form;

/// Python itself would raise an exception here.
class Raised : public InputError {
public:
  using InputError::InputError;
};

/// Throws Unsupported for an Unknown, and for an object that code which was stepped over may have changed.
void require_known(const Value& value);

/// For messages: "the string "a"", "the buffer A".
std::string describe(const Value& value);

/// As `parse_type`, with the short names too: "f32", "boolean".
std::optional<Type> type_called(std::string_view name);
/// A type of TVM's that the IR lacks: float32x4, int4, float8_e4m3fn.
bool is_other_type(std::string_view name);

// These throw InputError with no position.

/// A Python integer is int32 if it fits, and a Python float a float32 literal.
Expr to_expr(const Value& value);
/// As a cast would convert it, but a Python float is rounded only once.
Expr to_expr(const Value& value, Type type);
/// As TVM converts it: a constant keeps the value that was written.
Expr to_literal(const Value& value, Type type);
/// A number is true unless it is zero.
Expr to_condition(const Value& value);
std::int64_t to_integer(const Value& value);
const std::string& to_text(const Value& value);
/// From "float32", `T.float32` or `np.float32`. Throws Unsupported for a type of TVM's that the IR lacks.
Type to_type(const Value& value);

/// What the text of a function or a class says of its names.
struct Declarations {
  std::set<std::string_view> locals;
  std::set<std::string_view> globals;
  std::set<std::string_view> nonlocals;
  /// A class's statements, other than its programs.
  std::vector<const Node*> members;
  /// Calling it only makes a generator or a coroutine.
  bool suspends = false;
};

/// How far code that is stepped over can reach into a value.
enum class Use : std::uint8_t {
  Show,   // prints or compares it
  Read,   // gives it to NumPy or TVM, which change no list
  Items,  // may keep and change its items
  Whole,  // may keep and change it
};

struct Scope {
  struct Entry {
    Value value;
    /// The number of nodes that a use of the name stands for.
    std::size_t weight = 1;
    bool rebound = false;
  };

  /// A name that a function uses which may now be called at any time.
  struct Exposure {
    Use use = Use::Show;
    bool assigned = false;
    Value why;
  };

  Scope* parent = nullptr;
  /// The Def, Lambda, Class or Comprehension whose names these are, if any.
  const Node* node = nullptr;
  const Declarations* declared = nullptr;
  std::size_t epoch = 0;
  std::map<std::string, Entry, std::less<>> names;
  std::map<std::string_view, Exposure> exposed;
};

/// A call whose arguments have been evaluated.
struct Call {
  std::string name;
  std::vector<Value> args;
  std::vector<std::pair<std::string, Value>> keywords;
  const Node* node = nullptr;

  /// One value for each parameter, None where it is left out. Throws InputError unless the first `required`
  /// are given, and Unsupported for a keyword that is not listed.
  std::vector<Value> match(std::initializer_list<std::string_view> parameters, std::size_t required) const;
  /// Removes a keyword argument; None if there is none.
  Value take(std::string_view keyword);
};

}  // namespace tirproof::detail::tvmscript
