// The one evaluator of Python, for programs, references and schedules. It knows no operation that acts on
// anything outside itself, and has a budget, so no text can do harm or run for long.
//
// It works in two ways. As it runs a file, what it cannot follow is stepped over: the result is Unknown, and
// so is all that the code could have changed. As it reads a function, which the caller does by evaluating its
// expressions one by one, that is an Unsupported instead, and so is any effect that outlasts an expression.
#pragma once

#include <deque>
#include <functional>
#include <optional>
#include <string_view>
#include <utility>

#include "ir/core/stmt.h"
#include "ir/formats/evaluator/value.h"
#include "support/error.h"
#include "support/scoped_value.h"

namespace tirproof::detail::tvmscript {

/// Input past one of the reader's limits: an error even where the text is otherwise stepped over.
class LimitError : public InputError {
public:
  using InputError::InputError;
};

/// The cause of an Unsupported is the construct alone: "a while loop".
class Evaluator {
public:
  static constexpr std::size_t kSpareOperations = 500'000;

  explicit Evaluator(const SyntaxTree& tree, std::size_t spare_operations = kSpareOperations);
  Evaluator(const Evaluator&) = delete;
  Evaluator& operator=(const Evaluator&) = delete;
  virtual ~Evaluator();

  /// A new scope, current while this lives.
  class Frame {
  public:
    /// `parent` is the current scope unless it is given. `node` is what the scope belongs to.
    explicit Frame(Evaluator& evaluator, Scope* parent = nullptr, const Node* node = nullptr);
    Frame(const Frame&) = delete;
    Frame& operator=(const Frame&) = delete;
    ~Frame();

  private:
    Evaluator& evaluator_;
    Scope* outer_;
  };

  /// Gets a Def, and the name of the class or function around it.
  using OnDefinition = std::function<bool(const Node& definition, std::string_view owner)>;

  const SyntaxTree& tree() const { return tree_; }
  Scope& scope() { return *scope_; }

  // execution.cpp

  /// Runs the file, and calls `on_definition` at each Def that is reached or stepped over. Where that returns
  /// false for a function that defines programs, and no call of it can be followed, it is run at the end, on
  /// Unknown arguments.
  void run_file(const OnDefinition& on_definition = {});

  // evaluator.cpp

  Value evaluate(const Node& node);
  /// None for a node that is absent, or that we cannot evaluate.
  Value try_evaluate(const Node& node);
  Expr expression(const Node& node);
  /// The arguments of a Call node, but for the first `skipped`.
  Call arguments(const Node& node, std::string name, std::size_t skipped = 0);
  /// `a symbol b`, for any binary operator or comparison.
  virtual Value operation(std::string_view symbol, const Value& a, const Value& b);

  // calls.cpp

  /// What a Def or a Lambda makes, with its defaults evaluated and its decorators applied.
  Value define_function(const Node& node);
  /// Binds a function's parameters in the current scope.
  void pass_arguments(const Value& function, const Call& call);
  Value call_function(const Value& function, const Call& call);
  /// "T.prim_func" for `@T.prim_func` and `@T.prim_func(...)`; empty for anything but a Symbol.
  std::string decorator_name(const Node& decorator);

  // containers.cpp

  /// The items of anything that a `for` can run over, as Python gives them: one by one, and from an iterator
  /// only once.
  Next iterate(const Value& value);
  std::vector<Value> collect(const Value& value);

  // scopes.cpp

  void bind(std::string_view name, Value value);
  /// Calls `action` for each Name, Subscript or Attribute of an assignment's target.
  void unpack(const Node& target, const Value& value,
              const std::function<void(const Node&, const Value&)>& action);
  void bind_target(const Node& target, const Value& value);
  void bind_import(const Node& statement);
  /// Null if the name has no value, as seen from the current scope or from `from`.
  const Value* find(std::string_view name, Scope* from = nullptr) const;
  /// The scope that a name belongs to; null if there is none.
  Scope* owner_of(std::string_view name, Scope* from) const;
  bool is_local(const Scope* scope) const {
    return scope != nullptr && scope != file_ && scope != file_->parent;
  }
  const Declarations& declarations(const Node& definition);
  /// Whether `import *` or the like may have bound names that `find` lacks.
  bool has_unseen_names() const { return static_cast<bool>(unseen_names_); }
  /// Whether the file may have assigned to a member of this module.
  bool is_patched(const std::string& module) const;

  /// An extent or a stride, in which a string such as "n" or "n * 4" declares the names that are new.
  Expr size(const Value& value, Type type_of_new);
  /// Makes `var` read as `value` wherever a name gives it from now on.
  void replace(const Var& var, const Expr& value) { replacements_.insert_or_assign(var.node(), value); }
  /// Starts on a TVMScript function, which `may_be_current` TVM's.
  void begin_program(bool may_be_current);

  /// Counts work that the length of the text does not bound.
  void spend(std::size_t operations);

  // stepping.cpp

  /// Forgets all that a part of a function could change, which the caller does not evaluate.
  void pass_over(const Node& node);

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
  virtual Value dispatch(const Node& node);
  virtual Value call_symbol(Call& call);
  virtual Value subscript(const Value& base, const Node& index);
  virtual Value member(const Value& base, std::string_view name);
  /// For a `base` that is none of Python's lists, dicts and strings.
  virtual Value call_method(const Value& base, Call& call);
  /// Evaluates an operand that Python may skip, and which therefore cannot change what was made before it.
  Value evaluate_conditionally(const Node& node);
  /// Python's own functions, and the math module's.
  std::optional<Value> call_builtin(const Call& call);

  /// Whether code that gives this error is stepped over.
  virtual bool tolerates(const Error& error) const;
  /// Whether a loop must run to its end however long it takes, rather than be stepped over.
  virtual bool must_run(const Node& /*loop*/) { return false; }
  /// The text that a class statement stands for.
  virtual const Node& class_to_run(const Node& statement) { return statement; }
  /// `user`, which is stepped over because of `why`, gets hold of an Object or a Symbol.
  virtual void on_escape(const Value& /*value*/, Use /*use*/, const Node& /*user*/, const Value& /*why*/) {}
  /// It uses an Attribute of `owner`, which is null if undefined; `call` is null unless it is called there.
  /// Returns whether the owner is safe from it.
  virtual bool on_skipped_member(const Node& /*attribute*/, const Node* /*call*/, const Value* /*owner*/,
                                 const Value& /*why*/) {
    return false;
  }

  /// Runs `action`, whose errors end the file whatever they are.
  template <typename Action>
  auto with_fatal_errors(const Action& action) {
    const bool old = std::exchange(stopped_, true);
    auto result = action();
    stopped_ = old;
    return result;
  }
  /// Makes the next error end the file.
  void stop() { stopped_ = true; }
  /// Runs `action` as a part of the file.
  void run(const std::function<void()>& action);
  /// Gives a name the value that it has unless the file binds it.
  void predefine(std::string_view name, Value value) { store(*file_->parent, name, std::move(value)); }
  Value make_mutable(std::vector<Value> items, Is kind = Is::Tuple);
  /// The number of nodes in a value. Throws a LimitError if it is past the budget, or nests too deep.
  std::size_t weigh(const Value& value) const;

private:
  class Skipper;

  /// Unknown is a jump that may or may not be taken.
  enum class Flow : std::uint8_t { Next, Break, Continue, Return, Unknown };

  /// Ends a loop that is not worth its cost, such as a test's, with an Unsupported.
  class LoopBudget {
  public:
    LoopBudget(Evaluator& evaluator, const Node* loop);
    void check();

  private:
    Evaluator& evaluator_;
    const Node* loop_;
    std::size_t least_budget_;
    std::size_t most_failures_;
  };

  // evaluator.cpp
  Value call(const Node& node);
  Value unary(const Node& node);
  Value boolean(const Node& node);
  Value comparison(const Node& node);
  Value conditional(const Node& node);
  Value expression_operation(std::string_view symbol, const Value& a, const Value& b);
  /// Empty for a condition that is part of the program.
  std::optional<bool> decide(const Value& value) const;
  bool holds(const Value& value) const;

  // calls.cpp
  Value call_value(const Value& callee, Call call);
  Value decorate(const Node& decorator, const Value& evaluated, const Value& function);
  Value capture(Value macro);
  Scope* closure_scope();

  // containers.cpp
  Value make_iterator(std::vector<Value> sources, Next next);
  /// A Tuple, a List or a Comprehension.
  Value sequence(const Node& node);
  Value comprehension(const Node& node);
  Value dictionary(const Node& node);
  Value item_of(const Value& base, const Node& index);
  Value slice(const Value& base, const Node& bounds);
  /// The place of a key among a dict's items.
  std::optional<std::size_t> find_key(const Value& dict, const Value& key);
  void set_item(const Value& container, const Value& key, const Value& value);
  /// The items of a list or a dict, about to be changed.
  std::vector<Value>& change(const Value& container);
  void require_own(std::size_t epoch) const;

  // methods.cpp
  Value call_list_method(const Value& list, const Call& call);
  Value call_dict_method(const Value& dict, const Call& call);
  void update(const Value& dict, const Call& call);
  std::vector<Value> sorted(std::vector<Value> items, Call options);

  // builtins.cpp
  std::optional<Value> make_lazy(const Call& call);
  std::optional<Value> consume(const Call& call);
  Value extreme(Call call);
  Value total(const Call& call);

  // execution.cpp
  Flow execute(const Node& statement);
  Flow execute_known(const Node& statement);
  Flow execute_suite(const Node& suite);
  Flow execute_if(const Node& statement);
  Flow execute_loop(const Node& loop);
  void execute_expression(const Node& node);
  void execute_definition(const Node& node);
  void execute_class(const Node& node);
  void execute_update(const Node& statement);
  void assign(const Node& target, const Value& value);
  void assign_name(std::string_view name, Value value, Scope* from);
  Flow step_over(const Node& statement, std::size_t first_operand, const Value& why);
  /// Whether TVM parses the Def, rather than Python running it.
  bool is_parsed(const Node& definition);
  bool holds_program(const Node& node);
  void offer(const Node& definition, const Value& function);
  void offer_all(const Node& node, const Value& why);
  void run_factories();

  // stepping.cpp
  /// The Unknown that stands for a node whose evaluation ended in `error`.
  Value obstacle(const Node& node, std::size_t first_operand, const Error& error) const;
  /// Forgets all that the rest of `node` could change, given the operands that it has had. Returns `why`, as
  /// the node's value.
  Value skip(const Node& node, std::size_t first_operand, Value why);
  void escape(const Value& value, Use use, const Node& user, const Value& why);

  // scopes.cpp
  [[noreturn]] void rethrow_at(const Node& node, const Error& error) const;
  Value name(const Node& node);
  void store(Scope& scope, std::string_view name, Value value);
  void import_all(const Node& statement);

  const SyntaxTree& tree_;
  std::deque<Scope> scopes_;
  Scope* scope_;
  Scope* file_ = nullptr;
  std::map<const Node*, Declarations> declarations_;
  /// Every list, dict and iterator, since they may hold each other.
  std::vector<std::shared_ptr<Parts>> changeable_;
  std::size_t spare_operations_;
  std::size_t budget_;
  int depth_ = 0;
  int calls_ = 0;
  Value returned_;

  // While a file runs.
  bool runs_file_ = false;
  bool stopped_ = false;
  std::size_t failures_ = 0;
  /// What the expressions and statements in progress have evaluated so far.
  std::vector<std::pair<const Node*, Value>> operands_;
  const OnDefinition* on_definition_ = nullptr;
  /// The functions that define programs.
  std::vector<Value> factories_;
  /// Members of modules that the file assigns to.
  std::set<std::string, std::less<>> patched_;
  /// Set once any name may have been bound behind our back, and once that may happen again at any time.
  Value unseen_names_;
  Value unseen_writer_;

  // While a function is read.
  /// Counts the outermost expressions.
  std::size_t epoch_ = 0;
  bool in_expression_ = false;
  /// In a helper, a lambda or a comprehension, TVM's parser has no say in what an operator means.
  bool plain_ = false;
  bool may_be_current_ = false;
  /// A constant has stood for a variable, which TVM would not fold.
  bool read_constant_variable_ = false;
  std::map<const ExprNode*, Expr> replacements_;
};

/// Python's truth of a value that holds no expression.
bool truth(const Value& value);

/// The value that a parameter's default had when the function was defined.
const Value& default_argument(const Value& function, std::size_t parameter);

/// The Symbol that an Alias of an Import binds.
Value imported_value(const Node& statement, const Node& alias);

/// Whether it is a Def that TVM parses, to judge by the text of its decorators.
bool is_program(const Node& node);

}  // namespace tirproof::detail::tvmscript
