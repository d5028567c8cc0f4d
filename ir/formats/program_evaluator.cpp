#include "ir/formats/program_evaluator.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>

#include "ir/formats/detail/tvmscript/fingerprint.h"
#include "ir/formats/detail/tvmscript/function_reader.h"
#include "ir/formats/detail/tvmscript/surroundings.h"
#include "ir/formats/detail/tvmscript/tirx.h"
#include "ir/formats/evaluator/operators.h"
#include "ir/formats/evaluator/tir_calls.h"

namespace tirproof::detail::tvmscript {
namespace {

/// "T.prim_func", "R.function", or empty for a function of plain Python.
std::string kind_of(Evaluator& evaluator, const Node& definition) {
  for (const Node& decorator : definition.decorators()) {
    const std::string path = evaluator.decorator_name(decorator);
    if (path == "T.prim_func" || path == "R.function") return path;
    if (path == "T.function" && is_tirx(definition)) return "T.prim_func";
    if (path.starts_with("T.prim"))
      evaluator.at(without_call(decorator), [&] { fail_on_unknown_function(path); });
  }
  return "";
}

// TVM prints its imports as comments.
std::optional<Dialect> dialect_imported(std::string_view text) {
  const bool current = text.find("import tirx") != std::string_view::npos ||
                       text.find("script.tirx") != std::string_view::npos;
  const bool old = text.find("import tir as") != std::string_view::npos;
  if (current == old) return std::nullopt;
  return current ? Dialect::Current : Dialect::Tvm020;
}

Value value_spelled(const std::string& text) {
  const auto spells = [&](auto& number) {
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
    return error == std::errc{} && end == text.data() + text.size();
  };
  if (std::int64_t integer = 0; spells(integer)) return Value::of_int(integer);
  if (double real = 0; spells(real)) return Value::of_real(real);
  return text == "True" || text == "False" ? Value::of_bool(text == "True") : Value::of_text(text);
}

/// The parameter of the function, which nothing calls, that an Unknown is the argument for.
const Node* parameter_for(const Value& unknown, std::string_view name) {
  if (!unknown.is(Is::Unknown) || !unknown.node->is(Kind::Def) || is_program(*unknown.node)) return nullptr;
  const Node& parameters = unknown.node->parameters();
  const Node* found = std::ranges::find(parameters, name, &Node::text);
  return found != parameters.end() ? found : nullptr;
}

}  // namespace

ProgramEvaluator::ProgramEvaluator(const SyntaxTree& tree, GivenValues* given, std::size_t spare_operations)
    : Evaluator(tree, spare_operations), given_(given), dialect_(dialect_imported(tree.source()->text())) {}

std::optional<Function> ProgramEvaluator::read_definition(const Node& definition) {
  const ScopedValue reading(definition_, &definition);
  const std::string kind = kind_of(*this, definition);
  if (kind.empty()) return std::nullopt;
  const SourcePos pos = tree().pos(definition);
  Unmodelled unmodelled{"a Relax function", pos};
  FunctionReader reader(*this, definition, dialect_);
  try {
    if (kind != "R.function") {
      Function function = reader.read();
      kernels_.insert(reader.kernels().begin(), reader.kernels().end());
      return function;
    }
  } catch (const Unsupported& error) {
    unmodelled = {error.cause(), error.pos() ? error.pos() : pos};
  }
  unmodelled.text = text_of(definition);
  unmodelled.fingerprint = fingerprint(*this, definition) + std::string(reader.meaning_of_assignment());
  Attributes attributes = reader.read_attributes_alone();
  pass_over(definition);
  return Function{.name = std::string(definition.text),
                  .attributes = std::move(attributes),
                  .unmodelled = std::move(unmodelled),
                  .pos = pos};
}

bool ProgramEvaluator::reads_tirx() const { return definition_ != nullptr && is_tirx(*definition_); }

// In apache-tvm-tirx a bare number is an int32 or a float32 even in a comparison.
Value ProgramEvaluator::operation(std::string_view symbol, const Value& a, const Value& b) {
  const bool is_mixed = (a.is_number() && b.expr) || (b.is_number() && a.expr);
  if (!is_mixed || !reads_tirx()) return Evaluator::operation(symbol, a, b);
  const auto op = operation_of(symbol);
  const auto operand = [&](const Value& value) {
    return op && is_comparison(*op) && value.is(Is::Int) ? Value::of(to_expr(value)) : as_tirx_operand(value);
  };
  return Evaluator::operation(symbol, operand(a), operand(b));
}

Value ProgramEvaluator::call_symbol(Call& call) {
  if (!call.name.starts_with("T.") || !reads_tirx()) return Evaluator::call_symbol(call);
  const std::string_view name = std::string_view(call.name).substr(2);
  if (!type_called(name) && name != "FloatImm" && name != "meta_var") {
    for (Value& argument : call.args) argument = as_tirx_operand(argument);
    for (auto& [keyword, argument] : call.keywords) argument = as_tirx_operand(argument);
  }
  if (name == "if_then_else" && call.args.size() == 3 &&
      to_expr(call.args[1]).type() != to_expr(call.args[2]).type())
    throw Unsupported("a choice between two types, which apache-tvm-tirx does not convert,");
  const Value result = Evaluator::call_symbol(call);
  return result.expr ? as_tirx_operand(result) : result;
}

std::optional<Value> ProgramEvaluator::given_value(const Node& name) {
  const Value* value = find(name.text);
  // What another file of the user's exports is no more known than an argument.
  const bool is_imported = value != nullptr && value->is(Is::Symbol) && !value->parts &&
                           value->node == nullptr && value->text.ends_with(fmt::format(".{}", name.text));
  if (value != nullptr && !value->is(Is::Unknown) && !is_imported) return std::nullopt;
  if (const auto found = given_->values.find(name.text); found != given_->values.end()) {
    given_->used.insert(found->first);
    return value_spelled(found->second);
  }
  // To give some arguments is to call the function, which leaves the others at their defaults.
  const Node* parameter = value != nullptr ? parameter_for(*value, name.text) : nullptr;
  const auto is_name = [](const Node& node) { return node.is(Kind::Name); };
  if (parameter == nullptr || !parameter->default_value() || any_node(parameter->default_value(), is_name))
    return std::nullopt;
  const Scope* owner = owner_of(name.text, &scope());
  if (owner->node != value->node || owner->names.find(name.text)->second.rebound) return std::nullopt;
  const Value fallback = evaluate(parameter->default_value());
  return fallback.is_mutable() ? std::nullopt : std::optional(fallback);
}

Value ProgramEvaluator::dispatch(const Node& node) {
  if (node.is(Kind::IfExp) && reads_tirx()) {
    const Value condition = evaluate(node.condition());
    if (!condition.expr) return evaluate(truth(condition) ? node.body() : node.otherwise());
    if (condition.note != Note::None) throw Unsupported("a helper's `if` on an expression");
    Call choice{"T.if_then_else",
                {condition, evaluate_conditionally(node.body()), evaluate_conditionally(node.otherwise())}};
    return call_symbol(choice);
  }
  if (!node.is(Kind::Name)) return Evaluator::dispatch(node);
  if (given_ != nullptr && !given_->values.empty()) {
    if (auto value = given_value(node)) return *value;
  }
  try {
    return Evaluator::dispatch(node);
  } catch (const Unsupported&) {
    const Value* value = find(node.text);
    if (value == nullptr || !value->is(Is::Unknown) || !value->node->is(Kind::Def) ||
        is_program(*value->node) || !is_local(owner_of(node.text, &scope())))
      throw;
    throw Unsupported(
        fmt::format("`{0}`, which depends on the arguments of `{1}` (give it with --size {0}=VALUE),",
                    node.text, value->node->text));
  }
}

}  // namespace tirproof::detail::tvmscript
