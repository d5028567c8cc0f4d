// The file's own functions: defaults, decorators, macros and calls.
#include <fmt/format.h>

#include <algorithm>

#include "ir/formats/evaluator/evaluator.h"

namespace tirproof::detail::tvmscript {
namespace {

constexpr int kMostCalls = 100;

// What they return computes what the function does.
constexpr std::string_view kTransparentDecorators[] = {"staticmethod", "functools.wraps", "numba.jit",
                                                       "numba.njit"};

}  // namespace

bool is_program(const Node& node) {
  return node.is(Kind::Def) && std::ranges::any_of(node.decorators(), [](const Node& decorator) {
           const std::string_view name = without_call(decorator).text;
           return name == "prim_func" || name == "function";
         });
}

const Value& default_argument(const Value& function, std::size_t parameter) {
  if (!function.parts) throw Unsupported("a default argument");
  const Value& value = function.parts->values[parameter];
  require_known(function);
  return value;
}

std::string Evaluator::decorator_name(const Node& decorator) {
  const Node& callee = without_call(decorator);
  if (python::dotted_name(callee).empty()) return {};
  const ScopedValue reading(runs_file_, false);
  try {
    const Value value = evaluate(callee);
    return value.is(Is::Symbol) && value.node == nullptr ? value.text : "";
  } catch (const LimitError&) {
    throw;
  } catch (const Error&) {
    return {};
  }
}

// A function does not see the names of the class around it.
Scope* Evaluator::closure_scope() {
  return scope_->node != nullptr && scope_->node->is(Kind::Class) ? scope_->parent : scope_;
}

Value Evaluator::define_function(const Node& node) {
  const auto decorators = node.decorators().children();
  std::vector<Value> evaluated;
  for (const Node& decorator : decorators) {
    const std::string name = decorator_name(decorator);
    const bool is_known =
        name == "T.macro" || name == "T.inline" || std::ranges::count(kTransparentDecorators, name) > 0;
    evaluated.push_back(is_known ? Value::symbol(name) : evaluate(decorator));
  }
  std::vector<Value> defaults;
  for (const Node& parameter : node.parameters())
    defaults.push_back(parameter.default_value() ? evaluate(parameter.default_value()) : Value{});
  Value function = Value::of(std::move(defaults), Is::Function);
  function.node = &node;
  function.scope = closure_scope();
  if (runs_file_ && node.is(Kind::Def)) offer(node, function);
  for (std::size_t i = decorators.size(); i-- > 0;)
    function = decorate(decorators[i], evaluated[i], function);
  return function;
}

Value Evaluator::decorate(const Node& decorator, const Value& evaluated, const Value& function) {
  if (evaluated.is(Is::Function) && evaluated.text.empty())
    return call_function(evaluated, {.args = {function}});
  if (evaluated.is(Is::Symbol) && std::ranges::count(kTransparentDecorators, evaluated.text) > 0)
    return function;
  const bool is_macro =
      evaluated.is(Is::Symbol) && (evaluated.text == "T.macro" || evaluated.text == "T.inline");
  if (is_macro && function.is(Is::Function) && function.node->is(Kind::Def) && function.text.empty()) {
    Value macro = function;
    macro.text = "T.macro";
    const Node* hygienic = decorator.is(Kind::Call) ? keyword_argument(decorator, "hygienic") : nullptr;
    // A macro that is not hygienic sees its caller's names, and one inside a program sees the program's.
    if (hygienic != nullptr && !truth(evaluate(*hygienic))) macro.scope = nullptr;
    return runs_file_ && macro.scope != nullptr ? capture(std::move(macro)) : macro;
  }
  const std::string cause = fmt::format("the decorator `{}`", python::dotted_name(without_call(decorator)));
  if (!runs_file_) throw Unsupported(cause);
  Value unknown{.kind = Is::Unknown, .text = cause, .node = &decorator};
  escape(evaluated, Use::Whole, decorator, unknown);
  escape(function, Use::Whole, function.node != nullptr ? *function.node : decorator, unknown);
  return unknown;
}

// TVM copies the names that a macro can see when it is defined.
Value Evaluator::capture(Value macro) {
  const Frame frame(*this, macro.scope);
  python::any_node(*macro.node, [&](const Node& node) {
    spend(1);
    if (!node.is(Kind::Name) || scope_->names.contains(node.text)) return false;
    if (const Value* value = find(node.text)) bind(node.text, *value);
    return false;
  });
  macro.scope = scope_;
  return macro;
}

void Evaluator::pass_arguments(const Value& function, const Call& call) {
  const Node& parameters = function.node->parameters();
  spend(parameters.size() * (1 + call.keywords.size() / 16));
  auto next = call.args.begin();
  Call rest{.keywords = call.keywords};
  std::vector<Value> values;
  for (const Node& parameter : parameters) {
    const auto named = [&](const auto& keyword) { return keyword.first == parameter.text; };
    if (parameter.gathers_keywords()) {
      std::vector<Value> items;
      for (auto& [keyword, value] : std::exchange(rest.keywords, {})) {
        if (std::ranges::count(parameters, keyword, &Node::text) > 0)
          throw Unsupported(fmt::format("a second `{}`", keyword));
        items.push_back(Value::of_text(keyword));
        items.push_back(std::move(value));
      }
      values.push_back(make_mutable(std::move(items), Is::Dict));
    } else if (parameter.gathers_positional()) {
      values.push_back(Value::of(std::vector(std::exchange(next, call.args.end()), call.args.end())));
    } else if (next != call.args.end()) {
      values.push_back(*next++);
    } else if (std::ranges::any_of(rest.keywords, named)) {
      values.push_back(rest.take(parameter.text));
    } else if (parameter.default_value()) {
      values.push_back(default_argument(function, values.size()));
    } else {
      throw Raised(fmt::format("the argument `{}` is missing", parameter.text));
    }
  }
  if (next != call.args.end() || !rest.keywords.empty()) {
    throw Raised(fmt::format("too many arguments for a function of {}", parameters.size()));
  }
  for (std::size_t i = 0; i < values.size(); ++i) bind(parameters.children()[i].text, std::move(values[i]));
}

Value Evaluator::call_function(const Value& function, const Call& call) {
  const Node& node = *function.node;
  require_known(function);
  if (!function.text.empty()) throw Unsupported(fmt::format("the value of the macro `{}`", node.text));
  if (declarations(node).suspends) throw Unsupported("a function that yields or awaits");
  if (calls_ == kMostCalls) throw LimitError(fmt::format("calls nest past the limit of {}", kMostCalls));
  if (!in_expression_) ++epoch_;
  const ScopedValue inside(in_expression_, true);
  const ScopedValue deeper(calls_, calls_ + 1);
  const ScopedValue plain(plain_, true);
  const Frame frame(*this, function.scope, &node);
  pass_arguments(function, call);
  if (function.parts) function.parts->used = true;
  if (node.is(Kind::Lambda)) {
    const std::size_t first_operand = operands_.size();
    Value value = evaluate(node.body());
    operands_.resize(first_operand);
    return value;
  }
  const Flow flow = execute(node.body());
  return flow == Flow::Return || flow == Flow::Unknown ? std::exchange(returned_, {}) : Value{};
}

Value Evaluator::call_value(const Value& callee, Call call) {
  if (callee.is(Is::Function)) return call_function(callee, call);
  require_known(callee);
  if (!callee.is(Is::Symbol)) throw Unsupported(fmt::format("a call of {}", describe(callee)));
  call.name = callee.text;
  // Only Python's own functions take an iterator as such.
  const bool is_builtin = call.name.find('.') == std::string::npos || call.name == "math.prod";
  for (Value& argument : call.args) {
    if (!is_builtin && argument.is(Is::Iterator) && argument.parts->form == Form::Range)
      argument = Value::of(collect(argument));
  }
  return call_symbol(call);
}

}  // namespace tirproof::detail::tvmscript
