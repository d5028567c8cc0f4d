// The statements of plain Python.
#include <fmt/format.h>

#include <algorithm>

#include "ir/formats/evaluator/evaluator.h"

namespace tirproof::detail::tvmscript {
namespace {

// Whether control may leave the statement by another way than its end.
bool holds_jump(const Node& node, bool in_loop = false) {
  if (node.is(Kind::Return) || (!in_loop && (node.is(Kind::Break) || node.is(Kind::Continue)))) return true;
  if (!node.is_statement() || node.is(Kind::Def)) return false;
  const Node* body = node.is(Kind::For) || node.is(Kind::While) ? &node.body() : nullptr;
  return std::ranges::any_of(node,
                             [&](const Node& child) { return holds_jump(child, in_loop || &child == body); });
}

bool is_main_guard(const Node& test) {
  if (!test.is(Kind::Compare) || test.rest().size() != 1) return false;
  const Node& link = test.rest().front();
  return test.left().is(Kind::Name, "__name__") && link.text == "==" &&
         link.value().is(Kind::String, "__main__");
}

}  // namespace

Evaluator::LoopBudget::LoopBudget(Evaluator& evaluator, const Node* loop)
    : evaluator_(evaluator),
      loop_(loop),
      // Each takes a share of what is left, so that no number of them exhausts it.
      least_budget_(evaluator.budget_ - evaluator.budget_ / 8),
      most_failures_(evaluator.failures_ + 64) {}

void Evaluator::LoopBudget::check() {
  evaluator_.spend(1);
  if (evaluator_.budget_ >= least_budget_ && evaluator_.failures_ <= most_failures_) return;
  if (loop_ == nullptr || !evaluator_.must_run(*loop_)) throw Unsupported("so long a loop");
  least_budget_ = 0;
  most_failures_ = SIZE_MAX;
}

bool Evaluator::tolerates(const Error& error) const {
  return !stopped_ && dynamic_cast<const LimitError*>(&error) == nullptr &&
         dynamic_cast<const InternalError*>(&error) == nullptr;
}

void Evaluator::run(const std::function<void()>& action) {
  const ScopedValue running(runs_file_, true);
  const ScopedValue plain(plain_, true);
  action();
}

void Evaluator::run_file(const OnDefinition& on_definition) {
  // It also hears of the definitions that a later `run` reaches.
  on_definition_ = on_definition ? &on_definition : nullptr;
  run([&] {
    execute(tree_.root());
    run_factories();
  });
}

bool Evaluator::is_parsed(const Node& definition) {
  return std::ranges::any_of(definition.decorators(), [&](const Node& decorator) {
    const std::string name = decorator_name(decorator);
    return name.starts_with("T.prim") || name == "R.function" ||
           (name == "T.function" && is_program(definition));
  });
}

bool Evaluator::holds_program(const Node& node) {
  if (!node.is_statement()) return false;
  if (node.is(Kind::Def) && (is_program(node) || is_parsed(node))) return true;
  return std::ranges::any_of(node, [&](const Node& child) { return holds_program(child); });
}

void Evaluator::offer(const Node& definition, const Value& function) {
  if (on_definition_ == nullptr) return;
  const bool is_taken = with_fatal_errors([&] {
    const ScopedValue reading(runs_file_, false);
    const ScopedValue parsed(plain_, false);
    const ScopedValue outside(in_expression_, false);
    const ScopedValue program(may_be_current_, false);
    return (*on_definition_)(definition, scope_->node != nullptr ? scope_->node->text : "");
  });
  if (!is_taken && holds_program(definition.body())) factories_.push_back(function);
}

// The definitions in a statement that was stepped over.
void Evaluator::offer_all(const Node& node, const Value& why) {
  if (!node.is_statement() || on_definition_ == nullptr) return;
  if (node.is(Kind::Def)) {
    Value function = Value::of({}, Is::Function);
    function.parts->escaped = true;
    function.node = &node;
    function.scope = closure_scope();
    return offer(node, function);
  }
  std::optional<Frame> frame;
  if (node.is(Kind::Class)) {
    frame.emplace(*this, closure_scope(), &node);
    python::each_bound_name(node.body(), [&](std::string_view name) { bind(name, why); });
  }
  for (const Node& child : node) offer_all(child, why);
}

// Nothing tells when these are called, nor in which order.
void Evaluator::run_factories() {
  std::set<const Node*> done;
  while (!factories_.empty()) {
    std::vector<Value> factories = std::exchange(factories_, {});
    std::erase_if(factories, [&](const Value& function) {
      return (function.parts->used && !function.parts->escaped) || !done.insert(function.node).second;
    });
    const auto has_escaped = [](const Value& function) { return function.parts->escaped; };
    const auto early = std::ranges::find_if(factories, has_escaped);
    for (const Value& function : factories) {
      if (factories.size() > 1)
        escape(function, Use::Whole, *function.node, {.kind = Is::Unknown, .node = function.node});
    }
    // One that may have been called already may have seen any earlier value.
    if (early != factories.end()) {
      const Value why{.kind = Is::Unknown, .node = early->node};
      for (Scope& scope : scopes_) {
        spend(1 + scope.names.size() / 16);
        for (auto& [name, entry] : scope.names) {
          if (entry.rebound) entry.value = why;
        }
      }
      for (const auto& parts : changeable_) {
        if (parts->used) parts->lost = why.node;
      }
    }
    for (const Value& function : factories) {
      const Frame frame(*this, function.scope, function.node);
      for (const Node& parameter : function.node->parameters())
        bind(parameter.text, {.kind = Is::Unknown, .node = function.node});
      execute(function.node->body());
    }
  }
}

Evaluator::Flow Evaluator::step_over(const Node& statement, std::size_t first_operand, const Value& why) {
  skip(statement, first_operand, why);
  offer_all(statement, why);
  if (!holds_jump(statement)) return Flow::Next;
  returned_ = why;
  return Flow::Unknown;
}

Evaluator::Flow Evaluator::execute(const Node& statement) {
  const ScopedValue deeper(depth_, depth_ + 1);
  const std::size_t first_operand = operands_.size();
  Flow flow = Flow::Next;
  try {
    spend(1);
    flow = execute_known(statement);
  } catch (const Error& error) {
    if (!runs_file_ || !tolerates(error)) rethrow_at(statement, error);
    flow = step_over(statement, first_operand, obstacle(statement, first_operand, error));
  }
  operands_.resize(first_operand);
  return flow;
}

Evaluator::Flow Evaluator::execute_known(const Node& statement) {
  switch (statement.kind) {
  case Kind::Suite: return execute_suite(statement);
  case Kind::If: return execute_if(statement);
  case Kind::For:
  case Kind::While: return execute_loop(statement);
  case Kind::Break: return Flow::Break;
  case Kind::Continue: return Flow::Continue;
  case Kind::Return:
    returned_ = statement.value() ? evaluate(statement.value()) : Value{};
    return Flow::Return;
  case Kind::Expression: execute_expression(statement.value()); break;
  case Kind::Assign:
  case Kind::AnnAssign:
    if (statement.value()) {
      const Value value = evaluate(statement.value());
      for (const Node& target : statement.targets()) assign(target, value);
    }
    break;
  case Kind::AugAssign: execute_update(statement); break;
  case Kind::Assert:
    // What cannot be decided is taken to hold, since otherwise there would be nothing to read.
    if (const Value value = evaluate(statement.condition()); value.is_number() && !truth(value))
      throw Raised("this does not hold");
    break;
  case Kind::Import: bind_import(statement); break;
  case Kind::Def: execute_definition(statement); break;
  case Kind::Class: execute_class(class_to_run(statement)); break;
  case Kind::With:
    if (!runs_file_) throw Unsupported("with");
    for (const Node& item : statement.with_items()) {
      const std::size_t first_operand = operands_.size();
      evaluate(item.value());
      skip(item, first_operand, {.kind = Is::Unknown, .node = &item});
    }
    return execute(statement.body());
  case Kind::OtherStatement:
    if (statement.text == "raise") throw Raised("this raises an exception");
    if (statement.text == "del" && statement.target().is(Kind::Name) && runs_file_ &&
        scope_->names.contains(statement.target().text)) {
      scope_->names.erase(std::string(statement.target().text));
    } else if (statement.text != "global" && statement.text != "nonlocal")
      throw Unsupported(std::string(statement.text));
    break;
  default: break;
  }
  return Flow::Next;
}

Evaluator::Flow Evaluator::execute_suite(const Node& suite) {
  for (const Node& statement : suite) {
    const Flow flow = execute(statement);
    if (flow == Flow::Unknown) {
      const Value why = returned_;
      for (const Node& rest : std::span(&statement + 1, suite.end())) step_over(rest, operands_.size(), why);
      returned_ = why;
    }
    if (flow != Flow::Next) return flow;
  }
  return Flow::Next;
}

Evaluator::Flow Evaluator::execute_if(const Node& statement) {
  // A file may be run or imported. What is defined under its main guard exists only if it is run, but what
  // follows must hold either way.
  if (runs_file_ && is_main_guard(statement.condition()) && find("__name__") == nullptr &&
      holds_program(statement.body())) {
    execute(statement.body());
    const Value why{.kind = Is::Unknown, .node = &statement};
    skip(statement, operands_.size(), why);
    offer_all(statement.otherwise(), why);
    return Flow::Next;
  }
  return execute(holds(evaluate(statement.condition())) ? statement.body() : statement.otherwise());
}

Evaluator::Flow Evaluator::execute_loop(const Node& loop) {
  const bool is_for = loop.is(Kind::For);
  const Next next = is_for ? iterate(evaluate(loop.iterable())) : Next();
  const std::size_t first_operand = operands_.size();
  for (LoopBudget loop_budget(*this, &loop);; loop_budget.check()) {
    operands_.resize(first_operand);
    if (is_for) {
      const auto item = next();
      if (!item) break;
      assign(loop.target(), *item);
    } else if (!holds(evaluate(loop.condition()))) {
      break;
    }
    const Flow flow = execute(loop.body());
    if (flow == Flow::Unknown) {
      operands_.emplace_back(&loop.otherwise(), returned_);
      throw Unsupported("a loop whose end is not known");
    }
    if (flow == Flow::Break || flow == Flow::Return) return flow == Flow::Break ? Flow::Next : flow;
  }
  return execute(loop.otherwise());
}

void Evaluator::execute_expression(const Node& node) {
  // In a helper, any other call could add to the program, or change an array that a name was computed from.
  if (!runs_file_ && node.is(Kind::Call)) {
    const bool is_method = node.callee().is(Kind::Attribute);
    const Node& owner = is_method ? node.callee().value() : node.callee();
    const Value* known = owner.is(Kind::Name) ? find(owner.text) : nullptr;
    if (known != nullptr && known->is(Is::Symbol) && known->text == "print") return pass_over(node);
    if (known == nullptr || !(is_method ? known->is_mutable() : known->is(Is::Function)))
      throw Unsupported("a helper that does more than return a value");
  }
  if (!node.is(Kind::Ellipsis)) evaluate(node);
}

void Evaluator::execute_definition(const Node& node) {
  if (!runs_file_ || !is_parsed(node)) return assign_name(node.text, define_function(node), scope_);
  offer(node, {});
  // The others of its class reach it only through the class.
  if (scope_->node != nullptr && scope_->node->is(Kind::Class)) return;
  Value program = Value::symbol(fmt::format("module.{}", node.text));
  program.node = &node;
  assign_name(node.text, std::move(program), scope_);
}

// Its attributes are not followed, but whoever gets the class gets them.
void Evaluator::execute_class(const Node& node) {
  if (!runs_file_) throw Unsupported("class");
  const Value why{.kind = Is::Unknown, .node = &node};
  const bool is_module = std::ranges::any_of(node.body(), is_program);
  Value type = Value::of({}, Is::Symbol);
  type.text = fmt::format("module.{}", node.text);
  skip(node.bases(), operands_.size(), why);
  {
    const Frame frame(*this, closure_scope(), &node);
    // A module's functions call each other through its name.
    if (is_module) bind(node.text, type);
    execute(node.body());
    for (const auto& [name, entry] : scope_->names) {
      if (!is_module || name != node.text) type.parts->values.push_back(entry.value);
    }
  }
  if (!is_module) type.node = &node;
  if (!is_module && node.decorators().size() + node.bases().size() > 0) escape(type, Use::Whole, node, why);
  skip(node.decorators(), operands_.size(), why);
  assign_name(node.text, std::move(type), scope_);
}

void Evaluator::execute_update(const Node& statement) {
  const Node& target = statement.target();
  if (target.is(Kind::Attribute)) throw Unsupported("an assignment to an attribute");
  const bool is_item = target.is(Kind::Subscript);
  const Value container = is_item ? evaluate(target.value()) : Value{};
  const Value key = is_item ? evaluate(target.index()) : Value{};
  if (is_item && !container.is_mutable()) throw Unsupported("an assignment to an item");
  std::optional<std::size_t> place;
  if (container.is(Is::Dict)) place = find_key(container, key);
  if (container.is(Is::Tuple)) {
    const std::int64_t at = to_integer(key) + (to_integer(key) < 0 ? std::ssize(container.items()) : 0);
    if (at >= 0 && at < std::ssize(container.items())) place = at;
  }
  if (is_item && !place) throw Raised(fmt::format("{} has no item {}", describe(container), describe(key)));
  Value value = is_item ? container.items()[*place + (container.is(Is::Dict) ? 1 : 0)] : evaluate(target);
  const Value operand = evaluate(statement.value());
  // A list and an array are changed in place, which all their names see.
  if (value.array) throw Unsupported("a helper that changes an array");
  if (!value.is_mutable()) {
    value = operation(statement.text, value, operand);
  } else if (statement.text == "+" && value.is(Is::Tuple)) {
    call_list_method(value, {"extend", {operand}});
  } else {
    std::vector<Value> items = collect(operation(statement.text, value, operand));
    change(value) = std::move(items);
  }
  is_item ? set_item(container, key, value) : assign_name(target.text, std::move(value), scope_);
}

void Evaluator::assign(const Node& target, const Value& value) {
  unpack(target, value, [&](const Node& part, const Value& item) {
    if (part.is(Kind::Attribute)) throw Unsupported("an assignment to an attribute");
    if (part.is(Kind::Subscript)) {
      const Value container = evaluate(part.value());
      if (part.index().is(Kind::Slice)) throw Unsupported("an assignment to a slice");
      return set_item(container, evaluate(part.index()), item);
    }
    const bool unnamed = item.expr && item.expr.op() == Op::Var && item.expr.name().empty();
    assign_name(part.text, unnamed ? Value::of(make_var(std::string(part.text), item.expr.type())) : item,
                scope_);
  });
}

void Evaluator::assign_name(std::string_view name, Value value, Scope* from) {
  Scope* owner = from;
  if (from->declared != nullptr && from->declared->globals.contains(name)) owner = file_;
  if (from->declared != nullptr && from->declared->nonlocals.contains(name))
    owner = owner_of(name, from->parent);
  if (owner == nullptr) throw InputError(fmt::format("no function around this one has `{}`", name));
  if (owner != scope_) require_own(owner->epoch);
  store(*owner, name, std::move(value));
}

}  // namespace tirproof::detail::tvmscript
