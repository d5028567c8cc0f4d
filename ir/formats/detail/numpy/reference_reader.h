// Reads a Python function over NumPy arrays.
#pragma once

#include <map>
#include <set>

#include "ir/core/function.h"
#include "ir/formats/detail/numpy/array.h"
#include "ir/formats/detail/tvmscript/suite.h"

namespace tirproof::detail::numpy {

/// How many of a partner's parameters the definition takes as arguments; the rest are its results. Empty if
/// it does not fit.
std::optional<std::size_t> arguments_for(const Node& definition, const Function& partner);

class ReferenceReader final : public tvmscript::Evaluator {
public:
  using Evaluator::Evaluator;

  /// `definition` is a Value of the kind Function. Throws Unsupported, whose cause is the construct, or
  /// InputError.
  Function read(const Value& definition, const Function& partner);

  Value operation(std::string_view symbol, const Value& a, const Value& b) override;

private:
  using Suite = tvmscript::Suite;
  using Combine = std::function<Value(std::span<const Value>)>;

  /// What earlier passes over the function have learnt of a variable that is assigned to again.
  struct CellType {
    Type type;
    /// It holds only Python's own numbers, which take the type of any array element that they meet.
    bool weak;
  };

  // function.cpp
  Function read_once(const Value& definition, const Function& partner);
  /// `param` is empty for a result that must be one of the arguments.
  void deliver(const Node& result, const Param& param, const Function& function);
  Array allocate(std::string name, const std::vector<Expr>& shape, Type type);
  /// Loops over `shape` around what `body` adds.
  void for_each_index(const std::vector<Expr>& shape, const std::function<void(const Indices&)>& body);
  Stmt nested(const std::function<void()>& body, int levels = 1);
  void emit(Stmt stmt);
  void store(const Array& target, const Value& value);
  Value copy_of(const Value& value, std::string name);

  // statements.cpp
  void statements(std::span<const Node> suite, bool is_loop_body);
  void statement(const Node& node);
  void assignment(const Node& node);
  void assign(const Node& target, const Value& value);
  void assign_name(const Node& target, const Value& value);
  void assign_cell(const Buffer& cell, const Value& value);
  Buffer declare_cell(const Node& target, const CellType& first);
  void update(const Node& node);
  void loop(const Node& node);
  Value iteration(const Node& iterable, const Node& target, std::vector<For>& loops);
  void branch(const Node& node, std::span<const Node> otherwise, bool is_loop_body);
  Value define(std::string_view name, const Value& value);
  const Value* local(std::string_view name);
  void forget_names_set_in(const Node& statement);

  // expressions.cpp
  Value call_symbol(Call& call) override;
  Value call_method(const Value& base, Call& call) override;
  Value subscript(const Value& base, const Node& index) override;
  Value member(const Value& base, std::string_view name) override;
  Value sequence(const Node& node) override;
  Value guarded(const Node& node, const Value& condition, bool wanted) override;
  void assume(const Expr& condition, bool holds);
  Expr connective(Op op, const Expr& a, const Expr& b) override;
  Value choice(const Expr& condition, const Value& a, const Value& b) override;
  Type working_type();
  bool is_weak(const Value& value) const;
  /// For a value whose weakness does not follow from what it loads, such as `int(a[i])`.
  static Value with_weakness(Expr expr, bool weak);
  /// What `int`, `float` and `.item` make of an element.
  Expr python_integer(const Value& value) const;
  Expr python_float(const Value& value);
  Expr scalar(const Value& value) const;
  Expr real(const Value& value);
  std::pair<Expr, Expr> common(const Value& a, const Value& b) const;
  Value scalar_operation(std::string_view symbol, const Value& a, const Value& b);
  Value elementwise(std::vector<Value> operands, const Combine& combine);
  Type type_named(const Value& value) const;
  Value converted(const Value& value, Type type);

  // functions.cpp
  std::optional<Value> call_scalar_function(std::string_view name, const Call& call);
  std::optional<Value> call_array_function(std::string_view name, Call& call);
  Value create(std::string_view name, const Call& call);
  Value reduce(std::string_view name, const Call& call);
  Value fold(Op op, const Value& array, const std::vector<bool>& reduced, const Expr& start);
  Value product(const Value& a, const Value& b);

  Suite* out_ = nullptr;
  Suite* top_ = nullptr;
  tvmscript::Scope* outside_ = nullptr;
  SourcePos pos_;
  Arith arith_;
  std::set<const ExprNode*> sizes_;
  /// The float type that stands for the float64 which Python and NumPy choose by themselves.
  Type working_type_ = Type::Float32;
  /// Whether it did so anywhere, which the verdict must then say.
  bool narrowed_ = false;
  /// Whether the partner has a buffer of 64-bit integers.
  bool has_wide_integers_ = false;
  int guards_ = 0;
  std::set<const Node*> mutable_names_;
  std::map<const Node*, CellType> cell_types_;
  std::map<Buffer, const Node*> cells_;
  bool retyped_ = false;
  /// For each Let: whether it holds a number of Python's own. All other variables do.
  ExprMap<bool> weak_variables_;
  std::vector<Buffer> temporaries_;
  /// Temporaries whose elements start unwritten.
  std::set<Buffer> empty_;
  std::vector<std::pair<Buffer, Buffer>> results_;
  /// Buffers that a fleeting view was copied from or to, which is right only if neither changes afterwards.
  std::set<Buffer> copied_views_;
  /// The name that a new array is about to be given.
  std::string next_name_;
};

}  // namespace tirproof::detail::numpy
