// The small part of Python that schedule files need.
//
// Whatever is outside it evaluates to an Unknown, which is an error only if a step would depend on it. That
// is how imports, prints and NumPy checks are stepped over.
#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "ir/formats/detail/python_expression.h"
#include "schedule/schedule.h"

namespace tirproof::detail::sched {

constexpr std::size_t kMaxInstructions = 10'000;

struct Unknown {
  std::string reason;
  const python::Node* node;
  /// It was read from the schedule, as `sch.mod` is.
  bool from_schedule = false;
};

struct TheSchedule {};

struct Object;
using Frame = std::map<std::string, Object, std::less<>>;

/// A def or a lambda. It sees the variables of the calls in progress.
struct Callable {
  const python::Node* node;
};

/// Shared, so that an `append` is seen through every name.
struct Items {
  std::shared_ptr<std::vector<Object>> list;
  /// `+=` makes a new tuple, but changes a list.
  bool is_tuple = false;
};

/// A dict. A key is a string or an integer, or an Unknown that may stand for any.
struct Entries {
  Items keys;
  Items values;
};

struct Object {
  /// The Value is never a list or a dict.
  std::variant<Value, Items, Entries, TheSchedule, Callable, Unknown> data;

  static Object of(const Value& value);
  static Object list(std::vector<Object> items);
  static Object dict();

  template <typename Kind>
  const Kind* as() const {
    return std::get_if<Kind>(&data);
  }
  const std::vector<Object>* items() const {
    return as<Items>() != nullptr ? as<Items>()->list.get() : nullptr;
  }
  /// Anything but a list stays as it is.
  Object as_tuple() const { return items() != nullptr ? Object{Items{as<Items>()->list, true}} : *this; }
  bool is_tuple() const { return items() != nullptr && as<Items>()->is_tuple; }
  /// Of an integer, a Boolean or a sample.
  std::optional<std::int64_t> integer() const;
  std::optional<double> real() const;
  /// A string, or the digits of an integer.
  std::optional<std::string> plain_text() const;
  /// What a `for` runs over: a dict's keys, or else the object itself.
  Object iterated() const { return as<Entries>() != nullptr ? Object{as<Entries>()->keys} : *this; }
  const std::string* text() const {
    return as<Value>() != nullptr ? as<Value>()->as<std::string>() : nullptr;
  }
  /// Empty for an Unknown.
  std::optional<bool> truth() const;
};

bool is_one_of(std::string_view name, std::initializer_list<std::string_view> names);

class Script {
public:
  Script(Schedule& schedule, const Source& source);
  void run();

private:
  using Node = python::Node;
  /// Lost is a jump that may or may not be taken.
  enum class Flow : std::uint8_t { Next, Break, Continue, Return, Lost };

  struct Arguments {
    std::vector<Object> positional;
    std::vector<std::pair<std::string, Object>> keywords;
  };

  // script_statements.cpp
  Flow execute(const Node& statement);
  Flow execute_for(const Node& loop);
  Flow execute_while(const Node& loop);
  Flow execute_other(const Node& statement);
  Flow step_over(const Node& statement, const Object& obstacle);
  void assign(const Node& target, const Object& value);
  void unpack(const Node& targets, const Object& value);
  void call_entry_point();
  bool schedules(const Node& node, int calls_to_follow = 4);
  const Object* find(std::string_view name) const;
  void spend(const Node& node, std::size_t work = 1);
  [[noreturn]] void fail(const Node& user, const Object& unknown) const;

  // script_expressions.cpp
  Object evaluate(const Node& node);
  Object evaluate_node(const Node& node);
  Object unsupported(const Node& node) const;
  Object evaluate_list(std::span<const Node> nodes);
  Object evaluate_dict(const Node& node);
  Object evaluate_subscript(const Node& node);
  Object evaluate_slice(const std::vector<Object>& items, const Node& slice);
  Object evaluate_attribute(const Node& node);
  Object evaluate_comparison(const Node& node);
  Object evaluate_format(const Node& node);
  Object binary(const Node& node, std::string_view symbol, const Object& left, const Object& right);
  bool comprehend(const Node& node, std::size_t clause, std::vector<Object>& results);

  // script_calls.cpp
  Object evaluate_call(const Node& call);
  Arguments evaluate_arguments(const Node& call);
  Object call_schedule(const Node& call, const Arguments& arguments);
  Object call_function(const Node& call, const Node& function, const Arguments& arguments);
  std::pair<Value::List, Value::Dict> to_values(const Node& call, const Arguments& arguments);
  Object make_schedule(const Node& call, const Arguments& arguments);
  python::Names constants_in_scope(const Node& user);
  Object read_tir(const Node& node, std::size_t rank = 0);
  Value read_ranges(const Node& lambda);
  Object snapshot(const Node& user, const Object& object, int depth = 0);
  Value to_value(const Node& user, const Object& object);

  // script_builtins.cpp
  std::optional<Object> call_builtin(const Node& call, const Arguments& arguments);
  Object call_list_method(const Node& call, const Items& list, const Arguments& arguments);
  Object call_dict_method(const Node& call, const Object& dict, const Arguments& arguments);
  Object fill_in(const Node& node, std::string_view pattern, std::initializer_list<std::string_view> holes,
                 const std::vector<Object>& values);
  Object* find_entry(const Node& user, const Object& dict, const Object& key);
  void set_entry(const Node& user, const Object& dict, const Object& key, const Object& value);

  Schedule& schedule_;
  python::SyntaxTree tree_;
  /// The file's variables first, then those of each call in progress.
  std::vector<Frame> frames_;
  Object returned_;
  std::size_t work_ = 0;
  std::size_t calls_ = 0;
  int depth_ = 0;
  bool made_schedule_ = false;
};

}  // namespace tirproof::detail::sched
