#include "ir/formats/detail/python_expression.h"

#include <fmt/format.h>

#include "ir/formats/detail/tvmscript/evaluator.h"

namespace tirproof::detail::python {
namespace {

using tvmscript::Evaluator;
using tvmscript::Is;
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

IndexMap read_lambda(const SyntaxTree& tree, const Node& lambda, const Names& names,
                     const std::vector<Type>& input_types) {
  if (!lambda.is(Kind::Lambda) && !lambda.is(Kind::Def)) {
    tree.fail(lambda, "expected a function such as `lambda i, j: (j, i)`");
  }
  Evaluator evaluator(tree);
  bind_names(evaluator, names);
  IndexMap map;
  tvmscript::Call call;
  const auto add_input = [&](std::string name) {
    const std::size_t place = map.inputs.size();
    map.inputs.push_back(
        make_var(std::move(name), place < input_types.size() ? input_types[place] : Type::Int32));
    call.args.push_back(Value::of(map.inputs.back()));
  };
  for (const Node& parameter : lambda[lambda.is(Kind::Def) ? 1 : 0]) {
    if (parameter.integer == 0 && !parameter[1]) add_input(std::string(parameter.text));
    while (parameter.integer == 1 && map.inputs.size() < input_types.size()) {
      add_input(fmt::format("{}_{}", parameter.text, map.inputs.size()));
    }
  }
  evaluating(evaluator, lambda, [&] {
    const Value function{.kind = Is::Function, .node = &lambda, .scope = &evaluator.scope()};
    const Value result = evaluator.call_function(function, call);
    for (const Value& output : result.as_list()) {
      if (!output.text.ends_with("AXIS_SEPARATOR")) map.outputs.push_back(to_expr(output));
    }
  });
  return map;
}

}  // namespace tirproof::detail::python
