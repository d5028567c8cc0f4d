// Works out what Python expressions stand for. It knows only pure operations, and has a budget, so no text
// can make it act on anything or run for long.
#pragma once

#include <deque>
#include <functional>
#include <optional>
#include <string_view>

#include "ir/core/error.h"
#include "ir/core/stmt.h"
#include "ir/formats/detail/tvmscript/value.h"

namespace tirproof::detail::tvmscript {

/// Input past one of the reader's limits: an error even where the text is otherwise stepped over.
class LimitError : public InputError {
public:
  using InputError::InputError;
};

/// The cause of an Unsupported is the construct alone: "a while loop".
class Evaluator {
public:
  explicit Evaluator(const SyntaxTree& tree);
  Evaluator(const Evaluator&) = delete;
  Evaluator& operator=(const Evaluator&) = delete;
  virtual ~Evaluator() = default;

  /// A new scope, current while this lives.
  class Frame {
  public:
    /// `parent` is the current scope unless it is given.
    explicit Frame(Evaluator& evaluator, Scope* parent = nullptr);
    Frame(const Frame&) = delete;
    Frame& operator=(const Frame&) = delete;
    ~Frame();

  private:
    Evaluator& evaluator_;
    Scope* outer_;
  };

  const SyntaxTree& tree() const { return tree_; }
  Scope& scope() { return *scope_; }

  Value evaluate(const Node& node);
  /// None for a node that is absent, or that we cannot evaluate.
  Value try_evaluate(const Node& node);
  Expr expression(const Node& node);
  /// The arguments of a Call node.
  Call arguments(const Node& node, std::string name);
  /// `a symbol b`, for any binary operator or comparison.
  virtual Value operation(std::string_view symbol, const Value& a, const Value& b);
  /// Binds a function's parameters in the current scope.
  void pass_arguments(const Value& function, const Call& call);
  Value call_function(const Value& function, const Call& call);

  void bind(std::string_view name, Value value);
  /// Calls `action` for each Name, Subscript or Attribute of an assignment's target.
  void unpack(const Node& target, const Value& value,
              const std::function<void(const Node&, const Value&)>& action);
  void bind_target(const Node& target, const Value& value);
  void bind_import(const Node& statement);
  /// `statement` changes this list or dict, so every name for it, or for a list that holds it, becomes
  /// Unknown.
  void forget_list(Value list, const Node& statement);
  /// Null if no scope has the name.
  const Value* find(std::string_view name) const;

  /// An extent or a stride, in which a string such as "n" or "n * 4" declares the names that are new.
  Expr size(const Value& value, Type type_of_new);
  /// Makes `var` read as `value` wherever a name gives it from now on.
  void replace(const Var& var, const Expr& value) { replacements_.insert_or_assign(var.node(), value); }
  void forget_replacements() { replacements_.clear(); }

  /// Counts work that the length of the text does not bound.
  void spend(std::size_t steps);

  /// Runs `action`, and gives the node's position to an error that has none.
  template <typename Action>
  auto at(const Node& node, const Action& action) {
    try {
      return action();
    } catch (const Error& error) {
      rethrow_at(node, error);
    }
  }

protected:
  virtual Value call_symbol(Call& call);
  virtual Value subscript(const Value& base, const Node& index);
  virtual Value member(const Value& base, std::string_view name);
  virtual Value call_method(const Value& base, Call& call);
  /// A Tuple, a List or a Comprehension.
  virtual Value sequence(const Node& node);
  /// Evaluates an operand that Python skips unless `condition` is as `wanted`.
  virtual Value guarded(const Node& node, const Value& /*condition*/, bool /*wanted*/) {
    return evaluate(node);
  }
  /// `a and b` or `a or b`, where `a` is no constant.
  virtual Expr connective(Op op, const Expr& a, const Expr& b) { return fold_binary(op, a, b); }
  virtual Value choice(const Expr& condition, const Value& a, const Value& b);
  /// Python's own functions, and the math module's.
  std::optional<Value> call_builtin(const Call& call);

private:
  [[noreturn]] void rethrow_at(const Node& node, const Error& error) const;
  const Scope::Entry* find_entry(std::string_view name) const;
  Value dispatch(const Node& node);
  Value name(const Node& node);
  Value call(const Node& node);
  Value unary(const Node& node);
  Value boolean(const Node& node);
  Value comparison(const Node& node);
  Value conditional(const Node& node);
  Value dictionary(const Node& node);
  Value formatted(const Node& node);
  Value slice(const Value& base, const Node& bounds);
  void comprehend(const Node& node, std::size_t clause, std::vector<Value>& items);

  const SyntaxTree& tree_;
  std::deque<Scope> scopes_;
  Scope* scope_;
  std::map<const ExprNode*, Expr> replacements_;
  std::size_t budget_;
  int depth_ = 0;
};

/// Python's truth of a value that holds no expression.
bool truth(const Value& value);

/// The one of `known` that `name` is most likely a slip for; empty if none is close.
std::string_view nearest_name(std::string_view name, std::span<const std::string_view> known);

}  // namespace tirproof::detail::tvmscript
