#include "ir/formats/evaluator/expression.h"

#include <fmt/format.h>

#include "ir/formats/evaluator/evaluator.h"

namespace tirproof::detail::python {
namespace {

using tvmscript::Evaluator;
using tvmscript::Value;

void bind_names(Evaluator& evaluator, const Names& names) {
  for (const auto& [name, value] : names.values) {
    const bool is_python = value.as_int() && value.type() == Type::Int32;
    evaluator.bind(name, is_python ? Value::of_int(value.int_value()) : Value::of(value));
  }
  for (const auto& [name, buffer] : names.buffers) evaluator.bind(name, Value::of(buffer));
}

// The evaluator names only the construct.
template <typename Action>
auto evaluating(Evaluator& evaluator, const Node& node, const Action& action) {
  try {
    return evaluator.at(node, action);
  } catch (const Unsupported& error) {
    throw Unsupported(fmt::format("{} is not modelled", error.cause()), error.pos());
  }
}

}  // namespace

Expr read_expression(const SyntaxTree& tree, const Node& node, const Names& names) {
  Evaluator evaluator(tree);
  bind_names(evaluator, names);
  return evaluating(evaluator, node, [&] { return evaluator.expression(node); });
}

Expr read_expression(const Source& source, const Names& names) {
  const SyntaxTree tree = SyntaxTree::of_expression(source);
  return read_expression(tree, tree.root(), names);
}

std::vector<Var> inputs_of(const Node& function, const std::vector<Type>& types) {
  std::vector<Var> inputs;
  const auto add = [&](std::string name) {
    inputs.push_back(
        make_var(std::move(name), inputs.size() < types.size() ? types[inputs.size()] : Type::Int32));
  };
  for (const Node& parameter : function.parameters()) {
    if (parameter.is_required()) add(std::string(parameter.text));
    while (parameter.gathers_positional() && inputs.size() < types.size())
      add(fmt::format("{}_{}", parameter.text, inputs.size()));
  }
  return inputs;
}

IndexMap read_lambda(const SyntaxTree& tree, const Node& lambda) {
  if (!lambda.is(Kind::Lambda)) tree.fail(lambda, "expected a function such as `lambda i, j: (j, i)`");
  Evaluator evaluator(tree);
  IndexMap map{inputs_of(lambda, {})};
  tvmscript::Call call;
  for (const Var& input : map.inputs) call.args.push_back(Value::of(input));
  evaluating(evaluator, lambda, [&] {
    const Value result = evaluator.call_function(evaluator.evaluate(lambda), call);
    for (const Value& output : result.as_list()) {
      if (!output.text.ends_with("AXIS_SEPARATOR")) map.outputs.push_back(to_expr(output));
    }
  });
  return map;
}

}  // namespace tirproof::detail::python
